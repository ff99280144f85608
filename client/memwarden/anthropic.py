"""The memory tool for the `anthropic` package's tool runner. Only this module needs that."""

from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaBuiltinFunctionTool, ToolError

from memwarden import memory_tool
from memwarden.errors import MemoryToolError


class MemoryTool(memory_tool.MemoryTool, BetaBuiltinFunctionTool):  # type: ignore[misc]
    def call(self, input: object) -> str:  # noqa: A002
        try:
            return super().call(input)
        except MemoryToolError as error:
            raise ToolError(str(error)) from error


class AsyncMemoryTool(memory_tool.AsyncMemoryTool, BetaAsyncBuiltinFunctionTool):  # type: ignore[misc]
    async def call(self, input: object) -> str:  # noqa: A002
        try:
            return await super().call(input)
        except MemoryToolError as error:
            raise ToolError(str(error)) from error
