"""Opens a report.html in Chromium: it must load nothing, run no foreign script, fit the screen, and sort.

Usage: python tests/browser.py REPORT.html
Needs `pip install playwright`, and Chromium on PATH or named by the CHROMIUM variable.
"""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

CLIPPED_TEXT = """() => [...document.querySelectorAll("svg text")].filter((text) => {
    const [inner, outer] = [text, text.closest("svg")].map((element) => element.getBoundingClientRect());
    return inner.width > 0 && (inner.left < outer.left || inner.right > outer.right
        || inner.top < outer.top || inner.bottom > outer.bottom);
}).map((text) => text.textContent)"""


def check_sorting(page: Page) -> None:
    headings = page.locator("#trials th").all_text_contents()
    column = next(at for at, heading in enumerate(headings) if heading.startswith("test_"))
    cells = page.locator(f"#trials td:nth-child({column + 1})")
    before = cells.all_text_contents()
    scores = [float(text) for text in before if text]
    assert len(set(scores)) > 2, "the report has too few scores to sort"
    for descending in (False, True):
        page.locator("#trials th button").nth(column).click()
        shown = [float(text) if text else None for text in cells.all_text_contents()]
        assert shown == [*sorted(scores, reverse=descending), *[None] * before.count("")], shown


def check(page: Page, url: str) -> None:
    events: list[str] = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    page.goto(url)
    assert page.locator("script").count() == 1, "a name in the report became a script"
    assert page.locator("figure svg").count() > 0, "the report has no figure"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"
    assert not (clipped := page.evaluate(CLIPPED_TEXT)), clipped
    check_sorting(page)
    # The page's own policy would block a request, but the console would then tell of it.
    assert events == [url], events


def main() -> None:
    url = Path(sys.argv[1]).resolve().as_uri()
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or sys.exit("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        for width in (1280, 375):
            check(browser.new_page(viewport={"width": width, "height": 800}), url)
        browser.close()


if __name__ == "__main__":
    main()
