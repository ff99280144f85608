"""Commands: rebuild or migrate the vector index of governed memory."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from control.app.cli import output
from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant, Yes, require_someone_to_ask

if TYPE_CHECKING:
    from memwarden.answers import IndexStatus

index = Commands(help="Rebuild or migrate the vector index of governed memory.")

_COLUMNS = ("model", "role", "dimensions", "isolation", "vectors", "indexed", "waiting", "missing")


def _show(status: "IndexStatus") -> None:
    output.print_table(status["models"], (*_COLUMNS, "foreign_hits", "overlap"))
    for each in status["models"]:
        if each["problem"]:
            output.say(f"{each['model']}: {each['problem']}", "bold red")


@index.command()
def status(session: Session, tenant: Tenant) -> None:
    """Show how a tenant's index stands, for each of its models."""
    session.show(session.api.index_status(tenant), _show)


@index.command()
def rebuild(session: Session, tenant: Tenant) -> None:
    """Empty a tenant's index and fill it from the ledger. No embedder is called."""
    session.show(session.api.rebuild_index(tenant), _show)


@index.command()
def migrate(session: Session, tenant: Tenant) -> None:
    """Start or resume the change to the config's next embedder, and embed what is stored."""
    session.api.start_migration(tenant)
    embedded, finished = 0, False
    with output.progress() as say:
        while not finished:
            step = session.api.backfill_migration(tenant)
            embedded, finished = embedded + step["embedded"], step["finished"]
            say(f"Embedded {embedded:,}")
    session.show(session.api.index_status(tenant), _show)


@index.command()
def compare(
    session: Session,
    tenant: Tenant,
    query: Annotated[
        list[str] | None, Option(help="Repeat it. By default, stored memories stand in.")
    ] = None,
    limit: Annotated[int, Option(help="How many results of each search to compare.")] = 10,
) -> None:
    """Search with both models, and say how far their results overlap."""
    found = session.api.compare_models(tenant, queries=query, limit=limit)
    message = "There is nothing to compare yet."
    if found["queries"]:
        message = (
            f"Over {found['queries']} search(es) the results overlap by {found['overlap']:.0%} "
            f"on average, and by {found['least_overlap']:.0%} at least."
        )
    session.report(found, message)


@index.command()
def cutover(
    session: Session,
    tenant: Tenant,
    allow_missing: Annotated[int, Option(help="How many memories may lack a vector.")] = 0,
    back: Annotated[bool, Option("--back", help="Return to the previous model.")] = False,
) -> None:
    """Serve recalls with the next model."""
    session.show(session.api.cut_over(tenant, allow_missing=allow_missing, back=back), _show)


@index.command()
def drop(session: Session, tenant: Tenant, yes: Yes = False) -> None:
    """End a migration: destroy the vectors of the model that is not serving."""
    if not yes:
        require_someone_to_ask("Nothing was dropped. Confirm with --yes.", as_json=session.as_json)
        session.show(session.api.index_status(tenant), _show)
        typer.confirm("Drop the model that is not serving?", abort=True, err=True)
    session.show(session.api.end_migration(tenant), _show)
