"""Opens pages in headless Chromium, and notes any log message or request."""

import contextlib
import re
import shutil
import sys

from harness import PACKAGES

sys.path.append(str(PACKAGES / "playwright" / "site-packages"))
from playwright.sync_api import expect, sync_playwright

__all__ = ["Tab", "expect", "open_tab"]


class Tab:
    def __init__(self, page):
        self.page, self.faults, self.requests = page, [], []
        page.set_default_timeout(20_000)
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    @contextlib.contextmanager
    def showing(self, path, query="", width=1200, scheme="light"):
        """Gives the page. It must log nothing, ask for nothing, and fit its window."""
        self.faults.clear()
        self.requests.clear()
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.emulate_media(color_scheme=scheme)
        self.page.goto(path.as_uri() + query)
        assert self.faults == []
        yield self.page
        assert self.page.evaluate("document.documentElement.scrollWidth") <= width
        text = self.page.inner_text("main")
        assert re.findall(r"NaN|Infinity|(?<!-)undefined|\[object", text) == []
        assert (self.faults, self.requests) == ([], [path.as_uri() + query])


@contextlib.contextmanager
def open_tab():
    chromium = shutil.which("chromium-headless-shell")
    assert chromium, "install chromium-headless-shell"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield Tab(browser.new_page(offline=True))
        browser.close()
