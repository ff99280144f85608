"""Checks a pack with the public key alone. The lists are drawn from the log again, so not even the
key's holder can leave an erasure out without rewriting the log."""

import csv
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from io import TextIOWrapper
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel
from pydantic_core import from_json
from securesystemslib.exceptions import FormatError, VerificationError

from audit import export, statements
from audit.keys import Trusted
from audit.merkle import ProofError
from control.assurance.evidence import layout, sheets
from control.assurance.evidence.census import Census
from control.assurance.evidence.layout import Period, Scope
from control.base import zips
from erase.receipt import document_digest

_LARGEST_MANIFEST = 1 << 28  # about a million receipts


class Summary(BaseModel):
    tenant: str
    period: Period
    events: int
    erasures: dict[str, int]  # by their status at the period's end
    gaps: list[Period]


def verify(file: IO[bytes], trusted: Trusted, kept: Iterable[str] = ()) -> Summary:
    try:
        with zips.opened(file) as pack:
            return _verify(pack, trusted, kept)
    except VerificationError:
        raise ProofError("the manifest was altered, or was not signed with this key") from None
    except (BadZipFile, EOFError, OSError, RuntimeError, zlib.error):
        raise ProofError("the file is not a ZIP file, or is damaged or encrypted") from None
    except (AttributeError, FormatError, LookupError, TypeError, ValueError, csv.Error):
        raise ProofError("the file is not an evidence pack as memwarden wrote it") from None


def _verify(pack: ZipFile, trusted: Trusted, kept: Iterable[str]) -> Summary:
    # 1. The key signed the manifest, and the other files are exactly those that it names.
    with pack.open(layout.MANIFEST) as manifest:
        signed = statements.verify(manifest.read(_LARGEST_MANIFEST), layout.PREDICATE_TYPE, trusted)
    if signed is None:
        raise ProofError("the manifest is not an evidence pack's, of a known version")
    _check_files(pack, signed["subject"])
    scope = Scope.model_validate(signed["predicate"])

    # 2. The log is whole, and ends with the making of this pack.
    counted, selected = Census(scope.period), {name: hashlib.sha256() for name in scope.queries}

    def counting(entries: Iterable[bytes]) -> Iterator[bytes]:
        for entry in entries:
            yield entry
            event = from_json(entry)
            time = datetime.fromisoformat(event["time"])
            counted.see(event, time)
            for name, query in scope.queries.items():
                if query.selects(event["action"], time, scope.period):
                    selected[name].update(b"%d\n" % event["seq"])

    with pack.open(layout.LOG) as lines:
        checkpoint, entries = export.read(lines)
        log = export.verify(checkpoint, counting(entries), trusted, kept)
    last = [log.last_event[name] for name in ("action", "tenant", "facts")]
    if last != [layout.EXPORTED, scope.tenant, signed["predicate"]["period"]]:
        raise ProofError("the log does not end with the making of this pack")

    # 3. Each history lists all the events that its query selects, and no others.
    for name, expected in selected.items():
        listed = hashlib.sha256()
        for row in _rows(pack, name):
            listed.update(f"{row[0]}\n".encode())
        if listed.digest() != expected.digest():
            raise ProofError(f"{name} does not list the events that the log holds")

    # 4. So does the list of erasures, and each receipt says what the log recorded.
    cases = counted.erasures()
    if [row[:4] for row in _rows(pack, layout.ERASURES)] != [case.row()[:4] for case in cases]:
        raise ProofError(f"{layout.ERASURES} does not list the erasures that the log holds")
    _check_receipts(pack, {name: digest for c in cases for name, digest in c.receipts.items()})
    return Summary(
        tenant=scope.tenant,
        period=scope.period,
        events=log.checkpoint.size,
        erasures=Counter(case.status_at_end for case in cases),
        gaps=counted.gaps,
    )


def _check_files(pack: ZipFile, subjects: list[dict[str, Any]]) -> None:
    # Counted, since of two files with one name a reader might be shown the one not checked.
    present = Counter(each.filename for each in pack.infolist() if not each.is_dir())
    if present != Counter([layout.MANIFEST, *(each["name"] for each in subjects)]):
        raise ProofError("a file was added to the pack or removed from it")
    for subject in subjects:
        with pack.open(name := subject["name"]) as file:
            # The size comes first, so that nothing larger than what was signed is unpacked.
            is_same = pack.getinfo(name).file_size == subject["annotations"]["size"]
            if not is_same or _sha256(file) != subject["digest"]["sha256"]:
                raise ProofError(f"{name} was altered")


def _check_receipts(pack: ZipFile, logged: dict[str, str]) -> None:
    """The log vouches for a receipt even if the key that signed it has been revoked since."""
    present = {name for name in pack.namelist() if name.startswith("receipts/")} - {"receipts/"}
    if odd := present ^ logged.keys():
        raise ProofError(f"{min(odd)} is missing, or is not in the log")
    for name, digest in logged.items():
        outcome = layout.predicate_of(zips.read(pack, name))
        del outcome["audit"]
        if document_digest(outcome) != digest:
            raise ProofError(f"{name} is not the outcome that the log recorded")


def _sha256(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def _rows(pack: ZipFile, name: str) -> Iterator[list[str]]:
    with TextIOWrapper(pack.open(name), sheets.ENCODING, newline="") as file:
        rows = csv.reader(file)
        next(rows, None)
        yield from rows
