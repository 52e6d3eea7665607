"""The `outages` file: snapshots of the customers out, by areas of any level."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.names import is_same_name
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.aggregation import Quantity
from app.ingest.duplicates import DuplicateRules
from app.ingest.parsed_table import DUPLICATE_ROWS_HINT, ParsedTable
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.schema_detection import InputFormat
from app.ingest.times import localize_times
from app.services.file_type import CoverageEntry, FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import get_column_names
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.schemas import OUTAGES, OutagesMetadata
from app.tasks.storms.counts.snapshots import SnapshotSource, encode_areas, list_levels_in
from app.tasks.storms.importers.area_matching import match_areas
from app.tasks.storms.importers.count_summaries import add_summaries, apply_plan
from app.tasks.storms.importers.count_times import TIME_QUESTION, reject_future_times, request_time
from app.tasks.storms.importers.live_columns import (
    AREA_COLUMNS,
    EAGLE_I_CORRECTIONS,
    OUT_NOW,
    OUT_SO_FAR,
    OUTAGES_COLUMNS,
    TIME,
)
from app.tasks.storms.importers.storm_names import find_storm_name, resolve_storm_names
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository

ROWS_PER_PARTITION = 500_000
"""A larger file is stored in parts of whole times, so that reading one time stays cheap."""
MAX_DENSE_EXPORT_ROWS = 1_000_000
STORED_NAMES = {OUT_NOW.name: "out_now", OUT_SO_FAR.name: "out_so_far"}
UNLISTED_CHOICES = {"zero": LazyText("Nobody is out"), "unknown": LazyText("It is unknown")}


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    repository = StormRepository(snapshot)
    index = AreaIndex(repository)
    if OUT_NOW.name not in table.frame:
        if all(mapping.name != OUT_NOW.name for mapping in table.mappings):
            raise table.create_missing_column_error(OUT_NOW.name)
        text = LazyText("Every count is blank. Fill them in, or leave out this snapshot.")
        raise AppError("blank", table.prefix_location(text, name=OUT_NOW.name))
    unknown_columns = [str(item.name) for item in table.mappings if item.is_custom_feature]
    plan = ImportPlan(unused_columns=unknown_columns)
    table = _resolve_storms(_resolve_times(table, snapshot.territory.timezone), repository)
    _check_cumulative_counts(table)
    rows = match_areas(table, index, plan.notes, are_events=False)
    rows = _sum_by_area(table, _resolve_repeated_hour(plan, table, rows, snapshot))
    _check_against_customers(plan, table, rows, index)
    is_unlisted_zero = _resolve_unlisted(plan, table, rows, index)
    is_zero_stated = is_unlisted_zero and "unlisted" in table.prompts.options.answers
    for name in rows["storm"].unique():
        storm_rows = rows[rows["storm"] == name]  # Unlike `groupby`, this copies no whole frame.
        plan.superseded_count += _count_superseded(index, name, storm_rows)
        plan.partitions += create_partitions(name, storm_rows, is_unlisted_zero, is_zero_stated)
    add_summaries(plan, table, apply_plan(repository, plan))
    return plan


def create_partitions(
    storm_name: str, rows: pd.DataFrame, is_unlisted_zero: bool, is_zero_stated: bool
) -> list[PartitionCreate]:
    """Store `rows`, which have one `out_now` per `time`, `level` and `area`."""
    rows = rows.filter(
        ["time", "level", "area", "anchor_cell_id", *STORED_NAMES.values(), "is_repeated_hour"]
    )
    if not rows["time"].is_monotonic_increasing:
        rows = rows.sort_values("time", kind="stable")
    times = rows["time"].to_numpy()
    starts = np.unique(times.searchsorted(times[::ROWS_PER_PARTITION]))
    parts = (rows.iloc[start:stop] for start, stop in pairwise([*starts, len(rows)]))
    return [
        PartitionCreate(
            OUTAGES,
            storm_name,
            part,
            OutagesMetadata(
                times=list(part["time"].unique()),
                is_unlisted_zero=is_unlisted_zero,
                is_zero_stated=is_zero_stated,
            ),
        )
        for part in parts
    ]


def _resolve_storms(table: ParsedTable, repository: StormRepository) -> ParsedTable:
    """Resolve the storms. For an upload that names none, even in its file name, use its dates."""
    options = table.prompts.options
    if file_stem := options.fallback_subject:
        name = next(
            (name for name in repository.storm_names if is_same_name(name, file_stem)), None
        )
        times = table.frame[TIME.name]
        name = name or find_storm_name(repository, times.min(), times.max())
        options = options.model_copy(update={"fallback_subject": name})
    return resolve_storm_names(table, repository, options)


def _resolve_times(table: ParsedTable, timezone: str) -> ParsedTable:
    """Apply the `time` answer, which replaces the time of a file that has at most one."""
    frame = table.frame
    if TIME.name not in frame or table.prompts.options.answers.get(TIME_QUESTION):
        time = request_time(table, timezone)
        if time is None:
            text = LazyText("The counts have no time. Add a time column, or give it (--time).")
            raise AppError("no_time", table.prefix_location(text, table.header_row))
        if TIME.name in frame and frame[TIME.name].nunique() > 1:
            text = LazyText(
                "This file has several times of its own. Leave out the time of the counts (--time)."
            )
            raise AppError("bad_request", table.prefix_location(text, name=TIME.name))
        return replace(table, frame=frame.assign(time=time), repeated_hour_rows={})
    table.require_columns(TIME)
    reject_future_times(table, TIME.name, timezone)
    return table


def _check_cumulative_counts(table: ParsedTable) -> None:
    if OUT_SO_FAR.name in table.frame:
        is_lower = table.frame[OUT_SO_FAR.name] < table.frame[OUT_NOW.name]
        if is_lower.any():
            text = LazyText(
                "Fewer customers have been interrupted so far than are out now "
                "(rows like this: {rows:,}). Check whether the two columns are swapped.",
                rows=int(is_lower.sum()),
            )
            text = table.prefix_location(text, is_lower.idxmax(), OUT_SO_FAR.name)
            table.prompts.confirm("cumulative_below_current", text)


def _list_key_columns(rows: pd.DataFrame) -> list[str]:
    return ["storm", "time", *(name for name in get_column_names(*AREA_COLUMNS) if name in rows)]


def _resolve_repeated_hour(
    plan: ImportPlan, table: ParsedTable, rows: pd.DataFrame, snapshot: Snapshot
) -> pd.DataFrame:
    """Where daylight saving time ends, keep the second of two snapshots with one local time."""
    times = pd.Series(rows["time"].unique())
    timezone = snapshot.territory.timezone
    ambiguous_times = times[
        localize_times(times, timezone) != localize_times(times, timezone, True)
    ]
    if ambiguous_times.empty:
        return rows
    ambiguous_rows = rows[rows["time"].isin(ambiguous_times)]
    second_labels = pd.Index(table.repeated_hour_rows.get(TIME.name, []))
    if second_labels.empty:  # Without UTC offsets, the order of the rows is all that is known.
        second_labels = ambiguous_rows.index[ambiguous_rows.duplicated(_list_key_columns(rows))]
    rows = rows.assign(is_repeated_hour=rows.index.isin(second_labels))
    has_second = rows.groupby(["storm", "time"])["is_repeated_hour"].transform("any")
    is_replaced = has_second & ~rows["is_repeated_hour"]
    if is_replaced.any():
        text = LazyText(
            "The clocks went back on {day:%Y-%m-%d}. Of two counts with the same local time, "
            "the later one stands.",
            day=rows["time"][is_replaced].iloc[0],
        )
        plan.notes.append(text)
    return rows[~is_replaced]


def _has_repeated_areas(rows: pd.DataFrame) -> bool:
    """Return whether any time lists an area twice. `duplicated` would take 60 bytes per row."""
    keys = encode_areas(rows["level"].to_numpy(), rows["area_row"].to_numpy())
    keys += rows["time"].to_numpy("datetime64[s]").view(np.int64) * (keys.max() + 1)
    keys.sort()
    return bool((keys[1:] == keys[:-1]).any())


def _sum_by_area(table: ParsedTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row per storm, time and area. Rows that differ in a location column are summed."""
    count_columns = [name for name in STORED_NAMES if name in rows]
    area_key = ["storm", "time", "level", "area_row"]
    if _has_repeated_areas(rows):
        key = _list_key_columns(rows)
        is_located_by_position = "lon" in rows and not {"transformer_id", "cell_id"} & set(rows)
        quantities = dict.fromkeys(count_columns, Quantity.ADDITIVE)
        rules = DuplicateRules(quantities, is_key_shared=is_located_by_position)
        counts = rows[[*key, *count_columns]]
        counts = table.deduplicate_rows(counts, key, DUPLICATE_ROWS_HINT, rules)
        rows = rows.loc[counts.index].assign(**{name: counts[name] for name in count_columns})
        areas = rows.groupby(area_key)[count_columns]
        rows[count_columns] = areas.transform("sum").where(areas.transform("count") > 0)
        rows = rows.drop_duplicates(area_key)
    return rows.rename(columns=STORED_NAMES)


def _check_against_customers(
    plan: ImportPlan, table: ParsedTable, rows: pd.DataFrame, index: AreaIndex
) -> None:
    """Note the counts above an area's customers, and prompt for a total above the territory's."""
    customers = np.empty(len(rows))
    for level, mask in list_levels_in(rows["level"].to_numpy()):
        customers[mask] = index.get_customers(level)[rows["area_row"][mask]]
    excess = rows["out_now"] - customers
    if not (excess >= 1).any():
        return
    position = int(excess.argmax())
    text = LazyText(
        "{count:,.0f} customers are out in an area that has {customers:,.0f} "
        "(rows like this: {rows:,}).",
        count=rows["out_now"].iloc[position],
        customers=customers[position],
        rows=int((excess >= 1).sum()),
    )
    text = table.prefix_location(text, rows.index[position], OUT_NOW.name)
    if rows.groupby(["storm", "time"])["out_now"].sum().max() > index.segment_customers.sum():
        question = LazyText(
            "{text} The total is above all the territory's customers. Check it and its unit.",
            text=text,
        )
        table.prompts.confirm("exceeds_customers", question)
    plan.notes.append(LazyText("{text} They are kept as reported.", text=text))


def _resolve_unlisted(
    plan: ImportPlan, table: ParsedTable, rows: pd.DataFrame, index: AreaIndex
) -> bool:
    """Return whether an area that a snapshot omits has nobody out."""
    coarsest_level, mask = list_levels_in(rows["level"].to_numpy())[0]
    area_count = int((index.get_names(coarsest_level) != "").sum())
    storms = rows["storm"]  # Grouping by two keys would take 35 bytes per row.
    snapshot_count = sum(rows["time"][storms == name].nunique() for name in storms.unique())
    is_complete = mask.sum() >= area_count * snapshot_count
    if is_complete and "unlisted" not in table.prompts.options.answers:
        return False
    # A system that omits the areas with power writes no zeros.
    has_zeros = bool((rows["out_now"] == 0).any())
    stored = index.repository.snapshot.list_partitions(OUTAGES, rows["storm"].iloc[0])
    contradicts_stored = has_zeros and any(
        partition.get_metadata(OutagesMetadata).is_unlisted_zero for partition in stored[-1:]
    )
    default_answer = "unknown" if has_zeros and not contradicts_stored else "zero"
    text = table.prefix_location(LazyText("In an area that a snapshot does not list:"))
    question = InputRequiredError("unlisted", text, UNLISTED_CHOICES, default_answer)
    answer = table.prompts.resolve_question(question, must_answer=contradicts_stored)
    if answer == "zero":
        plan.notes.append(LazyText("Areas that are not listed have nobody out (--unlisted zero)."))
    else:
        text = LazyText("Areas that are not listed keep their last count (--unlisted unknown).")
        plan.notes.append(text)
    return answer == "zero"


def _count_superseded(index: AreaIndex, storm_name: str, rows: pd.DataFrame) -> int:
    """Return how many of `rows` have a stored count for the same time and area."""
    source = SnapshotSource(index, index.repository.find_count_sources(storm_name).snapshots)
    rows = rows[rows["time"].isin(list(source.positions_by_time))]
    groups = [group for _, group in rows.groupby("time")]
    stored = source.iter_listings(group["time"].iloc[0] for group in groups)
    return sum(
        int(
            np.isin(
                encode_areas(group["level"].to_numpy(), group["area_row"].to_numpy()),
                np.concatenate([listing.area_keys for listing in listings]),
            ).sum()
        )
        for group, listings in zip(groups, stored, strict=True)
    )


def export_outages(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    """Return the counts by cell. A large export omits a zero that repeats the cell's last count."""
    repository = StormRepository(snapshot)
    storms = [repository.find_storm(subject)] if subject else repository.storms
    frames = []
    for storm in (storm for storm in storms if storm.count_summary):
        counts = LiveCounts(repository, storm)
        cell_ids = repository.locations["cell_id"].array
        is_large = len(counts.times) * len(cell_ids) > MAX_DENSE_EXPORT_ROWS
        previous = np.full(len(cell_ids), np.nan)
        for time, values in counts.iter_cell_counts():
            is_reported = ~np.isnan(values)
            is_written = is_reported & ~(is_large & (values == 0) & (previous == 0))
            np.copyto(previous, values, where=is_reported)
            columns = {"storm": storm.name, "cell_id": cell_ids[is_written], "time": time}
            frames.append(pd.DataFrame({**columns, OUT_NOW.name: values[is_written].round(6)}))
    if not frames:
        text = LazyText("There are no live counts yet. Import outages or tickets first.")
        raise AppError("no_counts", text)
    return pd.concat(frames, ignore_index=True)


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    return [
        CoverageEntry(
            storm.name,
            LazyText(
                "{total:,.0f} out at {time:%Y-%m-%d %H:%M} · peak {peak:,.0f}",
                total=summary.last_total,
                time=summary.last_time,
                peak=summary.peak_total,
            ),
        )
        for storm in StormRepository(snapshot).storms
        if (summary := storm.count_summary)
    ]


OUTAGES_FILE = FileType(
    name="outages",
    label=LazyText("Live outage counts"),
    description=LazyText(
        "One row an area at a moment: a cell, transformer, feeder, district or county, "
        "with the customers who are out at that time."
    ),
    columns=OUTAGES_COLUMNS,
    example={
        "storm": ("Yagi", "Yagi"),
        "time": ("2024-09-06 23:00", "2024-09-06 23:00"),
        "cell_id": ("A001", "A002"),
        "customers_out_now": (310, 0),
    },
    plan_import=plan_import,
    export=export_outages,
    subject_label=LazyText("Storm name"),
    input_format=InputFormat(
        known_corrections=(EAGLE_I_CORRECTIONS,),
        requires_feature_opt_in=True,
        reusable_answers=("unlisted",),
    ),
    list_coverage=list_coverage,
)
