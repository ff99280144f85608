"""Commands for attaching stores."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from control.app.cli import output, scans, store_quarantine
from control.app.cli.commands import Commands
from control.app.cli.session import Json, Session, Tenant
from control.app.cli.status import Exit, UsageError
from control.base.inert import in_terminal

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
    kind: Annotated[str, Option(help="sql, milvus, opensearch, ladybug, s3, redis or files.")],
    address: Annotated[
        str,
        Option(envvar="MEMWARDEN_ADDRESS", help="Its URL or path, as the config would hold it."),
    ],
    tenant: Annotated[list[str] | None, Option(help="For the block's tenants. Repeatable.")] = None,
) -> None:
    """Look at a store and propose its config block. Check the guesses before you use it."""
    import tomli_w

    from stores.contract import StoreError
    from stores.kinds import settings_class
    from stores.settings import Skipped

    if session.url:
        raise UsageError("A server cannot be pointed at a store. Run this without --url.")
    kind = kind.strip().lower()
    try:
        proposals = settings_class(kind).propose(address, Path.cwd())
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    except StoreError as error:
        raise ConnectionError(f"The store could not be inspected: {error}.") from None
    blocks = {
        f"{kind}-{number}": {"kind": kind, "tenants": tenant or ["TENANT"], **block}
        for number, block in enumerate((each for each in proposals if isinstance(each, dict)), 1)
    }
    skipped = defaultdict(list)
    for place, reason in (each for each in proposals if isinstance(each, Skipped)):
        skipped[reason].append(place)
    notes = [
        *(note for name, block in blocks.items() for note in _to_confirm(name, block)),
        *(f"Nothing is proposed for {', '.join(each)}: {why}." for why, each in skipped.items()),
        *["No block could be proposed. Write it yourself."] * (not blocks),
    ]
    if session.as_json:
        output.print_json({"stores": blocks, "notes": notes})
    else:
        for line in tomli_w.dumps({"stores": blocks}).splitlines() if blocks else ():
            print(in_terminal(line))
        for note in notes:
            output.note(note)
    raise typer.Exit(Exit.CLEAN if blocks else Exit.FOUND)


def _to_confirm(name: str, block: Json) -> Iterator[str]:
    fields, layout = block.get("fields", {}), block.get("layout", "")
    if tenant := fields.get("tenant") or ("{tenant}" in layout and "{tenant} in its layout"):
        yield f"{name}: each value of {tenant} is a tenant, so `tenants` must name those values."
    if fields and layout:
        yield f"{name}: {fields['subject']} is read as {layout}. Confirm the subject's part."


stores.command("quarantine")(store_quarantine.list_quarantine)
stores.command("discard")(store_quarantine.discard)
