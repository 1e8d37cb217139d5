import shutil
from pathlib import Path

import numpy as np
import pytest
import quipdb

SAMPLES = Path(__file__).resolve().parents[3] / "docs" / "samples"


@pytest.fixture
def photos(tmp_path):
    return Path(shutil.copytree(SAMPLES, tmp_path.resolve() / "photos"))


@pytest.fixture
def db(tmp_path, photos):
    with quipdb.open(tmp_path / "db") as db:
        db.add(photos)
        yield db


@pytest.fixture(scope="session")
def rows():
    return np.random.default_rng(1).integers(0, 256, (2000, 21, 9), np.uint8)


@pytest.fixture(scope="session")
def numbered(tmp_path_factory, rows):
    """The rows under the keys "0" to "1999", which are enough to have lines."""
    path = tmp_path_factory.mktemp("numbered") / "db"
    with quipdb.open(path, features="colour") as db:
        db.import_descriptors(rows)
    return quipdb.open(path, readonly=True)
