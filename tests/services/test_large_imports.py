"""Imports in batches, with tiny batches and groups, against imports of the same files at once."""

import gzip
import io
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.core.errors import AppError
from app.db import imports
from app.ingest import batches, delimited, error_collector, series_groups
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.jobs.progress import JobCancelledError
from app.services.imports import import_file, import_upload
from app.services.territories import create_territory
from app.services.uploads import preview_upload, stage_upload
from tests.support.driver import TerritoryDriver, assert_import_fails, open_context

SERIES_IDS = ["Bus 3", "母线甲", "a, b", "Bus 1", "007"]
# The clocks of New York go back on the second day.
TIMES = pd.date_range("2024-11-02", periods=72, freq="h", tz="America/New_York").tz_localize(None)
LAYOUTS = ("by series", "by time", "shuffled", "column per series", "row per day")


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    return open_context(tmp_path_factory.mktemp("home"))


@pytest.fixture
def add_driver(context, request):
    def add(name):
        territory = create_territory(
            context, f"{hash(request.node.name)} {name}", "America/New_York", "CN"
        )
        return TerritoryDriver(context, territory)

    return add


@contextmanager
def use_tiny_batches(batch_bytes=1500, group_rows=150):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(batches, "MIN_BATCHED_BYTES", 0)
        monkeypatch.setattr(delimited, "HEADER_SEARCH_BYTES", 500)
        monkeypatch.setattr(delimited, "BATCH_BYTES", batch_bytes)
        monkeypatch.setattr(series_groups, "GROUP_ROWS", group_rows)
        yield


def generate_readings(random):
    rows = pd.MultiIndex.from_product([SERIES_IDS, TIMES], names=["bus", "time"]).to_frame(False)
    values = random.uniform(5, 90, len(rows)).round(2).astype(object)
    values[random.integers(len(rows), size=6)] = ["", "", "N/A", -9999, "-", ""]
    return rows.assign(load=values)


def reshape_rows(rows, layout, random):
    if layout == "column per series":
        columns = {name: group["load"].to_numpy() for name, group in rows.groupby("bus")}
        return pd.DataFrame({"time": TIMES, **columns})
    if layout == "row per day":
        days = rows.iloc[::24].assign(time=np.tile(pd.date_range("2024-09-01", periods=3), 5))
        hours = [f"{hour:02}:00" for hour in range(24)]
        values = pd.DataFrame(rows["load"].to_numpy().reshape(-1, 24), days.index, hours)
        return days[["bus", "time"]].join(values)
    rows = pd.concat([rows, rows.iloc[[3, 200]], rows.iloc[[100]].assign(load=50, bus="母线甲 ")])
    rows = rows.replace({"bus": {"Bus 1": random.choice(["Bus 1", "BUS  1"])}})
    rows.iloc[2, 0] = "bus 3"
    rows["remark"] = random.choice(["", "ok", 'two\n"lines"'], len(rows), p=[0.8, 0.1, 0.1])
    if layout == "by series":
        return rows
    return (
        rows.sort_values("time", kind="stable")
        if layout == "by time"
        else rows.sample(frac=1, random_state=random)
    )


def serialize_rows(rows, random):
    separator = str(random.choice([",", ";", "\t"]))
    newline = str(random.choice(["\n", "\r\n"]))
    text = rows.to_csv(index=False, sep=separator, lineterminator=newline)
    title = random.choice(["", f"负荷报表{newline}{newline}"])
    footer = random.choice(["", newline * 3, f"注：单位为kW{newline}"])
    content = f"{title}{text}{footer}".encode(random.choice(["utf-8-sig", "gb18030", "utf-16"]))
    return gzip.compress(content) if random.random() < 0.3 else content


def import_and_describe(driver, file_type, content, **options):
    """Return the stored rows and the report, or the details of each error."""
    try:
        record = driver.import_file(file_type, content, **options)
    except AppError as error:
        assert driver.snapshot.partitions == []
        errors = getattr(error, "errors", [error])
        return sorted((str(item), item.get_details()) for item in errors), None
    rows = driver.export_stored(file_type).astype({"series_id": "str"})
    # Whether the time label is remembered depends on the first batch having a whole day.
    return record.report | {"answers": {}}, rows.sort_values(
        ["series_id", "time"], kind="stable"
    ).to_csv(index=False)


def assert_batches_match(add_driver, file_type, content, batch_bytes=1500, **options):
    expected = import_and_describe(add_driver("whole"), file_type, content, **options)
    with use_tiny_batches(batch_bytes):
        actual = import_and_describe(add_driver("batched"), file_type, content, **options)
    assert actual == expected
    return expected


@pytest.mark.parametrize("seed", range(10))
def test_batched_import_equals_whole_import(add_driver, seed):
    random = np.random.default_rng(seed)
    rows = reshape_rows(generate_readings(random), LAYOUTS[seed % len(LAYOUTS)], random)
    content = serialize_rows(rows, random)
    batch_bytes = int(random.integers(len(rows.to_csv()) // 8, len(rows.to_csv()) // 3))
    _, stored = assert_batches_match(add_driver, "load", content, batch_bytes, yes=True)
    assert len(stored.splitlines()) > 340


@pytest.mark.parametrize("layout", ["by series", "by time"])
def test_batched_import_lists_same_errors_and_rows(add_driver, layout):
    random = np.random.default_rng(0)
    rows = reshape_rows(generate_readings(random), layout, random).astype(object)
    rows.iloc[[10, 150, 340], 2] = "high"
    rows.iloc[[90, 300], 1] = "noon"
    rows.iloc[[41, 250, 333], 1] = ""
    rows.iloc[[60, 280], 0] = ""
    content = rows.to_csv(index=False) + "Bus 1,2024-11-05 00:00,1,,2\n"
    errors, _ = assert_batches_match(add_driver, "load", content)
    assert {(details["code"], *details["rows"]) for _, details in errors} == {
        ("not_a_number", 12, 152, 342),
        ("not_a_time", 92, 302),
        ("blank", 43, 252, 335),
        ("blank", 62, 282),
        ("long_row", 365),
    }


@pytest.mark.parametrize(
    ("last_row", "code"),
    [("Bus 1,2024-12-24 00:00,5", "astray"), ("007,2024-11-04 22:30,5", "future_time")],
)
def test_batched_import_asks_same_question_about_whole_file(add_driver, last_row, code):
    content = generate_readings(np.random.default_rng(0)).to_csv(index=False) + last_row
    now = "2024-11-04 12:00-05:00" if code == "future_time" else "2025-01-01 00:00Z"
    with use_fixed_time(pd.Timestamp(now)):
        [(_, details)], _ = assert_batches_match(add_driver, "load", content)
    assert details["code"] == code


def test_batched_import_selects_series(add_driver):
    content = generate_readings(np.random.default_rng(0)).to_csv(index=False)
    with use_tiny_batches():
        _, stored = import_and_describe(add_driver("batched"), "load", content, subject="bus 1")
    assert stored == import_and_describe(add_driver("whole"), "load", content, subject="bus 1")[1]
    assert {line.split(",")[0] for line in stored.splitlines()[1:]} == {"Bus 1"}


def test_batched_wind_import_keeps_columns_that_only_some_farms_have(add_driver):
    rows = generate_readings(np.random.default_rng(0))
    rows = rows.rename(columns={"bus": "series_id", "load": "power_kw"})
    rows.loc[rows["series_id"] == "007", ["power_kw", "vendor_forecast_kw"]] = ["", 40]
    rows.loc[rows["series_id"] == "Bus 1", "wind_ms"] = 8
    report, _ = assert_batches_match(add_driver, "wind", rows.to_csv(index=False))
    assert "Rows of forecasts: 71" in report["notes"][2]["en"]


@pytest.mark.parametrize("subject", [None, "Region"])
def test_batched_weather_import_equals_whole_import(add_driver, subject):
    rows = generate_readings(np.random.default_rng(0)).rename(columns={"load": "rh_pct"})
    rows = rows[(rows["bus"] != "007") | (rows["time"].dt.hour == 0)].replace({"Bus 3": ""})
    rows.loc[rows["bus"] == "Bus 1", "temp_c"] = 20
    report, _ = assert_batches_match(
        add_driver, "weather", rows.to_csv(index=False), subject=subject
    )
    assert report["notes"][0]["en"].startswith("Days of weather: 3,")


def test_batched_upload_is_previewed_once_and_counts_superseded_rows(add_driver):
    driver = add_driver("upload")
    context = driver.context
    content = generate_readings(np.random.default_rng(0)).to_csv(index=False).encode()
    driver.import_file("load", content)
    stored = driver.export_stored("load")
    upload_id = stage_upload(context, "load.csv", io.BytesIO(content))
    arguments = (context, driver.territory, context.get_file_type("load"), upload_id)
    with use_tiny_batches():
        preview_upload(*arguments, ImportOptions())
    record = import_upload(*arguments, ImportOptions())
    assert record.report["superseded"] == len(stored)
    assert sum(item.import_id == record.id for item in driver.snapshot.partitions) == 3
    assert driver.export_stored("load").to_csv() == stored.to_csv()


def test_cancelled_batched_import_leaves_no_data_and_no_files(add_driver):
    def cancel_while_checking(fraction, _text):
        if fraction > 0.5:
            raise JobCancelledError

    driver = add_driver("cancelled")
    context = driver.context
    content = generate_readings(np.random.default_rng(0)).to_csv(index=False).encode()
    file_type = context.get_file_type("load")
    paths = set(context.settings.home.iterdir())
    source = SourceFile("load.csv", content)
    with use_tiny_batches(), pytest.raises(JobCancelledError):
        import_file(
            context, driver.territory, file_type, source, ImportOptions(), cancel_while_checking
        )
    assert imports.list_imports(context.db, driver.territory.id) == []
    assert {path.suffix for path in set(context.settings.home.iterdir()) - paths} <= {".lock"}


@pytest.mark.parametrize(
    ("module", "limit_name", "row", "message"),
    [
        (error_collector, "MAX_INVALID_VALUES", "A,noon,1", "the check was stopped"),
        (series_groups, "MAX_SERIES_ROWS", "A,2024-09-06 08:00,1", "One series has over"),
        (delimited, "MAX_ROW_BYTES", "A,2024-09-06 08:00,1", "This row does not end"),
        (delimited, "MAX_STREAMED_BYTES", "A,2024-09-06 08:00,1", "over a limit"),
    ],
)
def test_batched_import_stops_at_limit(add_driver, monkeypatch, module, limit_name, row, message):
    monkeypatch.setattr(module, limit_name, 100)
    opening_quote = '"' if limit_name == "MAX_ROW_BYTES" else ""
    rows = f"{row}\n" * 200
    with use_tiny_batches():
        error = assert_import_fails(
            add_driver("limit"), "load", f"bus,time,load\n{rows}{opening_quote}{rows}"
        )
    assert message in str(error)
