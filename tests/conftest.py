"""The fixtures that all test packages share, and the markers that they imply."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from app.core.runtime import configure_runtime
from tests.support import postgres as postgres_server
from tests.support.driver import create_driver
from tests.support.training_cache import cache_directory

DEFAULT_DATA_DIRECTORY = Path(__file__).parents[2] / "shared/data"
MARKERS_BY_FIXTURE = {"postgres": pytest.mark.server, "public_data": pytest.mark.slow}

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure():
    configure_runtime()


def pytest_collection_finish():
    gc.freeze()  # Excludes the imported modules and the test items from garbage collection.


@pytest.hookimpl(tryfirst=True)  # The markers must be added before `-m` selects tests.
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture_name, marker in MARKERS_BY_FIXTURE.items():
            if fixture_name in item.fixturenames:
                item.add_marker(marker)


@pytest.fixture(scope="session", autouse=True)
def enable_training_cache(tmp_path_factory):
    run_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_directory = run_directory.parent
    directory = run_directory / "training_cache"
    directory.mkdir(exist_ok=True)
    with cache_directory.set(directory):
        yield


@pytest.fixture
def monkeypatch(monkeypatch):
    """Also disable the training cache, since a patch may change the result of a training."""
    with cache_directory.set(None):
        yield monkeypatch


@pytest.fixture
def driver(tmp_path):
    return create_driver(tmp_path / "home")


@pytest.fixture(scope="session")
def postgres():
    """Run a PostgreSQL server. Without one installed, the test is skipped, but fails in CI."""
    if not postgres_server.find_bin_directory() and not os.environ.get("CI"):
        pytest.skip("the PostgreSQL server is not installed")
    with postgres_server.run_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def database_url(request, tmp_path):
    """Return the URL of an empty database of each supported kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/galegrid.sqlite"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture(scope="session")
def public_data():
    """Return the directory of the public data sets, which are not in the repository."""
    directory = Path(os.environ.get("GALEGRID_TEST_DATA", DEFAULT_DATA_DIRECTORY))
    if not directory.is_dir():
        pytest.skip(f"{directory} does not exist: set GALEGRID_TEST_DATA to the public data")
    return directory


@pytest.fixture(scope="session")
def taiwan(public_data):
    return public_data / "taiwan"
