import os
import tempfile
from pathlib import Path

import pytest

from live import LiveDaemon


@pytest.fixture
def folder():
    """Shorter than tmp_path, as an ipc path ends at 107 bytes."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def daemon():
    """daemon(fits, source=None, sections=None) starts a `LiveDaemon` that ends with the test."""
    started = []

    def start(*arguments, **keywords):
        started.append(LiveDaemon(*arguments, **keywords))
        return started[-1].start()

    yield start
    for each in started:
        each.close()


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("FITD_DATA"):
        pytest.skip("set FITD_DATA to the folder of public data sets")
    return Path(os.environ["FITD_DATA"])
