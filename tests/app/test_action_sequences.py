"""Whatever is done in whatever order, no contrast is lost and nothing outdated is served."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from running.launching import forked, results
from studies import Study, contents, write_tsv

from cord_fmri import InputError, load_group_results, load_results
from cord_fmri.cli.app import main

MODELS = ("diagnosis", "age", "diagnosis + age")
OPTIONS = ("--methods", "stable")
FOREIGN = (
    "group/task-rest_atlas-Toy_patientsVsControls.tsv",
    "group/task-rest_atlas-Toy_scores.tsv",
    "sub-01/ses-1/func/sub-01_ses-1_task-rest_atlas-Toy_seg-handEdited_dseg.tsv",
    "sub-03/ses-1/func/sub-03_ses-1_task-rest_atlas-Toy_seg-stable_dseg.tsv",
)


def killed_at(count):
    """Kill the command and its workers at a process's nth change to the published files."""

    def prepare():
        calls = iter(range(count))
        for name in ("replace", "rename", "unlink"):

            def counted(*paths, original=getattr(Path, name), **keywords):  # noqa: B008
                levels = Path(paths[-1]).parts
                published = "out" in levels and ".cache" not in levels
                if published and os.path.lexists(paths[0]) and next(calls, None) is None:
                    os.killpg(0, signal.SIGKILL)
                return original(*paths, **keywords)

            setattr(Path, name, counted)

    return prepare


def attempt(read):
    try:
        return read()
    except InputError:
        return None


class Lab:
    """A study and what is done to it. Each change of the input is followed by a run."""

    def __init__(self, folder, seed):
        self.study, self.rng = Study(folder / "0"), np.random.default_rng(seed)
        self.scans, self.dropped = {}, {}  # by subject: the seed of the scan; its hidden content
        self.kept, self.ages, self.kills, self.checked = set(), 0, 0, 0
        self.fresh = {}
        for _ in range(12):
            self._scan(f"{len(self.scans) + 1:02d}")
        self._write_people(self.study)
        self.rerun()

    def add(self):
        self._scan(f"{len(self.scans) + 1:02d}")
        self.study.run(*OPTIONS)

    def change(self):
        self._scan(self._anybody())
        self.study.run(*OPTIONS)

    def copy(self):
        self.study = self.study.copy(self.study.folder.with_name(f"{self.study.folder.name}0"))

    def drop(self):
        if not (path := self._path(subject := self._anybody())).is_symlink():
            self.dropped[subject] = path.read_bytes()
            path.unlink()
            path.symlink_to("../.git/annex/objects/content")
        self.study.run(*OPTIONS)

    def fail(self):
        before = results(self.study.out)
        assert self.study.run(*OPTIONS, "--min-time", "1000", "--participant-label", "02") == 1
        assert self._group(MODELS[0], "--participant-label", "01", "03", "05") == 1
        after = results(self.study.out)
        assert all(after[path] == before[path] for path in before if path.parts[0] != "logs")

    def correct(self):
        self.ages += 1
        self._write_people(self.study)
        assert self.study.run(level="group") == 0

    def kill_subject(self):
        self._scan(self._anybody())
        # The first change marks the old results, and until then nothing can know of the new scan.
        self._kill(self.study.arguments(*OPTIONS), self.rng.integers(1, 14))

    def kill_group(self):
        self.change()
        self._kill(self._arguments(self.rng.choice(MODELS)), self.rng.integers(0, 50))

    def plant(self):
        path = self.study.out / self.rng.choice(FOREIGN)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content := f"mine {len(self.kept)}\n".encode())
        self.kept.add(content)
        self.rerun()

    def model(self):
        assert self._group(self.rng.choice(MODELS)) == 0

    def rerun(self):
        for subject in list(self.dropped):
            self._path(subject).unlink()
            self._path(subject).write_bytes(self.dropped.pop(subject))
        assert self.study.run(*OPTIONS) == 0 and self._group(MODELS[0]) == 0

    def check(self):
        out = self.study.out
        assert self.kept <= contents(out)
        for subject in self.scans:
            if (matrix := attempt(lambda s=subject: load_results(out, s).first.pearson())) is None:
                continue
            fresh = load_results(self._fresh((subject,)).out, subject)
            np.testing.assert_array_equal(matrix, fresh.first.pearson())
        if not (group := attempt(lambda: load_group_results(out))):
            assert "pooled" not in getattr(
                attempt(lambda: load_results(out, "01").first), "methods", ()
            )
            return
        fresh = self._fresh(tuple(group.subjects))
        for contrast in group.contrasts:
            if (edges := attempt(lambda c=contrast: c.edges)) is None:
                continue
            self.kept |= {contrast.path("edges").read_bytes()}
            assert self._group(contrast.model, study=fresh) == 0
            pd.testing.assert_frame_equal(
                edges, load_group_results(fresh.out).contrast(contrast.term).edges
            )
            self.checked += 1
        if (scores := attempt(lambda: group.scores)) is not None:
            assert fresh.run(level="group") == 0
            pd.testing.assert_frame_equal(scores, load_group_results(fresh.out).scores)

    def _fresh(self, subjects):
        """A new study of these subjects' present scans, each analysed once in an empty folder."""
        key = tuple((subject, self.scans[subject]) for subject in subjects)
        if key not in self.fresh:
            study = Study(self.study.folder.with_name(f"fresh{len(self.fresh)}"))
            self.fresh[key] = study
            for subject, seed in key:
                study.add_series(f"sub-{subject}_ses-1_task-rest", seed=seed)
            if len(key) == 1:
                assert study.run(*OPTIONS) == 0
            for subject in subjects if len(key) > 1 else ():
                alone = self._fresh((subject,)).out / f"sub-{subject}"
                shutil.copytree(alone, study.out / alone.name)
        self._write_people(self.fresh[key])
        return self.fresh[key]

    def _scan(self, subject):
        self.scans[subject] = seed = int(self.rng.integers(2**31))
        if self.dropped.pop(subject, None):
            self._path(subject).unlink()
        self.study.add_series(f"sub-{subject}_ses-1_task-rest", seed=seed)

    def _path(self, subject):
        stem = f"sub-{subject}_ses-1_task-rest"
        return self.study.func(stem) / f"{stem}_atlas-Toy_stat-mean_timeseries.tsv"

    def _anybody(self):
        return str(self.rng.choice(list(self.scans)))

    def _write_people(self, study):
        people = {"participant_id": [f"sub-{number:02d}" for number in range(1, 41)]}
        ages = np.random.default_rng(self.ages).integers(20, 60, 40)
        table = pd.DataFrame(people).assign(diagnosis=["control", "patient"] * 20, age=ages)
        write_tsv(study.data / "participants.tsv", table)

    def _arguments(self, model, *options, study=None):
        words = "--model", model, "--contrast", model.split()[0], "--n-permutations", "19"
        return (study or self.study).arguments(*words, *options, level="group")

    def _group(self, model, *options, study=None):
        return main(self._arguments(model, *options, study=study))

    def _kill(self, arguments, count):
        process = forked(arguments, killed_at(count))
        process.join()
        self.kills += process.exitcode == -signal.SIGKILL


ACTIONS = (
    *("add", "change", "copy", "drop", "fail", "correct", "plant", "rerun", "model", "model"),
    *("kill_subject", "kill_group", "kill_group"),
)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(int(os.environ.get("CORD_FMRI_SEQUENCES", "2"))))
def test_no_contrast_is_lost_and_what_is_served_equals_a_fresh_runs(tmp_path, seed):
    lab = Lab(tmp_path, seed)
    for action in [*lab.rng.permutation(ACTIONS), "rerun"]:
        print(f"action: {action}")
        getattr(lab, action)()
        lab.check()
    assert lab.kills and lab.checked > 3
    assert load_group_results(lab.study.out).subjects == list(lab.scans)
