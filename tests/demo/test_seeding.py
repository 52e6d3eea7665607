from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.demo import outage, restoration, series
from app.demo.inspections import seed_inspections
from app.demo.seeder import DemoSeeder
from app.tasks.line_loss.inspections.log import InspectionLog
from app.tasks.line_loss.simulate import Simulation


@pytest.mark.slow
@pytest.mark.parametrize("start", ["2027-01-08 00:05", "2027-01-08 23:50"])
def test_demo_data_ends_at_first_start(driver, monkeypatch, start):
    start_time = datetime.fromisoformat(start)
    monkeypatch.setattr(DemoSeeder, "ensure_forecast", lambda *_args, **_options: None)
    monkeypatch.setattr(restoration, "_publish_estimate", lambda *_args: None)
    seeder = DemoSeeder(driver.context, driver.territory)

    with use_fixed_time(start_time.replace(tzinfo=ZoneInfo("Asia/Shanghai"))):
        outage.seed_storms(seeder)
        series.seed_load(seeder)
        series.seed_wind(seeder)

    wind_times = driver.export_stored("wind").dropna(subset="power_kw")["time"]
    issue_times = driver.export_stored("track", outage.UPCOMING_STORM)["issue_time"]
    assert start_time - wind_times.max() == pd.Timedelta(minutes=5)
    assert start_time - driver.export_stored("load")["time"].max() == pd.Timedelta(minutes=20)
    assert pd.Timedelta(0) <= start_time - issue_times.max() < pd.Timedelta(hours=6)


def test_seed_inspections_adds_each_state_once(driver):
    driver.import_file("buses", "series_id,limit_mw\nB1,100\n")
    seeder = DemoSeeder(driver.context, driver.territory)
    for _ in range(2):
        seed_inspections(seeder, Simulation())
    items = InspectionLog.load(driver.context, driver.territory).items
    assert Counter(item.display_state for item in items) == {"closed": 4, "open": 2, "overdue": 1}
