"""Measure the start-up times, and 50 active viewers and 50 open pages while a model trains.

python -m tests.benchmarks.viewers

A browser records the requests of each user action, which a viewer replays at random, 5 to 15
seconds apart. The 50 open pages follow two imports while 5 viewers act.
"""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, cycle, islice
from secrets import token_hex

import numpy as np

from app.accounts.credentials import issue_credential
from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.db import users
from app.web.middleware import STATIC_PREFIXES
from tests.benchmarks.measurement import (
    TERRITORY_OPTION,
    add_territory,
    create_temporary_directory,
    measure_block,
    measure_command,
    print_result,
)
from tests.benchmarks.open_pages import OpenPage, build_new_data
from tests.support.browser import click_at, create_page, launch_chromium, wait_for_map
from tests.support.driver import open_context
from tests.support.harness import run_server

VIEWER_COUNT = 50
ACTIVE_VIEWER_COUNT = 5
DEMO_TERRITORY_ID = 1
DURATION_SECONDS = 40
IMPORT_INTERVAL_SECONDS = 12
PAGE_PATHS = {
    "Overview": "/",
    "Load": "/load",
    "Wind": "/wind",
    "Line loss": "/loss",
    "Storms": "/storms",
}
RELOAD_GRIDS = """dash_clientside.grid.reloadRows(
    dash_clientside.grid.listApis(), dash_component_api.getLayout("page").props.children
)"""
"""Makes the requests for rows that follow the refresh of a page."""


def record_actions(server, page):
    """Return, for each user action, its `(method, path, body)` requests without static assets."""
    actions = [
        partial(click_at, page, ".map", 0.5, 0.4),
        page.locator(".layer-switch").get_by_text("Peak wind").click,
    ]
    actions += [page.locator("#nav").get_by_role("link", name=name).click for name in PAGE_PATHS]
    recordings = []

    def record_request(request):
        if not any(part in request.url for part in (*STATIC_PREFIXES, "/live/changes")):
            path = request.url.removeprefix(server.url)
            recordings[-1].append((request.method, path, request.post_data_json))

    def wait_for_requests():
        request_count = -1
        while request_count < len(recordings[-1]):
            request_count = len(recordings[-1])
            page.wait_for_timeout(800)
            page.locator("._dash-loading-callback").wait_for(state="detached")

    page.on("request", record_request)
    for perform_action in actions:
        recordings.append([])
        perform_action()
        wait_for_requests()
        page.evaluate(RELOAD_GRIDS)
        wait_for_requests()
    page.remove_listener("request", record_request)
    return recordings


def simulate_viewer(server, token, recordings, seed):
    """Replay random recordings, and return `(seconds, is_error)` for each request."""
    rng = random.Random(seed)
    deadline = time.monotonic() + DURATION_SECONDS
    samples = []
    headers = {"Authorization": f"Bearer {token}"}
    with server.create_client("", cookies={}, headers=headers) as client:
        time.sleep(rng.uniform(0, 10))
        while time.monotonic() < deadline:
            for method, path, body in rng.choice(recordings):
                start_time = time.perf_counter()
                response = client.request(method, path, json=body)
                seconds = time.perf_counter() - start_time
                # A failed callback returns status 200 with a notification.
                is_error = response.is_error or '"notifications"' in response.text
                samples.append((seconds, is_error))
            time.sleep(rng.uniform(5, 15))
    return samples


@contextmanager
def train_in_background(server):
    """Yield a client for the demo's territory, and then print the status of a slow training."""
    with server.create_client() as client:
        client.params = {"territory": client.get("/territories").json()[0]["name"]}
        job_id = client.post(
            "/train/load", params={**client.params, "method": "paper", "wait": False}
        ).json()["job"]
        yield client
        print_result("the training at the end", client.get(f"/jobs/{job_id}").json()["status"])
        client.post(f"/jobs/{job_id}/cancel")


def print_durations(label, samples):
    """Print statistics of `(seconds, is_error)` pairs."""
    durations, error_flags = np.array(samples).T
    median, p95 = np.quantile(durations, [0.5, 0.95])
    print_result(
        f"{label}, {len(samples):,} requests",
        f"median {median:.2f} s, p95 {p95:.2f} s, {error_flags.sum():.0f} errors",
    )


def measure_viewers(server, token, recordings):
    with train_in_background(server), ThreadPoolExecutor(VIEWER_COUNT) as executor:
        samples_by_viewer = executor.map(
            partial(simulate_viewer, server, token, recordings), range(VIEWER_COUNT)
        )
        samples = [sample for viewer_samples in samples_by_viewer for sample in viewer_samples]
    print_durations(f"{VIEWER_COUNT} viewers", samples)


def measure_open_pages(server, token, recordings):
    views = zip(PAGE_PATHS.values(), recordings[-len(PAGE_PATHS) :], strict=True)
    headers = {"Authorization": f"Bearer {token}"}
    with ExitStack() as stack:
        pages = [
            OpenPage(
                stack.enter_context(server.create_client("", cookies={}, headers=headers)),
                path,
                DEMO_TERRITORY_ID,
                recording,
            )
            for path, recording in islice(cycle(views), VIEWER_COUNT)
        ]
        admin = stack.enter_context(train_in_background(server))
        files = build_new_data(admin)
        executor = stack.enter_context(ThreadPoolExecutor(VIEWER_COUNT + ACTIVE_VIEWER_COUNT))
        deadline = time.monotonic() + DURATION_SECONDS
        followers = [
            executor.submit(page.follow_changes, deadline, seed) for seed, page in enumerate(pages)
        ]
        samples_by_viewer = executor.map(
            partial(simulate_viewer, server, token, recordings), range(ACTIVE_VIEWER_COUNT)
        )
        import_times = {}
        for kind, content in files.items():
            time.sleep(IMPORT_INTERVAL_SECONDS)
            admin.post(
                f"/import/{kind}",
                params={**admin.params, "yes": True},
                files={"file": ("new.csv", content)},
            ).raise_for_status()
            import_times[f"imports/{kind}"] = time.monotonic()
        for follower in followers:
            follower.result()
        actions = [sample for viewer_samples in samples_by_viewer for sample in viewer_samples]
    print_page_results(pages, actions, import_times)


def print_page_results(pages, actions, import_times):
    samples_by_type = {"users' actions": actions}
    for page in pages:
        for request_type, *sample in page.samples:
            samples_by_type.setdefault(request_type, []).append(sample)
    print_durations(f"{VIEWER_COUNT} open pages", list(chain(*samples_by_type.values())))
    for request_type, samples in samples_by_type.items():
        print_durations(f"  {request_type}", samples)
    for topic, path in (("imports/track", "/storms"), ("imports/load", "/load")):
        change = max(change for page in pages for change in page.update_times if change[0] == topic)
        delays = [
            page.update_times.get(change, math.inf) - import_times[topic]
            for page in pages
            if page.href in (path, "/")
        ]
        print_result(
            f"  {topic}, until {len(delays)} pages show it",
            f"median {np.median(delays):.1f} s, at most {max(delays):.1f} s",
        )


def measure_cli_startup(home):
    print_result("CLI: --help", measure_command(home, "--help"))
    add_territory(home)
    path = home / "cells.csv"
    path.write_text("cell_id,lon,lat,customers\nA,110.1,20.3,5\n")
    measurement = measure_command(home, "import", "cells", path, *TERRITORY_OPTION)
    print_result("CLI: import one row", measurement)


@contextmanager
def measure_demo_startup(browser, home, label):
    """Start the demo, print the time until its map is rendered, and yield `(server, page)`."""
    with ExitStack() as stack:
        with measure_block() as measurement:
            server = stack.enter_context(run_server(home, "demo", "--no-browser"))
            page = create_page(browser, server)
            page.goto(f"{server.url}/storms")
            wait_for_map(page)
        print_result(f"demo, {label}, to the rendered map", measurement)
        yield server, page


def wait_for_forecasts(server, page):
    page.goto(server.url)
    page.get_by_text("High and unexplained").wait_for(timeout=120_000)


def measure_startup(browser, home):
    measure_cli_startup(home)
    for label in ("first start", "later start"):
        with measure_demo_startup(browser, home, label) as (server, page):
            wait_for_forecasts(server, page)
            page.close()


def measure_requests(browser, home):
    with run_server(home, "demo", "--no-browser") as server:
        page = create_page(browser, server)
        wait_for_forecasts(server, page)
        page.goto(f"{server.url}/storms")
        wait_for_map(page)
        recordings = record_actions(server, page)
        page.close()
        db = open_context(home / "demo").db
        user = grant_role(db, build_user(db, f"wall-{token_hex(4)}"), Role.VIEWER, None)
        token = issue_credential(db, user, users.TOKEN, "benchmark")
        measure_viewers(server, token, recordings)
        measure_open_pages(server, token, recordings)


def main(home):
    with launch_chromium() as browser:
        measure_startup(browser, home)
        measure_requests(browser, home)


if __name__ == "__main__":
    with create_temporary_directory() as directory:
        main(directory)
