"""Measure the first visit to each page of the demo, and later changes of page, beside a peer.

python -m tests.benchmarks.page_speed [--home DIRECTORY]

The peer is a bare Dash page with one Plotly chart. With `--home`, a later run reuses the demo.
"""

import argparse
import logging
import statistics
import threading
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

import psutil
from dash import Dash, dcc
from werkzeug.serving import make_server

from tests.benchmarks.measurement import create_temporary_directory, measure_block, print_result
from tests.support.browser import VIEWPORT, create_page, launch_chromium
from tests.support.harness import run_server

PEER = "peer"
TRIAL_COUNT = 5
TIMEOUT_SECONDS = 300
MAX_IDLE_CPU_PERCENT = 10
CHART = ".js-plotly-plot .scatterlayer .trace"
MAP_TILE = ".leaflet-tile-loaded"
GRID_CELL = ".ag-row .ag-cell:not(:empty)"
SELECTORS_BY_PATH = {
    "/": [f"#overview {MAP_TILE}"],
    "/storms": [MAP_TILE],
    "/load": [CHART, GRID_CELL],
    "/wind": [CHART, "#wind-farms tbody tr"],
    "/loss": [GRID_CELL],
}
"""The elements that show each page's answer."""
HAS_NEW_VIEW = """([selectors, previousId]) => document.querySelector(".view")?.id !== previousId
    && selectors.every(selector => document.querySelector(selector))"""


def create_nonce():
    """Return a query parameter with which the server cannot reuse an earlier render."""
    return f"nonce={token_hex(4)}"


def wait_for_answer(page, selectors, previous_view_id=""):
    argument = [selectors, previous_view_id]
    page.wait_for_function(HAS_NEW_VIEW, arg=argument, timeout=1000 * TIMEOUT_SECONDS)


def wait_for_idle_worker(server):
    """Wait until the demo's forecasts have ended."""
    (worker,) = psutil.Process(server.process.pid).children()
    while worker.cpu_percent(interval=2) > MAX_IDLE_CPU_PERCENT:
        pass


def measure_first_visit(page, url, selectors):
    """Return the seconds from navigation to `selectors`, and close the blank `page`."""
    with page:
        page.wait_for_timeout(500)  # The new renderer process starts.
        with measure_block() as measurement:
            page.goto(url, wait_until="commit")
            wait_for_answer(page, selectors)
    return measurement.seconds


def measure_first_visits(browser, server, peer_url):
    """Return the seconds by path, and under `PEER`, each with an empty browser cache."""
    durations = {PEER: measure_first_visit(browser.new_page(viewport=VIEWPORT), peer_url, [CHART])}
    for path, selectors in SELECTORS_BY_PATH.items():
        page = create_page(browser, server)
        durations[path] = measure_first_visit(
            page, f"{server.url}{path}?{create_nonce()}", selectors
        )
    return durations


def measure_page_changes(page):
    """Visit each page in turn, and return the seconds of each visit by path."""
    durations = {}
    for path, selectors in SELECTORS_BY_PATH.items():
        page.wait_for_timeout(1000)
        view_id = page.locator(".view").get_attribute("id")
        link = page.locator(f"#nav a[href^='{path}?']")
        href = f"{link.get_attribute('href')}&{create_nonce()}"
        link.evaluate("(link, href) => link.setAttribute('href', href)", href)
        with measure_block() as measurement:
            link.dispatch_event("click")
            wait_for_answer(page, selectors, view_id)
        durations[path] = measurement.seconds
    return durations


@contextmanager
def run_bare_page():
    """Serve the peer on a free port, and yield its URL."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = Dash()
    app.layout = dcc.Graph(figure={"data": [{"type": "scatter", "y": list(range(96))}]})
    server = make_server("127.0.0.1", 0, app.server, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


def main(home):
    with run_server(home, "demo", "--no-browser") as server, launch_chromium() as browser:
        with create_page(browser, server) as page:
            page.goto(f"{server.url}/data")
            measure_page_changes(page)  # This loads the scripts.
            wait_for_idle_worker(server)
            rounds = [measure_page_changes(page) for _ in range(TRIAL_COUNT)]
        with run_bare_page() as peer_url:
            # Each round includes the peer, because the machine's speed drifts within minutes.
            visits = [measure_first_visits(browser, server, peer_url) for _ in range(TRIAL_COUNT)]
    peer_seconds = statistics.median(durations[PEER] for durations in visits)
    print_result("peer: first visit to a bare Dash page with a chart", f"{peer_seconds:.2f} s")
    for path in SELECTORS_BY_PATH:
        seconds = statistics.median(durations[path] for durations in visits)
        ratio = statistics.median(durations[path] / durations[PEER] for durations in visits)
        change_seconds = statistics.median(durations[path] for durations in rounds)
        print_result(
            f"{path}: first visit; later change of page",
            f"{seconds:.2f} s, {ratio:.2f} of the peer's; {change_seconds:.2f} s",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--home", type=Path)
    with create_temporary_directory() as directory:
        main(parser.parse_args().home or directory)
