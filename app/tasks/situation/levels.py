"""The levels of the areas that estimates and reports list."""

from typing import Literal, get_args

import pandas as pd

from app.tasks.storms.areas import list_dividing_levels, require_level

ReportLevel = Literal["county", "district", "office", "feeder", "total"]


def list_report_levels(segments: pd.DataFrame) -> list[ReportLevel]:
    """Return the levels that have several areas, the default first, and then the total."""
    levels = [*list_dividing_levels(segments), "total"]
    return [level for level in get_args(ReportLevel) if level in levels]


def resolve_level(segments: pd.DataFrame, level: ReportLevel | None) -> ReportLevel:
    """Return `level` or the default. Raise AppError if `segments` have no such level."""
    if level is None:
        return list_report_levels(segments)[0]
    require_level(segments, level)
    return level
