"""The group level of maps, against the subjects' own files and the planted truth."""

import itertools
import shutil

import nibabel as nib
import numpy as np
import pytest
from surface_runs import planted, volume, write_bids

from cord_fmri import InputError, load_group_results, load_results, simulation
from cord_fmri.cli import demo
from cord_fmri.cli.app import main
from cord_fmri.inputs.geometry import Surface

SALIENCE = "SalVentAttnB"


def run(data, out, *words):
    return main([*map(str, (data, out, *words)), "--no-reports", "--nprocs", "1"])


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Four people; the last one's hemispheres are swapped in the first session."""
    data, out = (tmp_path_factory.mktemp(name) for name in ("data", "out"))
    simulation.write_dataset(data, 4, volumes=120, study=True, surface=True)
    left, right = sorted(data.glob("sub-04/ses-1/func/*.gii"))
    for path, content in {left: right.read_bytes(), right: left.read_bytes()}.items():
        path.write_bytes(content)
    assert run(data, out, "participant", "--map", "Yeo17") == 0
    assert run(data, out, "group") == 0
    return data, load_group_results(out)


def test_the_maps_count_those_who_have_one(cohort):
    group = cohort[1]
    labels = np.array(
        [[own.labels() for own in m.sessions] for m in group.members(["01", "02", "03"])]
    )
    first, cortex = labels[:, 0], labels[0, 0] >= 0
    shares = (first[..., None] == np.arange(17)).mean(axis=0)
    between = np.mean([a != b for a, b in itertools.combinations(first, 2)], axis=0)
    variability = group.variability()[cortex]
    assert group.probability()[cortex].to_numpy() == pytest.approx(shares[cortex])
    assert variability["between"].to_numpy() == pytest.approx(between[cortex])
    assert variability["within"].to_numpy() == pytest.approx(
        (first != labels[:, 1]).mean(0)[cortex]
    )
    assert group.probability()[~cortex].isna().all(axis=None)
    assert nib.load(group.maps.image).darrays[2].data == pytest.approx(shares[:2562, 2])
    (note,) = group.record["Notes"]
    assert "sub-04 (ses-1) has no map" in note and "swapped" in note


def test_the_tables_hold_the_subjects_measures_and_their_reliability(cohort):
    group = cohort[1]
    table = group.networks.set_index(["participant_id", "session", "cluster_name"]).sort_index()
    assert [each.subject for each in group.members(["sub-02", "1"])] == ["02", "01"]
    with pytest.raises(InputError, match="no subject 99"):
        list(group.members(["99"]))
    own = next(group.members(["02"])).sessions[1]
    row = table.loc["sub-02", "2", SALIENCE]
    assert row["area"] == pytest.approx(own.networks()["area"][simulation.ENLARGED_NETWORK])
    assert row["with_ContA"] == pytest.approx(own.connectivity().loc[SALIENCE, "ContA"])
    assert len(table) == 7 * 17
    areas = table["area"].xs(SALIENCE, level="cluster_name").unstack().dropna().to_numpy()
    people, sessions = 2 * areas.mean(1).var(ddof=1), 3 * areas.mean(0).var(ddof=1)
    error = np.diff(areas).var(ddof=1) / 2
    icc = (people - error) / (people + error + 2 * (sessions - error) / 3)
    assert row["area_icc"] == pytest.approx(icc, abs=1e-4)
    assert group.comparisons[["n_subjects", "n_better"]].eq(3).all(axis=None)
    assert (group.individuality["same_person"] > group.individuality["different_person"]).all()


@pytest.mark.thorough
def test_the_cohorts_template_scores_only_those_who_did_not_make_it(cohort, tmp_path):
    data, group = cohort
    shutil.copytree(data, both := tmp_path / "data")
    simulation.write_dataset(more := tmp_path / "more", 5, volumes=120, study=True, surface=True)
    shutil.copytree(more / "sub-05", both / "sub-05")
    words = "participant", "--map", group.maps.image, "--participant-label", "01", "05"
    out = tmp_path / "out"
    assert run(both, out, *words) == 0
    assert load_results(out, "01").scores["agreement"].isna().all()
    stranger = load_results(out, "05")
    assert (stranger.scores["homogeneity"] > stranger.scores["homogeneity_fixed"]).all()
    assert np.mean(stranger.first.labels() == simulation.planted_map(5)) > 0.9
    assert run(both, out, "group") == 0
    assert load_group_results(out).comparisons["n_subjects"].eq(1).all()


@pytest.mark.thorough
def test_the_demos_larger_network_is_found_where_it_was_planted(tmp_path, capsys):
    assert demo.main([str(tmp_path), "--surface"]) == 0
    assert "of vertices in their planted network" in capsys.readouterr().out
    group = load_group_results(tmp_path / "cord_fmri")
    tests, vertices = group.contrast().tests, group.contrast().vertices
    larger = tests.query("p_fwe < 0.05 and estimate > 0")
    assert larger[["measure", "cluster_name"]].to_numpy().tolist() == [["area", SALIENCE]]
    planted = [
        simulation.planted_map(n) != simulation.planted_map(n, enlarged=True)
        for n in range(2, 21, 2)
    ]
    found = group.maps.placed(vertices[vertices["p_fwe"] < 0.05], "estimate")
    assert (found[SALIENCE] > 0).sum() >= 5
    assert np.any(planted, axis=0)[found.notna().any(axis=1)].all()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("geometry", "ending"),
    [
        (volume(), "space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"),
        (Surface("fsLR"), "space-fsLR_den-91k_bold.dtseries.nii"),
    ],
)
def test_a_template_of_one_lone_session_reads_back_as_its_map(geometry, ending, tmp_path):
    data, out, again = (tmp_path / name for name in ("data", "out", "again"))
    write_bids(data, "task-rest", ending, *planted(geometry, volumes=160)[1:], geometry)
    assert run(data, out, "participant", "--map", "Yeo17") == 0
    assert main([str(data), str(out), "group"]) == 0
    assert run(data, again, "participant", "--map", load_group_results(out).maps.image) == 0
    labels = load_results(out, "01").first.labels()
    assert np.array_equal(load_results(again, "01").first.template.labels, labels)


@pytest.mark.thorough
def test_a_group_of_noise_has_no_maps_and_says_why(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    _, values, confounds = planted()
    noise = np.random.default_rng(0).normal(1000, 5, values.shape).astype(np.float32)
    write_bids(data, "task-rest", "hemi-L_space-fsaverage4_bold.func.gii", noise, confounds)
    assert run(data, out, "participant", "--map", "Yeo17") == 0
    assert main([str(data), str(out), "group"]) == 0
    assert load_group_results(out).maps is None
    assert "It is noise" in (out / "group.html").read_text()
