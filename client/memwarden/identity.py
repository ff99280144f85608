"""Revocations and alerts."""

from memwarden.base import Base, Reply


class IdentityOperations(Base[Reply]):
    pass
