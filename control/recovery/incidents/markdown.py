"""A report for people. Whatever a user or an agent chose is shown inert."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from control.base.inert import in_markdown as code
from control.memory.ledger.recall_window import RecallWindow
from control.recovery.incidents.report import TenantReport
from control.recovery.store_snapshots.schemas import IncidentStore

_COUNTS = {
    "bad_writes": "Bad writes",
    "derived": "Derived",
    "suspected": "Suspected",
    "banks": "Banks",
    "recalls": "Tainted recalls",
    "agents": "Agents",
    "people": "People",
}
_AT_LEAST = (
    "The recall log of {} does not cover the whole incident. There may have been more suspected "
    "writes, tainted recalls, agents and people than are counted."
)
_STORE_HEADINGS = ["Attached store", "Snapshot", "Moved out", "In quarantine", "Rollbacks", "Note"]


def render(parts: Sequence[TenantReport]) -> str:
    counts = (
        [
            code(part.tenant),
            *(getattr(part.counts, name) for name in _COUNTS),
            part.still_recallable,
        ]
        for part in parts
    )
    entries = sorted(
        (entry for part in parts for entry in part.timeline), key=lambda e: e.event["time"]
    )
    timeline = (
        [
            _time(e.event["time"]),
            code(e.event["tenant"]),
            e.what + _where(e.event["facts"]),
            code(e.event["actor"]),
            e.event["seq"],
        ]
        for e in entries
    )
    sections = [
        "# Incident report",
        "## Counts",
        _table(["Tenant", *_COUNTS.values(), "Still recallable"], counts),
        *(_AT_LEAST.format(code(e.tenant)) for e in parts if e.unknown.writes_outside_window),
        "## Timeline",
        _table(["Time (UTC)", "Tenant", "What", "By", "Audit event"], timeline),
        *(section for part in parts for section in _of_tenant(part)),
        "## Proof",
        "The JSON form of this report holds each audit event with its inclusion proof. "
        "`memwarden incidents verify` checks them against the signed checkpoints.",
    ]
    return "\n\n".join(sections) + "\n"


def _of_tenant(part: TenantReport) -> list[str]:
    incident, unknown, switch = part.incident, part.unknown, part.incident.switch
    origin = ", ".join(f"{name} {_listed(value)}" for name, value in incident.origin.items())
    _, size, root, *_ = part.checkpoint.split("\n")
    state = "none" if switch is None else "lifted" if switch.lifted_at else "on"
    facts = {
        "Origin": origin,
        "Reason": code(incident.reason),
        "The team became aware": _time(incident.aware_at),
        "Closed": _time(incident.closed_at) if incident.closed_at else "not yet",
        "Switch on the origin": state,
        "Evidence held until": _time(incident.hold.released_at or incident.hold.ends_at),
        "Conversations that may still hold the text": part.counts.turns,
        "The recall log has every recall": _span(part.window),
        "Unknown: tainted writes whose recalls it may lack": unknown.writes_outside_window,
        "Unknown: tainted recalls with no trace id": unknown.recalls_without_trace,
        "Unknown: tainted recalls with no subject": unknown.recalls_without_subject,
        "Unknown: later writes with no lineage": unknown.writes_without_lineage,
        "Unknown: reads of the attached stores": _listed(unknown.unbound_stores) or "none attached",
        "Audit log": f"{size} events, with the root {code(root)}",
    }
    served = (
        [code(each.name), each.recalls, each.people, _time(each.first_at), _time(each.last_at)]
        for each in part.agents
    )
    return [
        f"## Incident {code(incident.id)} of {code(part.tenant)}",
        "\n".join(f"- {name}: {value}" for name, value in facts.items()),
        _table(["Agent served", "Recalls", "People", "First", "Last"], served)
        if part.agents
        else "Who was served is not known: no recall that the log still has served taint."
        if unknown.writes_outside_window
        else "No logged recall served a tainted memory.",
        *([_table(_STORE_HEADINGS, map(_of_store, part.stores))] if part.stores else []),
    ]


def _span(window: RecallWindow) -> str:
    start = f"after {_time(window.since)}" if window.since else "from the first"
    lost = (f", but for {_time(e.since)} to {_time(e.until)} (a restore)" for e in window.lost)
    return f"{start} until {_time(window.until)}{''.join(lost)}"


def _where(facts: dict[str, object]) -> str:
    place = facts.get("store") or facts.get("bank")
    return f" ({code(place)})" if place else ""


def _of_store(store: IncidentStore) -> list[object]:
    move, finished = store.quarantine, [each for each in store.rollbacks if each.finished_at]
    cut_short = "A rollback was cut short." if len(finished) < len(store.rollbacks) else None
    return [
        code(store.store),
        code(store.snapshot) if store.snapshot else "none",
        *((move.moved, move.quarantined) if move else (0, 0)),
        len(finished),
        " ".join(filter(None, [code(move.detail) if move and move.detail else None, cut_short])),
    ]


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _listed(value: str | list[str]) -> str:
    return ", ".join(map(code, [value] if isinstance(value, str) else value))


def _time(time: datetime | str | None) -> str:
    return str(time)[:19].replace("T", " ")
