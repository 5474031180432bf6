"""The pages and plots of maps of the whole cortex."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from matplotlib.figure import Figure
from pages import figures, opening, redraw, table_rows, words

from cord_fmri import InputError, load_group_results, load_results, plotting
from cord_fmri.cli.app import main
from cord_fmri.simulation import write_dataset


def test_a_maps_page_sets_it_beside_the_template(example_maps, tmp_path):
    page = redraw(shutil.copytree(example_maps, tmp_path / "out"), "01")
    results, text = load_results(example_maps, "01"), opening(page)
    (row,) = results.scores.to_dict("records")
    assert text.startswith("The map came back in ses-2, and fits better than the fixed template.")
    assert f"In ses-2, {row['agreement']:.0%} of the cortex keeps its network; strangers" in text
    assert f"accounts for {row['explained']:.0%} of" in text and len(text.split()) < 100
    assert f"the fixed template accounts for {row['explained_fixed']:.0%}" in text
    areas = [row["ses-1: area"] for row in table_rows(page, "Area in the template")]
    assert areas == [f"{share:.1%}" for share in results.first.networks()["area"]]
    assert {"Networks", "How sure the map is"} < figures(page).keys()
    assert "Yeo BTT" in words(page) and "prewhiten" not in words(page).lower()


def test_plots_of_regions_draw_a_map_or_refuse_it(example_maps):
    results = load_results(example_maps, "01")
    pictures = [
        plot(results, ax=Figure().subplots()).images[0].get_array()
        for plot in (plotting.plot_map, plotting.plot_networks, plotting.plot_surface)
    ]
    assert np.array_equal(pictures[0], pictures[1]) and np.array_equal(pictures[0], pictures[2])
    for plot in (plotting.plot_matrix, plotting.plot_scores, plotting.plot_coverage):
        with pytest.raises(InputError, match="is a map"):
            plot(results, ax=Figure().subplots())


@pytest.mark.thorough
def test_a_scan_of_noise_gets_no_map_and_both_pages_say_why(tmp_path):
    write_dataset(data := tmp_path / "data", subjects=2, volumes=120, surface=True)
    rng = np.random.default_rng(0)
    for path in data.glob("sub-02/ses-1/**/*.func.gii"):
        image = nib.load(path)
        for volume in image.darrays:
            volume.data = rng.normal(1000, 10, volume.data.shape).astype(np.float32)
        image.to_filename(path)
    for level in (["participant", "--map", "Yeo17"], ["group"]):
        assert main([str(data), str(tmp_path / "out"), *level, "--nprocs", "1"]) == 0
    text = opening(page := tmp_path / "out" / "sub-02.html")
    assert text.startswith("No map was made of ses-1.") and "It is noise" in text
    assert len(text.split()) < 100 and "ses-2: area" in words(page)
    assert "sub-02 has a scan that could not be mapped" in opening(page.with_name("group.html"))


@pytest.mark.thorough
def test_the_groups_page_has_the_contrasts_map_and_its_count(example_map_group, tmp_path):
    page = redraw(shutil.copytree(example_map_group, tmp_path / "out"))
    vertices = load_group_results(example_map_group).contrast().vertices
    assert f"Of {vertices['vertex'].nunique():,} points at which" in words(page)
    assert {"Point by point", "Where each network lies", "Where people vary"} < figures(page).keys()
    assert len(opening(page).split()) < 100 and "Fisher" not in words(page)
