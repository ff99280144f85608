"""Reads a posted form, once it is known to come from one of the console's own pages."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import Request

from control.app.console.api import Json
from control.app.console.session import Seals, Session
from control.base.errors import Problem, invalid

MAX_BYTES, MAX_STRANGERS_BYTES = 8 * 2**20, 2**16


@dataclass
class Form:
    typed: dict[str, list[str]] = field(default_factory=dict)
    # What an earlier page sealed into this one. It comes back exactly, as no input field does.
    carried: Json = field(default_factory=dict)
    file: bytes = b""

    def raw(self, name: str) -> str:
        return next(iter(self.typed.get(name, [])), "").replace("\r\n", "\n")

    def get(self, name: str) -> str:
        return str(self.carried[name]) if name in self.carried else self.raw(name).strip()

    def as_typed(self, name: str) -> str:
        """To fill a field again, even if a confirmation came between."""
        earlier = self.carried.get("typed", self.carried)
        return self.raw(name) or str(earlier.get(name, ""))

    def many(self, name: str) -> list[str]:
        return self.typed.get(name, [])

    def lines(self, name: str) -> list[str]:
        return [*filter(None, map(str.strip, self.raw(name).split("\n")))]

    def filled(self, *names: str) -> Json:
        return {name: value for name in names if (value := self.get(name))}

    def times(self, *names: str) -> Json:
        """The console's times are all in UTC."""
        return {name: f"{value}Z" for name, value in self.filled(*names).items()}


async def read(request: Request, session: Session | None, seals: Seals, limit: int) -> Form:
    if request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise _stale("Another site's page may not act here.")
    if session is None:
        raise _stale("The browser sent no session. It needs cookies, and HTTPS beyond this host.")
    data, form = await _parse(request, limit), Form()
    for name, value in data.multi_items():
        if isinstance(value, UploadFile):
            form.file = await value.read()
        else:
            form.typed.setdefault(name, []).append(value)
    await data.close()
    if not secrets.compare_digest(form.raw("csrf").encode(), session.csrf.encode()):
        raise _stale("The form is from an earlier session. Open its page again.")
    if sealed := form.raw("carried"):
        if (carried := seals.open(sealed, "form", session.csrf, request.scope["path"])) is None:
            raise _stale("The form was altered. Open its page again.")
        form.carried = carried
    return form


async def _parse(request: Request, limit: int) -> FormData:
    size = request.headers.get("content-length", "")
    if not size.isdecimal() or "transfer-encoding" in request.headers:
        raise Problem(411, "length_required", "A form must say how long it is.")
    if int(size) > limit:
        raise Problem(413, "body_too_large", f"The form is larger than {limit // 1024:,} KiB.")
    try:
        if not request.headers.get("content-type", "").startswith("multipart/"):
            return await FormParser(request.headers, request.stream(), max_part_size=limit).parse()
        parser = MultiPartParser(request.headers, request.stream(), max_files=1)
        parser.spool_max_size = limit  # a sheet names people, so it stays off the disk
        return await parser.parse()
    except (MultiPartException, ValueError):
        raise invalid("The form cannot be read.") from None


def _stale(detail: str) -> Problem:
    return Problem(403, "form_refused", f"{detail} Nothing was done.")
