"""Compares a published estimate with the counts that have come since."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from app.core.parameters import AreaLevel
from app.tasks.restoration.curves import find_last_crossing
from app.tasks.restoration.outlook import MIN_PEAK
from app.tasks.restoration.work_clock import HOUR
from app.tasks.situation.estimates.schemas import AreaEstimate, AreaReview, ReviewStatus
from app.tasks.storms.areas import group_segments, list_levels
from app.tasks.storms.live_counts import LiveCounts

REMAINING_SHARE = 0.1


def summarize_counts(counts: LiveCounts, level: AreaLevel) -> pd.DataFrame:
    """Return one row per area, indexed by its name. The storm must have live counts.

    The columns are `customers` and those of `summarize_history`, which are missing for an area
    that has never been counted.
    """
    segments = counts.repository.segments
    areas = group_segments(segments, level)
    has_count = areas.sum(counts.read_state(counts.times[-1])["out_now"].notna()) > 0
    table = summarize_history(counts.sum_by_area(areas).loc[:, has_count]).reindex(areas.names)
    return table.assign(customers=areas.sum(segments["customers"]))


def summarize_history(history: pd.DataFrame) -> pd.DataFrame:
    """Summarize each column of `history`, which holds an area's customers out by time.

    The result has `out_now`, `peak`, `restored_share` and `restored_90_at`: the time from which
    the count has stayed at or under a tenth of the peak, if it has.
    """
    values = np.nan_to_num(history.to_numpy(np.float64).T)
    start = history.index[0]
    peak = values.max(axis=1)
    hours = find_last_crossing(
        values, np.asarray((history.index - start) / HOUR), REMAINING_SHARE * peak
    )
    elapsed = pd.to_timedelta(np.where(np.isfinite(hours), hours * 60, np.nan).round(), "min")
    columns = {
        "out_now": values[:, -1],
        "peak": peak,
        "restored_share": 1 - values[:, -1] / np.where(peak > 0, peak, np.nan),
        "restored_90_at": start + elapsed,
    }
    return pd.DataFrame(columns, history.columns)


@dataclass(frozen=True)
class Actuals:
    """What has happened in the areas of one level. Times are local."""

    areas: pd.DataFrame
    """The result of `summarize_counts`, or empty."""
    counted_at: datetime | None
    has_storm_passed: bool
    """Until it has, a low count may still rise, so it is no restoration."""

    @classmethod
    def read(cls, counts: LiveCounts, level: AreaLevel, has_storm_passed: bool) -> Self:
        if not counts.storm.live_counts or level not in list_levels(counts.repository.segments):
            return cls(pd.DataFrame(), None, has_storm_passed)
        areas = summarize_counts(counts, level).dropna(subset="peak")
        return cls(areas, counts.times[-1], has_storm_passed)

    @cached_property
    def _results(self) -> dict[str, tuple[float, pd.Timestamp]]:
        """Each area's peak and `restored_90_at`."""
        results = zip(self.areas["peak"], self.areas["restored_90_at"], strict=True)
        return dict(zip(self.areas.index, results, strict=True))

    def review_estimate(
        self, estimate: AreaEstimate, published_at: datetime, now: datetime
    ) -> AreaReview:
        if self.counted_at is None or estimate.area not in self._results:
            status = ReviewStatus.NOT_YET_REACHED
            if self.has_storm_passed or estimate.customers_out_now is not None:
                status = ReviewStatus.NO_COUNTS
            return AreaReview(**dict(estimate), status=status)
        peak, restored_at = self._results[estimate.area]
        if self.has_storm_passed and peak < MIN_PEAK:
            return AreaReview(**dict(estimate), status=ReviewStatus.NO_OUTAGE)
        if self.has_storm_passed and pd.notna(restored_at):
            return _score_estimate(estimate, restored_at.to_pydatetime())
        # The clock does not apply to a drill, whose times had passed when they were published.
        deadline = estimate.restored_90_at
        is_overdue = deadline <= self.counted_at or published_at < deadline < now
        status = ReviewStatus.OVERDUE if is_overdue else ReviewStatus.NOT_YET_REACHED
        return AreaReview(**dict(estimate), status=status)


def _score_estimate(estimate: AreaEstimate, actual_at: datetime) -> AreaReview:
    late = estimate.restored_90_late or actual_at
    return AreaReview(
        **dict(estimate),
        status=ReviewStatus.REACHED,
        actual_at=actual_at,
        error_hours=round((estimate.restored_90_at - actual_at) / HOUR, 1),
        forecast_error_hours=round((estimate.forecast_at - actual_at) / HOUR, 1),
        is_within_range=estimate.restored_90_early <= actual_at <= late,
    )
