import os
import zipfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import sync_playwright

from stream_rating.local.jars import jar_folder
from tests.support import ROOT, program

_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def opened(url):
    """A page in Chromium. It must raise no error, open no dialog and fetch nothing from elsewhere."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=_OFFLINE).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        page.set_default_timeout(30_000)
        page.goto(url)
        yield page
        assert not faults


@cache
def _axe():
    with zipfile.ZipFile(next(jar_folder(ROOT / "tests/support/jars/axe.xml").iterdir())) as jar:
        return jar.read("axe.min.js").decode()


def assert_is_accessible(page):
    page.evaluate(_axe())
    faults = page.evaluate("axe.run().then(({violations}) => violations.map(each => [each.id, each.nodes[0].html]))")
    assert faults == []


def check_screen(page, name):
    assert_is_accessible(page)
    assert_fits_wide_and_narrow(page, name)
    page.set_viewport_size({"width": 1200, "height": 900})


def assert_fits_wide_and_narrow(page, name):
    """Set SCREENSHOTS to a folder to look at them."""
    for width in (1200, 375):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
