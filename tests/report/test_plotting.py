import nibabel as nib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from studies import AFFINE, CENTRES, only, read_tsv, write_tsv

from cord_fmri import InputError, load_group_results, load_results, plotting
from cord_fmri.report.anatomy import outline

OF_GROUPS = ("plot_cohort_scores", "plot_comparisons", "plot_individuality", "plot_quality")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def results(cohort):
    return load_results(cohort.out, "01")


@pytest.mark.parametrize("name", [name for name in plotting.__all__ if name.startswith("plot_")])
def test_each_plot_draws_on_the_given_axes_alone(cohort, results, ax, name):
    source = load_group_results(cohort.out) if name in OF_GROUPS else results
    open_figures = pyplot.get_fignums()
    assert getattr(plotting, name)(source, ax=ax) is ax
    assert ax.has_data() and ax.figure.axes == [ax] and pyplot.get_fignums() == open_figures


@pytest.mark.parametrize(("view", "mode"), [("side", "r"), ("top", "z")])
def test_outlines_lie_where_nilearn_draws_them(view, mode):
    from nilearn.plotting import plot_glass_brain

    display = plot_glass_brain(None, display_mode=mode)
    theirs = display.axes[mode].ax
    points = [
        (p.get_transform() - theirs.transData).transform(p.get_path().vertices)
        for p in theirs.patches
    ]
    display.close()
    ours = np.vstack([curve.vertices for curve in outline(view)])
    gaps = np.linalg.norm(np.vstack(points)[:, None] - ours, axis=-1)
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-6


def test_a_network_keeps_its_marker_and_its_side(results):
    drawn = []
    for session in (1, "ses-2"):
        ax = plotting.plot_networks(results, session=session, ax=Figure().subplots())
        lines = [line for line in ax.lines if len(line.get_xdata())]
        drawn.append({(line.get_marker(), line.get_mfc()): line.get_xydata() for line in lines})
    assert drawn[0].keys() == drawn[1].keys() and len({shape for shape, _ in drawn[0]}) == 3
    left, right = (np.array(t.get_position()) for t in ax.texts[2:4])
    assert [text.get_text() for text in ax.texts[2:4]] == ["L", "R"]
    groups = results.first.groups("stable")
    for (_, colour), places in drawn[0].items():
        own = CENTRES[groups.labels == groups.colours.index(colour)]
        from_above = places[-len(own) :]
        across = from_above[:, 0] - (left[0] + right[0]) / 2
        assert np.allclose(across, 1.45 * own[:, 0], atol=5)
        assert np.corrcoef(from_above[:, 1], own[:, 1])[0, 1] == pytest.approx(1)


def test_the_retest_matrix_is_in_the_first_sessions_order(results, ax):
    plotting.plot_matrix(results, "CORD", session="2", ax=ax)
    order = np.argsort(results.first.labels("CORD"), kind="stable")
    expected = results.retests[0].correlation().to_numpy()[np.ix_(order, order)]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)


def test_the_loss_curve_is_the_written_one(results, ax):
    lines = {line.get_label(): line for line in plotting.plot_loss(results, ax=ax).lines}
    table = results.loss()
    for method, name in (("CORD", "CORD"), ("ward", "Ward")):
        rows = table[table["method"] == method]
        np.testing.assert_array_equal(lines[name].get_xydata(), rows[["n_clusters", "loss"]])
    for threshold, name in (("theory", "Theory"), ("cv", "Cross-validated")):
        (count,) = table["n_clusters"][table["threshold"] == threshold]
        assert lines[f"{name}: {count}"].get_xdata()[0] == count


def test_slices_keep_left_on_the_left_however_the_image_is_stored(copied):
    results = load_results(copied, "01")
    path, groups = results.first.image("stable"), results.first.groups("stable")
    flipped = nib.load(path).slicer[::-1].as_reoriented([[2, 1], [0, -1], [1, 1]])
    colour = to_rgb(groups.colours[groups.labels[CENTRES[:, 0].argmin()]])
    for _ in range(2):
        picture = plotting.plot_slices(results, cuts="z", ax=Figure().subplots()).images[0]
        columns = np.nonzero((np.abs(picture.get_array() / 255 - colour) < 0.01).all(axis=-1))[1]
        assert len(columns) and columns.max() < picture.get_size()[1] / 2
        flipped.to_filename(path)


def test_no_brain_is_drawn_behind_places_outside_it(copied, ax):
    for path in (copied / "sub-01").rglob("*_nodes.tsv"):
        write_tsv(path, read_tsv(path).eval("x = x + 500"))
    plotting.plot_networks(load_results(copied, "01"), ax=ax)
    points = np.vstack([line.get_xydata() for line in ax.lines])
    assert not ax.collections and all(ax.viewLim.contains(*point) for point in points)


def test_nilearn_opens_the_label_image_and_the_view(cohort, results):
    from nilearn.maskers import NiftiLabelsMasker
    from nilearn.plotting import plot_roi

    image, groups = results.first.image("stable"), results.first.groups("stable")
    plot_roi(image, bg_img=None, display_mode="z", cut_coords=[8], colorbar=False).close()
    bold = only(cohort.data / "sub-01" / "ses-1", "*_bold.nii.gz")
    series = NiftiLabelsMasker(image, standardize=None, reports=False).fit_transform(bold)
    voxels = np.rint(nib.affines.apply_affine(np.linalg.inv(AFFINE), CENTRES)).astype(int)
    centres = nib.load(bold).get_fdata()[tuple(voxels.T)]
    assert np.array_equal(np.corrcoef(series.T, centres)[:3, 3:].argmax(axis=0), groups.labels)
    view = plotting.view_networks(results).html
    assert all(colour in view for colour in groups.colours) and "favicon" not in view


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("plot_networks", {"method": "cord"}, "Did you mean CORD"),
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
