"""Input that is few bytes and much work is refused before the work is done."""

import json
import tracemalloc
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from control.base import json_size
from control.base.errors import Problem
from control.base.inputs import MAX_KEYS, Input
from control.privacy.requests import sheets
from control.privacy.requests.tables import SheetError
from tests.support.world import BANK, PURPOSE, TENANT, body, refused

JSON = {"Content-Type": "application/json"}
MANY = json_size.MAX_VALUES + 1
SHEET, STYLES = "xl/worksheets/sheet1.xml", "xl/styles.xml"
ROW = ["007", "erase", "uk", "2026-03-31"]


@contextmanager
def within_100_mb():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def imported(form, content):
    defaults = {"bank": BANK, "purpose": PURPOSE, "subject": "alice"}
    return json.dumps({"format": form, "content": content, "defaults": defaults}).encode()


@pytest.mark.parametrize(
    ("path", "make", "status", "cause"),
    [
        ("", lambda: b"{" + b'"k":0,' * 2_500_000 + b'"k":0}', 413, "500,000 values"),
        ("", lambda: json.dumps(dict.fromkeys(range(50_000), 0)).encode(), 422, "unknown keys"),
        ("/batch", lambda: b'{"items":[' + b"{}," * 5_500_000 + b"{}]}", 413, "500,000 values"),
        ("/batch", lambda: b'{"items":[' + b'",",' * 4_000_000 + b"0]}", 413, "500,000 values"),
        ("/batch", lambda: f'["\u2200",{"0," * MANY}0]'.encode("utf-16"), 413, "500,000 values"),
        ("/import", lambda: imported("json", f"[{'0,' * MANY}0]"), 413, "500,000 values"),
        ("/import", lambda: imported("jsonl", f'"\n[{"0," * MANY}0]'), 413, "500,000 values"),
        ("/import", lambda: imported("jsonl", "\n" * MANY + "{}"), 422, "100,000 lines"),
    ],
)
def test_a_costly_body_is_refused_cheaply(embedded, path, make, status, cause):
    content, agent = make(), embedded.http(embedded.agent.token)
    with within_100_mb():
        answer = agent.post(f"/v1/memories{path}", content=content, headers=JSON)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)
    assert embedded.count("revisions") == 0


def values_in(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_empty = value in ([], {})  # counted as if it held one
    return is_empty + sum(1 + values_in(each) for each in inner)


WORDS = st.text('\\",[{:a', max_size=6)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.recursive(WORDS | st.none(), lambda s: st.lists(s) | st.dictionaries(WORDS, s)))
def test_values_are_counted_and_what_strings_hold_is_not(value):
    document, count = json.dumps(value).encode(), values_in(value)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_size, "MAX_VALUES", count)
        json_size.require_few_values(document)
        patch.setattr(json_size, "MAX_VALUES", count - 1)
        with pytest.raises(Problem):
            json_size.require_few_values(document)


def test_the_largest_batch_that_is_documented_is_within_the_limit():
    labels = [{"name": f"label {n}", "confidence": 0.5} for n in range(100)]
    write = {**body("tea, " * 1000), "labels": labels, "metadata": dict.fromkeys("abcdefghij")}
    document = json.dumps({"items": [write] * 1000}).encode()
    assert document.count(b",") > json_size.MAX_VALUES
    json_size.require_few_values(document)


def unbounded(schema, schemas, at, seen):
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name not in seen:
            seen.add(name)
            yield from unbounded(schemas[name], schemas, name, seen)
        return
    checked = schema.get("items") or schema.get("additionalProperties")
    if isinstance(checked, dict) and not {"maxItems", "maxProperties"} & schema.keys():
        yield at
    for key, inner in schema.get("properties", {}).items():
        yield from unbounded(inner, schemas, f"{at}.{key}", seen)
    for inner in [*schema.get("anyOf", ()), *([checked] if isinstance(checked, dict) else ())]:
        yield from unbounded(inner, schemas, at, seen)


def test_every_list_in_a_body_has_a_limit(embedded):
    document, seen = embedded.local.app.openapi(), set()
    bodies = [
        (path, content["schema"])
        for path, operations in document["paths"].items()
        for operation in operations.values()
        for content in operation.get("requestBody", {}).get("content", {}).values()
    ]
    schemas = document["components"]["schemas"]
    assert [at for path, each in bodies for at in unbounded(each, schemas, path, seen)] == []
    assert "MemoryLabel" in seen
    kinds = [Input]
    for kind in kinds:
        kinds += kind.__subclasses__()
    assert max(len(kind.model_fields) for kind in kinds) < MAX_KEYS


def workbook(part, before, added):
    book, plain, packed = openpyxl.Workbook(), BytesIO(), BytesIO()
    book.active.append(sheets.REQUIRED)
    book.active.append(ROW)
    book.save(plain)
    with ZipFile(plain) as old, ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            content = old.read(name)
            assert name != part or before in content
            new.writestr(name, content.replace(before, added + before) if name == part else content)
    return packed.getvalue()


def with_rows(rows):
    return workbook(SHEET, b"</sheetData>", rows)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: with_rows(b"<row>" + b"<c/>" * 2_500_000 + b"</row>"), "in one row"),
        (lambda: workbook(STYLES, b"</cellXfs>", b"<xf/>" * 300_000), "in its styles"),
        (lambda: with_rows((b"<row>" + b"<c/>" * 999 + b"</row>") * 5100), "5,000,000 XML"),
        (lambda: b"\n" * 2_000_000, "1,048,576 lines"),
        (lambda: b"subject,type,regime,received\n" + b"," * 2_000_000, "limit of 1 MB"),
    ],
)
def test_a_costly_sheet_is_refused_cheaply(make, cause):
    content = make()
    with within_100_mb(), pytest.raises(SheetError, match=cause):
        list(sheets.read(content))


def test_a_workbook_that_is_formatted_to_its_edges_still_reads():
    rows = b"<row>" + b'<c s="0"/>' * 16_384 + b'</row><row r="99999"><c r="XFD99999"/></row>'
    assert [row.request["subject"] for row in sheets.read(with_rows(rows))] == ["007"]


def own(pattern):
    return {"pii": {"patterns": [{"type": "CODE", "pattern": pattern}]}}


def test_a_pattern_that_reads_the_rest_for_each_match_refuses_that_write_alone(embedded):
    embedded.admin.save_policy(TENANT, own("a(?:.*z)?"))
    batch = {"items": [body("a " * 32_000), body("tee a")]}
    answers = embedded.http(embedded.agent.token).post("/v1/memories/batch", json=batch)
    answers = answers.json()["items"]
    assert [each.get("code") or each["text"] for each in answers] == [
        "patterns_too_costly",
        "tee <CODE>",
    ]
    assert embedded.count("revisions") == 1


def test_a_pattern_with_thousands_of_matches_is_not_taken_for_a_costly_one(embedded):
    embedded.admin.save_policy(TENANT, own(r"\bE-\d+"))
    assert embedded.write("E-12 or " * 3000)["text"] == "<CODE> or " * 3000


def test_a_pattern_is_limited_by_its_size_written_out(embedded):
    embedded.admin.save_policy(TENANT, own(r"ID-[\pL\d]{1,64}.{0,200}\S+"))
    with refused(422, "invalid_request"):
        embedded.admin.save_policy(TENANT, own("[ab]*a" + "[ab]{999}" * 3))
