"""The pages in Chromium: on a desk, on a phone and on paper."""

import io
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from cord_fmri import load_group_results
from cord_fmri.report.pages.page import group_page
from cord_fmri.results.reading import ResultFiles

pytestmark = pytest.mark.thorough
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE += ["--disable-background-networking", "--disable-component-update"]
A4_TEXT_WIDTH = round((210 - 2 * 13) / 25.4 * 96)
UNFOLD = "document.querySelectorAll('details').forEach((part) => (part.open = true))"
PAGE_SCROLLS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"
PEOPLE = "table:has(button:text-is('Agreement')):has(button:text-is('Person'))"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def opened(browser):
    """Open a page. Every figure must render, quietly, and nothing else may be asked for."""
    page, problems = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda sent: is_local(sent.url) or problems.append(sent.url))

    def is_local(address):
        return address.startswith("data:") or address.partition("#")[0].endswith(".html")

    def open_page(path, width=1280):
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(path.as_uri())
        page.evaluate("Promise.all(Array.from(document.images, (image) => image.decode()))")
        assert all(page.evaluate("Array.from(document.images, (image) => image.naturalWidth)"))
        return page

    yield open_page
    page.close()
    assert not problems


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_the_opening_fits_the_screen_markup_is_text_and_methods_copy(cohort, opened, markup, name):
    page = opened(cohort.out / f"{name}.html")
    box = page.locator(".opening").bounding_box()
    assert box["y"] + box["height"] < 400 and page.locator("img").count() >= 2
    page.evaluate(UNFOLD)
    assert page.locator("script").count() == 1 and (
        name == "group" or markup in page.inner_text("main")
    )
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()").strip()
    assert copied.startswith("The data were analysed") and copied.endswith("58:236-244.")


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_on_a_phone_only_boxes_scroll_and_they_say_so(cohort, opened, name):
    page = opened(cohort.out / f"{name}.html", width=390)
    page.evaluate(UNFOLD)
    assert not page.evaluate(PAGE_SCROLLS)
    page.wait_for_function("""() => Array.from(document.querySelectorAll(".scrolls")).every((box) =>
        box.scrollWidth > box.clientWidth + 1 ===
        getComputedStyle(box, "::before").content.includes("Scroll"))
    """)
    assert page.locator(".cut table").count() and page.locator(".cut img").count()
    scales = "Array.from(document.images, (image) => image.width / image.naturalWidth)"
    assert min(page.evaluate(scales)) >= 1


def test_on_a4_nothing_is_cut_off_and_a_subject_takes_at_most_four_sheets(
    full_size, troubled, opened
):
    for path in (full_size, troubled.out / "group.html"):
        page = opened(path, width=A4_TEXT_WIDTH)
        page.emulate_media(media="print")
        page.evaluate(UNFOLD)
        assert not page.evaluate(PAGE_SCROLLS)
        wraps = page.evaluate("""Array.from(document.querySelectorAll("td:not(.text)"), (cell) => {
            const range = new Range();
            range.selectNodeContents(cell);
            return range.getClientRects().length > 1;
        })""")
        assert len(wraps) > 100 and not any(wraps)
    sheets = PdfReader(io.BytesIO(opened(full_size).pdf(format="A4"))).pages
    assert len(sheets) <= 4 and "Bunea" in "".join(sheet.extract_text() for sheet in sheets)


def test_regions_are_filtered(full_size, opened):
    page = opened(full_size)
    page.get_by_text("Every region").click()
    page.get_by_placeholder("Filter 264 rows").fill("roi10 LEFT")
    rows = page.locator("details[open] tbody tr:visible").all_inner_texts()
    assert rows and all(re.match(r"ROI10\d\t.*left", row) for row in rows)


def test_the_page_of_a_thousand_people_is_small_and_filters(
    troubled, opened, monkeypatch, tmp_path
):
    group, read, copies = load_group_results(troubled.out), ResultFiles.table, range(77)
    members = [
        replace(results, record=results.record | {"Label": f"{results.subject}x{copy}"})
        for results in group.members()
        for copy in copies
    ]

    def multiplied(*arguments, **entities):
        if "participant_id" not in (table := read(*arguments, **entities)):
            return table
        ids = table["participant_id"]
        parts = [table.assign(participant_id=ids + f"x{copy}") for copy in copies]
        return pd.concat(parts, ignore_index=True)

    monkeypatch.setattr(ResultFiles, "table", multiplied)
    monkeypatch.setattr(type(members[0]), "subject", property(lambda own: own.record["Label"]))
    monkeypatch.setattr(type(group), "members", lambda *_: iter(members))
    group = replace(group, record=group.record | {"Subjects": [own.subject for own in members]})
    (path := tmp_path / "group.html").write_bytes(group_page([group])["group.html"])
    page = opened(path)
    assert path.stat().st_size < 5e6 and "The group has 1,001 people" in page.inner_text(".opening")
    page.get_by_placeholder("Filter 1001 rows").fill("swapped")
    assert page.locator(PEOPLE).locator("tbody tr:visible").count() == 2 * len(copies)


def test_people_sort_and_the_sort_survives_back(cohort, opened):
    page = opened(cohort.out / "group.html")
    table = page.locator(PEOPLE)
    for sign in (1, -1):
        table.get_by_role("button", name="Motion").click()
        cells = np.array(table.locator("td:nth-last-child(2)").all_text_contents(), dtype=float)
        assert np.ptp(cells) > 0 and (sign * np.diff(cells) >= 0).all()
    table.get_by_role("link", name="sub-01", exact=True).click()
    page.wait_for_url("**/sub-01.html#task-rest_atlas-Toy")
    page.go_back()
    page.locator("[aria-sort=descending]").wait_for()
    assert table.locator("tbody th").first.inner_text() == "sub-03"
