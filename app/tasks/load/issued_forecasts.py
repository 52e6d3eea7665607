"""Stored forecasts as every page, route and export presents them.

Adjustments are applied, and daily peaks are reconciled with their load curves, on reading. A stored
run never changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.db import adjustments, runs
from app.db.tables import Adjustment, Run
from app.services.snapshot import Snapshot
from app.tasks.load.forecast import EXCESS_COLUMN, PEAK_HOUR_COLUMN, VALUE_COLUMNS
from app.tasks.load.repository import LOAD_READINGS, LoadRepository
from app.tasks.load.schemas import LoadForecastSummary
from app.tasks.load.series_builder import allows_reverse_flow

CURVE_TASK_NAME = "load"
CURVE_ALIGNMENT = "curve_alignment"
ADJUSTMENT = "adjustment"
DAY_KEY = ["series_id", "time", "lead_days"]
"""Matches a daily peak with the curve of its day, if both have the same origin day."""


def list_adjustments(snapshot: Snapshot) -> list[Adjustment]:
    """Return the territory's load adjustments that have not been withdrawn, oldest first."""
    return adjustments.list_active_adjustments(snapshot.db, snapshot.territory.id, LOAD_READINGS)


def has_adjusted_rows(table: pd.DataFrame) -> bool:
    """Return whether any adjustment affected `table`, a result of `IssuedForecasts.read_table`."""
    return bool((table["reason"] != "").any())


def get_reported_excess(peaks: pd.DataFrame) -> pd.Series[float]:
    """Return the `EXCESS_COLUMN` of `peaks`, with 0 for the rows of a run that has none."""
    return peaks.reindex(columns=[EXCESS_COLUMN])[EXCESS_COLUMN].fillna(0)


def split_revisions(stored: pd.DataFrame, issued: pd.DataFrame) -> pd.DataFrame:
    """Split the change in MW from `stored` to its finalized table `issued`, a column per cause."""
    changes_mw = {
        CURVE_ALIGNMENT: issued["model_forecast"] - stored["forecast"],
        ADJUSTMENT: issued["forecast"] - issued["model_forecast"],
    }
    return pd.DataFrame(changes_mw).round(4)


@dataclass(frozen=True)
class Changes:
    """The adjustments of each row of a table. Percentages apply before changes in MW."""

    factors: FloatArray
    offsets_mw: FloatArray
    reasons: pd.Series[str]
    """Joined, or an empty string."""


def compute_changes(table: pd.DataFrame, active_adjustments: Sequence[Adjustment]) -> Changes:
    """Return the combined effect of `active_adjustments` on `table`.

    An elapsed row is a reading, and is not affected. A daily peak is affected if the period covers
    its typical hour or, if that is NaN, any part of its day.
    """
    row_start = table["time"]
    row_end = table["time"]
    if PEAK_HOUR_COLUMN in table:
        peak_hour = table[PEAK_HOUR_COLUMN] + 0.5
        row_start = table["time"] + pd.to_timedelta(peak_hour.fillna(0), "h")
        row_end = table["time"] + pd.to_timedelta(peak_hour.fillna(23.99), "h")
    factors = np.ones(len(table))
    offsets_mw = np.zeros(len(table))
    reasons = np.full(len(table), "", object)
    first_time = row_start.min()
    last_time = row_end.max()
    overlapping = [
        item for item in active_adjustments if item.end > first_time and item.start <= last_time
    ]
    rows_by_series = table.groupby("series_id", observed=True).indices if overlapping else {}
    starts = row_start.to_numpy()
    ends = row_end.to_numpy()
    is_elapsed = table["elapsed"].to_numpy()
    for adjustment in overlapping:
        rows = np.asarray(rows_by_series.get(adjustment.subject, []), np.intp)
        is_affected = ends[rows] >= np.datetime64(adjustment.start)
        is_affected &= starts[rows] < np.datetime64(adjustment.end)
        rows = rows[is_affected & ~is_elapsed[rows]]
        if adjustment.is_percentage:
            factors[rows] *= 1 + adjustment.change / 100
        else:
            offsets_mw[rows] += adjustment.change
        reasons[rows] += np.where(reasons[rows] == "", adjustment.reason, f"; {adjustment.reason}")
    return Changes(factors, offsets_mw, pd.Series(reasons, table.index, "str"))


def _find_daily_maxima(curves: pd.DataFrame, peaks: pd.DataFrame) -> pd.DataFrame:
    """Return the maxima of the adjusted `curves` for each row of `peaks`, or NaN without a curve.

    `elapsed` is 1 if the maximum is a reading, and `has_readings` if any row of the day is.
    """
    key = [*DAY_KEY, "run_index"] if "run_index" in peaks else DAY_KEY
    days = curves.assign(time=curves["time"].dt.normalize()).groupby(key)
    maxima = days[[*VALUE_COLUMNS, "model_forecast"]].max()
    maxima["elapsed"] = curves["elapsed"][days["forecast"].idxmax()].to_numpy()
    maxima["has_readings"] = days["elapsed"].any()
    return peaks[key].join(maxima.astype(float), on=key)


@dataclass(frozen=True)
class IssuedForecasts:
    """Reads a territory's stored load and peak forecasts, with its active adjustments."""

    snapshot: Snapshot
    """The current snapshot."""
    adjustments: list[Adjustment]
    _reverse_flow_by_series: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def load(cls, snapshot: Snapshot) -> Self:
        return cls(snapshot, list_adjustments(snapshot))

    def read_table(self, run: Run, series_id: str | None = None) -> pd.DataFrame:
        """Return the result of `finalize_table` for the rows of `series_id`, or for all rows."""
        row_filter = {"series_id": [series_id]} if series_id else None
        table = runs.read_result(self.snapshot.db, run, row_filter)
        return self.finalize_table(run, table, series_id)

    def read_series_tables(self, issued_runs: Sequence[Run], series_id: str) -> pd.DataFrame:
        """Return the concatenated results of `read_table` for one series and runs of one task."""
        row_filter = {"series_id": [series_id]}
        table = runs.read_results(self.snapshot.db, issued_runs, row_filter)
        adjusted = self._apply_adjustments(table)
        curve_runs = {
            index: curve_run
            for index, run in enumerate(issued_runs)
            if (curve_run := self._find_curve_run(run))
        }
        if curve_runs:
            curves = runs.read_results(self.snapshot.db, list(curve_runs.values()), row_filter)
            curves["run_index"] = np.array(list(curve_runs))[curves["run_index"]]
            adjusted = self._reconcile_with_curves(table, adjusted, self._apply_adjustments(curves))
        return adjusted.drop(columns="run_index")

    def finalize_table(
        self, run: Run, table: pd.DataFrame, series_id: str | None = None
    ) -> pd.DataFrame:
        """Adjust `table`, which has stored rows of `run`, all of `series_id` if that is set.

        The added columns are `model_forecast`, the value without adjustments, and `reason`.
        """
        adjusted = self._apply_adjustments(table)
        curve_run = self._find_curve_run(run)
        if curve_run is None:
            return adjusted
        return self._reconcile_with_curves(table, adjusted, self.read_table(curve_run, series_id))

    def _reconcile_with_curves(
        self, table: pd.DataFrame, adjusted: pd.DataFrame, curves: pd.DataFrame
    ) -> pd.DataFrame:
        """Replace the rows of `adjusted`, from the stored peaks `table`, that have a curve."""
        maxima = _find_daily_maxima(curves, table)
        has_curve = maxima["forecast"].notna()
        if has_curve.any():
            adjusted.loc[has_curve] = self._reconcile_peaks(table[has_curve], maxima[has_curve])
        return adjusted

    def _find_curve_run(self, run: Run) -> Run | None:
        """Return the load forecast that was made from the same data as the peak forecast `run`."""
        summary = LoadForecastSummary.model_validate(run.summary)
        # A forecast with an explicit method is an experiment, and shows that method's own values.
        if summary.curve_digest is None or run.options.get("method"):
            return None
        summary_values = {"history": summary.curve_digest, "lead_days": summary.lead_days}
        curve_runs = runs.list_issued_forecasts(
            self.snapshot.db, run.territory_id, CURVE_TASK_NAME, "", summary_values
        )
        matching_runs = (
            curve_run
            for curve_run in curve_runs
            if curve_run.summary.get("storm_digest") == summary.storm_digest
        )
        return next(matching_runs, None)

    def _allows_reverse_flow(self, series_id: str) -> bool:
        if series_id not in self._reverse_flow_by_series:
            repository = LoadRepository(self.snapshot, series_id)
            self._reverse_flow_by_series[series_id] = allows_reverse_flow(repository, series_id)
        return self._reverse_flow_by_series[series_id]

    def _apply_adjustments(self, table: pd.DataFrame) -> pd.DataFrame:
        changes = compute_changes(table, self.adjustments)
        values = table[VALUE_COLUMNS].mul(changes.factors, axis=0)
        values = values.add(changes.offsets_mw, axis=0).round(4)
        # A later forecast may be lower than the one against which an adjustment was validated.
        is_negative = (changes.offsets_mw < 0) & (values["low"] < 0)
        for series_id in table["series_id"][is_negative].unique():
            if not self._allows_reverse_flow(series_id):
                is_clipped = is_negative & (table["series_id"] == series_id)
                values.loc[is_clipped] = values[is_clipped].clip(lower=0)
        columns = {name: values[name] for name in VALUE_COLUMNS}
        return table.assign(**columns, model_forecast=table["forecast"], reason=changes.reasons)

    def _reconcile_peaks(self, peaks: pd.DataFrame, maxima: pd.DataFrame) -> pd.DataFrame:
        """Make the stored `peaks` consistent with `maxima`, a result of `_find_daily_maxima`.

        A peak is the maximum of its adjusted curve, plus the excess of the series' reported peaks
        unless the curve has no load. It keeps the width of its own interval, except on a partly
        observed day.
        """
        excess_mw = get_reported_excess(peaks)
        maxima = maxima.assign(
            **{
                name: (maxima[name] + excess_mw.where(maxima[name] > 0, 0)).round(4)
                for name in (*VALUE_COLUMNS, "model_forecast")
            }
        )
        is_today = maxima["has_readings"] == 1
        shift_mw = maxima["forecast"] - peaks["forecast"]
        values = {
            name: (peaks[name] + shift_mw).mask(is_today, maxima[name]).round(4)
            for name in VALUE_COLUMNS
        }
        values["low"] = values["low"].mask((values["low"] < 0) & (maxima["low"] >= 0), 0)
        changes = compute_changes(peaks.assign(**{PEAK_HOUR_COLUMN: np.nan}), self.adjustments)
        return peaks.assign(
            **values,
            elapsed=maxima["elapsed"] == 1,
            model_forecast=maxima["model_forecast"],
            reason=changes.reasons.where(maxima["forecast"] != maxima["model_forecast"], ""),
        )
