"""Follows every link and sends every form that asks or only looks, as each role."""

from pathlib import Path

import pytest

from control.app.console import rendering, visit
from tests.app.console.scene import HOSTILE, LABEL, PERSON
from tests.app.console.visitor import HOME, Visitor, shape

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("console")]
TEMPLATES = Path(rendering.__file__).with_name("templates")
SHEET = "subject,type,regime,received\n<script>,erase,uk,2026-01-02\nx,<script>,uk,<script>\n"
# Each form is also sent with hostile text in what it requires.
TYPED = {
    "Search": [{"phrase": "script"}, {"trace_id": LABEL}, {"phrase": HOSTILE * 2}],
    "Look up": [{"subject": PERSON}],
    "See its reach": [{"scope": "writer", "origin": "writer", "target": "bot", "reason": HOSTILE}],
    "Preview": [{"file": SHEET.encode()}],
    "Declare": [{"name": "support", "basis": "consent"}],
    "Issue": [{"name": "new"}],
}
EACH_OF = ("requests/ID", "incidents/ID", "memories/ID")  # of other pages, one stands for all
LOOKS = ("…", "Try it", "Decide", "Plan ", "Download", "The person's page", "Count the", *TYPED)


def crawl(visitor):
    """Yields each page, and whether it was reached with nothing typed."""
    waiting, done = [(visitor.open("/console"), True)], set()
    while waiting:
        yield (reached := waiting.pop())
        page = reached[0]
        for link in page.links:
            key = link if shape(link).endswith(EACH_OF) else shape(link)
            if link != "#main" and key not in done:
                done.add(key)
                waiting.append((visitor.open(link), True))
        for form in page.forms:
            key = shape(form.action), form.button
            if any(each in form.button for each in LOOKS) and key not in done:
                done.add(key)
                hostile = dict.fromkeys(form.required, HOSTILE) | form.ticks
                for typed in (*TYPED.get(form.button, ()), hostile):
                    is_plain = not typed and form.button not in TYPED
                    waiting.append((visitor.send(form, **typed), is_plain))


def assert_inert(page):
    assert page.is_file or "\u202e" not in page.text.replace(_refilled(page), "")
    assert ">49" not in page.text
    for tag, attributes in page.elements:
        assert tag != "script"
        assert not [name for name in attributes if name.startswith(("on", "style"))]
        for name in attributes.keys() & {"href", "src", "action"}:
            assert attributes[name].startswith(("/console", "#main")), attributes


def _refilled(page):
    """A field gives back exactly what its user typed."""
    return HOSTILE if any(HOSTILE in each.values.values() for each in page.forms) else "\0"


def test_hostile_text_is_inert_on_every_page(scene, monkeypatch):
    rendered, showing = set(), set()

    def render(template, **values):
        rendered.add(template)
        content = rendering.render(template, **values)
        showing.update([template] * ("&lt;script&gt;" in content))
        return content

    monkeypatch.setattr(visit, "render", render)
    visitor = Visitor(scene.world.local, scene.world.local.owner_token)
    assert visitor.open(f"/memories/{LABEL}").status == 404
    assert_inert(visitor.page)
    for page, _ in crawl(visitor):
        assert page.status < 500, page.url
        assert "default-src 'none'" in page.response.headers["content-security-policy"]
        assert_inert(page)
    pages = {str(path.relative_to(TEMPLATES)) for path in TEMPLATES.rglob("*.html")}
    pieces = {each for each in pages if each.startswith("parts/") or each.endswith("base.html")}
    assert rendered == pages - pieces - {"ui.html", "failure.html"}
    assert showing >= {
        f"{name}.html"
        for name in (
            *("search", "memory", "incident", "quarantine", "mentions", "policy", "person"),
            *("request", "requests", "overview", "erasure", "confirm/sheet", "confirm/review"),
            *("confirm/rollback", "confirm/incident", "confirm/switch", "confirm/mentions"),
            "confirm/decision",
        )
    }


@pytest.mark.parametrize(
    ("role", "sees_memories"), [("privacy", True), ("responder", True), ("auditor", False)]
)
def test_a_role_is_offered_nothing_that_it_is_refused(scene, role, sees_memories):
    pages = list(crawl(Visitor(scene.world.local, scene.tokens[role])))
    for page, is_plain in pages:
        assert page.status in ((200,) if is_plain else (200, 404, 409, 422)), (page.url, page.text)
        assert all(each.startswith(HOME) for each in page.links if "/t/" in each)
    shown = " ".join(page.text for page, _ in pages)
    assert any(text in shown for text in ("Refunds go", "next door", "alice")) == sees_memories
