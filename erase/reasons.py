"""Why a store has its verdict: codes with values, and the one place where they are worded.

A case stores the code and the values, never the sentence. So a wording may change freely, but a
code and the names of its values may not. What a connector says in its own words is a value.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, unique
from string import Formatter
from typing import Any

from pydantic import BaseModel, TypeAdapter

MOST_LISTED = 20


class Reason(BaseModel):
    code: str
    values: dict[str, "int | str | list[str | Reason]"] = {}

    def __str__(self) -> str:
        return _Wording().format(Why[self.code].value, **self.values)


Said = str | Reason  # an item of a list: a connector's own words, or a reason


@unique
class Why(Enum):
    # What the reads found
    NOT_CHECKED_YET = "Not checked yet."
    NOT_CHECKED = "Could not be checked: {doubts}."
    STILL_FOUND = "Exact reads still find {count:records}."
    DELETE_FAILED = "The delete failed: {error}."
    DELETE_ACKNOWLEDGED = "The delete was acknowledged."
    NOTHING_FOUND = "Exact reads find nothing."
    REMARK = "{text}"

    # The bytes
    RESIDUE = (
        "Exact reads find nothing, but the text or vectors of {count:records} are still in "
        "{places}."
    )
    BYTES_MAY_REMAIN = "Bytes may remain in {places}."
    BYTES_REMOVED = "The bytes were removed, or their key destroyed."
    REWRITTEN_AND_SEARCHED = (
        "The files were rewritten, and a search of them finds no text or vector of the "
        "{count:records} looked for."
    )
    REWRITTEN = "The files hold live records only. No text was known to search them for."

    # Where bytes may remain
    ITS_FILES = "the store's files"
    PURGE_OFF = "{leftovers}, until the store is erased from with purge = true"
    PURGE_WAITS = "{leftovers}, until a purge that must wait is done ({error})"
    PURGE_FAILED = "{leftovers}, as the purge failed ({error})"
    DELETE_CUT_SHORT = "whatever the delete had not reached when it failed ({error})"
    IDENTIFIER_IN_FILES = "{places}, where a search found the subject's identifier"
    SEARCH_FAILED = "the files, which could not be searched ({error})"
    SEARCH_BLIND = "the files, in which the search could not see the records before the delete"

    # The cross-check
    ELSEWHERE = "The subject is still in {places}."
    MISSED_OWNER = (
        "Exact reads find nothing, but a read of the whole store finds the subject as an owner, "
        "in a form that they miss, such as a list. Remove those records by hand."
    )
    HAS_NO_ID = (
        "{by} confirmed that the subject has no id in this store. memwarden found none, and "
        "could not check that."
    )
    RETAINED = "Not erased, on purpose: {places}."
    NOT_SEARCHED = "Not searched: {places}."
    EXCLUDED = "An operator said of {count:,} hit(s) that they are someone else."
    DEFERRED = 'With cross_check = "audit", the rest of the store is searched by the next audit.'

    # What the cross-check leaves open
    CROSS_CHECK_FAILED = "the cross-check failed, as {error}"
    OWNER_IN_DOUBT = "an owner in {place} may be the subject"
    NAME_IN_DOUBT = "{place} may be named after the subject"
    FIELD_IN_DOUBT = "{place} names the subject where the mapping reads another owner"
    KEY_IN_DOUBT = "rows of {place} hang on a key of the subject's that may be someone else's too"
    UNREADABLE = "{place} could not be searched, as {error}"

    # A walk that stopped
    WALK_STOPPED = "Stopped before any delete, as {causes}."
    ID_SHARED = "an id of the type {type} is shared, and may belong to more than one subject"
    ID_REUSED = "the link {link} may have given the subject's number to someone else"
    LINK_DOWN = "the link {link} cannot be followed: {error}"
    TOO_MANY_IDS = (
        "the link {link} gives one person more than {most} ids. Check its columns, or raise "
        "max_linked_ids in the config"
    )

    # Holds and locks
    HELD = "Kept under {locks}: {count:records}."
    HELD_UNTIL = "Kept under {locks}, until {day}: {count:records}."
    TIED = ""  # to a held record, which may be another tenant's. Its lock has the words
    NOTHING_DELETED = "Nothing was deleted."
    REST_DELETED = "The rest is deleted."

    # A dry run
    WOULD_DELETE = "An erasure would delete {count:records}."
    WOULD_DELETE_NOTHING = "An erasure would delete nothing."
    WOULD_KEEP = "It would keep {count:records} under a hold."
    WOULD_LEAVE_BYTES = "Bytes would remain in {places}."
    WOULD_NOT_REACH = "It would not reach the subject in {places}."
    WOULD_NOT_SETTLE = "It would not settle that {questions}."
    NO_FILE_SEARCHED = "No file was searched."

    # Places that memwarden does not visit
    DETACHED = "An admin ({by}) detached this store on {day}. memwarden did not check it."
    MANUAL_STEP = "Someone must do this and then attest it: {instructions}"
    WAITS_FOR_RELEASE = "Kept under a legal hold, so this must wait for its release."
    ATTESTED = "{by} confirmed this on {day}. memwarden did not check."
    BACKUP = (
        "A backup may hold copies until {day}, by the tenant's register. If it is restored "
        "before then, erasures must be replayed."
    )

    # A case that did not run to its end
    NOT_DONE = "Not done."
    KEY_DESTROYED = "The tenant's key was destroyed before this was done."
    CALLED_OFF = "The offboarding was called off."
    LOST = "The data was restored from before this erasure. Its verdicts are in its receipt alone."
    CUT_BY_RESTORE = (
        "The data was restored from during this erasure. Its verdicts are in its receipt alone."
    )
    ASK_AGAIN = (
        "The data was restored after this offboarding had ended incomplete. Ask for it again."
    )
    REMAINED_BEFORE_RESTORE = (
        "Something remained here, and a restore has since lost what the search needs to find it. "
        "Mend what the last receipt names, then ask again."
    )

    # Parts of lists
    PLACE = "{place} ({count:records})"
    MORE = "and {count:,} more"

    def __call__(self, **values: int | str | Iterable[Said]) -> Reason:
        kept = {k: v if isinstance(v, int | str) else _shortened(v) for k, v in values.items()}
        return Reason(code=self.name, values=kept)


STORED = TypeAdapter(list[Reason])


def dump(*reasons: Reason) -> str:
    return STORED.dump_json(list(reasons), exclude_defaults=True).decode()


def words(reasons: Iterable[Reason]) -> str:
    return " ".join(filter(None, map(str, reasons)))


def among(reasons: Iterable[Said], why: Why) -> Iterator[Reason]:
    """Those with this code, also inside the lists of others."""
    for reason in reasons:
        if isinstance(reason, Reason):
            if reason.code == why.name:
                yield reason
            for value in reason.values.values():
                yield from among(value if isinstance(value, list) else (), why)


def _shortened(items: Iterable[Said]) -> list[Said]:
    listed = list({str(each): each for each in items}.values())
    more = len(listed) - MOST_LISTED
    return [*listed[:MOST_LISTED], Why.MORE(count=more)] if more > 0 else listed


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, list):
            return "; ".join(map(str, value))
        if format_spec == "records":
            return f"{value:,} record{'' if value == 1 else 's'}"
        return format(value, format_spec)
