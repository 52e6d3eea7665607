import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    CHROMIUM_NAMES,
    HEADLESS_SHELL_NAME,
    launch_chromium,
    use_browser_cache,
)
from tests.support.driver import create_driver
from tests.support.harness import run_server

# A test's page closes before optimized code pays back its compilation, so use the baseline tier.
V8_FLAGS = "--max-opt=1 --no-script-streaming --no-flush-bytecode --min-semi-space-size=32"

expect.set_options(timeout=90_000)


@pytest.fixture(scope="package")
def browser():
    """Launch Chromium, preferably the headless shell, which has no browser UI to render."""
    names = (HEADLESS_SHELL_NAME, *CHROMIUM_NAMES)
    with launch_chromium("--process-per-site", f"--js-flags={V8_FLAGS}", names=names) as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared_home")


@pytest.fixture(scope="package")
def shared_server(browser, shared_home):
    """Run one server for all modules that have the marker `shared_server`."""
    with run_server(shared_home) as server, use_browser_cache(browser, server) as cached_server:
        yield cached_server


@pytest.fixture(scope="module")
def home(request, tmp_path_factory):
    """Return the home directory of `server`."""
    if request.node.get_closest_marker("shared_server"):
        return request.getfixturevalue("shared_home")
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def server(request, home):
    """Yield the module's server. A test that writes must use the territory of `driver`."""
    if request.node.get_closest_marker("shared_server"):
        yield request.getfixturevalue("shared_server")
    else:
        with run_server(home) as server:
            yield server


@pytest.fixture(scope="module")
def module_driver(home, request):
    """Create an empty territory on `server`, which the module's tests share."""
    return create_driver(home, name=request.module.__name__)


@pytest.fixture
def driver(home, request):
    """Create an empty territory on `server`."""
    return create_driver(home, name=f"{request.path.stem} {request.node.name}")
