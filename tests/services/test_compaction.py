"""Compaction, compared with a territory that gets the same files and is never compacted."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.db import imports, partitions
from app.services import compaction, territories
from app.services.current_forecast import get_current_forecast
from app.services.explanations import explain_row
from app.tasks.line_loss.simulate import Simulation as LossSimulation
from app.tasks.line_loss.task import LOSS
from app.tasks.load.simulate import Simulation
from app.tasks.load.task import LOAD, PEAK
from app.tasks.series.repository import SeriesRepository
from app.tasks.wind.repository import EXTERNAL_FORECASTS
from app.tasks.wind.task import WIND
from tests.support.driver import TerritoryDriver, create_driver

TODAY = date(2025, 7, 9)
START = pd.Timestamp(TODAY)
SERIES_IDS = ["B1", "B2", "B3"]


@pytest.fixture(autouse=True)
def _merge_early(monkeypatch):
    monkeypatch.setattr(compaction, "MIN_SOURCE_COUNT", 3)
    monkeypatch.setattr(partitions, "MAX_LISTED_ORIGINALS", 8)


@dataclass
class TerritoryPair:
    compacted: TerritoryDriver
    reference: TerritoryDriver
    import_ids: list[tuple[int, int]] = field(default_factory=list)

    @classmethod
    def create(cls, home, url=None):
        compacted = create_driver(home, url=url)
        territory = territories.create_territory(compacted.context, "Other", "Asia/Shanghai", "CN")
        return cls(compacted, TerritoryDriver(compacted.context, territory))

    def __iter__(self):
        return iter((self.compacted, self.reference))

    def import_file(self, file_type_name, rows):
        record = self.compacted.import_file(file_type_name, rows, yes=True)
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(compaction, "MIN_SOURCE_COUNT", 10**6)
            reference_record = self.reference.import_file(file_type_name, rows, yes=True)
        assert record.report["superseded"] == reference_record.report["superseded"]
        self.import_ids.append((record.id, reference_record.id))

    def undo_import(self, index):
        for driver, import_id in zip(self, self.import_ids.pop(index), strict=True):
            imports.undo_import(driver.context.db, driver.territory.id, import_id)

    def assert_same_rows(self, file_type_name):
        tables = [driver.export_stored(file_type_name) for driver in self]
        tables = [table.astype({"series_id": "str"}) for table in tables]
        pd.testing.assert_frame_equal(*tables, check_like=True)

    def assert_same_forecast(self, task, method):
        (run, table), (reference_run, reference_table) = (
            driver.run_task(task=task, method=method) for driver in self
        )
        pd.testing.assert_frame_equal(table, reference_table, check_exact=True)
        assert run.summary["history"] == reference_run.summary["history"]
        assert (run.summary["earlier_model"] is None) == (
            reference_run.summary["earlier_model"] is None
        )
        return run


def create_random_rows(rng, start, columns, step="15min"):
    """Return rows of random series, near `start`, with some of `columns` and some blank cells."""
    series_ids = rng.choice(SERIES_IDS, rng.integers(1, 4), replace=False)
    times = pd.date_range(start, periods=rng.integers(2, 9), freq=step)
    times -= rng.choice([0, 0, 3, 40]) * pd.Timedelta(step)
    rows = pd.MultiIndex.from_product([series_ids, times], names=["series_id", "time"]).to_frame()
    for index, name in enumerate(columns):
        if index == 0 or rng.random() < 0.5:
            values = rng.uniform(20, 30, len(rows)).round(1)
            rows[name] = np.where(rng.random(len(rows)) < 0.2 * index, np.nan, values)
    return rows


@pytest.mark.slow
def test_random_load_imports_and_undos_give_the_same_results(tmp_path, database_url):
    pair = TerritoryPair.create(tmp_path, database_url)
    simulation = Simulation(TODAY, day_count=10, bus_count=3, seed=1)
    pair.import_file("load", simulation.generate_load(TODAY))
    pair.import_file("weather", simulation.weather)
    pair.import_file("buses", simulation.generate_limits())
    rng = np.random.default_rng(len(database_url.partition(":")[0]))
    for step in range(30):
        start = START + pd.Timedelta(hours=step)
        match rng.choice(["load", "weather", "buses", "undo"], p=[0.5, 0.2, 0.15, 0.15]):
            case "load":
                pair.import_file("load", create_random_rows(rng, start, ["load_mw"]))
            case "weather":
                rows = create_random_rows(rng, START, ["tmax_c", "rh_pct"], "1D")
                pair.import_file("weather", rows)
            case "buses":
                limits = {"series_id": SERIES_IDS[:2], "limit_mw": rng.choice([50, 60, np.nan], 2)}
                pair.import_file("buses", pd.DataFrame(limits).assign(name="Bus"))
            case "undo" if len(pair.import_ids) > 3:
                pair.undo_import(rng.integers(3, len(pair.import_ids)))
        if step % 10 == 9:
            for file_type_name in ("load", "weather", "buses"):
                pair.assert_same_rows(file_type_name)
            pair.assert_same_forecast(LOAD, "persistence")
    pair.assert_same_forecast(PEAK, "persistence")
    assert len(pair.compacted.snapshot.partitions) < 0.7 * len(pair.reference.snapshot.partitions)


@pytest.mark.slow
def test_random_wind_imports_and_undos_give_the_same_results(tmp_path):
    pair = TerritoryPair.create(tmp_path)
    rng = np.random.default_rng(3)
    times = pd.date_range(end=START, periods=300, freq="15min")
    history = pd.DataFrame({"time": times, "power_kw": rng.uniform(20, 30, 300).round(1)})
    pair.import_file("wind", history.assign(series_id="B1", vendor_forecast_kw=25))
    for step in range(16):
        start = START + pd.Timedelta(minutes=15 * step)
        rows = create_random_rows(rng, start, ["vendor_forecast_kw", "nwp_wind_ms", "power_kw"])
        pair.import_file("wind", rows.assign(issue_time=START) if step % 3 else rows)
        if step % 5 == 4:
            pair.undo_import(rng.integers(1, len(pair.import_ids)))
    pair.assert_same_rows("wind")
    pair.assert_same_forecast(WIND, "vendor")
    rows, reference_rows = (
        SeriesRepository(driver.snapshot).read_imported_rows(EXTERNAL_FORECASTS) for driver in pair
    )
    assert any(item.merge for item in pair.compacted.snapshot.list_partitions(EXTERNAL_FORECASTS))
    assert len(rows) == len(reference_rows)


def test_random_loss_imports_and_undos_give_the_same_rows(tmp_path):
    pair = TerritoryPair.create(tmp_path)
    rng = np.random.default_rng(0)
    for step in range(12):
        rows = pd.DataFrame({"transformer_id": rng.choice(list("ABCD"), 3, replace=False)})
        rows["loss_rate_pct"] = rng.integers(2, 9, 3)
        optional_values = {
            "time": rng.choice(["2025-07-01", "2025-07-02"], 3),
            "meter_count": rng.choice([10, 20, np.nan], 3),
            "office": rng.choice(["East", "West", None], 3),
        }
        for name, values in optional_values.items():
            if rng.random() < 0.7:
                rows[name] = values
        pair.import_file("losses", rows)
        if step == 8:
            pair.undo_import(2)
        tables = [driver.export_stored("losses") for driver in pair]
        pd.testing.assert_frame_equal(*tables, check_dtype=False)
    assert len({LOSS.open_data(driver.snapshot).compute_digest("") for driver in pair}) == 1
    assert len(pair.compacted.snapshot.partitions) < 6


def test_repeated_loss_rows_need_no_retraining(driver):
    rows = LossSimulation(20).build_daily_periods(TODAY, 3)
    driver.import_file("losses", rows)
    digest = LOSS.open_data(driver.snapshot).compute_digest("")

    def is_current():
        return LOSS.open_data(driver.snapshot).get_training_source(None).is_current(digest)

    for index in range(9):
        driver.import_file("losses", rows[index:])
    assert is_current()
    driver.import_file("losses", rows.assign(sold_kwh=rows["sold_kwh"] - 1))
    assert not is_current()


def import_readings(driver, load, start, end):
    return driver.import_file("load", load[load["time"].between(start, end, inclusive="left")])


@pytest.mark.slow
def test_compaction_keeps_the_forecast_the_model_and_explanations(driver, monkeypatch):
    load = Simulation(TODAY, day_count=12, bus_count=1).generate_load(TODAY + pd.Timedelta(days=1))
    hours = pd.date_range(START, periods=12, freq="1h")
    monkeypatch.setattr(compaction, "MIN_SOURCE_COUNT", 10**6)
    import_readings(driver, load, load["time"].min(), START)
    records = [import_readings(driver, load, *hours[index : index + 2]) for index in range(4)]
    old_run, table = driver.run_task(task=LOAD)
    time = str(table["time"].iloc[-1])
    explanation = explain_row(driver.context, old_run.id, time, "B1")
    records += [import_readings(driver, load, *hours[index : index + 2]) for index in range(4, 10)]
    run, _ = driver.run_task(task=LOAD)

    monkeypatch.setattr(compaction, "MIN_SOURCE_COUNT", 3)
    compaction.compact_partitions(driver.context, driver.territory)
    assert len(driver.snapshot.partitions) == 2
    current = get_current_forecast(driver.context, driver.snapshot, LOAD)
    assert (current.run.id, current.stale_reason) == (run.id, None)
    new_run, _ = driver.run_task(task=LOAD)
    assert len(new_run.partition_ids) == 2
    assert new_run.model_version == old_run.model_version

    db = driver.context.db
    imports.undo_import(db, driver.territory.id, records[2].id)
    assert hours[2] not in set(driver.export_stored("load")["time"])
    assert (
        driver.load_run(new_run).forecast_input.dataset.features.series["B1"].known_minutes == 600
    )
    driver.context.caches.__init__()
    assert explain_row(driver.context, old_run.id, time, "B1") == explanation


def test_partition_count_grows_logarithmically(monkeypatch):
    class FakePartition:
        def __init__(self, count):
            self.original_count = count
            self.row_count = 100 * count

    class UnlimitedMerger:
        def iter_size_checks(self, candidates):
            return (True for _ in candidates)

    monkeypatch.setattr(compaction, "MIN_SOURCE_COUNT", 8)
    group = []
    max_length = 0
    rewritten_count = 0
    for _ in range(5000):
        group.append(FakePartition(1))
        while sources := compaction.select_sources(group, UnlimitedMerger()):
            start = group.index(sources[0])
            merged = FakePartition(sum(source.original_count for source in sources))
            group[start : start + len(sources)] = [merged]
            rewritten_count += merged.original_count
        max_length = max(max_length, len(group))
    assert max_length <= 20
    assert rewritten_count < 8 * 5000
