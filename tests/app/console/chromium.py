"""Drives the machine's Chromium through the console, and inspects each page that it shows."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DESK, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
_VIOLATIONS = """async only => {
    const found = await axe.run({resultTypes: ["violations"], preload: false, ...only});
    return found.violations.map(each => [each.id, each.nodes[0].html, each.nodes[0].failureSummary])
}"""
_OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@contextmanager
def launched():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


class Tab:
    """Finds things by their role and label, as a person with a screen reader would."""

    def __init__(self, browser, url):
        self.page = browser.new_context(base_url=url, viewport=DESK).new_page()
        self.main, self.asked, self.faults = self.page.get_by_role("main"), [], []
        self.page.set_default_timeout(120_000)
        self.page.on("request", lambda request: self.asked.append(request.url))
        self.page.on("dialog", lambda dialog: (self.faults.append("dialog"), dialog.dismiss()))
        self.page.on("console", self._hear)

    def _hear(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def sign_in(self, token):
        self.page.goto("/console")
        self.fill("Token", token)
        self.press("Sign in")

    def go_to(self, section):
        self.follow(section, self.page.get_by_role("navigation", name="Console"))

    def follow(self, name, within=None):
        self._click((within or self.main).get_by_role("link", name=name))

    def press(self, name, within=None):
        self._click((within or self.main).get_by_role("button", name=name, exact=True))

    def _click(self, found):
        with self.page.expect_navigation() as arrival:
            found.first.click()
        assert arrival.value.ok, self.main.inner_text()

    def download(self, name):
        with self.page.expect_download() as started:
            self.main.get_by_text(name, exact=True).click()
        return started.value.path().read_bytes()

    def unfold(self, name):
        self.main.locator("summary", has_text=name).click()

    def field(self, label):
        return self.main.get_by_label(re.compile(rf"^\s*{label}")).locator("visible=true").first

    def fill(self, label, value):
        self.field(label).fill(value)

    def row(self, text):
        return self.main.locator("tr, article").filter(has_text=text).first

    def sees(self, text):
        expect(self.main).to_contain_text(text, timeout=120_000)

    def inspect(self, name):
        """Checks the page in light at a desk, and in dark on a phone.

        With CONSOLE_SCREENSHOTS naming a folder, it also saves a picture of each.
        """
        self.page.evaluate(AXE_SCRIPT)
        assert self.page.evaluate(_VIOLATIONS, {}) == [], name
        self._photograph(name)
        self.page.emulate_media(color_scheme="dark")
        self.page.set_viewport_size(PHONE)
        assert self.page.evaluate(_VIOLATIONS, {"runOnly": ["color-contrast"]}) == [], name
        self._photograph(f"{name}-phone")
        assert self.page.evaluate(_OVERFLOW) == 0, name
        self.page.emulate_media(color_scheme="light")
        self.page.set_viewport_size(DESK)

    def _photograph(self, name):
        if folder := os.environ.get("CONSOLE_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), full_page=True, caret="initial")
