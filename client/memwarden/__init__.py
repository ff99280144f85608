"""The SDK for memwarden. It needs httpx and nothing else."""

from memwarden.clients import AsyncClient, Client
from memwarden.errors import ApiError, MemoryToolError, MemwardenError, Unreachable
from memwarden.memory_tool import AsyncMemoryTool, MemoryTool

__all__ = [
    "ApiError",
    "AsyncClient",
    "AsyncMemoryTool",
    "Client",
    "MemoryTool",
    "MemoryToolError",
    "MemwardenError",
    "Unreachable",
]
