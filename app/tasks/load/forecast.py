"""Load forecasts: the result table, its summary and its explanation.

Besides `series_id`, `time`, `forecast`, `low` and `high`, a stored table has these columns:

- `lead_days`: days from the day of the last reading to the row's day.
- `elapsed`: whether the time was already observed, on a partly observed day.
- `usual_peak_hour`, for daily peaks only: the hour of the maximum of the recent mean curve.
- `reported_excess_mw`, for daily peaks, only if any is positive: how far the series' reported
  peaks typically exceed the maximum of its readings.
- `outage_rate_pct` and `typhoon_mw`, only if a storm changes any row: the outage rate in the
  series' area, and the storm's part of the forecast.
"""

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.task import StoredFeature
from app.services.task_data import ForecastResult
from app.tasks.load import postprocessing
from app.tasks.load.batch import LoadBatch
from app.tasks.load.columns import TYPHOON
from app.tasks.load.dataset import FullLoadInput, LoadInput, extend_input
from app.tasks.load.feature_groups import MORNING, RECENT
from app.tasks.load.intervals import IntervalModel
from app.tasks.load.metrics import LoadScores, score_rows
from app.tasks.load.schemas import LoadBacktestSummary, LoadForecastSummary
from app.tasks.load.series import (
    MAX_LAG_DAYS,
    MIN_HISTORY_DAYS,
    LoadSeries,
    compute_daily_peaks,
    flag_festival_days,
)
from app.tasks.load.storm_forecast import apply_storms, flag_storm_origins
from app.tasks.series.task import compute_coverage

VALUE_COLUMNS = ["forecast", "low", "high"]
PEAK_HOUR_COLUMN = "usual_peak_hour"
EXCESS_COLUMN = "reported_excess_mw"
EXCESS_WINDOW_DAYS = 28
STORM_FEATURE = StoredFeature(TYPHOON.name, "outage_rate_pct", "typhoon_mw")
STORM_COLUMNS = [STORM_FEATURE.value_column, STORM_FEATURE.contribution_column]
INTERNAL_COLUMNS = ["lead_days", "elapsed", PEAK_HOUR_COLUMN, EXCESS_COLUMN, *STORM_COLUMNS]
"""The stored columns that an export omits."""
MIN_WEATHER_DAYS = 28
MIN_STORM_EFFECT = 0.03
"""A smaller change, relative to a series' mean load, is not reported in the summary."""


def forecast_load(model: Model, forecast_input: LoadInput) -> ForecastResult[LoadForecastSummary]:
    """Forecast every point of `forecast_input` in MW, with an 80% prediction interval."""
    full_input = extend_input(forecast_input)
    batch = full_input.dataset.features
    jumps_mw = postprocessing.compute_jumps_mw(batch)
    if full_input.storm_factors:
        jumps_mw[flag_storm_origins(batch)] = 0
    table = _build_table(model, full_input, jumps_mw)
    return ForecastResult(table, _summarize_forecast(model, full_input, table, jumps_mw))


def _build_table(model: Model, forecast_input: FullLoadInput, jumps_mw: FloatArray) -> pd.DataFrame:
    dataset = forecast_input.dataset
    batch = dataset.features
    predictions = model.predictor.predict(batch)
    interval_model = IntervalModel.model_validate(model.card.calibration)
    half_width = interval_model.predict_interval(dataset, predictions)
    half_width = postprocessing.widen_for_missing_weather(model, batch, predictions, half_width)
    half_width += postprocessing.compute_jump_margin(batch, predictions, jumps_mw)
    predictions, lower_bounds = postprocessing.clip_to_observations(model, batch, predictions)
    values_mw = np.array([predictions, predictions - half_width, predictions + half_width])
    outage_rates = np.zeros(len(batch))
    if storm_factors := forecast_input.storm_factors:
        values_mw, outage_rates = apply_storms(model, batch, storm_factors, values_mw)
    values_mw = values_mw.clip(lower_bounds)

    rows = dataset.rows
    table = pd.DataFrame({"series_id": rows["subject"], "time": rows["time"]})
    table[VALUE_COLUMNS] = values_mw.T.round(4)
    if (storm_mw := (values_mw[0] - predictions).round(4)).any():
        table[STORM_COLUMNS] = np.column_stack([(100 * outage_rates).round(1), storm_mw])
    table["lead_days"] = rows["lead"] - (rows["known"] > 0)
    minute_of_day = (rows["time"] - rows["time"].dt.normalize()).dt.total_seconds() / 60
    has_curves = batch.points["slot"].max() > 0
    table["elapsed"] = (rows["lead"] == 1) & (minute_of_day < rows["known"]) & has_curves
    if all(series.slot_count == 1 for series in batch.series.values()):
        peak_hours = {name: _find_peak_hour(series) for name, series in batch.series.items()}
        table[PEAK_HOUR_COLUMN] = table["series_id"].map(peak_hours)
        excess_mw = {name: _compute_reported_excess(item) for name, item in batch.series.items()}
        if any(excess_mw.values()):
            table[EXCESS_COLUMN] = table["series_id"].map(excess_mw).astype(float)
    return table.reset_index(drop=True)


def _find_peak_hour(series: LoadSeries) -> float:
    """Return the hour at which the recent mean curve peaks, or NaN without intraday readings."""
    profile = series.compute_hourly_profile(series.last_index)
    return np.nan if np.isnan(profile).all() else float(np.nanargmax(profile))


def _compute_reported_excess(series: LoadSeries) -> float:
    """Return the recent median, in MW and at least 0, of reported peak minus maximum reading.

    A reported peak may be instantaneous, while a reading is the mean of its interval.
    """
    if not series.readings or not series.reported_peaks:
        return 0
    days = np.arange(series.last_index + 1)[-EXCESS_WINDOW_DAYS:]
    maxima_mw = compute_daily_peaks(series.readings.clean_days(days))
    excess_mw = series.reported_peaks.clean_days(days) - maxima_mw
    excess_mw = excess_mw[~np.isnan(excess_mw)]
    if len(excess_mw) < MIN_HISTORY_DAYS:
        return 0
    return max(round(float(np.median(excess_mw)), 4), 0)


def _summarize_forecast(
    model: Model, forecast_input: FullLoadInput, table: pd.DataFrame, jumps_mw: FloatArray
) -> LoadForecastSummary:
    batch = forecast_input.dataset.features
    series_list = batch.series.values()
    newest_day = max(series.last_day for series in series_list)
    ids_without_weather = table["series_id"][postprocessing.flag_missing_weather(batch)].unique()
    return LoadForecastSummary(
        series_count=len(series_list),
        first_time=str(table["time"].min()),
        last_time=str(table["time"].max()),
        first_unobserved_time=str(table["time"][~table["elapsed"]].min()),
        lead_days=forecast_input.lead,
        skipped_series=forecast_input.skipped_series,
        excludes_future_readings=forecast_input.excludes_future_readings,
        window_days=forecast_input.window_days,
        calendar=forecast_input.calendar,
        lagging_series=[
            series.name for series in series_list if series.last_day < newest_day - MAX_LAG_DAYS
        ],
        series_with_invalid_latest=[
            series.name for series in series_list if _is_last_day_invalid(series)
        ],
        series_with_jump=table["series_id"][jumps_mw > 0].unique().tolist(),
        series_with_first_festival=[
            series.name for series in series_list if _is_before_first_festival(series)
        ],
        series_without_past_weather=[
            series.name for series in series_list if not _has_past_weather(series)
        ],
        series_without_future_weather=ids_without_weather.tolist(),
        scores=LoadScores.model_validate(model.card.scores) if model.card.scores else None,
        curve_digest=forecast_input.curve_digest,
        storm_digest=forecast_input.storm_digest,
        series_in_storm=_list_series_in_storm(table, forecast_input.dataset.rows),
        series_without_area=forecast_input.series_without_area,
    )


def _is_last_day_invalid(series: LoadSeries) -> bool:
    is_in_storm = series.flag_storm_slots(slice(series.last_index, series.last_index + 1)).any()
    return not series.is_valid[series.last_index] and not is_in_storm


def _list_series_in_storm(table: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    if STORM_FEATURE.contribution_column not in table:
        return []
    effect = table[STORM_FEATURE.contribution_column].abs() / rows["scale_mw"].to_numpy()
    return list(table["series_id"][effect > MIN_STORM_EFFECT].unique())


def _is_before_first_festival(series: LoadSeries) -> bool:
    """Return whether the days to forecast include a Spring Festival and the history does not."""
    is_festival = flag_festival_days(series.calendar)
    is_upcoming = is_festival[series.last_index + 1 :].any()
    return bool(is_upcoming and not (is_festival & series.is_valid).any())


def _has_past_weather(series: LoadSeries) -> bool:
    """Return whether `MIN_WEATHER_DAYS`, or half, of the valid days have a temperature."""
    weather_day_count = (series.weather.has_temperature & series.is_valid).sum()
    return bool(weather_day_count >= min(MIN_WEATHER_DAYS, series.is_valid.sum() / 2))


def explain_load(model: Model, batch: LoadBatch) -> Explanation:
    """Return SHAP values that add up to the forecast after `clip_to_observations`.

    The clipping is attributed to today's readings if there are any, and else to the recent load.
    """
    explanation = model.predictor.explain(batch)
    clipped, _ = postprocessing.clip_to_observations(model, batch, explanation.total)
    correction = clipped - explanation.total
    has_partial_day = (batch.points["known"] > 0).to_numpy()
    contributions = explanation.contributions.reindex(
        columns=list(model.card.columns), fill_value=0.0
    )
    contributions[MORNING] += correction * has_partial_day
    contributions[RECENT] += correction * ~has_partial_day
    return Explanation(explanation.baseline, contributions)


def summarize_backtest(table: pd.DataFrame, rows: pd.DataFrame) -> LoadBacktestSummary:
    """Score the backtest `table`. `rows` is the matching `Dataset.rows`."""
    scores = score_rows(rows, table["actual"].to_numpy(), table["forecast"].to_numpy())
    return LoadBacktestSummary(
        first_time=str(table["time"].min()),
        last_time=str(table["time"].max()),
        point_count=int(table["actual"].count()),
        coverage=compute_coverage(table),
        **dict(scores),
    )


def pivot_by_day(table: pd.DataFrame) -> pd.DataFrame:
    """Return one row per series and date, with a column per time of day or one `forecast`."""
    dates = table["time"].dt.normalize()
    wide = table.assign(date=dates, time_of_day=table["time"] - dates).pivot_table(
        values="forecast", index=["series_id", "date"], columns="time_of_day"
    )
    headers = (pd.Timestamp(0) + pd.TimedeltaIndex(wide.columns)).strftime("%H:%M")
    return wide.set_axis(["forecast"] if len(headers) == 1 else headers, axis=1).reset_index()
