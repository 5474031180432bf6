import gzip
import shutil
import zipfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from studies import AFFINE, CENTRES, network_series, only

from cord_fmri import InputError, analyse, load_group_results, load_results, plotting
from cord_fmri.report.drawing.glass import outlines

OF_GROUPS = ("plot_cohort_scores", "plot_comparisons", "plot_individuality", "plot_quality")
OF_GROUPS += ("plot_probability", "plot_gallery", "plot_variability")
# These need other data, and have tests of their own.
ELSEWHERE = ("plot_effects", "plot_effect_matrix", "plot_edges", "plot_balance", "plot_duration")
ELSEWHERE += ("plot_values", *(name for name in plotting.__all__ if "_map" in name))
PLOTS = [name for name in plotting.__all__ if name.startswith("plot_") and name not in ELSEWHERE]


def pixels(image):
    return image.to_rgba(image.get_array())[..., :3]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def results(cohort):
    return load_results(cohort.out, "01")


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_on_the_given_axes_alone(cohort, results, ax, name):
    source = load_group_results(cohort.out) if name in OF_GROUPS else results
    open_figures = pyplot.get_fignums()
    assert getattr(plotting, name)(source, ax=ax) is ax
    assert ax.has_data() and ax.figure.axes == [ax] and pyplot.get_fignums() == open_figures


@pytest.mark.thorough
@pytest.mark.parametrize(("view", "mode"), [("side", "r"), ("top", "z")])
def test_outlines_lie_where_nilearn_draws_them(view, mode):
    from nilearn.plotting import plot_glass_brain

    display = plot_glass_brain(None, display_mode=mode)
    theirs = display.axes[mode].ax
    curves = [
        p.get_path().transformed(p.get_transform() - theirs.transData) for p in theirs.patches
    ]
    display.close()
    ours = np.vstack(outlines(view))
    ours = ours[np.isfinite(ours).all(axis=1)]
    ends = np.vstack([curve.vertices[[0, -1]] for curve in curves])
    along = [part(np.linspace(0, 1, 100)) for curve in curves for part, _ in curve.iter_bezier()]
    assert KDTree(ours).query(ends)[0].max() < 1e-6
    assert KDTree(np.vstack(along)).query(ours)[0].max() < 0.5


def test_a_network_keeps_its_marker_and_its_side(results):
    drawn = []
    for session in (1, "ses-2"):
        ax = plotting.plot_networks(results, session=session, legend=False, ax=Figure().subplots())
        lines = list(ax.lines)
        drawn.append({(line.get_marker(), line.get_mfc()): line.get_xydata() for line in lines})
    assert drawn[0].keys() == drawn[1].keys() and len({shape for shape, _ in drawn[0]}) == 3
    left, right = (np.array(t.get_position()) for t in ax.texts[2:4])
    assert [text.get_text() for text in ax.texts[2:4]] == ["L", "R"]
    networks = results.first.named_labels()
    for (_, colour), places in drawn[0].items():
        own = CENTRES[networks.labels == networks.colours.index(colour)]
        from_above = places[-len(own) :]
        across = from_above[:, 0] - (left[0] + right[0]) / 2
        assert np.allclose(across, 1.45 * own[:, 0], atol=5)
        assert np.corrcoef(from_above[:, 1], own[:, 1])[0, 1] == pytest.approx(1)


def test_the_retest_matrix_is_in_the_first_sessions_order(results, ax):
    plotting.plot_matrix(results, "CORD", session="2", ax=ax)
    order = np.argsort(results.first.labels("CORD"), kind="stable")
    expected = results.retests[0].correlation(whitened=True).to_numpy()[np.ix_(order, order)]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)


def test_the_loss_curve_is_the_written_one(results, ax):
    lines = {line.get_label(): line for line in plotting.plot_loss(results, ax=ax).lines}
    table = results.loss
    for method, name in (("CORD", "CORD"), ("ward", "Ward")):
        rows = table[table["method"] == method]
        np.testing.assert_array_equal(lines[name].get_xydata(), rows[["n_clusters", "loss"]])
    for threshold, name in (("theory", "Theory"), ("cv", "Cross-validated")):
        (count,) = table["n_clusters"][table["threshold"] == threshold]
        assert lines[f"{name}: {count}"].get_xdata()[0] == count


@pytest.fixture
def label_image(results, tmp_path, monkeypatch):
    """A copy of the first session's label image, which the plots read in its place."""
    path = Path(shutil.copy(results.first.image(), tmp_path))
    monkeypatch.setattr(type(results.first), "image", lambda *_: path)
    return path


def test_slices_keep_left_on_the_left_however_the_image_is_stored(results, label_image):
    path, networks = label_image, results.first.named_labels()
    flipped = nib.load(path).slicer[::-1].as_reoriented([[2, 1], [0, -1], [1, 1]])
    colour = to_rgb(networks.colours[networks.labels[CENTRES[:, 0].argmin()]])
    for _ in range(2):
        picture = plotting.plot_slices(results, cuts="z", ax=Figure().subplots()).images[0]
        columns = np.nonzero((np.abs(pixels(picture) - colour) < 0.01).all(axis=-1))[1]
        assert len(columns) and columns.max() < picture.get_size()[1] / 2
        flipped.to_filename(path)


def test_the_legend_of_slices_names_the_networks(results, ax):
    texts = [text.get_text() for text in plotting.plot_slices(results, ax=ax).get_legend().texts]
    assert {"2: C", "3: 視覚"} < set(texts)


@pytest.mark.thorough
def test_the_surface_shows_each_part_where_nilearn_samples_it(results, monkeypatch, ax):
    from nilearn.datasets import load_fsaverage
    from nilearn.surface import vol_to_surf

    from cord_fmri.report.drawing.cortex import VIEW, _arranged, _views
    from cord_fmri.results.label_images import decoded_image

    affine = nib.affines.from_matvec(4.0 * np.eye(3), [-90, -126, -72])
    x, y, _ = nib.affines.apply_affine(affine, np.indices((46, 55, 46)).T).T
    # Left front, left back, and the whole right.
    image = nib.Nifti1Image(np.where(x > 0, 3, np.where(y > -20, 1, 2)).astype(np.int16), affine)
    stored = decoded_image(gzip.compress(image.to_bytes()), ".nii.gz")
    monkeypatch.setattr("cord_fmri.report.drawing.cortex.stored_image", lambda *_, **__: stored)
    monkeypatch.setitem(vars(results.first), "region_image", None)
    picture = pixels(plotting.plot_surface(results, ax=ax).images[0])
    colours = np.array([to_rgb(colour) for colour in results.first.named_labels().colours])
    unit = picture / np.linalg.norm(picture, axis=-1, keepdims=True)  # without the shading
    likeness = unit @ (colours / np.linalg.norm(colours, axis=1, keepdims=True)).T
    shown = np.where(likeness.max(axis=-1) > 0.999, likeness.argmax(axis=-1) + 1, 0)
    (width, height), pial = VIEW, load_fsaverage("fsaverage5")["pial"].parts
    # From outside, the left hemisphere faces left; from the midline, it faces right.
    assert shown[height // 2, [width // 6, 5 * width // 6, 3 * width // 2]].tolist() == [1, 2, 3]
    assert shown[3 * height // 2, [width // 8, 7 * width // 8]].tolist() == [2, 1]
    sampled = np.concatenate([vol_to_surf(image, pial[side]) for side in ("left", "right")])
    expected = np.rint(sampled)[_arranged(_views()[0], 2)]
    assert (shown > 0).mean() > 0.5 and np.mean(shown[shown > 0] == expected[shown > 0]) > 0.95


def test_the_cohorts_maps_mark_the_written_regions(troubled):
    group = load_group_results(troubled.out)
    ax = plotting.plot_gallery(group, "a", subjects=["fine1", "sub-fine9"], ax=Figure().subplots())
    marks = [(line.get_marker(), len(line.get_xdata()) // 2) for line in ax.lines]
    assert marks == [("+", 1), ("o", 3), ("^", 1), ("o", 4)]  # one left A, and one joined it
    ax = plotting.plot_probability(group, ax=Figure().subplots())
    dots = sum(len(line.get_xdata()) for line in ax.lines)
    assert dots == 2 * (group.probability() >= 0.1).sum(axis=None).sum()
    with pytest.raises(InputError, match="no template networks of sub-noise"):
        plotting.plot_gallery(group, subjects=["noise"], ax=ax)


def test_scores_stand_only_beside_their_like(results, ax):
    plotting.plot_scores(results, "explained", ax=ax)
    texts = [text.get_text() for text in ax.get_yticklabels()]
    scores = results.scores.set_index("method")["explained"]
    assert texts[:4] == ["", "Template", "Fixed atlas", "Ward"] and texts.count("Ward") == 1
    np.testing.assert_allclose(ax.lines[2].get_xdata(), scores["ward-template"])


def test_results_of_arrays_are_drawn():
    rng = np.random.default_rng(0)
    results = analyse([network_series(rng, 150) for _ in range(3)], tr=2)
    for name in ("matrix", "scores", "loss", "confidence", "carpet", "sizes", "duration"):
        ax = getattr(plotting, f"plot_{name}")(results, ax=Figure().subplots())
        assert ax.has_data()
    rows = results.duration.query("method == 'stable'")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), rows[["minutes", "retest_r"]])


@pytest.mark.thorough
def test_results_of_format_1_are_drawn(tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "formats" / "format-1.zip").extractall(tmp_path)
    results, group = load_results(tmp_path, "01"), load_group_results(tmp_path)
    for name in set(PLOTS) - set(OF_GROUPS[4:]):
        source = group if name in OF_GROUPS else results
        assert getattr(plotting, name)(source, ax=Figure().subplots()).has_data()
    assert plotting.plot_matrix(group, ax=Figure().subplots()).has_data()


def test_no_brain_is_drawn_behind_places_outside_it(results, ax, monkeypatch):
    monkeypatch.setattr(type(results.first), "regions", results.first.regions.eval("x = x + 500"))
    plotting.plot_networks(results, legend=False, ax=ax)
    points = np.vstack([line.get_xydata() for line in ax.lines])
    assert not ax.patches and all(ax.viewLim.contains(*point) for point in points)


@pytest.mark.thorough
def test_nilearn_opens_the_label_image_and_the_view(cohort, results):
    from nilearn.maskers import NiftiLabelsMasker
    from nilearn.plotting import plot_roi

    image, networks = results.first.image(), results.first.named_labels()
    plot_roi(image, bg_img=None, display_mode="z", cut_coords=[8], colorbar=False).close()
    bold = only(cohort.data / "sub-01" / "ses-1", "*_bold.nii.gz")
    series = NiftiLabelsMasker(image, standardize=None, reports=False).fit_transform(bold)
    voxels = np.rint(nib.affines.apply_affine(np.linalg.inv(AFFINE), CENTRES)).astype(int)
    centres = nib.load(bold).get_fdata()[tuple(voxels.T)]
    assert np.array_equal(np.corrcoef(series.T, centres)[:3, 3:].argmax(axis=0), networks.labels)
    view = plotting.view_networks(results).html
    assert all(colour in view for colour in networks.colours) and "favicon" not in view


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("plot_networks", {"method": "stabel"}, "Did you mean stable"),
        ("plot_networks", {"session": 3}, "no session 3. Choose from: 1, 2"),
        ("plot_scores", {"measure": "ARI"}, "Did you mean ari"),
        ("plot_loss", {"retest": 1}, "ses-1 is not a retest"),
        ("plot_confidence", {"method": "CORD"}, "CORD gives no confidence"),
        ("plot_slices", {"cuts": "axial"}, "letters x, y and z"),
    ],
)
def test_a_wrong_request_says_what_there_is(results, ax, name, options, message):
    with pytest.raises(InputError, match=message):
        getattr(plotting, name)(results, ax=ax, **options)
