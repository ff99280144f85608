"""The SDK for memwarden. It needs httpx and nothing else."""

from memwarden.clients import AsyncClient, Client
from memwarden.errors import ApiError, MemwardenError, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "MemwardenError", "Unreachable"]
