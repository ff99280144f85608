"""A tenant's keys."""

from memwarden.base import Base, Reply


class KeyOperations(Base[Reply]):
    pass
