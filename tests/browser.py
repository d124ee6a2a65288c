"""Headless Chromium. Use with `pytest_plugins = ["tests.browser"]`.

PYTEST_DONT_REWRITE: tests import this before pytest loads it as a plugin.
"""

import contextlib
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.needs import program
from tests.servers import PATIENCE

# Run as markup, it would log an error. It also tries to end a script element, an attribute and a comment.
HOSTILE = "</script><img src=x onerror=console.error(1)><!--\"'=1+1 #&"
_COUNT = """(canvas, name) => {
  const wanted = [1, 3, 5].map((at) => parseInt(name.slice(at, at + 2), 16));
  const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    count += data[at + 3] > 200 && wanted.every((each, channel) => Math.abs(data[at + channel] - each) < 8);
  }
  return count;
}"""


@contextlib.contextmanager
def chromium():
    """Playwright holds this thread's event loop while it runs, so it must not outlive a test."""
    path = program("chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


class Tab:
    """Keeps what the page logs as an error, and any request to another origin than its own."""

    def __init__(self, browser):
        self.page, self.errors, self.outside = (
            browser.new_page(viewport={"width": 1440, "height": 900}),
            [],
            [],
        )
        self.page.set_default_timeout(1000 * PATIENCE)
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("request", self._asked)

    def open(self, url):
        self._url = url
        self.page.goto(url)
        return self.page

    def pixels(self, selector, name):
        """How many of a canvas's pixels have this colour of the theme."""
        colour = self.page.evaluate("(name) => palette(name).at(-1)", name)
        return self.page.locator(f"{selector} canvas").first.evaluate(_COUNT, colour)

    def _asked(self, request):
        if request.url != self._url and (
            self._url.startswith("file:") or urlsplit(request.url)[:2] != urlsplit(self._url)[:2]
        ):
            self.outside.append(request.url)


@pytest.fixture
def tab():
    with chromium() as browser:
        tab = Tab(browser)
        yield tab
        assert (tab.errors, tab.outside) == ([], [])
        assert not tab.page.locator("img").count()
