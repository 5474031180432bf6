import pytest
from model.participants import IDS, MODEL, SUBJECTS, scans_of

from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.design import build_design
from cord_fmri.inputs.settings import Hypothesis


@pytest.fixture
def design_of(tmp_path):
    def build(table, model=MODEL, contrast="diagnosis", scans=None, options=None, **quality):
        text = table if isinstance(table, str) else table.to_csv(sep="\t", index=False)
        (path := tmp_path / "participants.tsv").write_text(text, encoding="utf-8")
        scans = scans_of(IDS, **quality) if scans is None else scans
        covariates = Covariates.read(path, SUBJECTS, [tmp_path]).of(scans.index, scans["session"])
        hypothesis = Hypothesis(model, **(options or {}))
        return build_design(hypothesis, contrast, covariates, scans, path.name)

    return build
