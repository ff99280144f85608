"""The vector index of governed memory."""

from memwarden.base import Base, Reply


class IndexOperations(Base[Reply]):
    pass
