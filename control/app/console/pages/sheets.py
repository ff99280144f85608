"""Takes in a sheet of requests. The preview carries its rows, so no replica has to keep them."""

from itertools import islice

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.forms import Form
from control.app.console.routing import Pages
from control.app.console.visit import Visit
from control.app.console.wording import in_console
from control.base.db import in_batches
from control.base.errors import invalid
from control.privacy.requests import dates, sheets
from control.privacy.requests.tables import SheetError

pages = Pages()
MAX_ROWS, BATCH, SHOWN = 10_000, 1000, 100
MAX_UNPACKED_BYTES = 40_000_000  # here a workbook is read by the server, which all tenants share
_ORDERS: dict[str, dates.Order] = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
Numbered = list[tuple[int, Json]]


@pages.get("/requests/import")
async def sheet_form(v: Visit) -> Response:
    return v.page("sheet.html", most=MAX_ROWS)


@pages.post("/requests/import", again=sheet_form)
async def import_sheet(v: Visit) -> Response:
    if v.confirmed:
        answers = await _send(v, v.confirmed["rows"], dry_run=False)
        new = sum(bool(each.get("created")) for each in answers)
        failed = sum("code" in each for each in answers)
        said = f"{new:,} opened, {len(answers) - new - failed:,} known already, {failed:,} refused."
        return v.done("/requests", f"The sheet is imported: {said}", "partly" if failed else "good")
    await _send(v, [(0, {})], dry_run=True)  # no file is unpacked for a role that may not import
    rows = await run_in_threadpool(_read, v.form)
    errors = [(row.number, each) for row in rows for each in row.errors]
    readable = [(row.number, row.request) for row in rows if not row.errors]
    answered = list(zip(readable, await _send(v, readable, dry_run=True), strict=True))
    errors += [(row[0], answer["detail"]) for row, answer in answered if "code" in answer]
    good = [(row, answer) for row, answer in answered if "code" not in answer]
    return v.confirm(
        "sheet.html",
        {"rows": [row for row, _ in good]},
        taken=[{**answer, "row": row[0]} for row, answer in good],
        errors=sorted(errors),
        shown=SHOWN,
    )


def _read(form: Form) -> list[sheets.Row]:
    if not form.file:
        raise invalid("Choose a CSV or XLSX file that is not empty.")
    try:
        found = sheets.read(
            form.file,
            encoding=form.get("encoding") or "utf-8",
            date_order=_ORDERS.get(form.get("date_order")),
            sheet=form.get("sheet") or None,
            most_unpacked=MAX_UNPACKED_BYTES,
        )
        rows = list(islice(found, MAX_ROWS + 1))
    except SheetError as error:
        raise invalid(f"The file {in_console(str(error))}. Nothing was imported.") from None
    if len(rows) > MAX_ROWS:
        raise invalid(f"The file has over {MAX_ROWS:,} rows. Split it, or use the command line.")
    return rows


async def _send(v: Visit, rows: Numbered, *, dry_run: bool) -> list[Json]:
    answers = []
    for batch in in_batches(rows, BATCH):
        asked = {"items": [request for _, request in batch], "dry_run": dry_run}
        answers += (await v.call("open_requests", asked))["items"]
    return answers
