"""Resolves the storm name of each row of a file."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd

from app.core.errors import AppError
from app.core.names import is_same_name, normalize_name
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportOptions
from app.tasks.storms.columns import STORM
from app.tasks.storms.counts.tickets import MAX_RESTORATION
from app.tasks.storms.repository import StormRepository

MAX_NAME_LENGTH = 100
MAX_STORM_COUNT = 500


def resolve_storm_names(
    table: ParsedTable, repository: StormRepository, options: ImportOptions
) -> ParsedTable:
    """Return `table` with a `storm` column that uses the stored spelling of each name.

    Case and whitespace are ignored in matching. `options.subject` renames the storm of a file that
    has at most one, and selects a storm from a file that has several.
    """
    frame = table.frame
    has_storm_column = STORM.name in frame
    fallback_name = None if has_storm_column else options.fallback_subject
    requested_name = _collapse_whitespace(options.subject or fallback_name or "")
    if not has_storm_column and not requested_name:
        text = LazyText("The storm has no name. Add a storm column, or name it (--storm).")
        raise AppError("no_storm_name", table.prefix_location(text, table.header_row))
    if requested_name and (not has_storm_column or _count_storms(frame) == 1):
        frame = frame.assign(storm=requested_name)
    table = replace(table, frame=frame)
    table.require_columns(STORM)
    text = LazyText(
        "A storm's name may have up to {limit} characters. Shorten it.", limit=MAX_NAME_LENGTH
    )
    table.reject_rows(frame["storm"].str.len() > MAX_NAME_LENGTH, "storm", "bad_name", text)
    raw_names = frame["storm"].unique()
    if len(raw_names) > MAX_STORM_COUNT:
        text = LazyText(
            "There are over {limit} storms here. Is this the right column?", limit=MAX_STORM_COUNT
        )
        raise AppError("too_large", table.prefix_location(text, table.header_row, "storm"))

    spellings = [storm.name for storm in repository.storms]
    spellings += [_collapse_whitespace(name) for name in raw_names]
    canonical_names = {
        name: next(spelling for spelling in spellings if is_same_name(spelling, name))
        for name in raw_names
    }
    if any(name != spelling for name, spelling in canonical_names.items()):
        frame = frame.assign(storm=frame["storm"].map(canonical_names))
    if requested_name:
        matches = [name for name in canonical_names.values() if is_same_name(name, requested_name)]
        frame = frame[frame["storm"].isin(matches)]
        if frame.empty:
            text = LazyText(
                "There is no storm “{name}” here, only: {names}.",
                name=requested_name,
                names=", ".join(raw_names[:10]),
            )
            raise AppError("unknown_storm", table.prefix_location(text, name="storm"))
    return replace(table, frame=frame)


def find_storm_name(repository: StormRepository, start: datetime, end: datetime) -> str | None:
    """Return the storm of counts from `start` to `end`, or None if their dates do not show it.

    That is the only storm of those dates, or else the upcoming storm, unless it is too far in time.
    """
    gaps = {
        storm.name: max(period[0] - end, start - period[1], timedelta())
        for storm in repository.storms
        if (period := storm.period)
    }
    overlapping_names = [name for name, gap in gaps.items() if not gap]
    storm = repository.upcoming_storm
    if storm and storm.name in overlapping_names:
        return storm.name
    if overlapping_names:
        return overlapping_names[0] if len(overlapping_names) == 1 else None
    if storm and gaps.get(storm.name, timedelta()) <= MAX_RESTORATION:
        return storm.name
    return None


def _collapse_whitespace(name: str) -> str:
    return " ".join(name.split())


def _count_storms(frame: pd.DataFrame) -> int:
    return len({normalize_name(name) for name in frame["storm"].dropna().unique()})
