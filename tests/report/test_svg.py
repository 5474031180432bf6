"""A page's SVG shows what the same drawing shows on Matplotlib's axes."""

import base64
import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from pages import figure_texts, figures
from PIL import Image

from cord_fmri import load_results, plotting
from cord_fmri.report.drawing.axes import draw
from cord_fmri.report.drawing.marks import Drawing, paletted
from cord_fmri.report.drawing.matrix import matrix
from cord_fmri.report.drawing.svg import as_svg
from cord_fmri.results.palette import NamedLabels

HREF = "{http://www.w3.org/1999/xlink}href"


def pictures(svg):
    for node in ElementTree.fromstring(svg).iterfind(".//{*}image"):
        content = base64.b64decode(node.get(HREF).partition(",")[2])
        yield np.asarray(Image.open(io.BytesIO(content)).convert("RGB")) / 255


def assert_same_pictures(svg, ax):
    for ours, image in zip(pictures(svg), ax.images, strict=True):
        np.testing.assert_allclose(ours, image.to_rgba(image.get_array())[..., :3], atol=0.02)


def test_a_matrix_has_the_colours_of_its_values_and_of_its_clusters():
    R = np.random.default_rng(0).uniform(-1, 1, (9, 9))
    R[2, 3] = np.nan
    clusters = NamedLabels(np.array([1, 0, 1, 1, -1, 0, 2, 0, 1]), list("<b&"), ["r", "g", "b"])
    drawing = matrix(R, clusters, 0.8, "<title>", named=True)
    assert_same_pictures(svg := as_svg([drawing]), draw(Figure().subplots(), drawing, 7))
    assert sorted(figure_texts(svg)) == ["<", "<title>", "b"]


@pytest.mark.parametrize("count", [255, 256, 1000])
def test_a_picture_keeps_every_colour(count):
    palette, box = np.random.default_rng(0).random((count, 3)), (0, 1, 0, 1)
    (shown,) = pictures(as_svg([Drawing(box, [paletted(np.arange(count)[None], palette, box)])]))
    np.testing.assert_allclose(shown[0], palette, atol=0.002)


def test_the_pages_regions_lie_where_the_plot_has_them(cohort):
    results = load_results(cohort.out, "01")
    lines = plotting.plot_networks(results, legend=False, ax=Figure().subplots()).lines
    svg = ElementTree.fromstring(figures(cohort.out / "sub-01.html")["Template networks"])
    fills = {f"#{path.get('id')}": path.get("fill") for path in svg.iterfind(".//{*}path")}
    theirs = np.vstack([line.get_xydata() for line in lines])
    dots = [use for use in svg.iterfind("{*}use") if fills[use.get(HREF)] != "none"][: len(theirs)]
    colours = [line.get_mfc() for line in lines for _ in line.get_xdata()]
    assert [fills[dot.get(HREF)] for dot in dots] == colours
    ours = np.array([(dot.get("x"), dot.get("y")) for dot in dots], dtype=float) * (1, -1)
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    np.testing.assert_allclose(ours, theirs * ours.std() / theirs.std(), atol=0.1)


def test_the_pages_carpet_is_the_plots_and_its_ticks_count_volumes(cohort):
    svg = figures(cohort.out / "sub-01.html")["Volume by volume"]
    ax = plotting.plot_carpet(load_results(cohort.out, "01"), ax=Figure().subplots())
    shown = ax.images[0].to_rgba(ax.images[0].get_array())[..., :3]
    assert np.isclose(next(pictures(svg)), shown, atol=0.01).mean() > 0.999
    root = ElementTree.fromstring(svg)
    left, width = (float(root.find("{*}image").get(name)) for name in ("x", "width"))
    tick = next(text for text in root.iterfind("{*}text") if text.text == "100")
    x = float(tick.get("transform").removeprefix("translate(").split()[0])
    assert (x - left) / width == pytest.approx(100.5 / 200, abs=0.001)


@pytest.mark.thorough
def test_a_subjects_page_imports_neither_nilearn_nor_axes(cohort):
    script = (
        "import sys, cord_fmri; from cord_fmri.report.pages.page import subject_page;"
        "subject_page([cord_fmri.load_results(sys.argv[1], '01')]);"
        "sys.exit(bool({'nilearn', 'matplotlib.axes'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script, cohort.out], check=True)
