"""Guesses a field mapping from the names and values of some rows, for an operator to confirm."""

import re
from collections.abc import Iterable
from itertools import islice

from stores.rows import Row

SAMPLE_SIZE = 200
# By role, the last parts of likely names, the likeliest first.
_NAMES = {
    "id": "id pk uuid memoryid key rowid",
    "subject": "userid subject subjectid user customerid personid ownerid owner uid accountid",
    "tenant": "tenantid tenant orgid organizationid organisationid org workspaceid",
    "source": "source sourceid origin",
    "text": "text content memory body message document pagecontent data summary",
}


def guess_fields(
    rows: Iterable[Row], *, names: Iterable[str] = (), key: str | None = None
) -> dict[str, str] | None:
    """None if nothing looks like an owner. `names` and `key` come from a schema, if any."""
    sample = list(islice(rows, SAMPLE_SIZE))
    seen = dict.fromkeys(name for row in sample for name in row.values if row.text_of(name))
    candidates = sorted((n for n in {**seen, **dict.fromkeys(names)} if "[" not in n), key=_depth)
    fields = {"id": key} if key else {}
    for role, likely in _NAMES.items():
        matches = (name for each in likely.split() for name in candidates if _stem(name) == each)
        if role not in fields and (match := next(matches, None)):
            fields[role] = match
    return fields if {"id", "subject"} <= fields.keys() else None


def _depth(name: str) -> int:
    return name.count(".")


def _stem(name: str) -> str:
    return re.sub("[^a-z]", "", name.rpartition(".")[2].lower())
