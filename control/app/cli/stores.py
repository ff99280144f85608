"""Commands for attaching stores."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from control.app.cli import scans, store_quarantine
from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant
from control.app.cli.setup import Recipes
from control.app.cli.status import Exit, UsageError

stores = Commands(help="List, check, scan, search and detach stores, and propose their config.")
stores.command()(scans.scan)
stores.command()(scans.find)


@stores.command("list")
def list_stores(session: Session, tenant: Tenant) -> None:
    """List the stores that a tenant has, or has had. A missing one has left the config."""
    found = session.api.every(session.api.stores, tenant)
    session.tabulate(found, ["name", "kind", "state", "detached_at", "detached_by"])


@stores.command("detach")
def detach_store(session: Session, name: str, tenant: Tenant) -> None:
    """Declare that a store which has left the config is gone for good. Nothing in it is deleted."""
    said = (
        f"Store {name} is detached, so new erasures and audits leave it out. "
        "Ask again for each erasure that it left incomplete."
    )
    session.report(session.api.detach_store(tenant, name), said)


@stores.command("check")
def check_stores(
    session: Session, name: Annotated[str | None, Argument(help="By default, all.")] = None
) -> None:
    """Say whether each store can be read, deleted from and purged. Changes nothing."""
    answer = session.api.check_stores(store=name)
    rows = [
        {"store": store["name"], "check": check["name"], **check}
        for store in answer["items"]
        for check in store["checks"]
    ]
    session.tabulate(rows, ["store", "check", "outcome", "detail"], answer)
    failed = {row["check"] for row in rows if row["outcome"] == "failed"}
    raise typer.Exit(Exit.UNCHECKED if "see" in failed else Exit.FOUND if failed else Exit.CLEAN)


@stores.command("inspect")
def inspect_store(
    session: Session,
    addresses: Annotated[list[str] | None, Argument(metavar="PATH_OR_URL...")] = None,
    address: Annotated[
        str | None, Option(envvar="MEMWARDEN_ADDRESS", help="The same, as an option.")
    ] = None,
    kind: Annotated[str | None, Option(help="Take it for this kind of store.")] = None,
    tenant: Annotated[list[str] | None, Option(help="For the blocks' tenants. Repeatable.")] = None,
    recipe: Recipes = None,
) -> None:
    """Look at a folder or a server, and print the config for the stores that are there."""
    from control.app.cli import discovery
    from control.core.settings.config import Settings
    from stores.discovery.search import Search

    if session.url:
        raise UsageError("A server cannot be pointed at a store. Run this without --url.")
    if not (given := addresses or ([address] if address else [])):
        raise UsageError("Give the path or the URL to look at.")
    base = Path.cwd()
    search = Search(base, tenant or [], recipes=discovery.own_recipes(recipe or [], base))
    report = discovery.look(search, given, kind and kind.strip().lower())
    found = discovery.proposed(report, Settings())
    if not found.toml:
        found.notes.append("No block could be proposed. Write it yourself.")
    session.show(found.as_json(), lambda _: discovery.print_blocks(found))
    raise typer.Exit(Exit.CLEAN if found.toml else Exit.FOUND)


stores.command("quarantine")(store_quarantine.list_quarantine)
stores.command("discard")(store_quarantine.discard)
