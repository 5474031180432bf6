"""The pages in Debian's Firefox, which Playwright cannot drive and Mozilla's Marionette can."""

import base64
import gc
import io
import shutil

import pytest
from pypdf import PdfReader

# Marionette leaves a socket open each time that it asks whether Firefox has started.
pytestmark = [pytest.mark.filterwarnings("ignore::ResourceWarning"), pytest.mark.thorough]


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    driver = pytest.importorskip("marionette_driver.marionette")
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("firefox-esr is not on the PATH")
    folder = str(tmp_path_factory.mktemp("firefox"))
    browser = driver.Marionette(
        bin=program, headless=True, port=0, workspace=folder, gecko_log=folder
    )
    browser.start_session()
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()
    gc.collect()


def printed(firefox):
    options = {"page": {"width": 21.0, "height": 29.7}, "shrinkToFit": False}
    content = firefox._send_message("WebDriver:Print", options, key="value")
    document = PdfReader(io.BytesIO(base64.b64decode(content)))
    return ["".join(sheet.extract_text().split()) for sheet in document.pages]


@pytest.mark.parametrize("name", ["sub-01", "group"])
def test_on_a_phone_the_page_does_not_scroll_sideways(firefox, cohort, tmp_path, name):
    address = (cohort.out / f"{name}.html").as_uri()
    # A window cannot be made so narrow, but a frame can.
    (phone := tmp_path / "phone.html").write_text(f'<iframe width="390" src="{address}"></iframe>')
    firefox.navigate(phone.as_uri())
    firefox.switch_to_frame(0)
    width, overflow, scales = firefox.execute_script("""
        document.querySelectorAll("details").forEach((part) => (part.open = true));
        const page = document.documentElement;
        const scales = Array.from(document.images, (image) => image.width / image.naturalWidth);
        return [window.innerWidth, page.scrollWidth - page.clientWidth, scales];
    """)
    assert (width, overflow) == (390, 0) and len(scales) >= 2 and min(scales) >= 1


def test_a_subject_takes_at_most_four_sheets(firefox, full_size):
    firefox.navigate(full_size.as_uri())
    sheets = printed(firefox)
    assert len(sheets) <= 4 and "cameback" in sheets[0] and "Bunea" in "".join(sheets)


def test_regions_are_filtered_and_the_methods_copied(firefox, full_size):
    firefox.navigate(full_size.as_uri())
    firefox.find_element("css selector", "summary").click()
    firefox.find_element("css selector", "input").send_keys("roi26")
    assert len(firefox.find_elements("css selector", "[open] tbody tr:not([hidden])")) == 5
    (button := firefox.find_element("css selector", ".copy")).click()
    pytest.importorskip("marionette_driver").Wait(firefox).until(lambda _: button.text == "Copied")
