"""The `track` file: a storm's forecast or observed fixes. Each issue time is one bulletin."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import pandas as pd

from app.core.errors import AppError
from app.core.names import is_same_name
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.schema_detection import InputFormat
from app.ingest.units import convert_force_to_ms
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import LAT, LON, SHELTERED_WIND, get_column_names
from app.tasks.storms.importers.bulletin_dates import parse_issue_time
from app.tasks.storms.importers.cell_matching import validate_coordinates
from app.tasks.storms.importers.storm import WEATHER_CHOICES
from app.tasks.storms.importers.storm_names import resolve_storm_names
from app.tasks.storms.importers.track_archive import keep_storms_with_outages
from app.tasks.storms.importers.track_checks import (
    INTENSITY_COLUMNS,
    check_distance,
    check_intensity,
    check_issue_time,
    check_motion,
    check_reused_name,
    has_intensity,
)
from app.tasks.storms.importers.track_columns import (
    AGENCY,
    AGENCY_NUMBERS,
    AVERAGING_PERIOD,
    FIX_COLUMNS,
    FIX_TIME,
    ISSUE_TIME,
    JMA_RADIUS_CORRECTIONS,
    JMA_TABLE_CORRECTIONS,
    LEAD_TIME,
    OTHER_NAME,
    RADIUS_COLUMNS,
    TRACK_COLUMNS,
)
from app.tasks.storms.importers.track_export import export_tracks, list_coverage
from app.tasks.storms.importers.track_formats import read_track
from app.tasks.storms.importers.track_selection import has_matching_storms
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import TRACK, Storm

MISSING_VALUE_CODES = {
    **dict.fromkeys([*INTENSITY_COLUMNS, "wind_force", "rmax_km"], (0, -1)),
    **dict.fromkeys(get_column_names(*RADIUS_COLUMNS), (999, -1)),
}
AVERAGING_CHOICES = {
    "10": LazyText("10 minutes (Japan, Taiwan, Hong Kong)"),
    "2": LazyText("2 minutes (CMA)"),
    "1": LazyText("1 minute (JTWC, NHC)"),
    "3": LazyText("3 minutes (India)"),
}
DEFAULT_AVERAGING_MINUTES = {
    "CN": "2",
    "US": "1",
    "PR": "1",
    "GU": "1",
    "MX": "1",
    "IN": "3",
    "BD": "3",
}
MAX_FORECAST_DURATION = timedelta(days=7)
MAX_BULLETIN_COUNT = 1000
MAX_BULLETIN_NOTES = 10


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    repository = StormRepository(snapshot)
    options = prompts.options
    if _is_selected_by_number(options.subject or "", _get_agency_numbers(table.frame), repository):
        options = options.model_copy(update={"subject": None})  # Use the agency's name.
    unused_columns = list(table.frame.columns.drop(get_column_names(*TRACK_COLUMNS), "ignore"))
    table = _normalize_fixes(_apply_issue_time(table, snapshot.territory.timezone))
    table = resolve_storm_names(_prefer_stored_name(table, repository), repository, options)
    frame = table.frame
    if "max_wind_ms" in frame and AVERAGING_PERIOD.name not in frame:
        minutes = _choose_averaging_minutes(snapshot.territory.country, prompts)
        frame = frame.assign(wind_averaging_min=minutes)

    bulletins = frame.groupby(list(frame.filter(["storm", ISSUE_TIME.name]).columns), dropna=False)
    if bulletins.ngroups > MAX_BULLETIN_COUNT:
        text = LazyText(
            "There are over {limit:,} bulletins here. Split the file.", limit=MAX_BULLETIN_COUNT
        )
        raise AppError("too_large", table.prefix_location(text))
    # An agency file dates its forecasts, and a forecast file covers only one storm. In an archive,
    # a track without an issue time is therefore observed.
    is_archive = AGENCY_NUMBERS.name in frame or frame["storm"].nunique() > 1
    # The same holds for an undated track next to dated bulletins.
    is_undated_observed = is_archive or bulletins.ngroups > 1
    plan = ImportPlan(unused_columns=unused_columns)
    stored_storms = {storm.name: storm for storm in repository.storms}
    for (name, *_), rows in bulletins:
        storm = stored_storms.get(str(name)) or Storm(str(name))
        fixes = rows.filter(get_column_names(*FIX_COLUMNS)).dropna(axis="columns", how="all")
        key = list(fixes.filter(["cyclone", "time"]).columns)
        hint = LazyText("If there are two cyclones or bulletins, add cyclone or issue_time.")
        fixes = table.deduplicate_rows(fixes, key, hint).sort_values(key)
        check_motion(table, fixes, prompts)
        check_intensity(table, fixes, prompts)
        check_issue_time(table, fixes, prompts)
        check_reused_name(table, storm, fixes, prompts)
        if repository.has_cells and not is_archive:
            check_distance(table, fixes, repository.cells, prompts)
        is_observed = _prompt_is_observed(storm, fixes, is_undated_observed, prompts)
        if bulletins.ngroups == 1 and not is_observed:
            _request_issue_time(prompts, _get_issue_time(fixes, is_observed))
        _add_bulletin(plan, storm, fixes, is_observed, _get_agency_numbers(rows))
    if has_matching_storms(prompts):
        keep_storms_with_outages(plan, table, repository)
    if len(plan.notes) > MAX_BULLETIN_NOTES:
        earlier_count = len(plan.notes) - MAX_BULLETIN_NOTES
        summary = LazyText("Other bulletins: {count:,}.", count=earlier_count)
        plan.notes = [*plan.notes[earlier_count:], summary]
    return plan


def _get_agency_numbers(rows: pd.DataFrame) -> list[str]:
    has_numbers = AGENCY_NUMBERS.name in rows
    return str(rows[AGENCY_NUMBERS.name].iloc[0]).split() if has_numbers else []


def _is_selected_by_number(
    subject: str, agency_numbers: list[str], repository: StormRepository
) -> bool:
    """Return whether `subject` is one of `agency_numbers` and not the name of a stored storm."""
    candidates = {subject.upper().partition(" ")[0], subject.zfill(4)}
    if candidates.isdisjoint(agency_numbers):
        return False
    return not any(is_same_name(subject, storm.name) for storm in repository.storms)


def _prefer_stored_name(table: ParsedTable, repository: StormRepository) -> ParsedTable:
    """Use the storm's name in another language, if the territory has it only under that name."""
    names = table.frame.filter(["storm", OTHER_NAME.name]).drop_duplicates()
    if names.shape == (1, 2):
        for name in names.iloc[0].dropna():
            if any(is_same_name(name, storm.name) for storm in repository.storms):
                return replace(table, frame=table.frame.assign(storm=name))
    return table


def _request_issue_time(prompts: ImportPrompts, default: pd.Timestamp | None = None) -> str | None:
    """Offer the `issue_time` question, and return the answer, or `default` as text."""
    default_answer = None if default is None else f"{default:%Y-%m-%d %H:%M}"
    return prompts.request_text(ISSUE_TIME.name, ISSUE_TIME.label, default_answer)


def _apply_issue_time(table: ParsedTable, timezone: str) -> ParsedTable:
    """Replace the file's issue time with the `issue_time` answer, if there is one."""
    frame = table.frame
    answer = table.prompts.options.answers.get(ISSUE_TIME.name, "").strip()
    has_only_leads = LEAD_TIME.name in frame and not {"time", ISSUE_TIME.name} & set(frame)
    if not answer and not has_only_leads:
        return table
    _request_issue_time(table.prompts)
    if not answer:
        text = LazyText(
            "Lead times need the time that they count from. Give the issue time (--issue-time)."
        )
        raise AppError(
            "no_issue_time", table.prefix_location(text, table.header_row, LEAD_TIME.name)
        )
    if (frame.filter(["storm", ISSUE_TIME.name]).nunique(dropna=False) > 1).any():
        text = LazyText("This file has several bulletins, so one issue time cannot date it.")
        raise AppError("bad_answer", table.prefix_location(text))
    issue_time = parse_issue_time(answer, timezone)
    return replace(table, frame=frame.assign(issue_time=issue_time))


def _get_issue_time(fixes: pd.DataFrame, is_observed: bool) -> pd.Timestamp:
    """Return the last fix time if `is_observed`, else the stated issue time or the first fix's."""
    issue_time: pd.Timestamp = (
        fixes["time"].max() if is_observed else fixes.get(ISSUE_TIME.name, fixes["time"]).min()
    )
    return issue_time


def _normalize_fixes(table: ParsedTable) -> ParsedTable:
    """Validate the fixes, derive `time` and `max_wind_ms`, and mask missing-value codes."""
    frame = table.frame
    if "time" not in frame and {ISSUE_TIME.name, LEAD_TIME.name} <= set(frame):
        lead_time = pd.to_timedelta(frame[LEAD_TIME.name], "h")
        frame = frame.assign(time=frame[ISSUE_TIME.name] + lead_time)
    table = replace(table, frame=frame)
    table.require_columns(FIX_TIME, LON, LAT)
    frame = _select_agency_rows(table)
    lon = frame["lon"].where(~frame["lon"].between(180, 360, "right"), frame["lon"] - 360)
    frame = frame.assign(lon=lon.round(6))
    validate_coordinates(replace(table, frame=frame))
    for name, codes in MISSING_VALUE_CODES.items():
        if name in frame:
            frame[name] = frame[name].mask(frame[name].isin(codes))
    if "wind_force" in frame:
        wind_ms = pd.Series(
            convert_force_to_ms(frame["wind_force"].to_numpy()).round(1), frame.index
        )
        frame["max_wind_ms"] = frame.get("max_wind_ms", wind_ms).fillna(wind_ms)
    if not has_intensity(frame):
        raise table.create_missing_column_error(LazyText("max_wind_ms, wind_force or pressure_hpa"))
    if "pressure_hpa" in frame:
        text = LazyText("No storm's pressure is this low. Correct the value or the column's unit.")
        table.reject_rows(frame["pressure_hpa"] < 800, "pressure_hpa", "out_of_range", text)
    return replace(table, frame=frame)


def _select_agency_rows(table: ParsedTable) -> pd.DataFrame:
    """Return the rows of the agency that the user selects, with those that name no agency."""
    frame = table.frame
    if AGENCY.name not in frame or frame[AGENCY.name].nunique() < 2:
        return frame
    text = LazyText("Several agencies' tracks are here. Which one?")
    text = table.prefix_location(text, table.header_row, AGENCY.name)
    choices = {name: name for name in frame[AGENCY.name].dropna().unique()}
    agency = table.prompts.resolve_question(InputRequiredError(AGENCY.name, text, choices, None))
    return frame[frame[AGENCY.name].fillna(agency) == agency]


def _choose_averaging_minutes(country: str, prompts: ImportPrompts) -> float:
    default = DEFAULT_AVERAGING_MINUTES.get(country, "10")
    choices = {default: AVERAGING_CHOICES[default]} | AVERAGING_CHOICES  # The first is the default.
    return float(prompts.choose("averaging", LazyText("The wind is a mean over"), choices))


def _prompt_is_observed(
    storm: Storm, fixes: pd.DataFrame, is_undated_observed: bool, prompts: ImportPrompts
) -> bool:
    choices = WEATHER_CHOICES
    is_long = fixes["time"].max() - fixes["time"].min() > MAX_FORECAST_DURATION
    if ISSUE_TIME.name not in fixes and (is_undated_observed or is_long or storm.outcomes):
        choices = dict(reversed(choices.items()))  # Make "observed" the default.
    return prompts.choose("weather", LazyText("This track is"), choices) == "observed"


def _add_bulletin(
    plan: ImportPlan,
    storm: Storm,
    fixes: pd.DataFrame,
    is_observed: bool,
    agency_numbers: list[str],
) -> None:
    start, end = fixes["time"].agg(["min", "max"])
    issue_time = _get_issue_time(fixes, is_observed)
    metadata = TrackMetadata(
        is_observed=is_observed,
        features=[SHELTERED_WIND.name],
        issue_time=f"{issue_time:%Y-%m-%d %H:%M}",
        has_issue_time=is_observed or ISSUE_TIME.name in fixes,
        start_time=f"{start:%Y-%m-%d %H:%M}",
        agency_numbers=agency_numbers,
    )
    plan.partitions.append(PartitionCreate(TRACK, storm.name, fixes, metadata))
    if storm.outcomes:
        plan.affects_training = True
    else:
        plan.forecast_subject = storm.name
    text = LazyText(
        "{storm}: {content}, with {fixes:,} fixes "
        "from {start:%Y-%m-%d %H:%M} to {end:%m-%d %H:%M}.",
        storm=storm.name,
        content=LazyText("observed track") if is_observed else LazyText("forecast track"),
        fixes=len(fixes),
        start=start,
        end=end,
    )
    plan.notes.append(text)


TRACK_FILE = FileType(
    name="track",
    label=LazyText("Storm track"),
    description=LazyText(
        "One row a fix: the time and position, with the wind or the pressure and any wind radii. "
        "CMA, JMA, ATCF, HURDAT2, IBTrACS and typhoon JSON files are read as they are published."
    ),
    columns=TRACK_COLUMNS,
    example={
        "storm": ("Yagi", "Yagi", "Yagi"),
        "issue_time": ("2024-09-05 20:00",) * 3,
        "time": ("2024-09-05 20:00", "2024-09-06 20:00", "2024-09-07 20:00"),
        "lon": (114.1, 110.2, 106.0),
        "lat": (19.3, 20.1, 21.0),
        "max_wind_ms": (58, 55, 38),
        "pressure_hpa": (925, 930, 965),
        "r30kt_long_km": (380, None, None),
    },
    plan_import=plan_import,
    export=export_tracks,
    subject_label=LazyText("Storm name"),
    input_format=InputFormat(known_corrections=(JMA_TABLE_CORRECTIONS, JMA_RADIUS_CORRECTIONS)),
    create_reader=lambda snapshot: partial(read_track, StormRepository(snapshot)),
    list_coverage=list_coverage,
)
