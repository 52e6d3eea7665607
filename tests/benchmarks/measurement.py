"""Time and memory measurement, and the setup that the benchmarks share."""

import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from app.ingest.writers import to_csv
from tests.support.harness import COMMAND, build_environment, run_cli_json

COUNTY_CELL_COUNT = 1_641
PROVINCE_CELL_COUNT = 180_000
STRESS_CELL_COUNT = 1_000_000
SEED = 11
TERRITORY_NAME = "T"
TERRITORY_OPTION = ("-t", TERRITORY_NAME)
MEMORY_SAMPLE_INTERVAL_SECONDS = 0.02


@dataclass
class Measurement:
    seconds: float = 0
    peak_megabytes: float = 0
    """Zero if memory was not sampled."""

    def __str__(self):
        if self.peak_megabytes:
            return f"{self.seconds:.2f} s, {self.peak_megabytes:,.0f} MB"
        return f"{self.seconds:.2f} s"


@contextmanager
def measure_block(pid=None):
    """Yield a `Measurement` that holds the block's wall time on exit.

    With `pid`, also record the peak total resident memory of that process and its children.
    """
    measurement = Measurement()
    stop_event = threading.Event()

    def sample_memory():
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            processes = [parent, *parent.children()]
            while not stop_event.wait(MEMORY_SAMPLE_INTERVAL_SECONDS):
                resident_bytes = sum(process.memory_info().rss for process in processes)
                measurement.peak_megabytes = max(measurement.peak_megabytes, resident_bytes / 1e6)

    if pid:
        threading.Thread(target=sample_memory, daemon=True).start()
    start_time = time.perf_counter()
    yield measurement
    measurement.seconds = time.perf_counter() - start_time
    stop_event.set()


def measure_command(home, *arguments):
    """Run a CLI command, and return its wall time, including start-up, and its peak memory."""
    command = [*COMMAND, *map(str, arguments)]
    process = subprocess.Popen(command, env=build_environment(home), stdout=subprocess.DEVNULL)
    with measure_block(process.pid) as measurement:
        exit_code = process.wait()
    assert exit_code == 0, f"{command} exited with code {exit_code}"
    return measurement


def measure_prediction(home, task_name, *options):
    """Measure `galegrid predict`, including writing the result as CSV."""
    return measure_command(
        home, "predict", task_name, *TERRITORY_OPTION, *options, "--out", home / "out.csv"
    )


def measure_imports(home, **tables):
    """Create the territory, and measure the import of each table from `home/FILE_TYPE.csv`."""
    add_territory(home)
    for file_type_name, table in tables.items():
        path = home / f"{file_type_name}.csv"
        path.write_bytes(to_csv(table))
        measurement = measure_command(home, "import", file_type_name, path, *TERRITORY_OPTION)
        print_result(f"CLI: import {file_type_name}, {len(table):,} rows", measurement)


def add_territory(home, timezone="Asia/Shanghai", country="CN", subdivision=None):
    options = ["--timezone", timezone, "--country", country]
    if subdivision:
        options += ["--subdivision", subdivision]
    run_cli_json(home, "territory", "add", TERRITORY_NAME, *options)


@contextmanager
def create_temporary_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def print_result(label, result):
    print(f"  {label:<58}{result}", flush=True)


def print_peer_result(label, peer_measurement, galegrid_measurement):
    ratio = peer_measurement.seconds / galegrid_measurement.seconds
    print_result(label, f"{peer_measurement}: {ratio:.1f}x ours")
