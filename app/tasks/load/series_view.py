"""One series of a current forecast: its rows, explanations, scenarios and accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from app.core.cache import Cache
from app.core.types import FloatArray
from app.db import runs
from app.db.tables import Adjustment, Run
from app.modeling.diagnostics import to_records
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.explanations import LoadedRun, get_loaded_run
from app.tasks.load import forecast_accuracy, overload_risk, postprocessing
from app.tasks.load.batch import LoadBatch
from app.tasks.load.dataset import LoadInput
from app.tasks.load.forecast import STORM_FEATURE, VALUE_COLUMNS
from app.tasks.load.issued_forecasts import get_reported_excess
from app.tasks.load.repository import LoadRepository
from app.tasks.load.schemas import (
    AdjustmentRead,
    ExcludedPeriod,
    LoadAccuracyReport,
    LoadForecastSummary,
    OverloadStatus,
    ScoredAdjustment,
)
from app.tasks.load.series import WINDOW_DAYS, LoadSeries
from app.tasks.load.series_builder import SeriesBuilder
from app.tasks.load.task import LOAD, PEAK, LoadTask
from app.timeseries.day_arrays import to_datetime

if TYPE_CHECKING:
    from app.tasks.load.service import LatestLoadForecasts

MAX_SCORED_DAYS = 30
ADJUSTMENT_STEP = "15min"
MAX_CACHED_EXPLANATIONS = 8


@dataclass(frozen=True)
class SeriesView:
    """One series of a current forecast. A `row` argument is a position in `table`."""

    forecasts: LatestLoadForecasts
    run: Run
    series_id: str
    has_curve: bool
    """Whether the current load forecast includes the series."""
    _latest_rows: dict[date, pd.DataFrame] = field(default_factory=dict)
    _explanations: Cache = field(default_factory=lambda: Cache(MAX_CACHED_EXPLANATIONS))

    @property
    def is_peak_task(self) -> bool:
        return self.run.task == PEAK.name

    @property
    def task(self) -> LoadTask:
        return PEAK if self.is_peak_task else LOAD

    @cached_property
    def loaded_run(self) -> LoadedRun[LoadInput, LoadForecastSummary]:
        return get_loaded_run(self.forecasts.context, self.task, self.run, series=self.series_id)

    @property
    def model(self) -> Model:
        """The run's model, which the views of all its series share."""
        cache = self.forecasts.context.caches.small
        return cache.get(("model", self.run.id), lambda: self.loaded_run.model)

    @property
    def batch(self) -> LoadBatch:
        return self.loaded_run.forecast_input.dataset.features

    @cached_property
    def table(self) -> pd.DataFrame:
        """The series' forecast, with the adjustments applied."""
        return self.forecasts.issued.finalize_table(self.run, self.loaded_run.table, self.series_id)

    @cached_property
    def daily_peaks(self) -> pd.DataFrame | None:
        """For a load curve: the forecast peak of each day, at the time of the curve's maximum."""
        run = self.forecasts.peak.run
        if run is None or self.is_peak_task:
            return None
        peaks = self.forecasts.issued.read_table(run, self.series_id)
        curve = self.table.set_index("time")["forecast"]
        peak_times = curve.groupby(pd.DatetimeIndex(curve.index).normalize()).idxmax()
        peaks["time"] = peak_times.reindex(peaks["time"]).to_numpy()
        return peaks.dropna(subset="time")

    @cached_property
    def repository(self) -> LoadRepository:
        return LoadRepository(self.forecasts.snapshot, self.series_id)

    @cached_property
    def bus(self) -> pd.Series[float]:
        """The series' `name`, `limit_mw` and `reverse_limit_mw`."""
        return self.repository.buses.reindex([self.series_id]).iloc[0]

    @property
    def input_series(self) -> LoadSeries:
        """The series as it was when the forecast was issued."""
        return self.batch.series[self.series_id]

    @cached_property
    def current_series(self) -> LoadSeries:
        """The series with any data that was imported after the forecast."""
        data = self.task.open_data(self.forecasts.snapshot)
        if data.compute_digest("") == self.loaded_run.summary.history_digest:
            return self.input_series
        builder = SeriesBuilder(self.repository, self.is_peak_task, WINDOW_DAYS)
        return builder.build_series(self.series_id) or self.input_series

    @property
    def adjustments(self) -> list[Adjustment]:
        return [
            adjustment
            for adjustment in self.forecasts.issued.adjustments
            if adjustment.subject == self.series_id
        ]

    @property
    def first_adjustable_time(self) -> pd.Timestamp:
        """The first quarter hour after the last reading."""
        series = self.current_series
        end_times = to_datetime([series.last_day + 1], series.known_minutes)
        return pd.DatetimeIndex(end_times).ceil(ADJUSTMENT_STEP)[0]

    def _list_daily_runs(self) -> list[Run]:
        last_day = self._first_scored_day + timedelta(days=MAX_SCORED_DAYS - 1)
        # A run ends with its newest series, which may be days ahead of this one.
        max_end_day = last_day + timedelta(days=MAX_SCORED_DAYS)
        return runs.list_daily_forecasts(
            self.forecasts.context.db,
            self.run.territory_id,
            self.run.task,
            self._first_scored_day,
            max_end_day,
        )

    @property
    def _first_scored_day(self) -> date:
        first_day: date = (
            to_datetime(self.current_series.last_day - MAX_SCORED_DAYS + 1).item().date()
        )
        return first_day

    def _score_runs(self, daily_runs: Sequence[Run], first_day: date) -> pd.DataFrame:
        issued = self.table
        if daily_runs:
            issued = self.forecasts.issued.read_series_tables(daily_runs, self.series_id)
        issued = issued.drop_duplicates(["time", "lead_days"])
        return forecast_accuracy.join_actuals(
            issued[issued["time"] >= pd.Timestamp(first_day)], self.current_series
        )

    @cached_property
    def scored_rows(self) -> pd.DataFrame:
        """The last forecast from each origin day, with the actual load of the series' last days."""
        return self._score_runs(self._list_daily_runs(), self._first_scored_day)

    def get_latest_scored_rows(self, first_day_number: int) -> pd.DataFrame:
        """Return the `scored_rows` from `first_day_number` on, each time at its shortest lead.

        Only the forecasts that can have such a row are read.
        """
        first_day = max(to_datetime(first_day_number).item().date(), self._first_scored_day)
        if first_day not in self._latest_rows:
            daily_runs = forecast_accuracy.drop_superseded_runs(self._list_daily_runs(), first_day)
            rows = self._score_runs(daily_runs, first_day)
            self._latest_rows[first_day] = forecast_accuracy.select_shortest_lead(rows)
        return self._latest_rows[first_day]

    @property
    def risk(self) -> pd.Series[Any]:
        """The series' row of `LatestLoadForecasts.overload_risks`."""
        risks = self.forecasts.overload_risks
        return risks[risks["series_id"] == self.series_id].iloc[0]

    @property
    def last_day_rows(self) -> pd.DataFrame:
        """The scored rows of the last complete day, each at its shortest lead."""
        rows = forecast_accuracy.select_shortest_lead(self.scored_rows)
        last_day = pd.Timestamp(to_datetime([self.current_series.last_day])[0])
        is_last_day: pd.Series[bool] = rows["time"].dt.normalize() == last_day
        return rows[is_last_day]

    @property
    def default_row(self) -> int:
        """The row of maximum flow on the day of highest risk, or without a limit on day 1."""
        risk = self.risk
        table = self.table
        if risk["status"] == OverloadStatus.OVER_NOW:
            return self.find_nearest_row(
                risk["time"].normalize() if self.is_peak_task else risk["time"]
            )
        if pd.isna(risk["chance"]):
            return int(table["forecast"].where(table["lead_days"] == 1).argmax())
        flow_mw = -table["forecast"] if risk["reverse"] else table["forecast"]
        is_risk_day = table["time"].dt.normalize() == risk["time"].normalize()
        if not self.is_peak_task:
            is_risk_day &= table["time"] >= risk["time"]
        return int(flow_mw.where(is_risk_day & ~table["elapsed"]).fillna(-np.inf).argmax())

    def find_nearest_row(self, time: pd.Timestamp) -> int:
        return int((self.table["time"] - time).abs().argmin())

    def find_excluded_periods(self) -> pd.DataFrame:
        return forecast_accuracy.find_excluded_periods(self.repository, self.current_series)

    def explain_row(self, row: int) -> Explanation:
        return self._explanations.get(row, lambda: self.loaded_run.explain([row], self.model))

    def get_feature_values(self, row: int) -> pd.Series[float]:
        values = self.batch.take(np.array([row])).to_frame(list(self.model.card.columns)).iloc[0]
        for feature in self.loaded_run.stored_features:
            values[feature.name] = self.table[feature.value_column].iloc[row]
        return values

    def find_daily_peak(self, row: int) -> pd.DataFrame | None:
        """Return the one row of `daily_peaks` whose time is that of `row`, if it is a forecast."""
        point = self.table.iloc[row]
        if self.daily_peaks is None or point["elapsed"] or point["forecast"] < 0:
            return None
        peak = self.daily_peaks[self.daily_peaks["time"] == point["time"]]
        return peak if len(peak) else None

    def compute_overload_probability(self, table: pd.DataFrame, row: int) -> float:
        """Return the probability that `row` of `table` exceeds its limit, or NaN with no limit.

        At the time of a day's peak it is the probability of that peak, as in the bus list.
        """
        point = table.iloc[[row]]
        if (peak := self.find_daily_peak(row)) is not None:
            change_mw = table["forecast"][row] - self.table["forecast"][row]
            point = peak.assign(**{name: peak[name] + change_mw for name in VALUE_COLUMNS})
        reverse = table["forecast"][row] < 0
        limits = pd.Series(
            {self.series_id: self.bus["reverse_limit_mw" if reverse else "limit_mw"]}
        )
        risks = overload_risk.compare_with_limits(point, limits, reverse=reverse)
        return float(risks["chance"].iloc[0])

    def forecast_scenario(self, offset_c: float) -> pd.DataFrame:
        """Return `table` as it would be with each day after the last complete one warmer."""

        def get_offsets_c(series: LoadSeries) -> FloatArray:
            return np.where(np.arange(len(series.values)) > series.last_index, offset_c, 0.0)

        predictor = self.model.predictor
        shifted_batch = postprocessing.shift_temperature(self.batch, get_offsets_c)
        change_mw = predictor.predict(shifted_batch) - predictor.predict(self.batch)
        if STORM_FEATURE.value_column in self.table:
            change_mw *= 1 - self.table[STORM_FEATURE.value_column].to_numpy() / 100
        change_mw = np.where(self.table["elapsed"], 0.0, change_mw)
        if self.is_peak_task and self.has_curve:
            curve = self.forecasts.get_series_view(self.series_id, LOAD.name)
            days = curve.table["time"].dt.normalize()
            maxima_mw, scenario_maxima_mw = (
                self.table["time"].map(table["forecast"].groupby(days).max()).to_numpy()
                for table in (curve.table, curve.forecast_scenario(offset_c))
            )
            excess_mw = get_reported_excess(self.table).to_numpy()
            # A peak that was not issued with this curve keeps its own model's change.
            is_curve_maximum = np.isclose(self.table["forecast"], maxima_mw + excess_mw)
            curve_change_mw: FloatArray = scenario_maxima_mw - maxima_mw
            change_mw = np.where(is_curve_maximum, curve_change_mw, change_mw)
        return self.table.assign(**{name: self.table[name] + change_mw for name in VALUE_COLUMNS})

    def build_accuracy_report(self) -> LoadAccuracyReport:
        """Unlike the page, the report lists the excluded periods of the whole history."""
        series = SeriesBuilder(self.repository, self.is_peak_task).build_series(self.series_id)
        periods = forecast_accuracy.find_excluded_periods(
            self.repository, series or self.current_series
        )
        period_records = to_records(periods.assign(reason=periods["reason"].map(str)))
        scored_adjustments = [
            ScoredAdjustment(
                **dict(AdjustmentRead.from_record(adjustment)),
                **dict(forecast_accuracy.score_adjustment(adjustment, self.scored_rows)),
            )
            for adjustment in self.adjustments
        ]
        return LoadAccuracyReport(
            **dict(forecast_accuracy.compute_accuracy(self.scored_rows)),
            adjustments=scored_adjustments,
            excluded_periods=[ExcludedPeriod.model_validate(record) for record in period_records],
        )
