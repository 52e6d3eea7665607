"""Measure the time from a new snapshot to corrected restoration times, and a peer.

python -m tests.benchmarks.restoration_speed [CELL_COUNT ...]

The simulated territory has two past storms, and a storm with a bulletin and a day of snapshots.
"""

import sys

import numpy as np
import pandas as pd

from app.ingest.writers import to_csv
from app.tasks.restoration.simulate import (
    find_closest_approach,
    generate_snapshots,
    generate_tickets,
    sum_tickets,
)
from app.tasks.storms.simulate import PAST_STORMS, Simulation, generate_bulletin, read_best_track
from tests.benchmarks.measurement import (
    PROVINCE_CELL_COUNT,
    SEED,
    STRESS_CELL_COUNT,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    create_temporary_directory,
    measure_block,
    measure_command,
    measure_imports,
    measure_prediction,
    print_peer_result,
    print_result,
)
from tests.support.browser import choose_file, create_page, launch_chromium, wait_for_map
from tests.support.harness import run_cli_json, run_server

STORM = "Yagi"
STORED_HOURS = range(-6, 24, 3)
PEER_SCALE_H = 48
PEER_LEAD_H = 336


class SnapshotWriter:
    """Writes the storm's snapshots, each an hour after the last."""

    def __init__(self, simulation, directory):
        self.simulation = simulation
        self.path = directory / "snapshot.csv"
        self.tickets = generate_tickets(simulation, STORM)
        self.landfall = find_closest_approach(simulation, STORM)
        self.hour = STORED_HOURS[-1]

    def build_snapshots(self, hours):
        times = self.landfall + pd.to_timedelta(list(hours), "h")
        return sum_tickets(self.simulation, self.tickets, times)

    def write_next(self):
        """Return the path and the total of the next snapshot."""
        self.hour += 1
        snapshot = self.build_snapshots([self.hour])
        self.path.write_bytes(to_csv(snapshot))
        return self.path, snapshot["customers_out_now"].sum()


def import_history(home, simulation, writer):
    storms = PAST_STORMS[:2]
    measure_imports(
        home,
        cells=simulation.cells,
        track=pd.concat(map(read_best_track, storms)),
        outages=pd.concat(generate_snapshots(simulation, name, 276, 72) for name in storms),
    )
    for file_type_name, table in (
        ("track", generate_bulletin(STORM, 2)),
        ("outages", writer.build_snapshots(STORED_HOURS)),
    ):
        (home / "in.csv").write_bytes(to_csv(table))
        run_cli_json(home, "import", file_type_name, home / "in.csv", *TERRITORY_OPTION, "--yes")
    # The bulletin was forecast before landfall. Otherwise the page would train that model too.
    measure_prediction(home, "outage")


def measure_cli(home, writer):
    print_result("CLI: train", measure_command(home, "train", "restoration", *TERRITORY_OPTION))
    path, _ = writer.write_next()
    arguments = ("import", "outages", path, *TERRITORY_OPTION)
    print_result("CLI: import a snapshot", measure_command(home, *arguments))
    print_result("CLI: predict, by district", measure_prediction(home, "restoration"))


def measure_api(server, writer):
    query = {"territory": TERRITORY_NAME}
    with server.create_client() as client:
        for _ in range(2):  # The first iteration is a warm-up.
            path, _ = writer.write_next()
            with measure_block(server.process.pid) as measurement, path.open("rb") as file:
                client.post(
                    "/import/outages", params=query, files={"file": file}
                ).raise_for_status()
                response = client.post("/predict/restoration", params=query).raise_for_status()
                client.get(f"/runs/{response.json()['run']}/file").raise_for_status()
    print_result("API: import, predict and download by district", measurement)
    return measurement


def measure_page(server, page, writer):
    page.set_default_timeout(300_000)
    page.goto(f"{server.url}/storms?storm={STORM}")
    wait_for_map(page, "out_now")
    for _ in range(3):
        page.wait_for_timeout(2_000)
        page.locator("#job-bar").wait_for(state="hidden")
        page.locator(".chart-restoration .js-line").first.wait_for(state="attached")
        path, total = writer.write_next()
        with measure_block(server.process.pid) as measurement:
            choose_file(page, "Upload counts", path)
            page.wait_for_function("() => !document.querySelector('#upload-submit').disabled")
            with measure_block() as after_preview:
                page.locator("#upload-submit").click()
                page.locator("#live-headline", has_text=f"{total:,}").wait_for()
                page.locator("#live-pending").wait_for(state="detached")
                wait_for_map(page, "out_now")
                page.locator(".ag-row", has_text="%").first.wait_for()
        result = f"{measurement}; {after_preview} from the click on Import"
        print_result("page: snapshot chosen to map and times", result)


def run_peer(cells, path):
    """Decay each cell's count at one rate with pandas, and find each district's time to 90%."""
    snapshot = pd.read_csv(path, dtype={"cell_id": str}).merge(cells[["cell_id", "district"]])
    remaining = np.exp(-np.arange(PEER_LEAD_H) / PEER_SCALE_H)
    curves = pd.DataFrame(np.outer(snapshot["customers_out_now"], remaining))
    districts = curves.groupby(snapshot["district"]).sum()
    hours = districts.le(districts[0] / 10, axis="index").idxmax(axis="columns")
    hours.to_csv(path.with_name("peer.csv"))


def main(cell_counts):
    for cell_count in cell_counts:
        print(f"{cell_count:,} simulated cells", flush=True)
        simulation = Simulation(cell_count, SEED)
        with create_temporary_directory() as home:
            writer = SnapshotWriter(simulation, home)
            import_history(home, simulation, writer)
            measure_cli(home, writer)
            with (
                run_server(home, GALEGRID_AUTOMATIC_FORECASTS="true") as server,
                launch_chromium() as browser,
            ):
                measurement = measure_api(server, writer)
                measure_page(server, create_page(browser, server), writer)
            with measure_block() as peer_measurement:
                run_peer(simulation.cells, writer.path)
            label = "peer: one decay rate in pandas, with no storage"
            print_peer_result(label, peer_measurement, measurement)


if __name__ == "__main__":
    default_counts = (PROVINCE_CELL_COUNT, STRESS_CELL_COUNT)
    main([int(argument) for argument in sys.argv[1:]] or default_counts)
