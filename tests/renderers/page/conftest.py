import shutil

import pytest
from playwright.sync_api import sync_playwright

from graphtool.renderers.page.page import to_page
from graphtool.renderers.picture.style import Style
from graphtool.views.model import ViewOptions

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a module or a page, and fails the test on any network request or console message."""
    page, complaints = browser.new_page(viewport={"width": 1400, "height": 800}), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("dialog", complaints.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or complaints.append(request.url)
    )

    def open_page(content, link=""):
        path = tmp_path / "g.html"
        path.write_text(content if isinstance(content, str) else to_page(content, ViewOptions(), Style()))
        page.goto("about:blank")
        page.goto(path.as_uri() + link)
        return page

    yield open_page
    page.close()
    assert complaints == []
