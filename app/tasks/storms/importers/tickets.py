"""The `tickets` file: a log of interruptions, each with its times, location and customers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.membership import is_in
from app.core.names import join_names
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.parsed_table import DUPLICATE_ROWS_HINT, ParsedTable
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.schema_detection import InputFormat
from app.ingest.source import truncate_text
from app.ingest.times import localize_times
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import STORM
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.schemas import COUNT_LEVELS, TICKETS, TicketsMetadata
from app.tasks.storms.counts.snapshots import list_levels_in
from app.tasks.storms.counts.sources import select_overlapping
from app.tasks.storms.counts.tickets import UPDATE_RANGE, merge_tickets
from app.tasks.storms.importers.area_matching import match_areas
from app.tasks.storms.importers.count_summaries import add_summaries, apply_plan
from app.tasks.storms.importers.count_times import (
    get_now,
    is_in_future,
    reject_future_times,
    request_time,
)
from app.tasks.storms.importers.live_columns import (
    CAUSE,
    DURATION,
    OUTAGE_TYPE,
    TICKETS_COLUMNS,
    TIME_OFF,
    TIME_ON,
)
from app.tasks.storms.importers.storm_names import resolve_storm_names
from app.tasks.storms.importers.ticket_export import (
    attribute_to_storms,
    describe_tickets,
    export_tickets,
    list_coverage,
)
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import TRACK

STORED_COLUMNS = [
    *("key", "ticket_id", "level", "area", "anchor_cell_id", "lon", "lat"),
    *("time_off", "time_on", "duration_h", "customers", "cause", "is_planned"),
]
ONE_HOUR = pd.Timedelta(hours=1)
MAX_LISTED_TICKETS = 8
PLANNED_PATTERN = (
    "planned|scheduled|计划|計[畫劃画]|[预預]安排|"
    "(?:工作|施工|检修|檢修|临时|臨時)停[电電]|^(?:检修|檢修)$"
)
UNPLANNED_PATTERN = (
    "(?:un|non|not)[ _-]?(?:planned|scheduled)|[非无無未](?:计|計|预|預)|[划畫劃画]外|故障|事故"
)
STORM_PATTERN = "storm|typhoon|hurricane|台风|颱風|避[险險]"
"""A precautionary shutdown or a repair is due to the storm, even if it is logged as planned."""


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    repository = StormRepository(snapshot)
    index = AreaIndex(repository)
    timezone = snapshot.territory.timezone
    table.require_columns(TIME_OFF)
    table = _mark_planned_outages(table, timezone)
    reject_future_times(table, TIME_OFF.name, timezone)
    unknown_columns = [str(item.name) for item in table.mappings if item.is_custom_feature]
    plan = ImportPlan(unused_columns=unknown_columns)
    table = _resolve_end_times(plan, _resolve_storms(table, repository), timezone)
    rows = match_areas(table, index, plan.notes, are_events=True)
    rows = _deduplicate_tickets(table, _fill_customers(table, rows, index))

    known_at = rows["time_on"].fillna(rows["time_off"]).max()
    last_hour = min(known_at.ceil("h"), get_now(timezone).floor("h"))
    if rows["time_on"].isna().any() and (time := request_time(table, timezone)):
        known_at = max(known_at, time)
        last_hour = known_at.floor("h")
    updated = _find_updated_tickets(repository, rows)
    plan.superseded_count = len(updated)
    for name, storm_rows in rows.groupby(rows["storm"].fillna(""), sort=False):
        old_times = updated["time_off"][is_in(updated["key"], storm_rows["key"])]
        times_off = pd.concat([storm_rows["time_off"], old_times])
        metadata = TicketsMetadata(
            first_time_off=times_off.min(),
            last_time_off=times_off.max(),
            known_at=known_at,
            last_hour=last_hour,
        )
        partition = PartitionCreate(TICKETS, str(name), storm_rows[STORED_COLUMNS], metadata)
        plan.partitions.append(partition)

    planned = apply_plan(repository, plan)
    plan.notes.append(describe_tickets(rows))
    if rows["is_planned"].any():
        text = LazyText(
            "Planned outages, which count towards no storm: {count:,}.",
            count=int(rows["is_planned"].sum()),
        )
        plan.notes.append(text)
    plan.notes += _describe_unattributed(planned, rows[~rows["is_planned"]])
    add_summaries(plan, table, planned)
    return plan


def _mark_planned_outages(table: ParsedTable, timezone: str) -> ParsedTable:
    """Return `table` with `is_planned`, and without the planned outages that have not begun."""
    frame = table.frame
    is_planned = pd.Series(False, frame.index)
    is_fault = pd.Series(False, frame.index)
    # The type comes first, and overrides a cause such as "damaged during planned work".
    for _, labels in frame.filter([OUTAGE_TYPE.name, CAUSE.name]).items():
        is_fault |= ~is_planned & labels.str.contains(UNPLANNED_PATTERN, case=False, na=False)
        is_fault |= labels.str.contains(STORM_PATTERN, case=False, na=False)
        is_planned |= labels.str.contains(PLANNED_PATTERN, case=False, na=False)
    is_planned &= ~is_fault
    frame = frame.assign(is_planned=is_planned)
    is_announced = is_planned & is_in_future(frame[TIME_OFF.name], timezone)
    if not is_announced.all():
        table.count_rows("skipped", frame.index[is_announced])
        frame = frame[~is_announced]
    return replace(table, frame=frame)


def _resolve_storms(table: ParsedTable, repository: StormRepository) -> ParsedTable:
    """Return `table` with a `storm` column, which is missing where the tracks must decide."""
    frame = table.frame
    options = table.prompts.options.model_copy(update={"fallback_subject": None})
    names = frame.get(STORM.name, pd.Series(None, frame.index, "str"))
    if options.subject:
        default_name = names.dropna().iloc[0] if names.nunique() == 1 else options.subject
        frame = frame.assign(storm=names.fillna(default_name))
        return resolve_storm_names(replace(table, frame=frame), repository, options)
    if names.notna().any():
        named = resolve_storm_names(replace(table, frame=frame[names.notna()]), repository, options)
        names = named.frame[STORM.name]
    return replace(table, frame=frame.assign(storm=names))


def _resolve_end_times(plan: ImportPlan, table: ParsedTable, timezone: str) -> ParsedTable:
    """Return `table` with `time_on` and `duration_h`, which are missing for an open ticket.

    A duration is the elapsed time, even across a change of the clocks.
    """
    frame = table.frame
    time_on = frame.get(TIME_ON.name, pd.Series(pd.NaT, frame.index, frame["time_off"].dtype))
    is_second_off, is_second_on = (
        frame.index.isin(table.repeated_hour_rows.get(name, [])) for name in ("time_off", "time_on")
    )
    start = localize_times(frame["time_off"], timezone, is_second_off)
    end = localize_times(time_on, timezone, is_second_on | (time_on < frame["time_off"]))
    if TIME_ON.name not in frame and DURATION.name in frame:
        hours = frame[DURATION.name] * _get_duration_scale(table)
        end = start + pd.to_timedelta((hours * 3600).round(), "s")
        time_on = end.dt.tz_localize(None).astype(time_on.dtype)
    text = LazyText("Power is restored before it was lost. Correct one of the two times.")
    table.reject_rows(end < start, TIME_ON.name, "time_order", text)
    is_estimate = is_in_future(time_on, timezone)
    if is_estimate.any():
        text = LazyText(
            "Tickets that end in the future, and so are still open: {count:,}.",
            count=int(is_estimate.sum()),
        )
        plan.notes.append(text)
    frame = frame.assign(
        time_on=time_on.mask(time_on < frame["time_off"], frame["time_off"]).mask(is_estimate),
        duration_h=((end - start) / ONE_HOUR).mask(is_estimate),
    )
    return replace(table, frame=frame)


def _get_duration_scale(table: ParsedTable) -> float:
    """Return the factor from the parsed durations to hours, and ask if their unit is unstated."""
    if not table.is_unit_assumed(DURATION.name):
        return 1
    text = table.prefix_location(LazyText("The durations are in"), name=DURATION.name)
    choices = {"h": LazyText("Hours"), "min": LazyText("Minutes")}
    unit = table.prompts.resolve_question(InputRequiredError("unit", text, choices, None))
    return 1 if unit == "h" else 1 / 60


def _fill_customers(table: ParsedTable, rows: pd.DataFrame, index: AreaIndex) -> pd.DataFrame:
    """Give a ticket without `customers` those of its transformer or feeder."""
    defaults = np.full(len(rows), np.nan)
    for level, mask in list_levels_in(rows["level"].to_numpy()):
        if level == "feeder" and "transformer_id" in rows:
            # An unknown transformer does not stand for its whole feeder.
            mask[rows["transformer_id"].notna()] = False
        if level in ("transformer", "feeder"):
            defaults[mask] = index.get_customers(level)[rows["area_row"][mask]]
    if "customers" not in rows and np.isnan(defaults).all():
        raise table.create_missing_column_error("customers")
    customers = rows.get("customers", pd.Series(np.nan, rows.index))
    customers = customers.fillna(pd.Series(defaults, rows.index))
    text = LazyText(
        "A ticket needs its customers, unless it names a known transformer or a feeder."
    )
    table.reject_rows(customers.isna(), "customers", "blank", text)
    if "customers" in rows:
        is_whole_feeder = rows["customers"].isna() & (rows["level"] == COUNT_LEVELS.index("feeder"))
        if is_whole_feeder.any():
            text = LazyText(
                "This ticket has no customers, so it would cover its whole feeder "
                "(rows like this: {rows:,}). Fill them in if it does not.",
                rows=int(is_whole_feeder.sum()),
            )
            text = table.prefix_location(text, is_whole_feeder.idxmax(), "customers")
            table.prompts.confirm("whole_feeder", text)
    if customers.max() > index.segment_customers.sum():
        text = LazyText("This is more than all the territory's customers. Check it and its unit.")
        table.prompts.confirm(
            "exceeds_customers", table.prefix_location(text, customers.idxmax(), "customers")
        )
    return rows.assign(customers=customers)


def _deduplicate_tickets(table: ParsedTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `STORED_COLUMNS` and `storm`. `key` is the id, or else the location and start."""
    no_text = pd.Series(None, rows.index, "str")
    rows = rows.assign(
        **{name: rows.get(name, no_text) for name in ("ticket_id", "cause")},
        **{name: rows.get(name, np.nan) for name in ("lon", "lat")},
        # One ticket can have a row for each of several transformers.
        anchor_cell_id=rows.get("anchor_cell_id", no_text),
        location=rows.get("transformer_id", no_text).fillna(rows["area"]),
    )
    has_id = rows["ticket_id"].notna()
    without_id = rows[~has_id]
    table.row_counts["identical"] += int(without_id.duplicated().sum())
    without_id = without_id.drop_duplicates()
    identity = without_id[["location", "lon", "lat", "time_off"]]
    hashes = pd.util.hash_pandas_object(identity, index=False)
    without_id["key"] = "#" + hashes.astype("str")
    with_id = rows.assign(key=rows["ticket_id"])[has_id]
    # Some systems number their tickets afresh for each storm or year.
    starts = with_id.sort_values("time_off").groupby("key")["time_off"]
    with_id["reuse_count"] = (starts.diff() > UPDATE_RANGE).groupby(with_id["key"]).cumsum()
    with_id = with_id[[*STORED_COLUMNS, "storm", "location", "reuse_count"]]
    key = ["reuse_count", "location", "ticket_id"]
    with_id = table.deduplicate_rows(with_id, key, DUPLICATE_ROWS_HINT)
    return pd.concat([with_id, without_id])[[*STORED_COLUMNS, "storm"]].sort_index()


def _read_tickets_near(repository: StormRepository, rows: pd.DataFrame) -> pd.DataFrame | None:
    """Return the stored tickets that `rows` can update, or None if there are none."""
    time_range = (rows["time_off"].min() - UPDATE_RANGE, rows["time_off"].max() + UPDATE_RANGE)
    partitions = select_overlapping(repository.snapshot.list_partitions(TICKETS), time_range)
    return merge_tickets(repository, partitions) if partitions else None


def _find_updated_tickets(repository: StormRepository, rows: pd.DataFrame) -> pd.DataFrame:
    stored = _read_tickets_near(repository, rows)
    if stored is None:
        return rows.iloc[:0]
    new_times = stored["key"].map(rows.groupby("key")["time_off"].first()).astype("datetime64[s]")
    return stored[(new_times - stored["time_off"]).abs() <= UPDATE_RANGE]


def _describe_unattributed(planned: StormRepository, rows: pd.DataFrame) -> list[LazyText]:
    if rows["storm"].notna().all():
        return []
    tickets = _read_tickets_near(planned, rows)
    assert tickets is not None, "the planned repository has the tickets of rows"
    tickets = attribute_to_storms(planned, tickets)
    outside = rows[is_in(rows["key"], tickets["key"][tickets["storm"].isna()])]
    if outside.empty:
        return []
    examples = outside["ticket_id"].fillna(outside["area"]).head(MAX_LISTED_TICKETS + 1)
    names = list(map(truncate_text, examples))
    text = LazyText(
        "Tickets outside any storm: {count:,}, from {start:%Y-%m-%d} to {end:%Y-%m-%d} ({names}). "
        "They are kept, and count once a track covers their dates. To assign them yourself, "
        "import them again with the storm's name (--storm).",
        count=len(outside),
        start=outside["time_off"].min(),
        end=outside["time_off"].max(),
        names=join_names(names, MAX_LISTED_TICKETS),
    )
    return [text]


def is_outdated_note(snapshot: Snapshot, import_id: int, note: Mapping[str, str]) -> bool:
    """Return whether the stored `note` counts tickets that a later track may have attributed."""
    return note["en"].startswith("Tickets outside any storm") and any(
        partition.import_id > import_id for partition in snapshot.list_partitions(TRACK)
    )


TICKETS_FILE = FileType(
    name="tickets",
    label=LazyText("Outage tickets"),
    description=LazyText(
        "One row an interruption: its transformer, feeder, cell or position, and when power was "
        "lost and restored. Storms are found from the tracks' dates."
    ),
    columns=TICKETS_COLUMNS,
    example={
        "ticket_id": ("G1001", "G1002"),
        "transformer_id": ("T001", "T002"),
        "cell_id": ("A001", "A002"),
        "time_off": ("2024-09-06 21:40", "2024-09-06 22:15"),
        "time_on": ("2024-09-07 16:05", ""),
        "customers": (86, 140),
    },
    plan_import=plan_import,
    export=export_tickets,
    subject_label=LazyText("Storm name"),
    input_format=InputFormat(requires_feature_opt_in=True),
    list_coverage=list_coverage,
)
