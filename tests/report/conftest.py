import shutil

import pytest
from studies import NAMES, Study, read_tsv, write_tsv

MARKUP = "<img src=x onerror=f()>$a_$"


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Three subjects through both levels, with markup and another script in the atlas's names."""
    study = Study(tmp_path_factory.mktemp("cohort") / "a <b> & c")
    atlas = read_tsv(study.atlas).assign(name=["</td><script>f()</script>", *NAMES[1:]])
    atlas["network"] = atlas["network"].replace({"A": MARKUP, "B": "視覚"})
    write_tsv(study.atlas, atlas)
    for label in ("01", "02", "03"):
        study.add_subject(label)
    assert study.run("--nprocs", "1") == 0
    assert study.run(level="group") == 0
    assert study.run("--reports-only", "--participant-label", "01", reports=True) == 0
    assert study.run("--reports-only", level="group", reports=True) == 0
    return study


@pytest.fixture
def copied(cohort, tmp_path):
    """The cohort's results, for a test to change."""
    return shutil.copytree(cohort.out, tmp_path / "out")
