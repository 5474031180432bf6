import json
import runpy
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from running.launching import ROOT


def test_the_descriptor_is_up_to_date():
    script = runpy.run_path(str(ROOT / "containers" / "descriptor.py"))
    written = json.loads(script["DESCRIPTOR"].read_text("utf-8"))
    assert written == script["descriptor"](), "run: python containers/descriptor.py"


def test_the_pins_cover_the_dependencies():
    lines = (ROOT / "containers" / "requirements.txt").read_text("utf-8").splitlines()
    pairs = [line.split("==") for line in lines if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in pairs}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for needed in map(Requirement, project["dependencies"]):
        version = pins.get(canonicalize_name(needed.name))
        assert version and version in needed.specifier, f"{needed}; run: containers/pin --keep"
