from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of other people's files, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real files in ../shared/data are absent")
    return folder
