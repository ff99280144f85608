"""A log as a file: a heading with its signed checkpoint, then each event's leaf on a line.

The checkpoint comes first, so a file that is cut off still says how long it should be.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from audit.checkpoint import Checkpoint, open_checkpoint
from audit.keys import Trusted
from audit.merkle import ProofError
from audit.verify import verify_entries

FORMAT = "memwarden-audit-log/1"
_LONGEST_HEADING = 1 << 16
_LONGEST_EVENT = 1 << 26


@dataclass(frozen=True)
class Verified:
    checkpoint: Checkpoint
    last_event: dict[str, Any]
    start: int = 0  # the first event that was read


def lines(checkpoint: str, entries: Iterable[bytes], **heading: object) -> Iterator[bytes]:
    yield json.dumps({"format": FORMAT, "checkpoint": checkpoint, **heading}).encode() + b"\n"
    for entry in entries:
        yield entry + b"\n"


def read(file: IO[bytes]) -> tuple[str, Iterator[bytes]]:
    """The checkpoint and the entries, none of which is verified yet."""
    heading, entries = read_as(FORMAT, file)
    return heading["checkpoint"], entries


def read_as(wanted: str, file: IO[bytes]) -> tuple[dict[str, Any], Iterator[bytes]]:
    try:
        heading = json.loads(next(_read_lines(file, _LONGEST_HEADING), b"").removeprefix(BOM_UTF8))
        version, checkpoint = heading["format"], heading["checkpoint"]
    except (KeyError, ProofError, RecursionError, TypeError, ValueError):
        raise ProofError("the file does not start as `audit export` writes it, in UTF-8") from None
    if version != wanted or not isinstance(checkpoint, str):
        raise ProofError("the export's format is not one that this memwarden knows")
    return heading, _read_lines(file, _LONGEST_EVENT)


def verify(
    checkpoint: str, entries: Iterable[bytes], trusted: Trusted, kept: Iterable[str] = ()
) -> Verified:
    """Raise unless the entries are exactly the checkpoint's, and extend each that was `kept`."""
    head, last = open_checkpoint(checkpoint, trusted), b""
    earlier = [open_checkpoint(note, trusted) for note in kept]
    if any(each.origin != head.origin for each in earlier):
        raise ProofError("a checkpoint is of another log")

    def in_order() -> Iterator[bytes]:
        nonlocal last
        for seq, last in enumerate(entries):
            if seq == head.size:
                raise ProofError(f"there is more than the {head.size} events that were signed")
            # The root would show this too, but not where.
            if b'"seq":%d,' % seq not in last:
                raise ProofError(f"event {seq} is missing or out of place, or was reformatted")
            yield last

    remaining = in_order()
    verify_entries(remaining, head, *earlier)
    next(remaining, None)
    if not last:
        raise ProofError("the log has no events")
    return Verified(head, json.loads(last))


def _read_lines(file: IO[bytes], longest: int) -> Iterator[bytes]:
    while line := file.readline(longest):
        if len(line) == longest:
            raise ProofError(f"a line is longer than {longest >> 20} MiB")
        if line := line.strip():
            yield line
