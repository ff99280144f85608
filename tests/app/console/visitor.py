"""Uses the console as a browser would, by its links and forms, with the app in this process."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

import httpx

from tests.support.world import TENANT

HOME = f"/console/t/{TENANT}"


@dataclass
class Form:
    action: str
    method: str
    values: dict = field(default_factory=dict)
    required: list = field(default_factory=list)
    ticks: dict = field(default_factory=dict)
    button: str = ""


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.url = response, response.status_code, response.url
        self.elements, self.links, self.forms, self._words, self._inside = [], [], [], [], None
        if response.headers.get("content-type", "").startswith("text/html") and not self.is_file:
            self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    @property
    def is_file(self):
        return self.response.headers.get("content-disposition", "").startswith("attachment")

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.elements.append((tag, given))
        self._inside = tag, given.get("name")
        if tag == "a":
            self.links.append(given["href"])
        elif tag == "form":
            self.forms.append(Form(given["action"], given.get("method", "get")))
        elif tag == "select":
            self._select = given["name"]
        elif tag == "option" and ("selected" in given or self._select not in self.forms[-1].values):
            self.forms[-1].values[self._select] = given["value"]
        elif given.get("type") == "checkbox":
            self.forms[-1].ticks.setdefault(given["name"], []).append(given["value"])
        elif tag in ("input", "textarea"):
            self.forms[-1].values[given["name"]] = given.get("value") or ""
            self.forms[-1].required += [given["name"]] * ("required" in given)

    def handle_endtag(self, tag):
        self._words.append("" if tag in ("mark", "ins", "del") else " ")
        self._inside = None

    def handle_data(self, data):
        self._words.append(data)
        tag, name = self._inside or (None, None)
        if tag == "button":
            self.forms[-1].button += data
        elif tag == "textarea":
            self.forms[-1].values[name] += data.removeprefix("\n")

    def form(self, button):
        found = [each for each in self.forms if each.button == button]
        assert found, self.text
        return found[0]


class Visitor:
    def __init__(self, transport, token=None, site="http://127.0.0.1", **headers):
        self.http = httpx.Client(
            transport=transport, base_url=site, headers=headers, follow_redirects=True
        )
        if token:
            self.open("/console/sign-in")
            self.press("Sign in", token=token)

    def open(self, path):
        self.page = Page(self.http.get(path if path.startswith("/console") else HOME + path))
        return self.page

    def press(self, button, **values):
        return self.send(self.page.form(button), **values)

    def send(self, form, file=None, **values):
        files = {"file": ("sheet.csv", file)} if file is not None else None
        self.page = Page(self.http.post(form.action, data=form.values | values, files=files))
        return self.page


def shape(url):
    """Equal for addresses that differ only by an id or a cursor."""
    return re.sub(r"[a-z]+_[0-9a-z]{20,}|(?<=from=)\d+", "ID", str(url))
