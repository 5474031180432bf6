"""The pages in Chromium: on a desk, on a phone and on paper."""

import io
import shutil

import numpy as np
import pytest
from pypdf import PdfReader

from cord_fmri.report.pages import page as pages
from cord_fmri.report.pages.subject import stage_subject_page
from cord_fmri.results.ledger import staged_path

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE += ["--disable-background-networking", "--disable-component-update"]
A4_TEXT_WIDTH = round((210 - 2 * 13) / 25.4 * 96)
UNFOLD = "document.querySelectorAll('details').forEach((part) => (part.open = true))"
PAGE_SCROLLS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"
SUBJECTS = "table:has(button:text-is('Concerns'))"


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
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda sent: is_local(sent.url) or problems.append(sent.url))

    def is_local(address):
        return address.startswith("data:") or address.partition("#")[0].endswith(".html")

    def open_page(path, width=1100):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.locator("img:not([src])").first.wait_for(state="detached")
        page.evaluate("Promise.all(Array.from(document.images, (image) => image.decode()))")
        assert all(page.evaluate("Array.from(document.images, (image) => image.naturalWidth)"))
        return page

    yield open_page
    page.close()
    assert not problems


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_every_figure_renders_and_markup_is_text(cohort, opened, markup, name):
    page = opened(cohort.out / f"{name}.html")
    assert page.locator("img").count() == len(list(cohort.out.glob(f"{name}/figures/*"))) >= 7
    assert page.locator("script").count() == 1
    assert markup in page.inner_text("main")
    page.click(".prose p")
    copied = page.evaluate("getSelection().toString()").strip()
    assert copied.startswith("The data were analysed") and copied.endswith("58:236-244.")


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_on_a_phone_the_page_does_not_scroll_sideways_and_figures_keep_their_size(
    cohort, opened, name
):
    page = opened(cohort.out / f"{name}.html", width=390)
    page.evaluate(UNFOLD)
    assert not page.evaluate(PAGE_SCROLLS)
    scales = page.evaluate(
        "Array.from(document.images, (image) => image.width / image.naturalWidth)"
    )
    assert min(scales) >= 1


def test_on_a4_nothing_is_cut_off_or_folded_and_headings_repeat(cohort, thousand, opened):
    for path in (cohort.out / "group.html", cohort.out / "sub-01.html"):
        page = opened(path, width=A4_TEXT_WIDTH)
        page.emulate_media(media="print")
        page.evaluate(UNFOLD)
        assert not page.evaluate(PAGE_SCROLLS)
    text = " ".join(printed(opened(cohort.out / "sub-01.html")))
    assert "Atlas network" in text and "atlas_sha256" in text
    sheets = [text for text in printed(opened(thousand), "2-4") if "sub-" in text]
    assert len(sheets) == 3 and all("Concerns" in text for text in sheets)


def printed(page, sheets=""):
    document = PdfReader(io.BytesIO(page.pdf(format="A4", page_ranges=sheets)))
    return [" ".join(sheet.extract_text().split()) for sheet in document.pages]


def test_a_full_page_is_packed_and_then_links_to_the_rest(cohort, opened, monkeypatch, tmp_path):
    count = len(list((cohort.out / "sub-01" / "figures").iterdir()))
    whole = (cohort.out / "sub-01.html").stat().st_size
    for limit, all_shown in ((whole - 1, True), (70_000, False)):
        monkeypatch.setattr(pages, "MOST_BYTES", limit)
        stage_subject_page(staging := tmp_path / str(limit), cohort.out, "01")
        path = shutil.copy(staged_path(staging, "sub-01.html"), tmp_path / f"{limit}.html")
        assert path.stat().st_size <= limit
        page = opened(path)
        shown = page.locator("img").count()
        assert shown > 0 and (shown == count) == all_shown
        assert page.get_by_text("only in its file").count() == count - shown


def test_a_thousand_subjects_sort_and_the_sort_survives_back(thousand, opened):
    assert thousand.stat().st_size < 2_000_000
    page = opened(thousand)
    table = page.locator(SUBJECTS)
    assert "Look first at sub-77: Retest r against ses-2 is far below" in page.inner_text(
        ".opening"
    )
    for sign in (1, -1):
        table.get_by_role("button", name="Retest r").click()
        cells = np.array(table.locator("td:nth-child(2)").all_text_contents(), dtype=float)
        assert len(cells) == 1000 and (sign * np.diff(cells) >= 0).all()
    table.get_by_role("link", name="sub-01", exact=True).click()
    page.wait_for_url("**/sub-01.html#task-rest_atlas-Toy")
    page.go_back()
    page.locator("[aria-sort=descending]").wait_for()
    assert table.locator("td:nth-child(2)").all_text_contents() == [f"{cell:.2f}" for cell in cells]


@pytest.mark.parametrize("width", [390, 1100])
def test_focus_is_never_under_the_heading_that_stays_in_view(thousand, opened, width):
    page = opened(thousand, width)
    table = page.locator(SUBJECTS)
    table.get_by_role("button", name="Subject").click()
    table.get_by_role("link", name="sub-60").focus()
    gap = """() => {
        const focused = document.activeElement, heading = focused.closest("table").tHead;
        return focused.getBoundingClientRect().top - heading.getBoundingClientRect().bottom;
    }"""
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(gap) >= 0
