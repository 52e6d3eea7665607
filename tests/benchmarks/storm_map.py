"""Measure the time from a simulated storm's file to its map, through the CLI, API and page.

python -m tests.benchmarks.storm_map [CELL_COUNT ...]
"""

import statistics
import sys

import pandas as pd

from app.ingest.writers import to_csv
from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.benchmarks.map_peer import measure_peer
from tests.benchmarks.measurement import (
    COUNTY_CELL_COUNT,
    PROVINCE_CELL_COUNT,
    SEED,
    STRESS_CELL_COUNT,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    add_territory,
    create_temporary_directory,
    measure_block,
    measure_command,
    print_peer_result,
    print_result,
)
from tests.support.browser import click_at, click_button, create_page, launch_chromium, wait_for_map
from tests.support.harness import run_server

CLICK_COUNT = 9
PAGE_LOAD_MS = 3000
"""The basemap and the tables load after the map, and are not part of the upload's time."""
# Measures, inside the page, from the next click to the frame that shows the new explanation.
START_CLICK_TIMER = """() => {
    const getTitle = () => document.querySelector("#storm-cell h2")?.textContent;
    window.clickSeconds = new Promise(resolve => addEventListener("pointerup", () => {
        const previousTitle = getTitle();
        const startTime = performance.now();
        const pollTitle = () => getTitle() === previousTitle
            ? requestAnimationFrame(pollTitle)
            : resolve((performance.now() - startTime) / 1000);
        pollTitle();
    }, {once: true, capture: true}));
}"""
IS_YAGI_SELECTED = """() => document.querySelector(".map")
    && /storm=Yagi/.test(location.search)
    && document.querySelector("input[aria-label=Storm]").value === "Yagi"
"""
SUM_TRANSFERRED_BYTES = (
    "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)"
)


def write_input_files(directory, cell_count):
    """Write cells.csv, past.csv with three storms, and the new storms Yagi.csv and Nesat.csv."""
    simulation = Simulation(cell_count, SEED)
    tables = {
        "cells": simulation.cells,
        "past": pd.concat(map(simulation.generate_past_storm, PAST_STORMS)),
        "Yagi": simulation.generate_weather("Yagi"),
        "Nesat": simulation.generate_weather("Nesat"),
    }
    for name, table in tables.items():
        (directory / f"{name}.csv").write_bytes(to_csv(table))


def measure_cli(home, directory):
    add_territory(home)
    commands = {
        "import the cells": ("import", "cells", directory / "cells.csv"),
        "import three past storms": ("import", "storm", directory / "past.csv"),
        "train": ("train", "outage"),
        "import a new storm": ("import", "storm", directory / "Nesat.csv"),
        "predict, to CSV": ("predict", "outage", "--out", directory / "out.csv"),
    }
    for label, arguments in commands.items():
        print_result(f"CLI: {label}", measure_command(home, *arguments, *TERRITORY_OPTION))


def measure_api(server, storm_path):
    query = {"territory": TERRITORY_NAME}
    with server.create_client() as client:
        for _ in range(2):  # The first iteration is a warm-up.
            with measure_block(server.process.pid) as measurement, storm_path.open("rb") as file:
                client.post("/import/storm", params=query, files={"file": file}).raise_for_status()
                response = client.post("/predict/outage", params=query).raise_for_status()
                client.get(f"/runs/{response.json()['run']}/file").raise_for_status()
    print_result("API: import, predict and download", measurement)


def measure_upload(server, page, storm_path):
    page.goto(f"{server.url}/storms?storm=Nesat")
    wait_for_map(page)
    page.wait_for_timeout(PAGE_LOAD_MS)
    with page.expect_file_chooser() as chooser_info:
        click_button(page, "Upload storm data")
    with measure_block(server.process.pid) as measurement:
        chooser_info.value.set_files(storm_path)
        page.wait_for_function("() => !document.querySelector('#upload-submit').disabled")
        page.locator("#upload-submit").click()
        page.wait_for_function(IS_YAGI_SELECTED)
        wait_for_map(page)
    print_result("page: file chosen to map rendered (server and worker)", measurement)
    return measurement


def measure_interactions(page):
    with measure_block() as measurement:
        page.locator(".layer-switch").get_by_text("Rain").click()
        wait_for_map(page, "rain_mm")
    print_result("page: switch a layer", measurement)

    durations = []
    for click_index in range(CLICK_COUNT):
        page.evaluate(START_CLICK_TIMER)
        click_at(page, ".map", 0.3 + click_index / 25, 0.4)
        durations.append(page.evaluate("clickSeconds"))
        page.wait_for_timeout(400)
    print_result(
        f"page: click to explanation (median, slowest of {CLICK_COUNT})",
        f"{statistics.median(durations):.2f} s, {max(durations):.2f} s",
    )


def measure_page_load(server, page):
    with measure_block() as measurement:
        page.goto(f"{server.url}/storms?storm=Yagi")
        wait_for_map(page)
    page.locator(".ag-row").first.wait_for()
    megabytes = page.evaluate(SUM_TRANSFERRED_BYTES) / 1e6
    print_result(
        "page: open a stored map, empty browser cache", f"{measurement}, {megabytes:.1f} MB sent"
    )
    return measurement


def measure_territory(browser, directory, cell_count):
    home = directory / "home"
    write_input_files(directory, cell_count)
    measure_cli(home, directory)
    with run_server(home) as server:
        measure_api(server, directory / "Nesat.csv")
        with create_page(browser, server) as page:
            page.set_default_timeout(300_000)
            file_to_map = measure_upload(server, page, directory / "Yagi.csv")
            measure_interactions(page)
        with create_page(browser, server) as page:
            page_load = measure_page_load(server, page)
    if cell_count <= PROVINCE_CELL_COUNT:
        peer = measure_peer(browser, directory)
        print_peer_result("peer: file to map rendered", peer.file_to_map, file_to_map)
        ratio = peer.page_load.seconds / page_load.seconds
        print_result(
            "peer: open the stored map",
            f"{peer.page_load}, {peer.page_megabytes:.0f} MB sent: {ratio:.1f}x ours",
        )


def main(cell_counts):
    for cell_count in cell_counts:
        print(f"{cell_count:,} simulated cells", flush=True)
        with create_temporary_directory() as directory, launch_chromium() as browser:
            measure_territory(browser, directory, cell_count)


if __name__ == "__main__":
    default_counts = (COUNTY_CELL_COUNT, PROVINCE_CELL_COUNT, STRESS_CELL_COUNT)
    main([int(argument) for argument in sys.argv[1:]] or default_counts)
