import shutil
import tempfile
from pathlib import Path

import pytest
from system.images import download_wheels


@pytest.fixture(scope="session")
def wheelhouse(tmp_path_factory):
    folder = download_wheels(tmp_path_factory.mktemp("wheels"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def public():
    """A folder that other users can enter, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)
