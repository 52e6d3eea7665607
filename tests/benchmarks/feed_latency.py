"""Measure the time from a dropped file to its forecasts and alerts, and the cost of polling.

python -m tests.benchmarks.feed_latency [--buses 1000] [--days 120] [--files 3] [--home DIRECTORY]

The readings are simulated. With `--home`, a later run reuses the history and the trained models.
"""

import argparse
import statistics
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from app.automation.feeds import service
from app.automation.feeds.directory_scanner import DirectoryScanner
from app.automation.feeds.schemas import FeedCreate
from app.core.clock import get_current_time, get_local_time
from app.db import feeds, imports, jobs, runs, territories
from app.ingest.writers import to_csv
from app.tasks.load.simulate import Simulation
from app.tasks.load.task import LOAD, PEAK
from tests.benchmarks.measurement import (
    SEED,
    TERRITORY_NAME,
    create_temporary_directory,
    print_result,
)
from tests.support.driver import TerritoryDriver, create_driver, open_context
from tests.support.fault_injection import wait_until
from tests.support.harness import run_server

TIMEZONE = "Asia/Shanghai"
STEP = timedelta(minutes=15)
OVERLOAD_FACTOR = 1.05
TEMPERATURE_OFFSET_C = 15
OLD_FILE_COUNT = 100_000
POLL_SECONDS = 0.2
TIMEOUT_SECONDS = 1800


def prepare_territory(home, directory, bus_count, day_count, file_count):
    """Return a territory with trained models and feeds, its next readings, and future weather."""
    now = pd.Timestamp(get_local_time(TIMEZONE)).floor(STEP)
    simulation = Simulation(now.date(), day_count, bus_count, seed=SEED)
    readings = simulation.generate_load(now)
    is_new = readings["time"] >= now - file_count * STEP
    context = open_context(home)
    if existing_territories := territories.list_territories(context.db):
        driver = TerritoryDriver(context, existing_territories[0])
    else:
        driver = create_driver(home, TERRITORY_NAME, TIMEZONE)
        driver.import_file("load", to_csv(readings[~is_new]))
        driver.import_file("weather", simulation.weather)
        driver.import_file("buses", simulation.generate_limits())
        for task in (LOAD, PEAK):
            driver.run_task(task=task)
    future_weather = simulation.weather[simulation.weather["time"] > now]
    driver.import_file("weather", future_weather)  # Replaces an earlier run's extreme weather.
    for feed in feeds.list_feeds(context.db):
        service.remove_feed(context, feed.name)
    for file_type in ("load", "weather"):
        feed_directory = directory / file_type
        feed_directory.mkdir()
        request = FeedCreate(name=file_type, file_type=file_type, directory=str(feed_directory))
        service.add_feed(context, driver.territory, request)
    return driver, readings[is_new], future_weather


def list_alerted_buses(client):
    alerts = client.get("/alerts").raise_for_status().json()
    return {alert["subject"] for alert in alerts if alert["type"] == "overload"}


def measure_readings(driver, client, path, table):
    """Drop the readings in `table` with one bus over its limit. Its alert needs no forecast."""
    limits = driver.export_stored("buses").set_index("series_id")["limit_mw"]
    bus_id = min(set(limits.index) - list_alerted_buses(client))
    table = table.copy()
    table.loc[table["series_id"] == bus_id, "load_mw"] = OVERLOAD_FACTOR * limits[bus_id]
    return measure_file(driver, path, table, lambda: bus_id in list_alerted_buses(client))


def measure_weather(driver, client, path, table):
    """Drop the weather in `table` with hot and cold days. Only a new forecast raises an alert."""
    offsets_c = np.resize([TEMPERATURE_OFFSET_C, -TEMPERATURE_OFFSET_C], len(table))
    table = table.assign(tmax_c=table["tmax_c"] + offsets_c, tmin_c=table["tmin_c"] + offsets_c)
    alerted_ids = list_alerted_buses(client)
    return measure_file(driver, path, table, lambda: list_alerted_buses(client) - alerted_ids)


def measure_file(driver, path, table, has_alert):
    """Write `table` to `path`, and return the seconds to each stage."""
    db = driver.context.db
    territory_id = driver.territory.id

    def find_run_id(task):
        return runs.find_latest_run(db, territory_id, task.name, "predict").id

    run_ids = {task.name: find_run_id(task) for task in (LOAD, PEAK)}
    stages = {
        "imported": lambda: imports.has_changed_since(db, territory_id, dropped_at),
        "load forecast": lambda: find_run_id(LOAD) != run_ids["load"],
        "peak forecast": lambda: find_run_id(PEAK) != run_ids["peak"],
        "overload alert": has_alert,
    }
    dropped_at = get_current_time()
    start_time = time.monotonic()
    path.write_bytes(to_csv(table))
    seconds_by_stage = {}
    while len(seconds_by_stage) < len(stages):
        time.sleep(POLL_SECONDS)
        elapsed_seconds = time.monotonic() - start_time
        assert elapsed_seconds < TIMEOUT_SECONDS, f"only {list(seconds_by_stage)} were reached"
        for name, is_reached in stages.items():
            if name not in seconds_by_stage and is_reached():
                seconds_by_stage[name] = elapsed_seconds
    return seconds_by_stage


def wait_until_idle(db, worker):
    wait_until(
        lambda: worker.cpu_percent(2) < 15 and not jobs.list_unfinished_jobs(db), TIMEOUT_SECONDS
    )


def print_stages(title, results):
    print(title)
    for stage in results[0]:
        durations = [result[stage] for result in results]
        each_duration = ", ".join(f"{seconds:.1f}" for seconds in durations)
        print_result(stage, f"{statistics.median(durations):.1f} s ({each_duration})")


def measure_latency(home, directory, bus_count, day_count, file_count):
    driver, new_readings, weather = prepare_territory(
        home, directory, bus_count, day_count, file_count
    )
    db = driver.context.db
    with (
        run_server(home, GALEGRID_AUTOMATIC_FORECASTS="true") as server,
        server.create_client(params={"territory": TERRITORY_NAME}) as client,
    ):
        wait_until(lambda: "is ready" in server.log_path.read_text())
        (worker,) = psutil.Process(server.process.pid).children()
        time.sleep(10)  # The checks that follow start-up.
        wait_until_idle(db, worker)

        def run_measurement(measure, path, table):
            initial_cpu_seconds = sum(worker.cpu_times()[:2])
            result = measure(driver, client, path, table)
            wait_until_idle(db, worker)
            return result | {"worker CPU": sum(worker.cpu_times()[:2]) - initial_cpu_seconds}

        results = [
            run_measurement(measure_readings, directory / "load" / f"{index}.csv", table)
            for index, (_, table) in enumerate(new_readings.groupby("time"))
        ]
        print_stages("a file of readings, with a measured overload", results)
        result = run_measurement(measure_weather, directory / "weather" / "0.csv", weather)
        print_stages("a file of weather, with a forecast overload", [result])
        print_result("idle worker", f"{worker.cpu_percent(10):.1f}% of a core")


def measure_polls(directory, file_count):
    """Measure the polls of a directory in which `file_count` files have been received."""
    for index in range(file_count):
        (directory / f"{index}.csv").touch()
    scanner = DirectoryScanner(directory, "*", lambda _names: {})
    scanner.poll()

    def measure_poll():
        start_time = time.process_time()
        scanner.poll()
        return 1000 * (time.process_time() - start_time)

    idle_milliseconds = statistics.median(measure_poll() for _ in range(20))
    (directory / "new.csv").touch()
    print_result(
        f"poll of {file_count:,} files: idle; with a new file",
        f"{idle_milliseconds:.1f} ms; {measure_poll():.1f} ms of CPU",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--buses", type=int, default=1000)
    parser.add_argument("--days", type=int, default=120)
    parser.add_argument("--files", type=int, default=3)
    parser.add_argument("--home", type=Path)
    arguments = parser.parse_args()
    print(f"{arguments.buses:,} simulated buses, {arguments.days} days at 15 minutes")
    with create_temporary_directory() as home, create_temporary_directory() as directory:
        measure_latency(
            arguments.home or home, directory, arguments.buses, arguments.days, arguments.files
        )
    for file_count in (100, OLD_FILE_COUNT):
        with create_temporary_directory() as directory:
            measure_polls(directory, file_count)


if __name__ == "__main__":
    main()
