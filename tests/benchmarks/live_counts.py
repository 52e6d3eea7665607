"""Measure the cost of one more snapshot, after many simulated hourly ones.

python -m tests.benchmarks.live_counts [CELL_COUNT [SNAPSHOT_COUNT]]

Times are CPU seconds. Each measured step opens the database anew, so no cache is warm.
"""

import resource
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd

from app.ingest.writers import to_csv
from app.tasks.storms.areas import group_segments
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import Simulation
from tests.benchmarks.measurement import (
    PROVINCE_CELL_COUNT,
    SEED,
    create_temporary_directory,
    print_result,
)
from tests.support.driver import TerritoryDriver, create_driver, open_context

START = pd.Timestamp("2024-09-06 12:00")
MEASURED_COUNT = 6
"""The length of a province's cycle of checkpoints."""


@contextmanager
def print_cpu_time(label):
    start_time = time.process_time()
    yield
    print_result(label, f"{time.process_time() - start_time:.2f} s")


def generate_snapshot(cells, hour):
    """Return a file in which every cell is listed, and is restored at its own rate."""
    half_lives = np.random.default_rng(SEED).uniform(5, 100, len(cells))
    counts = (cells["customers"] * 0.5 ** (hour / half_lives)).round()
    time_text = str(START + pd.Timedelta(hours=hour))
    return to_csv(cells[["cell_id"]].assign(storm="A", time=time_text, customers_out_now=counts))


def open_counts(driver):
    repository = StormRepository(driver.snapshot)
    return LiveCounts(repository, repository.find_storm("A"))


def main(cell_count=PROVINCE_CELL_COUNT, snapshot_count=300):
    cells = Simulation(cell_count, SEED).cells.filter(
        ["cell_id", "lon", "lat", "customers", "county", "district"]
    )
    print(f"{len(cells):,} simulated cells, {snapshot_count} snapshots")
    with create_temporary_directory() as home:
        driver = create_driver(home)
        driver.import_file("cells", to_csv(cells))
        for hour in range(snapshot_count):
            driver.import_file("outages", generate_snapshot(cells, hour))
        for hour in range(snapshot_count, snapshot_count + MEASURED_COUNT):
            content = generate_snapshot(cells, hour)
            driver = TerritoryDriver(open_context(home), driver.territory)
            with print_cpu_time("import, newest state and the state a day earlier"):
                driver.import_file("outages", content)
                counts = open_counts(driver)
                counts.read_state(counts.times[-1])
                counts.read_state(counts.times[-1] - pd.Timedelta(days=1))
        driver = TerritoryDriver(open_context(home), driver.territory)
        for label in ("first", "second"):
            with print_cpu_time(f"sums by district, {label} request"):
                counts = open_counts(driver)
                counts.sum_by_area(group_segments(counts.repository.segments, "district"))
        with print_cpu_time("list of storms"):
            open_counts(driver)
    peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print_result("peak memory", f"{peak_kilobytes / 1000:,.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
