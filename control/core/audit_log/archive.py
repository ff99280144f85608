"""Where old events are, and how every reader of a log gets them back.

`AuditLog` reads an archived event as it does any other, from its piece. That is a call to the
outside, so under a write lock a reader either asks for a kind of event that stays in the database
(see `staying`), or runs in `writing`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from audit import pieces
from audit.merkle import ProofError
from audit.pieces import Leaf, Piece
from control.base.errors import Problem
from control.base.outside import Dependency, Paused
from control.core.audit_log.places import NoFileError, Place, folder_of, place_of
from control.core.settings.config import Config
from control.core.transaction import Tx
from stores.contract import StoreError

UNAVAILABLE, DAMAGED = "archive_unavailable", "archive_damaged"
PAUSE_SECONDS = 10

Answer = TypeVar("Answer")


class Archive:
    """It caches nothing, or a verification could pass on a file that is gone."""

    def __init__(self, config: Config) -> None:
        self._settings = settings = config.settings.audits.archive
        self._place = place_of(settings, config.base, "archive") if settings else None
        self._dependency = Dependency("audit_archive", PAUSE_SECONDS)

    def read(self, tenant: str, piece: Piece) -> list[Leaf]:
        """The piece's events, checked against the tree."""
        try:
            content = self._ask(lambda place: place.read(tenant, piece.name, pieces.MAX_BYTES))
            return pieces.unpack(piece, content)
        except NoFileError:
            fault = "is missing"
        except ProofError as error:
            fault = f"was changed: {error}"
        which = f"{piece.start:,} to {piece.stop - 1:,}, {file_of(tenant, piece)},"
        raise Problem(503, DAMAGED, f"The archive's file of events {which} {fault}.")

    def add(self, tenant: str, piece: Piece, content: bytes) -> None:
        try:
            self._ask(lambda place: place.write(tenant, piece.name, content))
        except NoFileError as error:
            raise _unavailable(error) from None

    def _ask(self, work: Callable[[Place], Answer]) -> Answer:
        if not (self._settings and (place := self._place)):
            raise _unavailable("the config no longer has [audits.archive]")
        try:
            return self._dependency.call(lambda: work(place), self._settings.timeout_seconds)
        except (Paused, TimeoutError):
            raise _unavailable("it does not answer") from None
        except NoFileError:
            raise
        except StoreError as error:
            raise _unavailable(error) from None


def file_of(tenant: str, piece: Piece) -> str:
    return f"{folder_of(tenant)}/{piece.name}"


def _unavailable(cause: object) -> Problem:
    return Problem(503, UNAVAILABLE, f"The audit archive is out of reach: {cause}.")


class _Unread(Exception):  # noqa: N818
    """Holds the piece that a transaction needs."""


def writing(
    begin: Callable[[], AbstractContextManager[Tx]], work: Callable[[Tx], Answer]
) -> Answer:
    """A transaction that needs a piece is given up, and run again once that has been read."""
    read: dict[Piece, list[Leaf]] = {}

    def at_hand(_tenant: str, piece: Piece) -> list[Leaf]:
        if piece not in read:
            raise _Unread(piece)
        return read[piece]

    while True:
        try:
            with begin() as tx:
                archive, tx.log.archive = tx.log.archive, at_hand
                return work(tx)
        except _Unread as unread:
            [piece] = unread.args
        read[piece] = archive(tx.tenant, piece)
