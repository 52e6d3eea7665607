"""The `weather` file type: observed and forecast weather, daily or hourly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.sampled_table import SampledTable
from app.ingest.schema_detection import InputFormat
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.load.columns import LOAD, PEAK, SERIES, SKY, WEATHER_COLUMNS
from app.tasks.load.importers.grid_weather import GRID_FORMAT
from app.tasks.load.repository import (
    DAILY_PEAKS,
    DAILY_WEATHER,
    HOURLY_WEATHER,
    LOAD_READINGS,
    LoadRepository,
)
from app.tasks.series.columns import TIME
from app.tasks.series.coverage import build_span_coverage
from app.tasks.series.importers import (
    TimeSpan,
    add_partition,
    deduplicate_and_sort,
    drop_repeated_hour,
    export_rows,
    normalize_series_ids,
)
from app.tasks.series.repository import ALL_SERIES
from app.timeseries.weather import TEMPERATURES

TARGET_COLUMNS = (LOAD, PEAK)
"""Recognized only to be dropped: as weather features, they would leak the target."""
MAX_MEDIAN_TEMPERATURE_C = 48
MAX_HOURLY_GAP = pd.Timedelta(hours=6)
SPAN_LABELS = {
    DAILY_WEATHER: LazyText("Days of weather"),
    HOURLY_WEATHER: LazyText("Hours of weather"),
}
GSOD_CORRECTIONS = {
    "TEMP": "tmean_c:F",
    "TEMP_ATTRIBUTES": "ignore",
    "MAX": "tmax_c:F",
    "MIN": "tmin_c:F",
    "PRCP": "rain_mm:in",
}
"""NOAA's Global Summary of the Day does not state its units."""


@dataclass(frozen=True)
class _WeatherSummary:
    """The weather of one group of series."""

    spans: dict[str, TimeSpan]
    """By partition type."""
    series_ids: list[str]
    first_label: int


def _plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    frame = table.frame.drop(columns=[column.name for column in TARGET_COLUMNS], errors="ignore")
    value_columns = list(frame.select_dtypes("number").columns)
    if SKY.name in frame:
        value_columns.append(SKY.name)
    if TIME.name not in frame or not value_columns:
        raise table.create_missing_column_error(LazyText("time, and some weather such as tmax_c"))
    frame = table.drop_empty_rows(*value_columns).frame
    series_ids = frame.get("series_id", pd.Series(pd.NA, frame.index)).astype("str")
    frame = frame.assign(series_id=series_ids.fillna(prompts.options.subject or ALL_SERIES))
    stored_columns = ["series_id", "time", *value_columns]
    unused_columns = list(table.frame.columns.drop(stored_columns, "ignore"))
    table = replace(table, frame=frame)
    table.require_columns(TIME)
    frame = frame[stored_columns].assign(series_id=normalize_series_ids(table, snapshot))
    _confirm_temperature_unit(table, frame, prompts)

    plan = ImportPlan(unused_columns=unused_columns, affects_training=True)
    days = frame["time"].dt.normalize()
    is_grid = isinstance(table, SampledTable)  # A grid's only step is not a day's weather.
    is_hourly = _find_hourly_rows(frame) | is_grid
    frames = {}
    if (~is_hourly).any():
        frames[DAILY_WEATHER] = deduplicate_and_sort(table, frame.assign(time=days)[~is_hourly])
    if is_hourly.any():
        hourly = drop_repeated_hour(frame[is_hourly], snapshot.territory.timezone)
        frames[HOURLY_WEATHER] = deduplicate_and_sort(table, hourly)
    for partition_type, rows in frames.items():
        add_partition(plan, snapshot, partition_type, rows)
    if frames:
        spans = {name: TimeSpan.from_frame(rows) for name, rows in frames.items()}
        distinct_ids = frame["series_id"].cat.categories.tolist()
        plan.summaries.append(_WeatherSummary(spans, distinct_ids, frame.index[0]))
    return plan


def _check_plan(plan: ImportPlan, table: ParsedTable, snapshot: Snapshot) -> None:
    summaries = plan.list_summaries(_WeatherSummary)
    _confirm_unknown_series(table, summaries, snapshot)
    for partition_type, label in SPAN_LABELS.items():
        spans = [item.spans[partition_type] for item in summaries if partition_type in item.spans]
        if spans:
            plan.notes.append(TimeSpan.merge(spans).create_note(label))


def _find_hourly_rows(frame: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the series that have two times in one day, or within `MAX_HOURLY_GAP`."""
    rows = frame[["series_id", "time"]].drop_duplicates().sort_values("time")
    previous_times = rows.groupby("series_id", observed=True)["time"].shift()
    is_same_day = rows["time"].dt.normalize() == previous_times.dt.normalize()
    is_hourly = is_same_day | (rows["time"] - previous_times <= MAX_HOURLY_GAP)
    return frame["series_id"].isin(rows["series_id"][is_hourly].unique())


def _confirm_temperature_unit(
    table: ParsedTable, frame: pd.DataFrame, prompts: ImportPrompts
) -> None:
    for name, values in frame.filter([*TEMPERATURES, "temp_c"]).items():
        if values.median() > MAX_MEDIAN_TEMPERATURE_C:
            text = LazyText(
                "These are too hot for °C. If they are in °F or in tenths, "
                "choose that unit (--unit)."
            )
            prompts.confirm("too_hot", table.prefix_location(text, values.idxmax(), str(name)))


def _confirm_unknown_series(
    table: ParsedTable, summaries: Sequence[_WeatherSummary], snapshot: Snapshot
) -> None:
    stored_ids = LoadRepository(snapshot).list_series_ids(LOAD_READINGS, DAILY_PEAKS)
    file_ids = {series_id for summary in summaries for series_id in summary.series_ids}
    if stored_ids and file_ids and file_ids.isdisjoint([*stored_ids, ALL_SERIES]):
        text = LazyText(
            "No bus or region here has any load, so this weather would not be used yet. "
            "If it is for all of them, leave this column out."
        )
        first_label = min(summary.first_label for summary in summaries)
        text = table.prefix_location(text, first_label, "series_id")
        table.prompts.confirm("unknown_series", text)


WEATHER_FILE = FileType(
    name="weather",
    label=LazyText("Weather for load"),
    description=LazyText(
        "One row a day or an hour, past and forecast: temperature, with humidity, rain and "
        "sunshine if you have them. Without a bus or region, it is for all. "
        "A forecast may also be GRIB2 or NetCDF, or a ZIP of such files."
    ),
    # A station's id or name does not say which series its weather is for.
    columns=(replace(SERIES, qualifiers=None), TIME, *WEATHER_COLUMNS, *TARGET_COLUMNS),
    example={
        "time": ("2024-09-05", "2024-09-06"),
        "tmax_c": (33.5, 30.1),
        "tmin_c": (26.0, 25.2),
        "rh_pct": (74, 88),
        "rain_mm": (0, 35),
    },
    plan_import=_plan_import,
    is_planned_by_series=True,
    check_plan=_check_plan,
    export=lambda snapshot, series_id: export_rows(
        snapshot, [DAILY_WEATHER, HOURLY_WEATHER], series_id
    ),
    input_format=InputFormat(known_corrections=(GSOD_CORRECTIONS,)),
    binary_format=GRID_FORMAT,
    list_coverage=build_span_coverage(DAILY_WEATHER, HOURLY_WEATHER),
)
