"""How a module declares its pages."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.responses import Response

from control.app.console.root import ROOT
from control.app.console.visit import Visit

Handler = Callable[[Visit], Awaitable[Response]]
Declare = Callable[[Handler], Handler]


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    handler: Handler
    again: Handler | None  # the page with the form, shown with what was typed if that is refused
    public: bool


class Pages(list[Page]):
    def __init__(self, prefix: str = "/t/{tenant}", *, public: bool = False) -> None:
        self._prefix, self._public = ROOT + prefix, public

    def get(self, path: str, again: Handler | None = None) -> Declare:
        return self._declare("GET", path, again)

    def post(self, path: str, again: Handler | None = None) -> Declare:
        return self._declare("POST", path, again)

    def _declare(self, method: str, path: str, again: Handler | None) -> Declare:
        def declare(handler: Handler) -> Handler:
            self.append(Page(method, self._prefix + path, handler, again, self._public))
            return handler

        return declare
