import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

RELEASE = Path(__file__).parents[1] / "fixtures" / "release_1"


@pytest.fixture
def released(tmp_path):
    """What the first release wrote, beside the files that it was run on."""
    folder = shutil.copytree(RELEASE / "inputs", tmp_path / "released")
    with ZipFile(RELEASE / "made.zip") as archive:
        archive.extractall(folder)
    shutil.copy(RELEASE / "keys.json", folder)
    return folder
