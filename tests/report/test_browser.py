import shutil

import numpy as np
import pandas as pd
import pytest
from studies import only, read_tsv, write_tsv

from cord_fmri.report import page as pages
from cord_fmri.report.group import write_group_report
from cord_fmri.report.subject import write_subject_report

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a page away from its folder. Every figure must render, quietly and with no request."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))

    def open_page(path):
        address = shutil.copy(path, tmp_path / "alone.html").as_uri()
        page.on("request", lambda sent: sent.url == address or problems.append(sent.url))
        page.goto(address)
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
    files = {path.relative_to(cohort.out).as_posix() for path in cohort.out.glob(f"{name}/fig*/*")}
    assert page.locator("img").count() == len(files) >= 7
    links = page.locator("figcaption a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert set(links) == files
    assert page.locator("script").count() == 1
    assert markup in page.inner_text("main")
    assert "</td><script>f()</script>" in page.text_content("main")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    targets = "all => all.map(a => document.getElementById(a.hash.slice(1)) !== null)"
    assert page.locator("nav a").evaluate_all(targets) == [True] * 4


def test_a_full_page_is_packed_and_then_links_to_the_rest(copied, opened, monkeypatch):
    count = len(list((copied / "sub-01" / "figures").iterdir()))
    whole = (copied / "sub-01.html").stat().st_size
    for limit, all_shown in ((whole - 1, True), (100_000, False)):
        monkeypatch.setattr(pages, "MOST_BYTES", limit)
        write_subject_report(copied, "01")
        assert (copied / "sub-01.html").stat().st_size <= limit
        page = opened(copied / "sub-01.html")
        shown = page.locator("img").count()
        assert shown > 0 and (shown == count) == all_shown
        assert page.get_by_text("only in its file").count() == count - shown


def test_a_thousand_subjects_sort_and_the_outlier_is_flagged(copied, opened):
    path, rng = only(copied / "group", "*_scores.tsv"), np.random.default_rng(0)
    one = read_tsv(path).query("participant_id == 'sub-01'")
    table = pd.concat([one.assign(participant_id=f"sub-{i:02d}") for i in range(1, 1001)])
    table["error_ratio"] = rng.uniform(0.6, 0.9, len(table))
    table.loc[table.eval("participant_id == 'sub-77' and method == 'stable'"), "error_ratio"] = 11
    write_tsv(path, table)
    write_group_report(copied)
    assert (copied / "group.html").stat().st_size < 2_000_000
    page = opened(copied / "group.html")
    assert page.locator(".subjects a").all_text_contents() == ["sub-01"]
    assert page.locator(".flagged th").all_text_contents() == ["sub-77"]
    assert "outlier: high error ratio (Stable)" in page.inner_text(".flagged")
    expected = table.query("method == 'stable'")["error_ratio"].sort_values().to_numpy()
    for order in (expected, expected[::-1]):
        page.locator(".subjects button", has_text="Error ratio").first.click()
        cells = page.locator(".subjects tbody td:nth-child(4)").all_text_contents()
        np.testing.assert_allclose(np.array(cells, dtype=float), order, atol=0.0051)
