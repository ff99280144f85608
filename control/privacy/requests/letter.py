"""The reply to the person, as plain text. It claims no more than the closing recorded."""

import textwrap
from collections.abc import Iterator

from control.base.inert import in_terminal
from control.erasures.cases.schemas import Erasure, StoreProgress
from control.privacy.request_state.schemas import Closing, Record
from control.privacy.requests.wording import (
    ASKED,
    GROUNDS,
    MENTIONS,
    day,
    not_erased,
    not_searched,
    party,
    place,
    records,
)
from erase.verdict import State

WIDTH = 78
_COMPLAINTS = {
    "gdpr": "You may complain to your data protection authority, and seek a remedy in court.",
    "uk": "You may complain to us or to the Information Commissioner's Office, and seek a remedy "
    "in court.",
    "ccpa": "You may complain to the California Privacy Protection Agency.",
}


def write(record: Record, closing: Closing, reasons: list[str]) -> str:
    """`reasons` are the officer's, for a refusal or for the mentions that were kept."""
    reference = f" (reference {record.reference})" if record.reference else ""
    asked = f"On {day(record.received)} you asked to {ASKED[record.type]} your data{reference}."
    contact = f" If you have questions, write to {closing.contact}." if closing.contact else ""
    blocks = [
        [day(closing.at), f"Request {record.id}"],
        ["Hello,"],
        [f"{asked} This reply covers what our AI assistants remember."],
        *_answer(record, closing, reasons),
        _list("What is not finished", closing.outstanding),
        [_COMPLAINTS[record.regime] + contact],
        ["Yours sincerely,", *filter(None, [closing.controller])],
    ]
    return "\n\n".join("\n".join(map(_wrapped, block)) for block in blocks if block) + "\n"


def _answer(record: Record, closing: Closing, reasons: list[str]) -> Iterator[list[str]]:
    if closing.ground:
        yield [
            " ".join(["We have not carried out the request.", GROUNDS[closing.ground], *reasons])
        ]
    elif closing.erasure:
        yield from _erasure(closing, closing.erasure, reasons)
    elif record.export:
        yield [
            f"We made a copy of {records(record.export.records)} on {day(record.export.made_at)}. "
            "It gives their sources and purposes where we know them, and says what is left out. "
            f"We keep it until {day(record.export.expires_at)} at the latest."
        ]
    elif not closing.restricted:
        yield ["We restricted the use of your data, and have since lifted the restriction."]
    if closing.restricted:
        yield [
            "Your data is still stored. What is in the assistants' memory is no longer recalled "
            "or added to, and we will tell you before that changes. Any other store has stopped "
            "using it only if it is listed below as having confirmed."
        ]
    confirmed = [party(task.recipient) for task in record.tasks if task.confirmed_by]
    yield _list("Who else has confirmed acting on your request", confirmed)


def _erasure(closing: Closing, erasure: Erasure, reasons: list[str]) -> Iterator[list[str]]:
    stores = erasure.stores
    any_found = any(store.found or _by_hand(store) for store in stores)
    retained = [each for store in stores for each in _retained(store)]
    if closing.outcome != "fulfilled":
        opening = "We could not do all that you asked"
    elif not any_found:
        opening = "We looked for your data"
    else:
        opening = f"We have erased {'part of ' * bool(retained)}your data"
    nothing = " Under the identifiers that we have for you, no records were found."
    yield [f"{opening}, as set out below.{nothing * bool(erasure.summary)}"]
    went = [*filter(None, map(_went, stores)), *_mentions(closing)]
    yield _list("What went" if any_found else "What we did", went)
    stayed = [*filter(None, map(_stayed, stores)), *retained, *_kept_mentions(closing, reasons)]
    yield _list("What stayed, and why", stayed)
    yield _list("What we did not search", [each for s in stores for each in _unsearched(s)])
    yield _list("Backups", [*filter(None, (_lapses(each, any_found) for each in stores))])


def _by_hand(store: StoreProgress) -> bool:
    return store.state == State.ATTESTED and store.mode == "outside"


def _went(store: StoreProgress) -> str | None:
    if _by_hand(store):
        return f"{place(store)}: our staff confirmed erasing your data by hand."
    if store.state == State.ATTESTED and store.cross_check:
        return (
            f"{place(store)}: our staff confirmed that you have no id there. We searched it for "
            "the identifiers that we have, and deleted nothing."
        )
    if store.state == State.HELD and store.found > store.remaining:
        return f"{place(store)}: {records(store.found - store.remaining)} deleted."
    if store.state not in (State.PURGED, State.DELETED):
        return None
    if not store.found:
        but = ", apart from what stayed" * bool(_retained(store) and store.mode == "attached")
        return f"{place(store)}: we found no record of yours{but}."
    traces = " Traces may remain in its files, where no search returns them."
    return (
        f"{place(store)}: {records(store.found)} deleted.{traces * (store.state != State.PURGED)}"
    )


def _stayed(store: StoreProgress) -> str | None:
    if store.state == State.HELD:
        until = f"until {day(store.until)}" if store.until else "for now"
        what = records(store.remaining) if store.remaining else "whatever it holds of yours"
        return (
            f"{place(store)}: {what} must be kept {until}, under a legal hold or a retention lock. "
            "The erasure goes on when that ends."
        )
    if store.state == State.REMAINING:
        return f"{place(store)}: {records(store.remaining)} could not be deleted yet."
    if store.state == State.UNCHECKED:
        return f"{place(store)}: we could not confirm that your data is gone."
    if store.state == State.ATTESTED and not (_by_hand(store) or store.cross_check):
        return f"{place(store)}: our staff disconnected it, and we did not check what it holds."
    return None


def _retained(store: StoreProgress) -> list[str]:
    kept = store.cross_check.retained if store.cross_check else []
    where = "Our other records" if store.mode == "governed" else place(store)  # left by links
    return [f"{where}: {not_erased(each)}" for each in kept]


def _unsearched(store: StoreProgress) -> list[str]:
    if store.cross_check is None:
        return []
    return [f"{place(store)}: {each}." for each in not_searched(store.cross_check)]


def _lapses(store: StoreProgress, any_found: bool) -> str | None:
    if store.state != State.EXPIRING or store.until is None:
        return None
    then = "erase your data again" if any_found else "erase whatever it has of yours"
    return (
        f"{place(store)} may hold a copy until {day(store.until)}. It is not in use, and we will "
        f"{then} if we restore it."
    )


def _mentions(closing: Closing) -> list[str]:
    return [
        f"Other records that mentioned you: {count:,} {MENTIONS[state]}."
        for state, count in closing.mentions.items()
        if state not in ("kept", "pending")
    ]


def _kept_mentions(closing: Closing, reasons: list[str]) -> list[str]:
    kept = []
    if count := closing.mentions.get("kept"):
        kept.append(f"Other records that may mention you: {count:,} kept. {' '.join(reasons)}")
    return [*kept, "A record of this request, so that we can show how it was handled."]


def _list(heading: str, items: list[str]) -> list[str]:
    return [heading, *(f"- {item}" for item in items)] if items else []


def _wrapped(line: str) -> str:
    indent = "  " if line.startswith("- ") else ""
    plain = in_terminal(" ".join(line.split()))
    return textwrap.fill(plain, WIDTH, subsequent_indent=indent, break_long_words=False)
