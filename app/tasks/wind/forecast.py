"""The table and summary of a wind forecast, and the summary of a backtest."""

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.modeling.model_store import Model
from app.services.task import StoredFeature
from app.services.task_data import ForecastResult
from app.tasks.series.task import compute_coverage
from app.tasks.wind import events, metrics
from app.tasks.wind.batch import StepHorizons, WindBatch
from app.tasks.wind.columns import TYPHOON
from app.tasks.wind.dataset import StormWindInput, WindInput
from app.tasks.wind.farm import Farm, list_lagging_farms
from app.tasks.wind.intervals import IntervalModel
from app.tasks.wind.methods.base import WindEstimator
from app.tasks.wind.schemas import WindBacktestSummary, WindForecastSummary
from app.tasks.wind.storm_power import apply_storm_wind
from app.timeseries.day_arrays import DAY_MINUTES

STORM_FEATURE = StoredFeature(TYPHOON.name, "typhoon_wind_ms", "typhoon_kw")


def compute_forecast(
    model: Model, forecast_input: WindInput
) -> ForecastResult[WindForecastSummary]:
    """Return the `forecast`, its interval from `low` to `high`, and the `vendor` forecast in kW.

    If a storm changes any forecast, the table also has the columns of `STORM_FEATURE`.
    """
    batch = forecast_input.dataset.features
    rows = forecast_input.dataset.rows
    estimator = model.predictor
    assert isinstance(estimator, WindEstimator)
    model_kw = estimator.predict(batch)
    interval_model = IntervalModel.model_validate(model.card.calibration)
    values_kw = np.empty((3, len(batch)))
    storm_wind_ms = np.zeros(len(batch))
    for farm, row_indices, horizons in batch.iter_farms():
        bounds_kw = interval_model.predict_interval(farm, horizons, model_kw[row_indices])
        farm_kw = np.vstack([model_kw[row_indices], bounds_kw])
        if farm.storm_wind and estimator.applies_cut_out:
            farm_kw = apply_storm_wind(farm, horizons, farm_kw)
            storm_wind_ms[row_indices], _ = farm.storm_wind.lookup(horizons.target, horizons.origin)
        values_kw[:, row_indices] = farm_kw
    forecast_kw = values_kw[0]
    table = pd.DataFrame({"series_id": rows["subject"], "time": rows["time"]})
    table[["forecast", "low", "high"]] = values_kw.T.round(2)
    table["vendor"] = rows["vendor"]
    if (forecast_kw != model_kw).any():
        table[STORM_FEATURE.value_column] = storm_wind_ms.round(1)
        table[STORM_FEATURE.contribution_column] = (forecast_kw - model_kw).round(2)
    summary = _summarize_forecast(model, forecast_input, forecast_kw, interval_model)
    return ForecastResult(table.reset_index(drop=True), summary)


def _summarize_forecast(
    model: Model, forecast_input: WindInput, forecast_kw: FloatArray, interval_model: IntervalModel
) -> WindForecastSummary:
    batch = forecast_input.dataset.features
    times = forecast_input.dataset.rows["time"]
    farm_horizons = [(farm, horizons) for farm, _, horizons in batch.iter_farms()]
    farms = [farm for farm, _ in farm_horizons]
    calibrated_names = interval_model.with_forecasts.keys() | interval_model.without_forecasts
    ramps, cut_out_risks = _find_events(batch, forecast_kw)
    scores = model.card.scores
    return WindForecastSummary(
        series_count=len(batch.series),
        first_time=str(times.min()),
        last_time=str(times.max()),
        skipped_series=forecast_input.skipped_series,
        excludes_future_readings=forecast_input.excludes_future_readings,
        window_days=forecast_input.window_days,
        lagging_series=list_lagging_farms(farms),
        series_with_invalid_latest=[
            farm.name for farm in farms if farm.last_valid_step[-1] < farm.last_step
        ],
        lead_minutes=forecast_input.lead,
        capacity_kw={name: farm.capacity_kw for name, farm in batch.series.items()},
        correlation=round(interval_model.correlation, 3),
        ramps=ramps,
        cut_out_risks=cut_out_risks,
        series_with_estimated_capacity=[farm.name for farm in farms if farm.is_capacity_estimated],
        uncalibrated_series=[farm.name for farm in farms if farm.name not in calibrated_names],
        series_with_forecast_gaps=[
            farm.name
            for farm, horizons in farm_horizons
            if farm.external_forecasts and _has_forecast_gap(farm, horizons)
        ],
        storm_digest=(
            forecast_input.storm_digest if isinstance(forecast_input, StormWindInput) else None
        ),
        scores=metrics.HoldoutScores.model_validate(scores) if scores else None,
    )


def _has_forecast_gap(farm: Farm, horizons: StepHorizons) -> bool:
    """Return whether a target within a day has no external forecast. Many feeds end soon after."""
    first_day = horizons[horizons.lead <= farm.count_steps(DAY_MINUTES)]
    return not first_day.has_external_forecast(farm).all()


def _find_events(
    batch: WindBatch, forecast_kw: FloatArray
) -> tuple[list[events.Ramp], list[events.CutOutRisk]]:
    """Return the events of the farms whose points all start from their last reading.

    An event that ends before the newest reading of any farm is over, and is omitted.
    """
    ramps = []
    cut_out_risks = []
    for farm, row_indices, horizons in batch.iter_farms():
        if (horizons.origin == farm.last_step).all():
            steps = np.append(farm.last_step, horizons.target)
            power_kw = np.append(farm.filled_power[-1] * farm.capacity_kw, forecast_kw[row_indices])
            ramps += events.find_ramps(farm, steps, power_kw)
            cut_out_risks += events.find_cut_out_risks(farm, horizons)
    newest_time = max(farm.last_time for farm in batch.series.values())
    return events.drop_ended_events(ramps, newest_time), events.drop_ended_events(
        cut_out_risks, newest_time
    )


def summarize_backtest(
    table: pd.DataFrame, rows: pd.DataFrame, skipped_series: list[str]
) -> WindBacktestSummary:
    """Score the forecasts in `table` that have an `actual`. `rows` is their `Dataset.rows`."""
    summary = WindBacktestSummary(
        first_time=str(table["time"].min()),
        last_time=str(table["time"].max()),
        skipped_series=skipped_series,
    )
    scored = table.join(rows[["subject", "capacity", "last", "vendor"]]).dropna(subset="actual")
    if scored.empty:
        return summary
    return summary.model_copy(
        update={
            "point_count": len(scored),
            "coverage": compute_coverage(scored),
            "undated_series": sorted(rows["subject"][rows["is_undated"]].unique()),
            **dict(metrics.compute_paper_scores(scored)),
            **dict(metrics.compute_backtest_scores(scored)),
        }
    )
