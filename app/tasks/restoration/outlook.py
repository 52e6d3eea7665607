"""`Outlook`: a forecast's curves summed by area, with intervals and restoration times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.errors import AppError
from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.restoration.curves import KNOTS, Curves, find_last_crossing, interpolate_knots
from app.tasks.restoration.intervals import IntervalModel
from app.tasks.restoration.work_clock import HOUR, WorkClock
from app.tasks.storms.areas import Areas

PERCENTS = (50, 90, 99)
AREAS_PER_BLOCK = 10_000
MIN_PEAK = 0.5
"""An area with a lower peak has no outage to restore."""
MAX_CURVE_ROWS = 5_000_000
TOTAL_CURVE_KEY = "total_curve"
"""In `attrs`, the sum of a whole forecast table's curves at `KNOTS`. A subset inherits it."""

type Array = NDArray[np.floating]


@dataclass(frozen=True)
class AreaCurves:
    """Consecutive areas. Each curve has shape (areas, knots)."""

    areas: slice
    forecast: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Outlook:
    table: pd.DataFrame
    """One row per segment: `customers`, `out_now`, `peak` and the fields of `Curves`."""
    clock: WorkClock
    interval_model: IntervalModel
    storm_total: float
    """The sum of `total_out` over the whole storm, of which `table` may be a part."""
    total_curve: list[float] | None = None
    """The sum of the curves of `table`, if it is already known."""

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, clock: WorkClock, interval_model: IntervalModel
    ) -> Self:
        return cls(table, clock, interval_model, float(table["total_out"].sum()))

    def select_rows(self, rows: NDArray[np.intp]) -> Self:
        """Return the outlook of the segments at the distinct, ascending positions `rows`."""
        if len(rows) == len(self.table):
            return self
        return replace(self, table=self.table.iloc[rows], total_curve=None)

    @cached_property
    def curves(self) -> Curves:
        return Curves.from_frame(self.table)

    def iter_forecasts(self, areas: Areas) -> Iterator[tuple[slice, Array]]:
        """Yield blocks of areas with their curves, so that a million areas need little memory."""
        area_count = len(areas.names)
        if area_count == 1 and self.total_curve:
            yield slice(0, 1), np.array([self.total_curve], np.float32)
            return
        order = np.argsort(areas.indices, kind="stable")
        sorted_indices = areas.indices[order]
        for start in range(0, area_count, AREAS_PER_BLOCK):
            stop = min(start + AREAS_PER_BLOCK, area_count)
            rows = slice(*np.searchsorted(sorted_indices, [start, stop]))
            curves = self.curves[order[rows]]
            yield slice(start, stop), curves.sum_by_area(sorted_indices[rows] - start, stop - start)

    def _iter_curves(self, areas: Areas) -> Iterator[AreaCurves]:
        customers = areas.sum(self.table["customers"])[:, None].astype(np.float32)
        out_now = areas.sum(self.table["out_now"]).astype(np.float32)
        for block, forecast in self.iter_forecasts(areas):
            low, high = self.interval_model.predict_bounds(
                forecast, KNOTS.astype(np.float32), out_now[block], self.storm_total
            )
            high = high.clip(max=customers[block]).clip(min=forecast)
            yield AreaCurves(block, forecast, low, high)

    def evaluate(self, areas: Areas, times: pd.DatetimeIndex) -> dict[str, FloatArray]:
        """Return `forecast`, `low` and `high` at `times`, each of shape (areas, times)."""
        work_hours = self.clock.to_work_hours(times)
        blocks = list(self._iter_curves(areas))
        return {
            name: np.vstack(
                [interpolate_knots(getattr(block, name), work_hours) for block in blocks]
            )
            for name in ("forecast", "low", "high")
        }

    def build_curve_table(self, areas: Areas, lead: pd.Timedelta) -> pd.DataFrame:
        """Return `area, time, forecast, low, high` at each whole hour after the origin."""
        origin = self.clock.origin
        times = pd.date_range(origin.floor("h") + HOUR, origin + lead, freq="h", unit="s")
        if len(times) * len(areas.names) > MAX_CURVE_ROWS:
            text = LazyText(
                "These curves would have {rows:,} rows, and the limit is {limit:,}. "
                "Choose larger areas or a shorter lead.",
                rows=len(times) * len(areas.names),
                limit=MAX_CURVE_ROWS,
            )
            raise AppError("too_many_rows", text)
        keys = pd.MultiIndex.from_product([areas.names, times], names=["area", "time"])
        columns = {name: values.ravel() for name, values in self.evaluate(areas, times).items()}
        return keys.to_frame(index=False).assign(**columns).round(dict.fromkeys(columns, 2))

    def build_area_table(self, areas: Areas, counts: pd.DataFrame | None) -> pd.DataFrame:
        """Return one row per area, with the columns of `AreaRow`.

        `counts` is from `LiveCounts.sum_by_area`. Without it, an area's counted peak is the sum of
        its segments' peaks, and a time that has passed is missing.
        """
        has_count = areas.sum(self.table["out_now"].notna()) > 0
        out_now = areas.sum(self.table["out_now"])
        counted_peak = areas.sum(self.table["peak"])
        if counts is not None and len(counts):
            counted_peak = counts.max().fillna(0).to_numpy(np.float64)
        blocks = [
            self._describe_block(block, counted_peak[block.areas], counts)
            for block in self._iter_curves(areas)
        ]
        measured = {
            "customers_out_now": out_now.round(2),
            "counted_peak": counted_peak.round(2),
            "restored_share": 1 - out_now / np.where(counted_peak > 0, counted_peak, np.nan),
        }
        return pd.concat(blocks, ignore_index=True).assign(
            area=areas.names,
            customers=areas.sum(self.table["customers"]),
            **{name: np.where(has_count, values, np.nan) for name, values in measured.items()},
        )

    def _describe_block(
        self, block: AreaCurves, counted_peak: FloatArray, counts: pd.DataFrame | None
    ) -> pd.DataFrame:
        # A bound's curve has its own peak, unless a higher one has been counted.
        peak, peak_low, peak_high = (
            _find_peak(curve, counted_peak) for curve in (block.forecast, block.low, block.high)
        )
        table = pd.DataFrame({"peak": peak, "peak_low": peak_low, "peak_high": peak_high}).round(2)
        for percent in PERCENTS:
            fraction = 1 - percent / 100
            passed_h = self._find_passed_hours(counts, block.areas, fraction * peak)
            expected_h = self._find_hours(block.forecast, fraction * peak, passed_h)
            # Less damage is also repaired faster, which a scaled curve's own peak would cancel out.
            low_thresholds = np.minimum(
                fraction * np.sqrt(peak * peak_low), fraction**0.5 * peak_low
            )
            early_h = self._find_hours(block.low, low_thresholds, passed_h)
            late_h = self._find_hours(block.high, fraction * peak_high, passed_h)
            table[f"restored_{percent}_at"] = self._to_times(expected_h, peak)
            table[f"restored_{percent}_early"] = self._to_times(np.fmin(early_h, expected_h), peak)
            table[f"restored_{percent}_late"] = self._to_times(np.maximum(late_h, expected_h), peak)
        return table

    def _find_passed_hours(
        self, counts: pd.DataFrame | None, areas: slice, thresholds: FloatArray
    ) -> FloatArray:
        """Return the hours, at most 0, since which `counts` are under `thresholds` in `areas`."""
        if counts is None or counts.empty:
            return np.full(len(thresholds), np.nan)
        count_hours = np.asarray((pd.DatetimeIndex(counts.index) - self.clock.origin) / HOUR)
        values = np.nan_to_num(counts.iloc[:, areas].to_numpy(np.float64).T)
        return find_last_crossing(values, count_hours, thresholds).clip(max=0)

    def _find_hours(self, curve: Array, thresholds: FloatArray, passed_h: FloatArray) -> FloatArray:
        """Return the hours until `curve` is under `thresholds`, or `passed_h` if it is already."""
        crossings = find_last_crossing(curve, KNOTS, thresholds)
        return np.where(np.isnan(crossings), passed_h, self.clock.to_hours(crossings))

    def _to_times(self, hours: FloatArray, peak: FloatArray) -> NDArray[np.datetime64]:
        minutes: FloatArray = np.where(peak >= MIN_PEAK, hours * 60, np.nan)
        offsets = np.asarray(np.rint(minutes), "timedelta64[m]")
        return np.asarray(self.clock.origin.to_datetime64() + offsets, "datetime64[s]")


def _find_peak(curve: Array, counted_peak: FloatArray) -> FloatArray:
    forecast_peak: FloatArray = curve.max(axis=1).astype(np.float64)
    return np.maximum(forecast_peak, counted_peak)
