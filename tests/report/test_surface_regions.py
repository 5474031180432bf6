import tempfile

import numpy as np
import pytest
from matplotlib.figure import Figure

from cord_fmri import load_group_results, load_results, plotting, simulation
from cord_fmri.cli.app import main

pytestmark = pytest.mark.thorough


def no_folder():
    raise FileNotFoundError("No usable temporary directory")


@pytest.mark.parametrize("surface", [True, False])
def test_regions_are_drawn_on_the_cortex_with_no_temporary_folder(tmp_path, monkeypatch, surface):
    """A read-only container has none."""
    data, out = tmp_path / "data", tmp_path / "out"
    simulation.write_dataset(data, 3, sessions=1, volumes=120, surface=surface)
    atlas = ["--atlas", "Schaefer100x7"] if surface else []
    assert main([str(data), str(out), "participant", *atlas, "--no-reports"]) == 0
    monkeypatch.setattr(tempfile, "gettempdir", no_folder)
    for words in (["participant", "--reports-only"], ["group"]):
        assert main([str(data), str(out), *words, "--nprocs", "1"]) == 0
    results = load_results(out, "01")
    assert ("from the midline" in (out / "sub-01.html").read_text()) == surface
    for drawn, method in ((results, None), (results, "pooled"), (load_group_results(out), None)):
        ax = plotting.plot_surface(drawn, method, ax=Figure().add_subplot())
        picture = 255 * ax.images[0].to_rgba(ax.images[0].get_array())[..., :3]
        assert np.mean(np.ptp(picture, axis=2) > 30) > (0.3 if surface else 0.03)
