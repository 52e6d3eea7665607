"""Measure a forecast from a track, its scenarios and report, and a backup, on simulated data.

python -m tests.benchmarks.storm_track [CELL_COUNT ...]
"""

import sys

import pandas as pd

from app.tasks.storms.simulate import PAST_STORMS, Simulation, generate_bulletin, read_best_track
from tests.benchmarks.measurement import (
    COUNTY_CELL_COUNT,
    PROVINCE_CELL_COUNT,
    SEED,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    create_temporary_directory,
    measure_block,
    measure_command,
    measure_imports,
    measure_prediction,
    print_result,
)
from tests.support.browser import click_button, create_page, launch_chromium, wait_for_map
from tests.support.harness import run_server

PAGE_RUN_ID = 4
"""The run that the page's upload creates, after two from the CLI and one from the API."""
ARE_TILES_LOADED = """urlPart => {
    const tiles = [...document.querySelectorAll(".leaflet-tile-pane img")];
    return tiles.length && tiles.every(tile => tile.src.includes(urlPart) && tile.complete);
}"""


def import_history(home, simulation):
    storms = pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
    measure_imports(
        home,
        cells=simulation.cells,
        storm=storms[["storm", "cell_id", "customers_out"]],
        track=pd.concat(map(read_best_track, PAST_STORMS)),
        sites=simulation.generate_sites(),
    )


def write_bulletin(directory, fix_index):
    """Write the bulletin that is issued at `fix_index`, and return its path."""
    path = directory / f"{fix_index}.csv"
    generate_bulletin("Yagi", fix_index, 40 * fix_index - 80).to_csv(path, index=False)
    return path


def measure_cli(home, bulletin_path):
    measure_command(home, "import", "track", bulletin_path, *TERRITORY_OPTION)
    for label in ("train and predict from a track", "predict from a track"):
        print_result(f"CLI: {label}", measure_prediction(home, "outage"))


def measure_api(server, bulletin_path):
    with server.create_client(params={"territory": TERRITORY_NAME}) as client:
        client.post("/import/track", files={"file": bulletin_path.read_bytes()}).raise_for_status()
        with measure_block() as measurement:
            run_id = client.post("/predict/outage").json()["run"]
            client.get(f"/outage/runs/{run_id}/situation").raise_for_status()
    print_result("API: predict, and the situation with its changes", measurement)


def measure_upload(server, page, bulletin_path):
    page.goto(f"{server.url}/storms")
    wait_for_map(page)
    page.locator(".ag-row").first.wait_for()
    click_button(page, "Add a track")
    with page.expect_file_chooser() as chooser_info:
        click_button(page, "Choose a file")
    with measure_block(server.process.pid) as measurement:
        chooser_info.value.set_files(bulletin_path)
        page.locator("#upload-submit").click()
        page.wait_for_function(ARE_TILES_LOADED, arg=f"/map/{PAGE_RUN_ID}/")
    print_result("page: track chosen to map rendered", measurement)
    page.wait_for_timeout(1500)


def measure_interactions(page):
    for north_km in (-40, 25, 60):
        click_button(page, "Scenario")
        page.get_by_label("Km further north").fill(str(north_km))
        page.wait_for_timeout(400)
        with measure_block() as measurement:
            page.locator("#storm-apply-scenario").click()
            page.wait_for_function(ARE_TILES_LOADED, arg=f"north_km={north_km}")
        print_result(f"page: scenario of {north_km} km", measurement)
        page.wait_for_timeout(1000)
    with measure_block() as measurement:
        page.get_by_role("slider").press("ArrowLeft")
        page.wait_for_function(ARE_TILES_LOADED, arg="/now/")
    print_result("page: move the time slider", measurement)


def measure_page_loads(server, page):
    selectors_by_path = {
        f"/api/v1/outage/runs/{PAGE_RUN_ID}/report": "footer",
        "/": "#overview-map .land",
        "/data": ".coverage-table",
    }
    for path, selector in selectors_by_path.items():
        with measure_block() as measurement:
            page.goto(server.url + path)
            page.locator(selector).wait_for()
        print_result(f"page: {path}", measurement)


def main(cell_counts):
    for cell_count in cell_counts:
        print(f"{cell_count:,} simulated cells", flush=True)
        with create_temporary_directory() as home:
            backup_path = home / "all.zip"
            import_history(home, Simulation(cell_count, SEED))
            measure_cli(home, write_bulletin(home, 0))
            with run_server(home) as server, launch_chromium() as browser:
                measure_api(server, write_bulletin(home, 1))
                page = create_page(browser, server)
                measure_upload(server, page, write_bulletin(home, 2))
                measure_interactions(page)
                measure_page_loads(server, page)
                print_result("CLI: backup", measure_command(home, "backup", backup_path))
            print_result("CLI: restore", measure_command(home / "new", "restore", backup_path))


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or (COUNTY_CELL_COUNT, PROVINCE_CELL_COUNT))
