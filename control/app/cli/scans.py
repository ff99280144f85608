"""Commands that look into an attached store."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.session import Session, Tenant
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import Scan

Store = Annotated[str, Argument(help="The store's name in the config.")]
After = Annotated[str | None, Option(help="The `next` of the page before.")]
Limit = Annotated[int, Option(min=1, max=1000, help="How many to list.")]

POLL_SECONDS = 0.2
_EXITS = {"clean": Exit.CLEAN, "found": Exit.FOUND}
Kind = Literal["instruction", "secret", "pii", "no_owner", "no_source", "unreadable"]
_FINDING = ["record", "kind", "types"]


def scan(
    session: Session,
    store: Store,
    tenant: Tenant,
    rate: Annotated[int, Option(min=1, help="Records checked in a second, at most.")] = 200,
    last: Annotated[bool, Option("--last", help="Show the latest scan, and start none.")] = False,
    cancel: Annotated[bool, Option("--cancel", help="Stop the scan that is running.")] = False,
    kind: Annotated[Kind | None, Option(help="List only these.", case_sensitive=False)] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print every finding, as CSV.")] = False,
    after: After = None,
    limit: Limit = 100,
) -> None:
    """Run the gate over what a store holds, and change nothing. Run it again to resume."""
    if as_csv and session.as_json:
        raise UsageError("Give --csv or --json, not both.")
    api = session.api
    if last or cancel or after:
        if not (earlier := list(api.every(api.scans, tenant, store))):
            raise UsageError("That store has not been scanned for this tenant.")
        state = api.cancel_scan(tenant, store, earlier[-1]["id"]) if cancel else earlier[-1]
    else:
        state = _follow(session, tenant, api.start_scan(tenant, store, rate=rate))
    scan = (tenant, store, state["id"])
    if as_csv:
        output.print_csv(api.every(api.scan_findings, *scan, kind=kind, limit=1000), _FINDING)
        output.note(_summary(state))
    else:
        page = api.scan_findings(*scan, kind=kind, after=after, limit=limit)
        if session.as_json:
            output.print_json({**state, **page})
        else:
            _print_page(page["items"], _FINDING, page["next"])
            output.say(_summary(state), "bold")
    raise typer.Exit(Exit.CLEAN if cancel else _EXITS.get(state["status"], Exit.UNCHECKED))


def find(
    session: Session,
    store: Store,
    tenant: Tenant,
    phrase: Annotated[str | None, Option(help="Case, spacing and disguises are ignored.")] = None,
    source: Annotated[str | None, Option(help="A source's id, compared exactly.")] = None,
    source_domain: Annotated[str | None, Option(help="Its subdomains too.")] = None,
    source_prefix: Annotated[str | None, Option(help="How a source's id begins.")] = None,
    after: After = None,
    limit: Limit = 100,
) -> None:
    """Search a store's records by phrase and source."""
    page = session.api.find_in_store(
        tenant,
        store,
        phrase=phrase,
        source=source,
        source_domain=source_domain,
        source_prefix=source_prefix,
        after=after,
        limit=limit,
    )
    if session.as_json:
        output.print_json(page)
    else:
        rows = [{**each, "text": each["excerpt"]} for each in page["items"]]
        _print_page(rows, ["record", "subject", "source", "text"], page["next"])
        output.say(f"{page['matched']:,} of {page['records']:,} records match.", "bold")
        if page["withheld"]:
            output.say(f"{page['withheld']:,} are not shown, as their owner is being erased.")
        if page["unsearched"]:
            output.say(f"{page['unsearched']:,} are unreadable or name no tenant: not searched.")
    if page["unsearched"] or not page["records"]:
        raise typer.Exit(Exit.UNCHECKED)
    raise typer.Exit(Exit.FOUND if page["matched"] else Exit.CLEAN)


def _follow(session: Session, tenant: str, state: "Scan") -> "Scan":
    scan = (tenant, state["store"], state["id"])
    with output.progress() as say:
        say("Scanning. If this is interrupted, the same command resumes it.")
        while True:
            if session.url is None:
                from control.recovery.scans import runner

                runner.run(session.local.warden, *scan)
            state = session.api.scan(*scan)
            if state["status"] != "running":
                return state
            if thousands := state["counts"]["records"] // 1000:
                say(f"{thousands * 1000:,} records checked")
            session.run_jobs()  # a scan stands aside for an erasure, and there may be no server
            time.sleep(POLL_SECONDS)


def _print_page(
    rows: Sequence[Mapping[str, Any]], columns: list[str], following: str | None
) -> None:
    if rows:
        output.print_table(rows, columns)
    if following:
        output.say(f"There are more. Add: --after {following}")


def _summary(state: "Scan") -> str:
    counts = dict(state["counts"])
    checked = f"{state['status'].capitalize()}: {counts.pop('records'):,} records"
    found = [f"{kind} {count:,}" for kind, count in counts.items() if count]
    unmapped = "The mapping names no source." if counts["no_source"] is None else ""
    return " ".join(filter(None, [", ".join([checked, *found]) + ".", state["detail"], unmapped]))
