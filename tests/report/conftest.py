import shutil

import numpy as np
import pandas as pd
import pytest
from studies import NAMES, NETWORKS, Study, network_series, read_tsv, write_tsv

from cord_fmri.files.stamps import ATLAS_FOLDER

MARKUP = "<img src=x onerror=f()>$a_$"


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Three subjects through both levels, with markup and another script in the atlas's names.

    Only sub-01 has a page. The retest of sub-03 has much motion.
    """
    study = Study(tmp_path_factory.mktemp("cohort") / "a <b> & c")
    atlas = read_tsv(study.atlas).assign(name=["</td><script>f()</script>", *NAMES[1:]])
    atlas["network"] = atlas["network"].replace({"A": MARKUP, "B": "視覚"})
    write_tsv(study.atlas, atlas)
    for label in ("01", "02", "03"):
        study.add_subject(label, volumes=200)
    (path,) = study.data.rglob("sub-03_ses-2*confounds_timeseries.tsv")
    write_tsv(path, read_tsv(path).assign(framewise_displacement=0.4))
    assert study.run("--nprocs", "1") == 0
    assert study.run("--reports-only", "--participant-label", "01", reports=True) == 0
    assert study.run("--nprocs", "1", level="group", reports=True) == 0
    return study


@pytest.fixture
def copied(cohort, tmp_path):
    """The cohort's results, for a test to change."""
    return shutil.copytree(cohort.out, tmp_path / "out")


@pytest.fixture(scope="session")
def full_size(tmp_path_factory):
    """The page of a subject with two sessions of Power's 264 regions."""
    study, rng = Study(tmp_path_factory.mktemp("full")), np.random.default_rng(0)
    atlas = read_tsv(ATLAS_FOLDER / "atlas-Power264.tsv")
    for session in "12":
        values = network_series(rng, 200, pd.factorize(atlas["network"])[0])
        study.add_series(f"sub-01_ses-{session}_task-rest_atlas-Power264", values, atlas["name"])
    assert study.run("--atlas", "Power264", atlas=False, reports=True) == 0
    return study.out / "sub-01.html"


@pytest.fixture(scope="session")
def trial(tmp_path_factory):
    """Three arms of 8 people at two visits, with no motion and one dropout.

    Network A is weaker in the drug arm, and network B grows stronger in it between the visits.
    """
    study, rng = Study(tmp_path_factory.mktemp("trial")), np.random.default_rng(1)
    arms = np.repeat(["placebo", "drug", "therapy"], 8)
    for number, arm in enumerate(arms):
        own = rng.uniform(1.3, 1.7, 3)
        for visit in ("pre", "post")[: 2 - (number == 3)]:
            strength = own * [0.5 if arm == "drug" else 1, 1, 1]
            strength[1] *= 2 if (arm, visit) == ("drug", "post") else 1
            signal = (strength * rng.normal(size=(200, 3)))[:, NETWORKS]
            study.add_series(
                f"sub-{number}_ses-{visit}_task-rest", signal + rng.normal(size=(200, 12))
            )
    people = {"participant_id": [f"sub-{number}" for number in range(24)], "arm": arms}
    table = pd.DataFrame(people).assign(age=rng.uniform(20, 60, 24), site=["a", "b"] * 12)
    write_tsv(study.data / "participants.tsv", table.assign(dose=(arms == "drug") + rng.random(24)))
    assert study.run("--nprocs", "1", "--methods", "template") == 0
    assert study.run("--nprocs", "1", level="group") == 0
    return study


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """Extracted series, and a subject for each thing that goes wrong. No page is drawn yet."""
    study, rng = Study(tmp_path_factory.mktemp("troubled")), np.random.default_rng(0)

    def scan(moved=(), volumes=200):
        networks = NETWORKS.copy()
        networks[list(moved)] = (networks[list(moved)] + 1) % 3
        return network_series(rng, volumes, networks)

    scans = {
        "three": [scan(), scan(), scan(volumes=100)],
        "one": [scan(volumes=400)],
        "lost": [scan(volumes=400), scan(volumes=20)],
        "noise": [rng.normal(size=(200, 12)), rng.normal(size=(200, 12))],
        "swapA": [scan([0]), scan([5])],
        "swapB": [scan([5]), scan([0])],
        "half": [np.vstack([scan(), rng.normal(size=(200, 12))])],
        "failed": [scan(volumes=20)],
        **{f"fine{region}": [scan([region]), scan([region])] for region in (1, 2, 3, 6, 9, 10)},
    }
    for label, sessions in scans.items():
        for session, values in enumerate(sessions, 1):
            study.add_series(f"sub-{label}_ses-{session}_task-rest", values)
    people = [f"sub-{label}" for label in scans]
    ages = pd.DataFrame({"participant_id": people, "age": [*rng.uniform(20, 60, 13), None]})
    write_tsv(study.data / "participants.tsv", ages)
    assert study.run("--nprocs", "1") == 1
    model = ("--contrast", "age", "--n-permutations", "100")
    assert study.run("--nprocs", "1", *model, level="group", reports=True) == 0
    return study
