"""What is wrong with one record. No I/O."""

from collections import defaultdict

from control.base.inert import sendable
from control.recovery.scans import records
from control.recovery.scans.schemas import Kind
from policies.screening import Screen
from policies.secrets import find_secrets
from stores.contract import Record

Flaws = dict[Kind, set[str]]


def check(screen: Screen, record: Record, *, has_sources: bool) -> Flaws:
    """Nothing vouches for a record that is already there, so it is read as a tool's output."""
    flaws = defaultdict[Kind, set[str]](set)
    for _, piece in records.pieces(records.prose(record)):
        for each in screen.inspect(piece, source_kind="tool").findings:
            flaws[each.kind].add(each.type)
    for _, piece in records.pieces(sendable(record.source or "")):
        for each in find_secrets(piece):
            flaws[each.kind].add(each.type)
    owner = records.bare(record.subject)
    lacks: dict[Kind, bool] = {
        "no_owner": records.is_blank(owner) and not record.is_common,
        "no_source": has_sources and records.is_blank(record.source) and not record.is_common,
        "unreadable": records.is_unreadable(record),
    }
    return flaws | {kind: set() for kind, applies in lacks.items() if applies}
