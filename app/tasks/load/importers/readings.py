"""The `load` and `peaks` file types."""

from dataclasses import replace
from functools import partial

import pandas as pd

from app.core.clock import get_local_time
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.ingest.wide import WideFormat
from app.services.calendars import create_incomplete_year_notice, list_incomplete_years
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.load import columns
from app.tasks.load.columns import SERIES
from app.tasks.load.importers.buses import add_territory_cover
from app.tasks.load.repository import DAILY_PEAKS, LOAD_READINGS
from app.tasks.series.columns import MULTIPLIER_COLUMNS, TIME
from app.tasks.series.coverage import build_span_coverage
from app.tasks.series.importers import (
    assign_dst_folds,
    assign_series_ids,
    deduplicate_and_sort,
    export_rows,
)
from app.tasks.series.magnitudes import confirm_impossible_power
from app.tasks.series.multipliers import apply_multiplier
from app.tasks.series.readings import (
    ReadingSummary,
    ReadingType,
    add_readings,
    check_readings,
    get_reading_span,
)
from app.tasks.series.stored_steps import read_stored_label, read_stored_step
from app.tasks.series.time_checks import create_no_past_readings_error

AEMO_CORRECTIONS = {"SETTLEMENTDATE": "time:UTC+10", "TOTALDEMAND": "load_mw"}
"""The files of Australia's market operator do not state that they ignore daylight saving time."""
LOAD_TYPE = ReadingType(
    label=LazyText("Readings"),
    column=columns.LOAD,
    partition_type=LOAD_READINGS,
    comparable_types=(LOAD_READINGS, DAILY_PEAKS),
    # The closest units, MW and 万千瓦, differ by a factor of 10.
    min_ratio=1 / 4,
    max_ratio=4,
    has_daily_cycle=True,
)
PEAK_TYPE = replace(
    LOAD_TYPE,
    label=LazyText("Daily peaks"),
    column=columns.PEAK,
    partition_type=DAILY_PEAKS,
    is_daily=True,
)


def _validate_table(
    plan: ImportPlan, table: ParsedTable, value_column: ColumnSpec, snapshot: Snapshot
) -> ParsedTable:
    """Return the rows that have a value, each with a time and a series id."""
    missing = [column.name for column in (TIME, value_column) if column.name not in table.frame]
    if missing:
        raise table.create_missing_column_error(", ".join(missing))
    table = table.drop_empty_rows(value_column.name)
    table.require_columns(TIME)
    table = assign_series_ids(table, snapshot, table.prompts.options)
    table = apply_multiplier(plan, table, value_column)
    confirm_impossible_power(table, value_column, snapshot, LOAD_TYPE.comparable_types)
    return table


def _add_rows(
    plan: ImportPlan,
    table: ParsedTable,
    frame: pd.DataFrame,
    reading_type: ReadingType,
    snapshot: Snapshot,
) -> None:
    """Add `frame`, the canonical rows of `table`, to `plan`."""
    plan.unused_columns = list(table.frame.columns.drop(frame.columns, "ignore"))
    add_readings(plan, frame, reading_type, snapshot)
    if plan.partitions:
        add_territory_cover(plan, snapshot, frame["series_id"], table.prompts)


def _check_plan(
    reading_type: ReadingType, plan: ImportPlan, table: ParsedTable, snapshot: Snapshot
) -> None:
    check_readings(plan, table, reading_type, snapshot)
    if not plan.partitions:
        raise create_no_past_readings_error(table)
    last_day = get_reading_span(plan.list_summaries(ReadingSummary)).last.date()
    years = list_incomplete_years(snapshot.territory, last_day)
    plan.notes += map(create_incomplete_year_notice, years)


def _plan_load_import(
    table: ParsedTable, snapshot: Snapshot, _prompts: ImportPrompts
) -> ImportPlan:
    plan = ImportPlan(affects_training=True)
    table = _validate_table(plan, table, columns.LOAD, snapshot)
    frame = table.frame[["series_id", "time", "load_mw"]]
    frame = assign_dst_folds(table, frame, snapshot.territory.timezone)
    _add_rows(plan, table, frame, LOAD_TYPE, snapshot)
    return plan


def _plan_peaks_import(
    table: ParsedTable, snapshot: Snapshot, _prompts: ImportPrompts
) -> ImportPlan:
    plan = ImportPlan(affects_training=True)
    table = _validate_table(plan, table, columns.PEAK, snapshot)
    frame = table.frame[["series_id", "time", "peak_mw"]]
    frame = frame.assign(time=frame["time"].dt.normalize())
    today = get_local_time(snapshot.territory.timezone).date()
    # The stored column `so_far` marks the peak of a day that is not over.
    frame = deduplicate_and_sort(table, frame.assign(so_far=frame["time"] == pd.Timestamp(today)))
    _add_rows(plan, table, frame, PEAK_TYPE, snapshot)
    if frame["so_far"].any():
        plan.notes.append(LazyText("Today is not over, so its peak is not used yet."))
    return plan


LOAD_FILE = FileType(
    name="load",
    label=LazyText("Load readings"),
    description=LazyText("One row a reading: the bus or region, the time, and the load in MW."),
    columns=(SERIES, TIME, columns.LOAD, *MULTIPLIER_COLUMNS),
    example={
        "series_id": ("Bus 1", "Bus 1"),
        "time": ("2024-09-06 08:00", "2024-09-06 08:15"),
        "load_mw": (41.2, 42.7),
    },
    plan_import=_plan_load_import,
    is_planned_by_series=True,
    check_plan=partial(_check_plan, LOAD_TYPE),
    export=lambda snapshot, series_id: export_rows(snapshot, [LOAD_READINGS], series_id),
    subject_label=SERIES.label,
    input_format=InputFormat(
        WideFormat(columns.LOAD, has_time_headers=True, header_column=SERIES),
        known_corrections=(AEMO_CORRECTIONS,),
    ),
    list_coverage=build_span_coverage(LOAD_READINGS),
    get_stored_step=partial(read_stored_step, LOAD_READINGS),
    get_stored_label=partial(read_stored_label, LOAD_READINGS),
)
PEAKS_FILE = FileType(
    name="peaks",
    label=LazyText("Daily peaks"),
    description=LazyText(
        "One row a day: the bus, the date, and its peak in MW. Not needed beside readings."
    ),
    columns=(SERIES, TIME, columns.PEAK, *MULTIPLIER_COLUMNS),
    example={
        "series_id": ("Bus 1", "Bus 1"),
        "time": ("2024-09-05", "2024-09-06"),
        "peak_mw": (52.4, 55.0),
    },
    plan_import=_plan_peaks_import,
    is_planned_by_series=True,
    check_plan=partial(_check_plan, PEAK_TYPE),
    export=lambda snapshot, series_id: export_rows(snapshot, [DAILY_PEAKS], series_id),
    subject_label=SERIES.label,
    input_format=InputFormat(WideFormat(columns.PEAK, header_column=SERIES)),
    list_coverage=build_span_coverage(DAILY_PEAKS),
)
