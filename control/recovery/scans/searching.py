"""Searches a store by phrase and source. Each page reads the whole store, and keeps the matches
that come next in the order of their keyed hashes."""

import re
from bisect import insort
from collections.abc import Iterator
from contextlib import closing

from control.base.errors import Problem, invalid
from control.base.inert import sendable
from control.base.locks import Busy
from control.recovery.scans import records
from control.recovery.scans.schemas import Match, Matches, ScanSearch
from control.recovery.tenant_store import TenantStore
from control.rules.fences import fences
from control.rules.switches.sources import matches
from policies.instructions.normalise import normalise
from stores.contract import Record

AROUND = 80  # characters of an excerpt on each side of the phrase
LOCK_WAIT_SECONDS = 300


def search(store: TenantStore, request: ScanSearch) -> Matches:
    if request.sources and not records.has_sources(store.settings):
        raise invalid("source: the store's mapping has no source field")
    with store.read() as tx:
        key = tx.keys.index_key
    page: list[tuple[str, str, Match]] = []
    counts = dict.fromkeys(("records", "matched", "unsearched"), 0)
    try:
        for record, match in _matches(store, request, counts):
            if (at := records.digest(key, "find", record).hex()) > (request.after or ""):
                owner = sendable(record.subject or "")
                insort(page, (at, owner, match), key=lambda entry: entry[0])
                del page[request.limit + 1 :]
    except Busy:
        detail = "An erasure or other work on the attached stores is still running."
        raise Problem(503, "store_busy", detail, retry_after=60) from None
    found = page[: request.limit]
    with store.write() as tx:
        shown = [match for _, owner, match in found if not (owner and fences.is_fenced(tx, owner))]
        tx.record("store.searched", store=store.name, shown=len(shown), **counts)
    last = page[request.limit - 1][0] if len(page) > request.limit else None
    return Matches(items=shown, next=last, withheld=len(found) - len(shown), **counts)


def _matches(
    store: TenantStore, request: ScanSearch, counts: dict[str, int]
) -> Iterator[tuple[Record, Match]]:
    settings, sources = store.settings, request.sources.items()
    phrase = _pattern(request.phrase) if request.phrase else None
    with closing(store.stream(LOCK_WAIT_SECONDS)) as stream:
        for record in stream:
            owner = records.whose(record, store.tenant, settings)
            counts["unsearched"] += owner == "unknown"
            counts["records"] += owner == "own"
            source = sendable(record.source or "")
            if owner != "own" or not all(matches(*each, source) for each in sources):
                continue
            if match := _match(record, phrase):
                counts["matched"] += 1
                yield record, match
            else:
                counts["unsearched"] += records.is_unreadable(record)


def _pattern(phrase: str) -> re.Pattern[str]:
    if not (words := normalise(phrase).text.split()):
        raise invalid("phrase: must hold a visible character")
    return re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)


def _match(record: Record, phrase: re.Pattern[str] | None) -> Match | None:
    text = records.prose(record)
    span = _locate(text, phrase) if phrase else (0, AROUND)
    if span is None:
        return None
    return Match(
        record=sendable(record.id),
        subject=records.bare(record.subject),
        source=record.source and sendable(record.source),
        excerpt=text[max(0, span[0] - AROUND) : span[1] + AROUND] or None,
    )


def _locate(text: str, phrase: re.Pattern[str]) -> tuple[int, int] | None:
    for offset, piece in records.pieces(text):
        folded = normalise(piece)
        if found := phrase.search(folded.text):
            start, end = folded.as_sent(*found.span())
            return offset + start, offset + end
    return None
