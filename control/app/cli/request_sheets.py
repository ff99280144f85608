"""The command that takes in a sheet of requests."""

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from control.app.cli import files, output
from control.app.cli.session import DryRun, Json, Session, Tenant
from control.app.cli.status import Exit, UsageError
from control.base import clock

if TYPE_CHECKING:
    from memwarden.answers import Intake, Taken

BATCH = 1000
TABLE_ROWS = 200


def import_sheet(
    session: Session,
    file: Annotated[Path, Argument(help="Columns: subject, type, regime, received, reference.")],
    tenant: Tenant,
    dry_run: DryRun = False,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="For dates such as 03/04/2026.")
    ] = None,
    encoding: Annotated[str, Option(help="Of a CSV file.")] = "utf-8",
    sheet: Annotated[str | None, Option(help="Of a workbook with several.")] = None,
) -> None:
    """Take in requests from a CSV or XLSX file. Rows with errors are left out."""
    from control.base.db import in_batches
    from control.privacy.requests import sheets, tables

    too_large = UsageError(f"{file} is larger than the limit of 50 MB. Split it.")
    with files.reading(file) as opened:
        if file.stat().st_size > tables.MAX_BYTES:
            raise too_large
        if len(content := opened.read(tables.MAX_BYTES + 1)) > tables.MAX_BYTES:  # from a pipe
            raise too_large
    try:
        rows = list(sheets.read(content, encoding=encoding, date_order=date_order, sheet=sheet))
    except tables.SheetError as error:
        raise UsageError(f"{file} {error}. Nothing was imported.") from None
    errors: list[Json] = [
        {"row": row.number, "detail": each} for row in rows for each in row.errors
    ]
    items: dict[object, Taken] = {}
    for batch in in_batches((row for row in rows if not row.errors), BATCH):
        answer = _send(session, tenant, [row.request for row in batch], dry_run)
        for row, item in zip(batch, answer["items"], strict=True):
            if "code" in item:
                errors.append({"row": row.number, "detail": item["detail"]})
            else:
                items.setdefault(item["id"] or repr(row.request), item)
    errors.sort(key=lambda error: error["row"])
    warn_of_future(items.values())
    _report(session, list(items.values()), errors, dry_run)
    raise typer.Exit(Exit.FOUND if errors else Exit.CLEAN)


def _send(session: Session, tenant: str, requests: list[Json], dry_run: bool) -> "Intake":
    from memwarden import ApiError

    try:
        return session.api.open_requests(tenant, requests, dry_run=dry_run)
    except ApiError as error:
        if error.code != "not_found":
            raise
        advice = "Check its spelling, or make it with `memwarden tenants create`"
        raise UsageError(f"There is no tenant {tenant}. {advice}. Nothing was imported.") from None


def warn_of_future(requests: Iterable["Taken"]) -> None:
    """A mistyped year would keep a request from ever being overdue."""
    tomorrow = (clock.now().date() + timedelta(1)).isoformat()
    if days := sorted(each["received"] for each in requests if each["received"] > tomorrow):
        output.note(f"{len(days):,} request(s) have a day of receipt yet to come, as {days[-1]}.")


def _report(session: Session, items: list["Taken"], errors: list[Json], dry_run: bool) -> None:
    if session.as_json:
        output.print_json({"items": items, "errors": errors})
        return
    columns = ["subject", "type", "regime", "reference", "received", "due"]
    output.print_table(items[:TABLE_ROWS], columns if dry_run else ["id", *columns, "state"])
    if len(items) > TABLE_ROWS:
        output.say(f"And {len(items) - TABLE_ROWS:,} more, which --json lists.")
    for error in errors:
        output.say(f"Row {error['row']}: {error['detail'].rstrip('.')}.".replace("?.", "?"), "red")
    new, failed = sum(item["created"] for item in items), len({each["row"] for each in errors})
    output.say(
        f"{new:,} request(s) {'would be' if dry_run else 'were'} opened, "
        f"{len(items) - new:,} known already, {failed:,} row(s) with errors.",
        "bold",
    )
