import json
from datetime import date, datetime
from io import BytesIO

import openpyxl
import pytest

from control.privacy.requests import dates, sheets
from control.privacy.requests.tables import SheetError
from tests.support.world import TENANT

HEADER = "subject,type,regime,received,reference\n"
CLEAN = HEADER + "007,erase,uk,2026-03-31,R-1\nZoë,access,ccpa,2026-03-02,0012\n"
FIRST = {"subject": "007", "type": "erase", "regime": "uk", "received": "2026-03-31"}
SECOND = {"subject": "Zoë", "type": "access", "regime": "ccpa", "received": "2026-03-02"}
EXPECTED = [
    {**FIRST, "reference": "R-1", "channel": "sheet"},
    {**SECOND, "reference": "0012", "channel": "sheet"},
]


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return [row.errors or row.request for row in sheets.read(content, **options)]


def workbook(*tabs, formats=()):
    book = openpyxl.Workbook()
    for rows in tabs:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(file := BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        '"Privacy" requests, March; type\n\n' + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace(HEADER, " Subject ,TYPE,Regime\xa0,received,Reference,,\n"),
        CLEAN.replace("erase,uk", " Erasure. ,\uff35\uff2b GDPR").replace("007", '"=""007"""'),
        CLEAN.replace("2026-03-31", "31/03/2026").replace("2026-03-02", '"March 2, 2026"'),
        CLEAN + HEADER,
    ],
)
def test_a_sheet_as_people_save_it_reads_as_a_clean_one(saved):
    assert read(saved) == EXPECTED


@pytest.mark.parametrize("subject", ["1.23457E+15", "#REF!", "Pat\xa0Doe", '"a\nb"'])
def test_a_damaged_subject_is_an_error_and_not_a_person_with_no_data(subject):
    [[error]] = read(f"{HEADER}{subject},erase,uk,2026-03-31")
    assert error.startswith("subject:")


def test_a_workbook_reads_as_it_is_shown():
    rows = [
        ["Requests"],
        [],
        HEADER.upper().split(","),
        [7, "erase", "uk", date(2026, 3, 31), "R-1", None, "Rang twice"],
        ["Zoë", "access", "ccpa", datetime.fromisoformat("2026-03-02T17:00"), "0012"],
        [12345678901234567, "erase", "uk", 46112],
    ]
    *good, [error] = read(workbook([["Notes"]], rows, formats=[("A4", "000")]))
    assert good == EXPECTED
    assert "rounded by a spreadsheet" in error
    twice = workbook(rows, rows[:4])
    with pytest.raises(SheetError, match="--sheet"):
        read(twice)
    assert len(read(twice, sheet="Sheet2")) == 1


@pytest.mark.parametrize(
    "text",
    [
        *("2026/3/31", "20260331", "2026-03-31T23:30:00-05:00", "2026-03-31 09:00 UTC", "46112"),
        *("31.03.2026", "31. 3. 2026", "3/31/26", "3/31/2026 5:00 PM", "2026年3月31日"),
        *("31 March 2026", "31-Mar-26", "Tuesday, March 31st, 2026", "2026-Mar-31"),
    ],
)
def test_other_spellings_of_a_date(text):
    assert dates.read(text, None) == date(2026, 3, 31)


@pytest.mark.parametrize("text", ["March 2026", "31 March", "2026-02-30", "2026", "soon", "3/4"])
def test_half_a_date_is_not_completed(text):
    with pytest.raises(ValueError, match="not a date"):
        dates.read(text, None)


def test_a_day_and_month_that_could_be_swapped_need_the_flag():
    sheet = HEADER + "a,erase,uk,03/04/2026\nb,erase,uk,13/04/2026\nc,erase,uk,04/04/2026\n"
    [error], *rest = read(sheet)
    assert "could be swapped" in error
    assert "--date-order" in error
    assert [each["received"] for each in rest] == ["2026-04-13", "2026-04-04"]
    assert read(sheet, date_order="dmy")[0]["received"] == "2026-04-03"
    american, [error], _ = read(sheet, date_order="mdy")
    assert (american["received"], "order mdy" in error) == ("2026-03-04", True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_the_flag(encoding):
    with pytest.raises(SheetError, match=r"not UTF-8.*--encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        (CLEAN.replace("regime", "law"), "no column regime"),
        (CLEAN.replace("reference", "Subject"), "subject more than once"),
        (CLEAN.replace("R-1", '"R-1'), "quotation mark in row 2"),
        (workbook([])[:-40], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(SheetError, match=cause):
        read(content)


def test_importing_previews_reports_rows_and_opens_each_case_once(embedded, run, tmp_path):
    bad = ",forget,uk,2026-03-31\nbob,erase,uk,1999-01-01\nbob,erase,uk,March 2, 2026,R-3\n"
    (tmp_path / "in.csv").write_text(CLEAN + bad + "007,erase,uk,2026-03-31,R-1\n")

    def imported(flags=""):
        status, printed, _ = run(f"requests import in.csv --tenant {TENANT} --json {flags}")
        answer = json.loads(printed)
        assert (status, [each["row"] for each in answer["errors"]]) == (1, [4, 4, 5, 6])
        dues = [FIRST | {"due": "2026-04-30"}, SECOND | {"due": "2026-04-15"}]
        assert [{name: item[name] for name in dues[0]} for item in answer["items"]] == dues
        return [item["created"] for item in answer["items"]], embedded.count("requests")

    assert imported("--dry-run") == ([True, True], 0)
    assert imported() == ([True, True], 2)
    assert imported() == ([False, False], 2)

    with (tmp_path / "in.csv").open("ab") as file:
        file.truncate(50_000_001)
    status, _, errors = run(f"requests import in.csv --tenant {TENANT}")
    assert (status, "50 MB" in errors) == (2, True)


def test_spaces_in_an_alias_column_make_no_difference():
    [request] = read(HEADER.replace("reference", "Alias : ID") + "007,erase,uk,2026-03-31,u7\n")
    assert request["aliases"] == [{"type": "id", "value": "u7", "origin": "sheet"}]


def test_a_mistyped_tenant_or_year_is_named(embedded, run, tmp_path):
    (tmp_path / "sheet.csv").write_text(CLEAN.replace("2026-03-31", "2096-03-31"))
    status, _, errors = run("requests import sheet.csv --tenant acne")
    assert (status, "tenants create" in errors) == (2, True)
    status, _, errors = run(f"requests import sheet.csv --tenant {TENANT}")
    assert (status, "yet to come, as 2096-03-31" in errors) == (0, True)
