"""Import and export of the `wind` and `farms` files."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from app.core.clock import get_local_time
from app.i18n import LazyText
from app.ingest.gis.reader import GisReader
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.ingest.wide import WideFormat
from app.services.coordinates import reject_invalid_degrees
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.series import importers
from app.tasks.series.columns import KEY_COLUMNS, TIME
from app.tasks.series.coverage import build_count_coverage, build_span_coverage
from app.tasks.series.magnitudes import confirm_impossible_power
from app.tasks.series.multipliers import apply_multiplier
from app.tasks.series.readings import (
    ReadingSummary,
    ReadingType,
    add_readings,
    check_readings,
    get_reading_span,
)
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.stored_steps import read_stored_label, read_stored_step
from app.tasks.series.time_checks import create_no_past_readings_error
from app.tasks.wind.columns import (
    CAPACITY,
    FARM_COLUMNS,
    ISSUE_TIME,
    POWER,
    SERIES,
    VENDOR,
    WIND_COLUMNS,
    YD15_HEADERS,
    is_external_forecast,
)
from app.tasks.wind.farm import SPIKE_THRESHOLD
from app.tasks.wind.grid_forecasts import GRID_FORMAT
from app.tasks.wind.repository import EXTERNAL_FORECASTS, READINGS
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE

# A ratio below these limits suggests that one side is in MW and the other in kW.
MIN_POWER_TO_CAPACITY_RATIO = 1 / 100
MIN_VENDOR_TO_POWER_RATIO = 1 / 250
SHORT_FILE_ROW_COUNT = 500
"""A file of up to this many rows may cover only calm hours, so low power is not suspicious."""
UNDATED_FORECASTS_TEXT = LazyText(
    "Some forecasts for past times have no issue time. The first one imported for each time is "
    "assumed to have been known in advance, so accuracy scores may be optimistic."
)
POWER_TYPE = ReadingType(
    label=LazyText("Readings"),
    column=POWER,
    partition_type=READINGS,
    comparable_types=(READINGS,),
    # A wrong unit is a factor of 1000. The lower limit is looser because of calm days.
    min_ratio=1 / 600,
    max_ratio=100,
    has_daily_cycle=False,
)


@dataclass(frozen=True)
class _ForecastSummary:
    """The external forecasts of one group of farms."""

    span: importers.TimeSpan
    vendor_maxima: pd.Series[float]
    has_undated_rows: bool


def _plan_wind_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    """Plan one partition for the file's readings and one for its external forecasts."""
    plan = ImportPlan(affects_training=True)
    table = apply_multiplier(plan, table, POWER)
    numeric_columns = list(table.frame.select_dtypes("number").columns)
    forecast_columns = [name for name in numeric_columns if is_external_forecast(name)]
    measured_columns = []
    if POWER.name in numeric_columns:
        measured_columns = [name for name in numeric_columns if name not in forecast_columns]
    value_columns = [*measured_columns, *forecast_columns]
    if not value_columns:
        raise table.create_missing_column_error(POWER.name)
    table = table.drop_empty_rows(*value_columns)
    table.require_columns(TIME)
    table = importers.assign_series_ids(table, snapshot, prompts.options)
    frame = table.frame
    timezone = snapshot.territory.timezone
    plan.unused_columns = list(frame.columns.drop([*value_columns, *KEY_COLUMNS], "ignore"))

    if measured_columns:
        confirm_impossible_power(table, POWER, snapshot, [READINGS])
        rows = frame[list(dict.fromkeys(["series_id", "time", POWER.name, *measured_columns]))]
        rows = rows.dropna(subset=measured_columns, how="all")
        add_readings(plan, importers.assign_dst_folds(table, rows, timezone), POWER_TYPE, snapshot)
    if forecast_columns:
        rows = frame.dropna(subset=forecast_columns, how="all")
        if len(rows):
            rows = rows.filter(["series_id", "time", ISSUE_TIME.name, *forecast_columns])
            _add_forecasts(plan, table, rows, snapshot)
    return plan


def _add_forecasts(
    plan: ImportPlan, table: ParsedTable, rows: pd.DataFrame, snapshot: Snapshot
) -> None:
    timezone = snapshot.territory.timezone
    rows = importers.deduplicate_and_sort(table, importers.drop_repeated_hour(rows, timezone))
    if ISSUE_TIME.name not in rows:
        rows[ISSUE_TIME.name] = pd.Series(pd.NaT, rows.index, "datetime64[s]")
    importers.add_partition(plan, snapshot, EXTERNAL_FORECASTS, rows)
    vendor_values = rows.get(VENDOR.name, pd.Series(index=rows.index, dtype=float))
    is_undated = rows[ISSUE_TIME.name].isna() & (rows["time"] < get_local_time(timezone))
    summary = _ForecastSummary(
        span=importers.TimeSpan.from_frame(rows),
        vendor_maxima=vendor_values.groupby(rows["series_id"].astype("str")).max(),
        has_undated_rows=bool(is_undated.any()),
    )
    plan.summaries.append(summary)


def _check_wind_plan(plan: ImportPlan, table: ParsedTable, snapshot: Snapshot) -> None:
    file_magnitudes = check_readings(plan, table, POWER_TYPE, snapshot)
    if file_magnitudes:
        row_count = get_reading_span(plan.list_summaries(ReadingSummary)).row_count
        _check_power_unit(table, snapshot, file_magnitudes, row_count)
    if summaries := plan.list_summaries(_ForecastSummary):
        maxima = pd.concat([summary.vendor_maxima for summary in summaries])
        magnitudes = importers.get_stored_magnitudes(snapshot, [READINGS]) | file_magnitudes
        _check_vendor_unit(table, maxima, magnitudes, table.prompts)
        span = importers.TimeSpan.merge([summary.span for summary in summaries])
        plan.notes.append(span.create_note(LazyText("Rows of forecasts")))
        if any(summary.has_undated_rows for summary in summaries):
            plan.notes.append(UNDATED_FORECASTS_TEXT)
    if not plan.partitions:
        raise create_no_past_readings_error(table)


def _check_vendor_unit(
    table: ParsedTable,
    maxima: pd.Series[float],
    magnitudes: dict[str, float],
    prompts: ImportPrompts,
) -> None:
    """Ask for confirmation if the vendor's `maxima` are tiny beside the power `magnitudes`."""
    ratios = maxima / pd.Series(magnitudes, dtype=float)
    if ratios[ratios > 0].median() < MIN_VENDOR_TO_POWER_RATIO:
        text = LazyText("These forecasts are far below the measured power. Check their unit.")
        prompts.confirm("vendor", table.prefix_location(text, name=VENDOR.name))


def _check_power_unit(
    table: ParsedTable, snapshot: Snapshot, magnitudes: dict[str, float], row_count: int
) -> None:
    """Ask for confirmation if the power `magnitudes` do not match the stored capacities."""
    farms = SeriesRepository(snapshot).read_attributes(
        FARMS_PARTITION_TYPE, list(magnitudes), [CAPACITY.name]
    )
    ratios = pd.Series(magnitudes, dtype=float) / farms[CAPACITY.name]
    if row_count <= SHORT_FILE_ROW_COUNT:
        ratios = ratios.clip(lower=1)
    _check_capacity_ratios(table, ratios, POWER.name, table.prompts)


def _check_capacity_ratios(
    table: ParsedTable, ratios: pd.Series[float], column_name: str, prompts: ImportPrompts
) -> None:
    """Ask for confirmation if a farm's ratio of power to capacity is implausible.

    A capacity in MW with power in kW would cap every forecast at a thousandth of the true value.
    """
    is_too_low = (ratios > 0) & (ratios < MIN_POWER_TO_CAPACITY_RATIO)
    implausible = ratios[(ratios > SPIKE_THRESHOLD) | is_too_low]
    if len(implausible):
        text = LazyText(
            "The power of {series} is about {times:,.3g} times its capacity. "
            "Check the units of both.",
            series=implausible.index[0],
            times=implausible.iloc[0],
        )
        prompts.confirm("capacity", table.prefix_location(text, name=column_name))


def _plan_farms_import(
    table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts
) -> ImportPlan:
    table.require_columns(SERIES, CAPACITY)
    reject_invalid_degrees(table)
    plan = importers.plan_attribute_import(
        table, snapshot, FARMS_PARTITION_TYPE, FARM_COLUMNS, [READINGS]
    )
    capacities = plan.partitions[0].frame.set_index("series_id")[CAPACITY.name]
    magnitudes = pd.Series(importers.get_stored_magnitudes(snapshot, [READINGS]), dtype=float)
    _check_capacity_ratios(table, magnitudes / capacities, CAPACITY.name, prompts)
    plan.affects_training = True
    return plan


def _export_wind(snapshot: Snapshot, series: str | None) -> pd.DataFrame:
    """Return readings and forecasts, merged into one row per time unless there are issue times."""
    rows = importers.export_rows(snapshot, [READINGS, EXTERNAL_FORECASTS], series)
    if ISSUE_TIME.name in rows and rows[ISSUE_TIME.name].notna().any():
        return rows
    # Number the occurrences of a time, so that the repeated hour of a DST change keeps both rows.
    source_key = rows[POWER.name].isna() if POWER.name in rows else "time"
    occurrence = rows.groupby(["series_id", "time", source_key], observed=True).cumcount()
    groups = rows.drop(columns=ISSUE_TIME.name, errors="ignore").groupby(
        ["series_id", "time", occurrence.to_numpy()], observed=True
    )
    return groups.first().droplevel(2).reset_index()


WIND_FILE = FileType(
    name="wind",
    label=LazyText("Wind readings"),
    description=LazyText(
        "One row a reading: the farm, the time and the power in kW, with any measured wind, "
        "weather forecast (nwp_…) and vendor's forecast. Rows for times ahead have no power. "
        "A forecast may also be GRIB2 or NetCDF, or a ZIP of such files."
    ),
    columns=WIND_COLUMNS,
    example={
        "series_id": ("Farm 1", "Farm 1"),
        "time": ("2024-09-06 08:00", "2024-09-06 08:15"),
        "power_kw": (31500, None),
        "wind_ms": (8.1, None),
        "nwp_wind_ms": (7.6, 7.9),
        "vendor_forecast_kw": (28000, 30100),
    },
    plan_import=_plan_wind_import,
    is_planned_by_series=True,
    check_plan=_check_wind_plan,
    export=_export_wind,
    subject_label=SERIES.label,
    input_format=InputFormat(
        WideFormat(POWER, has_time_headers=True), known_corrections=(YD15_HEADERS,)
    ),
    binary_format=GRID_FORMAT,
    list_coverage=build_span_coverage(READINGS),
    get_stored_step=partial(read_stored_step, READINGS),
    get_stored_label=partial(read_stored_label, READINGS),
)
FARMS_FILE = FileType(
    name="farms",
    label=LazyText("Wind farms"),
    description=LazyText(
        "One row a farm or turbine: its id and capacity in kW, with its name and cut-out wind."
    ),
    columns=FARM_COLUMNS,
    example={
        "series_id": ("Farm 1", "Farm 2"),
        "capacity_kw": (60000, 48000),
        "cut_out_ms": (25, 22),
    },
    plan_import=_plan_farms_import,
    export=lambda snapshot, series: importers.export_rows(snapshot, [FARMS_PARTITION_TYPE], series),
    input_format=InputFormat(read=GisReader(FARM_COLUMNS, "points")),
    list_coverage=build_count_coverage(FARMS_PARTITION_TYPE),
)
