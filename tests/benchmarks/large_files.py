"""Measure large imports beside pandas, and rejections under a memory limit.

python -m tests.benchmarks.large_files [BUS_COUNT ...]
"""

import gzip
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import xlsxwriter

from app.ingest.writers import to_csv, to_xlsx
from tests.benchmarks.measurement import (
    SEED,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    add_territory,
    create_temporary_directory,
    measure_block,
    measure_command,
    print_peer_result,
    print_result,
)
from tests.support.browser import click_button, launch_chromium, open_page
from tests.support.harness import COMMAND, build_environment, run_server

MEMORY_LIMIT_BYTES = 1_000_000_000
DAY_COUNT = 365
SLOTS_PER_DAY = 96
TIMES = pd.date_range("2023-01-01", periods=DAY_COUNT * SLOTS_PER_DAY, freq="15min", unit="s")
ROW_PER_READING = "one row per reading"
ROW_PER_READING_BY_TIME = "one row per reading, in time order"
ROW_PER_DAY = "one row per day"
COLUMN_PER_BUS = "one column per bus"
BUSES_PER_BLOCK = 100
PANDAS_SCRIPT = """
import sys, pandas
pandas.read_csv(sys.argv[1], parse_dates=[sys.argv[2]]).to_parquet(sys.argv[1] + ".parquet")
"""


def generate_readings(bus_count, layout, first_index=0):
    """Return a year of random 15-minute readings in `layout`."""
    values = (
        np.random.default_rng(SEED + first_index).uniform(5, 90, (bus_count, len(TIMES))).round(2)
    )
    bus_names = pd.CategoricalIndex([f"B{first_index + index:04}" for index in range(bus_count)])
    if layout == ROW_PER_READING:
        return pd.DataFrame(
            {
                "bus": bus_names.repeat(len(TIMES)),
                "time": np.tile(TIMES, bus_count),
                "load": values.ravel(),
            }
        )
    if layout == ROW_PER_READING_BY_TIME:
        buses = bus_names.take(np.tile(np.arange(bus_count), len(TIMES)))
        return pd.DataFrame(
            {"bus": buses, "time": TIMES.repeat(bus_count), "load": values.T.ravel()}
        )
    if layout == COLUMN_PER_BUS:
        return pd.DataFrame(values.T, TIMES.rename("time"), list(bus_names)).reset_index()
    keys = pd.DataFrame(
        {"bus": bus_names.repeat(DAY_COUNT), "date": np.tile(TIMES[::SLOTS_PER_DAY], bus_count)}
    )
    slot_labels = TIMES[:SLOTS_PER_DAY].strftime("%H:%M")
    return keys.join(pd.DataFrame(values.reshape(-1, SLOTS_PER_DAY), columns=slot_labels))


def write_readings(path, bus_count, layout):
    """Write a CSV file, one block of buses at a time if its rows are ordered by bus."""
    if layout != ROW_PER_READING:
        path.write_bytes(to_csv(generate_readings(bus_count, layout)))
        return
    with path.open("wb") as file:
        for start in range(0, bus_count, BUSES_PER_BLOCK):
            rows = generate_readings(min(BUSES_PER_BLOCK, bus_count - start), layout, start)
            content = to_csv(rows)
            file.write(content.partition(b"\n")[2] if start else content)


def measure_pandas(path, date_column):
    command = [sys.executable, "-c", PANDAS_SCRIPT, path, date_column]
    process = subprocess.Popen(command)
    with measure_block(process.pid) as measurement:
        assert process.wait() == 0
    return measurement


def measure_import(bus_count, layout):
    with create_temporary_directory() as home:
        add_territory(home)
        path = home / "load.csv"
        write_readings(path, bus_count, layout)
        print(f"{bus_count:,} buses, {layout}, {path.stat().st_size / 1e6:,.0f} MB")
        measurement = measure_command(home, "import", "load", path, *TERRITORY_OPTION)
        print_result("CLI", measurement)
        peer_measurement = measure_pandas(path, "date" if layout == ROW_PER_DAY else "time")
        print_peer_result("pandas.read_csv and to_parquet", peer_measurement, measurement)


def measure_server(bus_count):
    """Measure the API and the page, with the memory of the server and its worker together."""
    with create_temporary_directory() as directory:
        home = directory / "home"
        add_territory(home)
        path = directory / "load.csv"
        write_readings(path, bus_count, ROW_PER_READING)
        print(f"{bus_count:,} buses, {ROW_PER_READING}, server and worker")
        with run_server(home) as server:
            measure_page(server, path)
            with (
                server.create_client(params={"territory": TERRITORY_NAME}) as client,
                path.open("rb") as file,
            ):
                with measure_block(server.process.pid) as measurement:
                    response = client.post("/import/load", files={"file": file})
                assert response.json()["superseded"] == bus_count * len(TIMES), response.text
                print_result("API: the same file again", measurement)
                with (
                    measure_block(server.process.pid) as measurement,
                    client.stream("GET", "/imports/1/original") as response,
                ):
                    assert sum(map(len, response.iter_bytes())) == path.stat().st_size
                print_result("API: download of the original", measurement)


def measure_page(server, path):
    with launch_chromium() as browser, open_page(browser, server, "/data") as page:
        with page.expect_file_chooser() as chooser_info:
            page.locator('[data-upload="load"]').click()
        with measure_block(server.process.pid) as measurement:
            chooser_info.value.set_files(path)
            page.wait_for_selector("#upload-chart", timeout=0)
        print_result("page: file chosen to preview", measurement)
        with measure_block(server.process.pid) as measurement:
            click_button(page, "Import")
            page.wait_for_selector(".coverage-row", timeout=0)
        print_result("page: Import to stored", measurement)


def measure_workbook(bus_count):
    with create_temporary_directory() as home:
        add_territory(home)
        path = home / "load.xlsx"
        path.write_bytes(to_xlsx(generate_readings(bus_count, ROW_PER_DAY)))
        measurement = measure_command(home, "import", "load", path, *TERRITORY_OPTION)
        print_result(f"CLI: {bus_count:,} buses, {ROW_PER_DAY}, XLSX", measurement)


def write_oversized_files(directory):
    with (directory / "2 GB.csv").open("wb") as file:
        file.truncate(2_000_000_000)
    (directory / "2 GB unpacked.gz").write_bytes(gzip.compress(b"0,0\n" * 5_000_000) * 100)
    (directory / "60 million rows.csv").write_bytes(b"time,load\n" + b"1\n" * 60_000_000)
    (directory / "a million columns.csv").write_bytes(b"time,load" + b",a" * 1_000_000 + b"\n1,1\n")
    with xlsxwriter.Workbook(directory / "a huge sparse sheet.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["time", "load"])
        sheet.write(1_000_000, 16_000, 1)


def set_memory_limit():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


def measure_rejections():
    """Import each oversized file as losses, which are read at once."""
    with create_temporary_directory() as directory:
        home = directory / "home"
        add_territory(home)
        write_oversized_files(directory)
        for path in sorted(directory.glob("*.*")):
            with measure_block() as measurement:
                result = subprocess.run(
                    [*COMMAND, "import", "losses", path, *TERRITORY_OPTION],
                    env=build_environment(home),
                    preexec_fn=set_memory_limit,
                    capture_output=True,
                    text=True,
                    timeout=30,
                )
            assert "over a limit" in result.stderr, result.stderr
            print_result(f"rejected within 1 GB: {path.name}", measurement)


def main():
    for bus_count in map(int, sys.argv[1:] or [1000]):
        for layout in (ROW_PER_READING, ROW_PER_READING_BY_TIME, ROW_PER_DAY, COLUMN_PER_BUS):
            measure_import(bus_count, layout)
        measure_server(bus_count)
    for bus_count in (10, 100):
        measure_workbook(bus_count)
    measure_rejections()


if __name__ == "__main__":
    main()
