"""The API page lists every public name, and each has a whole numpydoc docstring."""

import inspect
import pkgutil
import re
from functools import cached_property
from pathlib import Path

import pytest
from numpydoc.validate import validate

import cord_fmri
from cord_fmri import plotting, tasks

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
# Matters of layout and of optional sections. All that concerns content is checked.
STYLE = {"GL01", "ES01", "SA01", "SA04", "SS05", "SS06", "RT02", "PR08", "RT04", "PR06"}
OWN_METHODS = (
    "fit",
    "transform",
    "inverse_transform",
    "add",
    "merge",
    "mean",
    "networks",
    "template",
)


def listed():
    """The names in each section's first column, by the module or class in its heading."""
    sections = re.findall(r"^#+ `([\w.]+)`\n(.*?)(?=^#|\Z)", PAGE, flags=re.M | re.S)
    return {
        home: [
            n
            for cell in re.findall(r"^\| (`.*?) \|", text, re.M)
            for n in re.findall("`(.*?)`", cell)
        ]
        for home, text in sections
    }


def documented():
    names = [f"{home}.{name}" for home, names in listed().items() for name in names]
    names += [f"cord_fmri.plotting.{name}" for name in plotting.__all__]
    names += [
        f"cord_fmri.results.subject.Results.{name}" for name in ("path", "table", "has", "array")
    ]
    for name in list(names):
        if inspect.isclass(found := pkgutil.resolve_name(name)):
            methods = [
                method for method in OWN_METHODS if inspect.isfunction(getattr(found, method, None))
            ]
            names += [f"{name}.{method}" for method in methods]
    return names


def test_the_page_lists_every_public_name():
    names = listed()
    assert sorted(names["cord_fmri"]) == sorted(cord_fmri.__all__)
    assert sorted(names["cord_fmri.tasks"]) == sorted(tasks.__all__)
    classes = [home for home in names if home.startswith("cord_fmri.results")]
    assert len(classes) == 7
    for home in classes:
        kind = pkgutil.resolve_name(home)
        known = {*kind.__dataclass_fields__, *dir(kind.__base__)}
        assert {name for name in dir(kind) if name[0] != "_"} - known == set(names[home]) - known


@pytest.mark.parametrize("name", documented())
def test_each_has_a_whole_docstring(name):
    found = pkgutil.resolve_name(name)
    if isinstance(found, property | cached_property):
        assert found.__doc__.strip().endswith(".")
        return
    if hasattr(found, "Outputs"):  # a Pydra task, whose signature numpydoc cannot read
        assert all(word in found.__doc__ for word in ("Parameters", "Returns"))
        return
    allowed = STYLE | ({"EX01"} if name.rpartition(".")[2] in OWN_METHODS else set())
    if (
        inspect.isclass(found)
        and "Attributes" in found.__doc__
        and "Parameters" not in found.__doc__
    ):
        allowed |= {"PR01", "EX01"}  # only ever returned
    assert [error for error in validate(name)["errors"] if error[0] not in allowed] == []
