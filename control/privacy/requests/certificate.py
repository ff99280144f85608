"""The certificate of a closed request, as a PDF. It names no person and quotes no memory."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from xml.sax.saxutils import escape

import pymupdf_fonts
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Flowable, Paragraph, SimpleDocTemplate, Table

from control.base.inert import in_terminal
from control.erasures.cases.schemas import Erasure
from control.privacy.request_state.schemas import Closing, Record
from control.privacy.requests.wording import (
    GROUNDS,
    MENTIONS,
    day,
    not_erased,
    not_searched,
    records,
)

_FONTS = [TTFont(name, BytesIO(pymupdf_fonts.myfont(name))) for name in ("notos", "notosbo")]
for _font in _FONTS:
    registerFont(_font)
_drawing = threading.Lock()  # documents share a font's reader

_BODY = ParagraphStyle("body", fontName="notos", fontSize=9, leading=12, spaceAfter=4)
_BOLD = ParagraphStyle("bold", _BODY, fontName="notosbo")
_LEAD = ParagraphStyle("lead", _BODY, fontSize=11, leading=15, spaceAfter=8)
_TITLE = ParagraphStyle("title", _BOLD, fontSize=18, leading=22, spaceAfter=8)
_HEADING = ParagraphStyle("heading", _BOLD, fontSize=11, spaceBefore=12, keepWithNext=True)
_MARGIN, _WIDTH = 20 * mm, 166 * mm
_TITLES = {"erase": "erasure", "access": "access", "restrict": "restriction"}
_LAWS = {
    "gdpr": ("EU GDPR, Article", {"erase": "17", "access": "15", "restrict": "18"}),
    "uk": ("UK GDPR, Article", {"erase": "17", "access": "15", "restrict": "18"}),
    "ccpa": ("California Consumer Privacy Act", {"erase": "", "access": "", "restrict": ""}),
}
_OUTCOMES = {
    "fulfilled": "The request was carried out.",
    "partial": "The request was carried out only in part. What remains is set out below.",
    "refused": "The request was not carried out.",
}
_METHODS = {
    "account": "Sign-in to the account",
    "email": "Reply from the email address on file",
    "phone": "Call to the number on file",
    "document": "Identity document",
    "in_person": "In person",
    "agent": "Authorised agent's proof",
    "upstream": "By the privacy tool that sent the request",
}
_STATES = {
    "purged": "a separate read finds nothing, and the bytes are gone or their key is destroyed",
    "deleted": "a separate read finds nothing, but bytes may remain where the detail says",
    "expiring": "in a backup that is out of use and lapses on the date given",
    "attested": "a named person confirmed a manual step, detached the store, or said that the "
    "subject has no id in it, and the software did not check that",
    "held": "kept under a legal hold or a lock",
    "remaining": "still found",
    "unchecked": "could not be checked",
}


@dataclass(frozen=True)
class Evidence:
    tenant: str
    event: int  # the closing's place in the audit log
    record_sha256: str
    later: Erasure | None  # the erasure, if it has run again since the closing


def draw(record: Record, closing: Closing, evidence: Evidence) -> bytes:
    noun = _TITLES[record.type]
    title = f"Certificate of {noun}"
    if closing.outcome != "fulfilled":
        title = f"Record of a request for {noun}"

    def footer(canvas: Any, page: Any) -> None:
        canvas.setFont("notos", 8)
        canvas.drawString(_MARGIN + 6, 12 * mm, f"{record.id}, page {page.page}")

    file = BytesIO()
    margins: dict[str, Any] = {
        f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")
    }
    size = LETTER if record.regime == "ccpa" else A4
    document = SimpleDocTemplate(
        file, pagesize=size, title=title, author="memwarden", lang="en", invariant=True, **margins
    )
    story = [_text(title, _TITLE), *_story(record, closing, evidence)]
    with _drawing:
        document.build(story, onFirstPage=footer, onLaterPages=footer)
    return file.getvalue()


def _story(record: Record, closing: Closing, evidence: Evidence) -> Iterator[Flowable]:
    ground = GROUNDS[closing.ground] if closing.ground else ""
    yield _text(f"{_OUTCOMES[closing.outcome]} {ground}", _LEAD)
    if closing.erasure and closing.erasure.summary:
        yield _text(closing.erasure.summary, _BOLD)
    if closing.erasure and _retained(closing.erasure):
        yield _text("Some of the data was kept on purpose, as set out below.", _BOLD)
    if later := evidence.later:
        yield _text(f"The erasure has run again since the closing, and is {later.status}.", _BOLD)
    yield _table([(_text(k, _BOLD), v) for k, v in _facts(record, closing, evidence)], (24, 76))
    if closing.erasure:
        yield from _verdicts("What happened in each store", closing.erasure)
    if later:
        yield from _verdicts("Since the closing", later)
    mentions = [f"{count:,} {MENTIONS[state]}" for state, count in closing.mentions.items()]
    yield from _section("Mentions in other people's records", mentions)
    tasks = [
        f"{task.recipient}: confirmed by {task.confirmed_by}, recorded on {day(task.recorded.at)}."
        for task in record.tasks
        if task.recorded
    ]
    yield from _section("Recipients", tasks)
    yield from _section("Outstanding at the closing", closing.outstanding)
    yield from _section(
        "How to check this",
        [
            "This page is evidence only within its signed bundle. With the controller's public "
            "key, and without any network, run: memwarden verify BUNDLE.zip --key PUBLIC.pem",
            f"The closing is event {evidence.event} of the tenant's audit log, which records the "
            f"request under the SHA-256 hash {evidence.record_sha256}.",
            "It covers the stores named here and no others. The controller's software made it, "
            "and no third party has certified it.",
        ],
    )


def _facts(record: Record, closing: Closing, evidence: Evidence) -> Iterator[tuple[str, str]]:
    law, articles = _LAWS[record.regime]
    yield "Controller", f"{closing.controller or 'Not named'} (tenant {evidence.tenant})"
    yield "Request", record.id + (f", reference {record.reference}" if record.reference else "")
    yield "Law", f"{law} {articles[record.type]}"
    yield "Received", f"{day(record.received)} (channel: {record.channel.replace('_', ' ')})"
    if record.acknowledged or record.acknowledge_by:
        due = f" (due {day(record.acknowledge_by)})" if record.acknowledge_by else ""
        yield (
            "Acknowledged",
            (day(record.acknowledged) if record.acknowledged else "Not recorded") + due,
        )
    if check := record.identity:
        came = f" Proof came on {day(check.id_received)}." if check.id_received else ""
        recorded = f"Recorded by {check.by} on {day(check.at)}."
        yield "Identity check", f"{_METHODS[check.method]}.{came} {recorded}"
    else:
        yield "Identity check", "None was recorded."
    if extension := record.extension:
        yield "Extension", f"From {day(extension.first_due)}. Notified on {day(extension.told)}."
    if record.approvals:
        yield "Approved by", "; ".join(f"{each.by} on {day(each.at)}" for each in record.approvals)
    if export := record.export:
        fetched = f"downloaded on {day(export.downloaded_at)}" if export.downloaded_at else "unread"
        yield "Copy of the data", f"{records(export.records)}, {fetched}"
    if record.excluded:
        yield "Exclusions", _excluded(record.excluded)
    if closing.restricted or (record.type == "restrict" and not closing.ground):
        yield "Restriction", "In force at the closing" if closing.restricted else "Lifted"
    late = (closing.at.date() - record.due).days
    yield "Due", day(record.due)
    timely = f"{late} day(s) late" if late > 0 else "in time"
    yield "Closed", f"{day(closing.at)} by {closing.by}, {timely}"


def _verdicts(heading: str, erasure: Erasure) -> Iterator[Flowable]:
    yield _text(heading, _HEADING)
    yield _text(f"Erasure {erasure.id}, receipt {erasure.attempt}: {erasure.status}.")
    headings = [_text(each, _BOLD) for each in ("Store", "Result", "Found", "Left", "Detail")]
    rows = [
        (f"{s.name} ({s.mode})", s.state, f"{s.found:,}", f"{s.remaining:,}", s.detail)
        for s in erasure.stores
    ]
    yield _table([headings, *rows], (20, 12, 9, 7, 52), repeatRows=1, spaceAfter=6)
    for state in dict.fromkeys(store.state for store in erasure.stores):
        yield _text(f"{state.capitalize()}: {_STATES[state]}.")
    yield from _section("Not erased, on purpose", _retained(erasure))
    yield from _section("What was searched", list(_searched(erasure)))


def _retained(erasure: Erasure) -> list[str]:
    reports = ((each.name, each.cross_check) for each in erasure.stores if each.cross_check)
    return [f"{name}: {not_erased(kept)}" for name, report in reports for kept in report.retained]


def _searched(erasure: Erasure) -> Iterator[str]:
    for store in erasure.stores:
        if report := store.cross_check:
            left_out = "; ".join(not_searched(report))
            said = [f"{store.name}:", report.searched, left_out and f"Not searched: {left_out}."]
            yield " ".join(filter(None, [*said, _excluded(report.excluded)]))
        elif store.mode == "attached":
            yield f"{store.name}: Not searched beyond its mapping."


def _excluded(count: int) -> str:
    return f"An operator said of {count:,} hit(s) that they are not the subject." if count else ""


def _section(heading: str, lines: list[str]) -> list[Flowable]:
    return [_text(heading, _HEADING), *map(_text, lines)] if lines else []


def _table(rows: Sequence[Sequence[Any]], shares: Sequence[int], **options: Any) -> Table:
    cells = [[_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    style: list[Any] = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("LINEBELOW", (0, 0), (-1, -1), 0.4, colors.lightgrey),
    ]
    widths = [_WIDTH * share / 100 for share in shares]
    return Table(cells, widths, style=style, hAlign="LEFT", splitInRow=1, **options)


def _text(words: str, style: ParagraphStyle = _BODY) -> Paragraph:
    """A paragraph takes markup, and its font has Latin, Greek and Cyrillic. Any other letter is
    spelt out, as it would leave a gap."""
    known = _FONTS[0].face.charToGlyph
    printable = "".join(c if ord(c) in known else ascii(c)[1:-1] for c in in_terminal(words))
    return Paragraph(escape(printable), style)
