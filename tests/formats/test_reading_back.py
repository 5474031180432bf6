"""Results come back as they were given, from files and from a pickle."""

import pickle
from contextlib import suppress
from copy import deepcopy
from dataclasses import is_dataclass

import numpy as np
import pandas as pd
import pytest
from studies import network_series, write_tsv

from cord_fmri import InputError, analyse, load_group_results, load_results
from cord_fmri.results.reading import ResultFiles


@pytest.mark.thorough
def test_labels_stay_text(study):
    names = [
        "007",
        "1e5",
        "NA",
        "=A1",
        "左侧脑区",
        "x" * 300,
        'a "b"',
        "nan",
        "-1",
        "é",
        "2",
        "True",
    ]
    table = pd.read_csv(study.atlas, sep="\t").assign(name=names)
    write_tsv(study.atlas, table.assign(network=np.repeat(["01", "+2", "Δ"], 4)))
    for subject in ("007", "12345678901234567890", "1e5"):
        study.add_series(f"sub-{subject}_ses-01_task-rest", names=names)
    assert study.run() == 0 and study.run(level="group") == 0
    first, group = load_results(study.out, "1e5").first, load_group_results(study.out)
    assert list(first.timeseries()) == list(first.estimate("pooled").index) == names
    assert first.nodes("pooled")["name"].tolist() == first.regions["name"].tolist() == names
    assert first.networks()["cluster_name"].tolist() == ["01", "+2", "Δ"]
    assert group.subjects == ["1e5", "007", "12345678901234567890"]
    assert set(group.networks["session"]) == {"01"} and group.edges().columns[0] == ("007", "1e5")


def test_results_survive_a_pickle(study):
    for subject in ("01", "02", "03"):
        study.add_series(f"sub-{subject}_task-rest")
    assert study.run() == 0 and study.run(level="group") == 0
    in_memory = analyse([network_series(study.rng(n), 150) for n in (0, 1)], tr=2.0)
    loaded = load_results(study.out, "01")
    expected = [in_memory.first.estimate(), loaded.first.estimate("pooled")]
    pickled = pickle.dumps([in_memory, loaded])
    del in_memory
    first, second = (each.first for each in pickle.loads(pickled))
    assert first.estimate().equals(expected[0]) and first.path("nodes", seg="stable").exists()
    assert second.estimate("pooled").equals(expected[1])


def test_rows_read_without_pandas_equal_the_table():
    results = analyse([network_series(np.random.default_rng(n), 150) for n in (0, 1)], tr=2.0)
    rows, table = pd.DataFrame(results._score_rows), results.scores
    assert rows.isna().equals(table.isna())
    for name in table:
        assert rows[name].dropna().tolist() == pytest.approx(table[name].dropna().tolist())


def accessible(results):
    """What each public accessor gives without an argument."""
    for name in (name for name in dir(type(results)) if not name.startswith("_")):
        with suppress(InputError, TypeError):
            value = getattr(results, name)
            yield name, value() if callable(value) else value


def arrays_in(value):
    if isinstance(value, np.ndarray | pd.DataFrame):
        yield value
    elif is_dataclass(value) and not isinstance(value, ResultFiles):
        yield from (array for part in vars(value).values() for array in arrays_in(part))


def all_arrays(out):
    subject, group = load_results(out, "01"), load_group_results(out)
    owners = [subject, subject.first, *subject.first.runs, group, *group.contrasts, *group.sessions]
    owners += [group.maps, group.maps.geometry, subject.first.geometry] if group.maps else []
    return {
        (place, name, number): array
        for place, owner in enumerate(owners)
        for name, value in accessible(owner)
        for number, array in enumerate(arrays_in(value))
    }


@pytest.mark.thorough
def test_editing_a_result_in_place_changes_none_that_is_loaded_later(study, example_map_group):
    for subject in ("01", "02", "03"):
        study.add_subject(subject)
    assert study.run() == 0 and study.run(level="group") == 0
    for out in (study.out, example_map_group):
        expected = deepcopy(given := all_arrays(out))
        assert len(given) > 25
        for array in given.values():
            if isinstance(array, pd.DataFrame):
                array.index = range(7, 7 + len(array))
            elif array.flags.writeable:
                array[...] = 0
        for key, array in all_arrays(out).items():
            assert pd.DataFrame(array).equals(pd.DataFrame(expected[key])), key
