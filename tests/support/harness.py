"""Runs the CLI and the server as subprocesses, for tests and benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from playwright.sync_api import Page

COMMAND = [sys.executable, "-m", "app"]
PASSWORD = "correct horse"


def build_environment(home, **variables):
    """Return `os.environ` with its GALEGRID_* variables replaced by `home` and `variables`."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("GALEGRID_")
    }
    # Automatic forecasts would race with the tests that count runs or expect a stale one.
    defaults = {"GALEGRID_HOME": str(home), "GALEGRID_AUTOMATIC_FORECASTS": "false"}
    return inherited | defaults | variables


def run_cli(home, *arguments, stdin_text=None, **variables):
    """Run a command with `typed` as its standard input, and return the `CompletedProcess`."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=build_environment(home, **variables),
        input=stdin_text,
        capture_output=True,
        text=True,
    )


def run_cli_json(home, *arguments, **variables):
    """Run a command with `--json`, assert that it succeeds, and return its parsed output."""
    result = run_cli(home, *arguments, "--json", **variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log_path: Path
    """The file that receives the server's standard error."""
    login_url: str
    """The URL that the server printed at start-up."""
    cookies: dict[str, str]
    """The session of an admin of all territories."""
    idle_page: Page | None = None
    """A page of the browser context that `open_page` reuses, set by `use_browser_cache`."""

    def create_client(self, base="/api/v1", **options):
        """Create an HTTP client for paths under `base`, with the admin's session by default."""
        options = {"cookies": self.cookies, "timeout": 600, **options}
        return httpx.Client(base_url=self.url + base, **options)


def sign_in(login_url, name="admin", password=PASSWORD):
    """Sign in, and return the session cookies.

    The demo's `login_url` signs in directly. Otherwise the form is posted, which also creates the
    first admin if `login_url` has a key.
    """
    url = httpx.URL(login_url)
    response = httpx.get(url, timeout=60)
    if not response.cookies:
        form = {"name": name, "password": password, "key": url.params.get("key", "")}
        response = httpx.post(url.join("/sign-in"), data=form, timeout=60)
    assert response.status_code == 303, response.text
    return dict(response.cookies)


@contextmanager
def run_server(home, subcommand="serve", *arguments, command=COMMAND, **variables):
    """Start `serve` or `demo` on a free port, outside the checkout, and yield a `Server`."""
    with tempfile.TemporaryDirectory() as working_directory:
        log_path = Path(working_directory) / "log"
        with log_path.open("w") as log_file:
            process = subprocess.Popen(
                [*command, subcommand, "--port", "0", *arguments],
                env=build_environment(home, **variables),
                cwd=working_directory,
                stdout=subprocess.PIPE,
                stderr=log_file,
                text=True,
            )
        with process:
            try:
                first_line = process.stdout.readline()
                assert "http://" in first_line, log_path.read_text()
                login_url = first_line.split()[-1]
                url = str(httpx.URL(login_url).join("/")).rstrip("/")
                yield Server(url, process, log_path, login_url, sign_in(login_url))
            finally:
                process.terminate()
