"""Commands for kill switches."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from control.app.cli import output, store_quarantine, times
from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant

if TYPE_CHECKING:
    from memwarden.answers import Hold, Switch

switches = Commands(help="Throw, list and lift kill switches.")

Scope = Literal[
    "source", "source_domain", "source_prefix", "writer", "memory", "bank", "tenant_writes"
]
EndsAt = Annotated[str | None, times.future("When it lifts by itself.")]


@switches.command("create")
def throw_switch(
    session: Session,
    tenant: Tenant,
    scope: Annotated[Scope, Option()],
    reason: Annotated[str, Option(help="Why, for whoever lifts it.")],
    target: Annotated[
        str | None,
        Option(help="A source's id, domain or prefix, a token's name, a memory's id or a bank."),
    ] = None,
    ends_at: EndsAt = None,
    quarantine: store_quarantine.Quarantine = None,
) -> None:
    """Refuse a target's writes, and hide its memories and all that derives from them."""
    switch = session.api.kill(
        tenant, scope=scope, target=target, reason=reason, ends_at=ends_at, quarantine=quarantine
    )
    reach = f" It names {switch['matches']:,} revision(s) directly." if target else ""
    session.report(switch, f"Switch {switch['id']} is on{until(switch)}.{reach}")
    if target and not switch["matches"] and not switch["quarantine"]:
        output.note("No write of governed memory has that origin. Is it mistyped?")
    warn_of_unbound(switch["unbound_stores"])
    store_quarantine.end_with_moves(session, switch["quarantine"])


switches.command("stores")(store_quarantine.move_records)


@switches.command("list")
def list_switches(session: Session, tenant: Tenant) -> None:
    """List kill switches, lifted ones included."""
    found = session.api.every(session.api.kill_switches, tenant)
    session.tabulate(found, ["id", "scope", "target", "reason", "ends_at", "lifted_at"])


@switches.command("lift")
def lift_switch(
    session: Session, switch_id: Annotated[str, Argument(metavar="ID")], tenant: Tenant
) -> None:
    """Lift a kill switch, and put back what it moved out of attached stores."""
    session.api.lift(tenant, switch_id)
    moves = session.api.moved_records(tenant, switch_id)["items"]
    session.report({"id": switch_id, "quarantine": moves}, f"Switch {switch_id} is lifted.")
    store_quarantine.end_with_moves(session, moves)


def until(lasting: "Switch | Hold") -> str:
    return f" until {output.time(lasting['ends_at'])}" if lasting["ends_at"] else ""


def warn_of_unbound(stores: list[str]) -> None:
    if stores:
        output.note(f"Not bound, as agents reach them directly: {', '.join(stores)}.")
