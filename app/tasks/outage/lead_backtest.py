"""Selects the bulletins that were issued a given time before landfall."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from app.core.errors import AppError
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.tasks.storms.schemas import TrackMetadata, WeatherMetadata
from app.tasks.storms.storm import TRACK
from app.timeseries.horizons import parse_lead_minutes

STANDARD_LEADS_H = (72, 48, 24)
MAX_LEAD_H = 168
MAX_BULLETIN_AGE = pd.Timedelta(hours=24)
"""An older bulletin would be scored at a lead that it does not have."""


@dataclass(frozen=True)
class BacktestLead:
    hours: float
    is_requested: bool
    """False for one of `STANDARD_LEADS_H` that is scored only for comparison."""


def list_leads(lead: str) -> list[BacktestLead]:
    """Return `lead`, such as `48h`, and `STANDARD_LEADS_H`, the longest first."""
    requested_h = parse_lead_minutes(lead) / 60
    if requested_h > MAX_LEAD_H:
        raise AppError("bad_lead", LazyText("An outage backtest has a lead of 0h to 7d."))
    leads_h = sorted({requested_h, *STANDARD_LEADS_H}, reverse=True)
    return [BacktestLead(hours, hours == requested_h) for hours in leads_h]


def _get_issue_time(bulletin: DataPartition) -> str | None:
    """Return the stated issue time of a forecast, or None for any other bulletin."""
    if bulletin.partition_type == TRACK:
        track = bulletin.get_metadata(TrackMetadata)
        return track.forecast_issue_time if track.has_issue_time else None
    weather = bulletin.get_metadata(WeatherMetadata)
    return None if weather.is_observed else weather.issue_time


def find_issued_bulletin(
    bulletins: Sequence[DataPartition], time: pd.Timestamp
) -> DataPartition | None:
    """Return the newest forecast as of the local `time`. `bulletins` are in order of issue time."""
    for bulletin in reversed(bulletins):
        issue_time = _get_issue_time(bulletin)
        if issue_time and time - MAX_BULLETIN_AGE <= pd.Timestamp(issue_time) <= time:
            return bulletin
    return None
