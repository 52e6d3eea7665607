"""Age a territory of 100 simulated buses by a year, and compare its costs with a first day's.

python -m tests.benchmarks.aging DIRECTORY [--postgresql] [--days 365]

DIRECTORY keeps the aged database. If it already has one, only the measurements are repeated.
"""

import argparse
import shutil
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from plotly.io.json import to_json_plotly
from sqlalchemy import func, select

from app.core.runtime import configure_runtime
from app.dashboard.models_page import create_models_page
from app.db import territories
from app.db.tables import DataPartition, Import, Run
from app.jobs.queue import JobQueue
from app.tasks.load.pages import LOAD_PAGE
from app.tasks.load.pages.tabs import build_accuracy_tab
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.load.task import LOAD, PEAK
from app.ui.navigation import PageUrl
from app.web.state import WebState
from tests.benchmarks.aged_territory import DAY, END, STEP, FedTerritory, SimulatedFiles
from tests.benchmarks.measurement import create_temporary_directory, print_result
from tests.support.driver import TerritoryDriver, create_driver, open_context
from tests.support.postgres import SERVER_USER, Postgres, run_postgres

HISTORY_DAYS = 60
ROUND_COUNT = 8
FILES_PER_ROUND = 4
VERSION_COUNT = 600


def start_persistent_postgres(directory, stack):
    """Start a server whose data stays in `directory`, and return the URL of its one database."""
    server = Postgres(directory)
    if not directory.exists():
        directory.mkdir()
        if SERVER_USER:
            shutil.chown(directory, user=SERVER_USER)
        server.run_program("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale")
    server.start()
    stack.callback(server.run_program, "pg_ctl", "stop")
    return f"postgresql://postgres@/postgres?host={directory}"


def open_aged_territory(home, url, files, day_count):
    context = open_context(home, url)
    if stored := territories.list_territories(context.db):
        territory = FedTerritory.resume(TerritoryDriver(context, stored[0]), files)
    else:
        driver = create_driver(home, url=url)
        territory = FedTerritory.create(driver, files, END - day_count * DAY, HISTORY_DAYS)
    start_time = time.perf_counter()

    def report_day(remaining_days):
        if remaining_days % 10 == 0:
            partition_count = len(territory.driver.snapshot.partitions)
            seconds = time.perf_counter() - start_time
            result = f"{seconds:,.0f} s, {partition_count} current partitions"
            print_result(f"{remaining_days} days to go", result)

    territory.run_until_end(report_day)
    return territory


def create_first_day_territory(home, url, aged, history_days):
    """Return a territory that has received half a day of files, and is one file behind `aged`.

    With the same readings as `aged`, it would share their cached cleaning results.
    """
    driver = create_driver(home, url=url)
    territory = FedTerritory.create(driver, aged.files, aged.next_time - DAY / 2, history_days)
    while territory.next_time < aged.next_time - STEP:
        territory.import_next_file()
    return territory


def render_page(page, state, territory, **query):
    """Build and serialize a page, as its callback does."""
    return to_json_plotly(page.build_layout(state, territory, PageUrl(page.path, query)))


def render_accuracy_tab(driver, bus_id):
    view = LatestLoadForecasts.load(driver.context, driver.territory).get_series_view(
        bus_id, LOAD.name
    )
    return to_json_plotly(build_accuracy_tab(view))


def time_call(function, *arguments, **options):
    """Return the wall seconds of a call, and its CPU seconds in this process."""
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    function(*arguments, **options)
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def measure_round(territory, state, round_index, samples):
    """Append the wall and CPU seconds of each operation to `samples`."""
    driver = territory.driver

    def measure(label, function, *arguments, **options):
        with territory.use_clock():
            samples[label].append(time_call(function, *arguments, **options))

    for _ in range(FILES_PER_ROUND):
        measure("import, with its share of compaction", territory.prepare_import())
    measure("load forecast", driver.run_task, task=LOAD)
    measure("peak forecast", driver.run_task, task=PEAK)
    measure("Load page after a new forecast", render_page, LOAD_PAGE, state, driver.territory)
    bus_id = territory.files.simulation.bus_ids[7 * round_index]
    label = "Load page of a bus not viewed before"
    measure(label, render_page, LOAD_PAGE, state, driver.territory, series=bus_id)
    measure("its Accuracy tab, when it is chosen", render_accuracy_tab, driver, bus_id)


def compare_territories(fed_territories, stack):
    """Measure the territories in turn. The last one is compared with each of the others."""
    samples = {name: defaultdict(list) for name in fed_territories}
    states = {}
    for name, territory in fed_territories.items():
        context = territory.driver.context
        states[name] = WebState(context, stack.enter_context(closing(JobQueue(context.db))))
        measure_round(territory, states[name], 0, defaultdict(list))  # Trains and warms up.
    for round_index in range(1, ROUND_COUNT + 1):
        for name, territory in fed_territories.items():
            measure_round(territory, states[name], round_index, samples[name])
    *_, aged_samples = samples.values()
    for label in aged_samples:
        print(label)
        # An import's compaction is rare, and a median would omit it.
        is_mean = label.startswith("import")
        aged_durations = np.array(aged_samples[label])
        for name in samples:
            durations = np.array(samples[name][label])
            if is_mean:
                wall, cpu = durations.mean(axis=0)
                wall_ratio, cpu_ratio = aged_durations.sum(axis=0) / durations.sum(axis=0)
            else:
                wall, cpu = np.median(durations, axis=0)
                # A ratio within one round is unaffected by a drift in the processor's speed.
                wall_ratio, cpu_ratio = np.median(aged_durations / durations, axis=0)
            ratios = f"aged: {wall_ratio:.2f}x, CPU {cpu_ratio:.2f}x"
            print_result(name, f"{wall:.3f} s, {cpu:.3f} CPU s; {ratios}")


def print_database_size(context):
    db = context.db
    with db.begin_snapshot() as connection:
        if db.is_sqlite:
            paths = context.settings.home.glob(f"{Path(db.engine.url.database).name}*")
            size = sum(path.stat().st_size for path in paths)
        else:
            size = connection.scalar(select(func.pg_database_size(func.current_database())))
        for table in (Import, DataPartition, Run):
            row_count = connection.scalar(select(func.count(table.id)))
            print_result(f"rows in {table.__tablename__}", f"{row_count:,}")
    print_result("database", f"{size / 1e9:.2f} GB")


def measure_models_page(territory, stack):
    """Measure the Models page with `VERSION_COUNT` versions, as hard links to a trained one."""
    driver = territory.driver
    store = driver.context.get_model_store(driver.territory, LOAD)
    source = store.get_path(store.list_versions()[0])
    version_size = sum(path.stat().st_size for path in source.iterdir())
    print_result("one load model", f"{version_size / 1e6:.1f} MB")
    for index in range(VERSION_COUNT - len(store.list_versions())):
        target = store.directory / f"20240101-000000-{index:06}"
        shutil.copytree(source, target, copy_function=lambda old, new: Path(new).hardlink_to(old))
    state = WebState(driver.context, stack.enter_context(closing(JobQueue(driver.context.db))))
    page = create_models_page([LOAD_PAGE])
    durations = []
    for _ in range(5):
        durations.append(time_call(render_page, page, state, driver.territory, task=LOAD.name))
    wall, cpu = map(statistics.median, zip(*durations, strict=True))
    print_result(f"Models page, {VERSION_COUNT} versions", f"{wall:.3f} s, {cpu:.3f} CPU s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--days", type=int, default=365)
    arguments = parser.parse_args()
    configure_runtime()
    home = arguments.directory.resolve()
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        url = start_persistent_postgres(home / "server", stack) if arguments.postgresql else None
        aged = open_aged_territory(home, url, SimulatedFiles(), arguments.days)
        print_database_size(aged.driver.context)
        server = stack.enter_context(run_postgres()) if arguments.postgresql else None
        fed_territories = {
            f"first day, {history_days} days of history": create_first_day_territory(
                stack.enter_context(create_temporary_directory()),
                server.create_database() if server else None,
                aged,
                history_days,
            )
            for history_days in (HISTORY_DAYS, 365)
        }
        compare_territories(fed_territories | {"aged": aged}, stack)
        measure_models_page(next(iter(fed_territories.values())), stack)


if __name__ == "__main__":
    main()
