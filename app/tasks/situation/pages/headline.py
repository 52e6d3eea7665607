"""The headline of a storm's counts and restoration times. Forecast values are set in italics."""

from datetime import datetime, timedelta

import pandas as pd

from app.i18n import tr
from app.tasks.outage.presentation.headline import format_approximate_range
from app.tasks.restoration.schemas import AreaRow
from app.tasks.situation.estimates.presentation import round_up_to_hour
from app.tasks.situation.phase import CountTotals, Phase
from app.tasks.situation.status import StormStatus
from app.ui import formatting, widgets
from app.ui.navigation import Component
from app.ui.severity import SeverityLevel
from app.ui.widgets import Statistic

HEADLINE_ID = "live-headline"
MAX_COUNT_AGE = timedelta(hours=2)
MIN_FURTHER_RISE = 1.05
"""The forecast peak is shown if it exceeds the counted peak by this factor."""


def format_expected_time(time: datetime | None) -> str:
    """Format `time` rounded up to the hour, as in a published estimate."""
    if time is None or pd.isna(time):
        return formatting.BLANK
    return formatting.format_short_datetime(round_up_to_hour(time))


def format_time_range(early: datetime | None, late: datetime | None) -> str:
    if early is None:
        return ""
    end = format_expected_time(late) if late else tr("over 90 days")
    return formatting.format_range(formatting.format_short_datetime(early.replace(minute=0)), end)


def describe_expected_time(row: AreaRow, percent: int) -> Statistic:
    """Describe the forecast time until `percent` (90 or 99) of the peak is restored."""
    time, early, late = (
        getattr(row, f"restored_{percent}_{name}") for name in ("at", "early", "late")
    )
    interval = format_time_range(early, late)
    return Statistic(
        format_expected_time(time),
        tr("{percent}% restored (forecast)", percent=percent),
        tr("80% range: {range}", range=interval) if interval else "",
        is_forecast=True,
    )


def select_next_percent(row: AreaRow) -> int:
    """Return 90, or 99 once 90% of the peak is restored and no more outages are forecast."""
    is_restored = (row.restored_share or 0) >= 0.9 and row.peak <= (row.counted_peak or 0) + 1
    return 99 if is_restored else 90


def list_count_statistics(totals: CountTotals, phase: Phase) -> list[Statistic]:
    # Rounding must not show 100% while customers are out.
    restored_share = formatting.format_probability(totals.restored_share)
    return [
        Statistic(
            formatting.format_count(totals.out_now),
            tr("Out at the last count") if phase is Phase.CLOSED else tr("Customers out now"),
            tr("counted {time}", time=formatting.format_short_datetime(totals.counted_at)),
        ),
        Statistic(
            formatting.format_count(totals.peak),
            tr("Peak so far") if phase is Phase.UNDER_WAY else tr("Peak outages"),
            formatting.format_short_datetime(totals.peak_at),
        ),
        Statistic(
            restored_share if totals.out_now or not totals.peak else "100%",
            tr("Restored"),
            formatting.format_customers(totals.peak - totals.out_now),
        ),
    ]


def build_headline(status: StormStatus, sites: pd.DataFrame | None = None) -> Component:
    """Build the newest counts, even if the restoration forecast has yet to include them.

    `sites` is `LiveView.sites`, of which those that are out are counted.
    """
    totals = status.totals
    measured = list_count_statistics(totals, status.phase) if totals else []
    summary = status.restoration_summary
    if summary is None or status.phase is Phase.CLOSED:
        return widgets.build_headline(measured, id=HEADLINE_ID)
    total = summary.total
    forecast = [describe_expected_time(total, select_next_percent(total))]
    if totals is None:
        forecast = [_describe_peak(total), *forecast]
    elif status.phase is not Phase.RESTORING and total.peak > MIN_FURTHER_RISE * totals.peak:
        forecast.insert(0, _describe_peak(total))
        if totals.out_now >= totals.peak:  # The counted peak only repeats the first statistic.
            measured = measured[:1]
    if summary.counted_at and sites is not None and not sites.empty:
        measured.append(_describe_sites(sites))
    return widgets.build_headline([*measured, *forecast], id=HEADLINE_ID)


def _describe_sites(sites: pd.DataFrame) -> Statistic:
    out_count = int(sites["is_out"].sum())
    return Statistic(
        formatting.format_count(out_count),
        tr("Sites probably out"),
        tr("of {count:,} critical sites", count=len(sites)),
        SeverityLevel.CRITICAL if out_count else None,
    )


def _describe_peak(row: AreaRow) -> Statistic:
    interval = format_approximate_range(row.peak_low, row.peak_high)
    return Statistic(
        formatting.format_customers(row.peak),
        tr("Forecast peak"),
        tr("80% range: {range}", range=interval),
        is_forecast=True,
    )
