"""Loading only recent rows gives the same periods as loading every row."""

from datetime import date

import numpy as np
import pandas as pd

from app.tasks.line_loss import dataset, window
from app.tasks.line_loss.repository import load_rows
from app.tasks.line_loss.simulate import Simulation


def test_recent_rows_give_the_periods_of_all_rows(driver, monkeypatch):
    for module in (dataset, window):
        monkeypatch.setattr(module, "MAX_PERIOD_COUNT", 4)
    monkeypatch.setattr(window, "RECENT_PERIOD_COUNT", 5)
    rng = np.random.default_rng(0)
    rows = Simulation(20).build_daily_periods(date(2025, 7, 9), 20)
    rows = rows[rng.random(len(rows)) < 0.9]
    rows = rows.assign(meter_count=rows["meter_count"].mask(rng.random(len(rows)) < 0.4, 0))
    is_old = rows["time"] < "2025-07-01"
    driver.import_file("losses", rows[is_old])
    stopped_id = rows["transformer_id"].iloc[0]
    driver.import_file("losses", rows[~is_old & (rows["transformer_id"] != stopped_id)])

    data = dataset.LossData(driver.snapshot)
    assert len(window.load_recent_rows(driver.snapshot, data.feature_names)) < 0.8 * len(rows)
    periods = data.periods
    monkeypatch.setattr(dataset, "load_recent_rows", lambda snapshot, _names: load_rows(snapshot))
    expected = dataset.LossData(driver.snapshot).periods
    for name in ("features", "rows"):
        tables = (getattr(item, name).reset_index(drop=True) for item in (periods, expected))
        pd.testing.assert_frame_equal(*tables)
