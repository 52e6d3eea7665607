"""Measure the evaluation of overload alerts on 1,000 simulated buses, half of them overloaded.

python -m tests.benchmarks.alert_speed
"""

import time
from contextlib import contextmanager
from datetime import date, timedelta

import pandas as pd

from app.automation.alerts import service
from app.automation.alerts.evaluation import evaluate_territory
from app.core.clock import get_current_time
from app.db.alert_tables import Alert
from app.tasks.load.simulate import Simulation
from tests.automation.alerts.helpers import add_channel
from tests.benchmarks.measurement import (
    SEED,
    create_temporary_directory,
    measure_block,
    print_result,
)
from tests.support.driver import create_driver
from tests.tasks.load.helpers import issue_forecasts, use_local_time

TODAY = date(2025, 7, 9)
BUS_COUNT = 1000
CLEARED_ALERT_COUNT = 200_000


@contextmanager
def report_time(label):
    cpu_start = time.process_time()
    with measure_block() as measurement:
        yield
    print_result(label, f"{measurement}, {time.process_time() - cpu_start:.2f} CPU s")


def add_cleared_alerts(driver):
    template = service.list_alerts(driver.context.db, driver.territory.id)[0]
    row = {column.key: getattr(template, column.key) for column in Alert.__table__.columns}
    rows = [
        row | {"id": None, "cleared_at": get_current_time() - timedelta(minutes=index)}
        for index in range(CLEARED_ALERT_COUNT)
    ]
    with driver.context.db.begin_snapshot() as connection:
        connection.execute(Alert.__table__.insert(), rows)


def measure_evaluation(driver):
    def evaluate(label):
        with report_time(label):
            evaluate_territory(driver.context, driver.territory.id)

    readings = Simulation(TODAY, 15, BUS_COUNT, 15, SEED).generate_load(TODAY)
    last_loads_mw = readings.groupby("series_id")["load_mw"].last().abs()
    limits_mw = last_loads_mw * ([0.9, 3] * (BUS_COUNT // 2))
    driver.import_file("buses", pd.DataFrame({"limit_mw": limits_mw}).reset_index(), yes=True)
    driver.import_file("load", readings, yes=True)
    add_channel(driver)
    evaluate("New readings, no forecast")
    print_result("Open alerts", len(service.list_alerts(driver.context.db, driver.territory.id)))
    issue_forecasts(driver)
    evaluate("New 7-day forecasts")
    evaluate("Nothing new")
    add_cleared_alerts(driver)
    evaluate(f"Nothing new, with {CLEARED_ALERT_COUNT:,} cleared alerts")


def main():
    with create_temporary_directory() as home, use_local_time(f"{TODAY} 00:05"):
        measure_evaluation(create_driver(home))


if __name__ == "__main__":
    main()
