"""Turns a model's outage rates into the forecast table and its summary."""

import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from app.core.errors import AppError
from app.core.parameters import InputSource
from app.core.schema import Schema
from app.core.types import FloatArray
from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.task_data import ForecastResult
from app.tasks.outage.dataset import OutageInput
from app.tasks.outage.ensemble import Ensemble, compute_counts
from app.tasks.outage.features import (
    TRACK_WIND,
    WINDS,
    has_weather,
    select_model_features,
    select_primary_winds,
)
from app.tasks.outage.fragility_curve import PRIOR_SLOPE
from app.tasks.outage.intervals import SEVERE_SHARE, IntervalModel
from app.tasks.outage.perturbations import WeatherUncertainty
from app.tasks.outage.schemas import (
    OutageSummary,
    UntrainableReason,
    WindExtrapolation,
)
from app.tasks.outage.warnings import UNTRAINABLE_MESSAGES
from app.tasks.outage.wind_basis import WindBasis, find_origin
from app.tasks.storms.schemas import WindOrigin

BATCH_SIZE = 50_000
PREDICTION_THREAD_COUNT = 2
"""One thread prepares a batch while the trees of another use all cores."""
MODEL_OUTPUT_COLUMNS = ("share", "customers_out", "low", "high", "chance_severe")


class Calibration(Schema):
    """The `calibration` of an outage model's card."""

    interval_model: Annotated[IntervalModel | None, Field(alias="errors")]
    reported_ratio: float
    """The reported counts over the same counts capped at each cell's customers."""
    max_mean_wind_ms: Annotated[dict[str, float], Field(alias="strongest_mean_ms")]
    """For each wind, the maximum over storms of its mean over cells."""
    storm_counts: dict[WindOrigin, int] = Field(default_factory=dict)
    """The number of storms by the origin of their wind. A model of release 0.1.0 has no entries."""
    converted_storm_count: int = 0
    conversion_log_std: float = 0
    """The root mean square over all storms of the error of their wind's conversion."""

    @classmethod
    def fit(cls, dataset: Dataset, held_out: FloatArray) -> Self:
        rows = dataset.rows
        winds = dataset.features[select_primary_winds(dataset.features)]
        max_means = winds.groupby(rows["subject"]).mean().max().dropna()
        storms = rows.drop_duplicates("subject")
        return cls(
            storm_counts=Counter(storms["wind_origin"].dropna()),
            converted_storm_count=int((storms["conversion_log_std"] > 0).sum()),
            conversion_log_std=math.sqrt((storms["conversion_log_std"] ** 2).mean()),
            interval_model=IntervalModel.fit(dataset, held_out),
            reported_ratio=rows["reported"].sum() / (dataset.target * rows["customers"]).sum(),
            max_mean_wind_ms={str(name): mean for name, mean in max_means.items()},
        )


def predict_shares(model: Model, features: pd.DataFrame) -> FloatArray:
    """Return each cell's outage rate: NaN without weather, and otherwise 0 without customers."""
    has_customers = features["customers"].to_numpy() > 0
    features = select_model_features(features, model.card.columns)
    starts = range(0, len(features), BATCH_SIZE)
    batches = [features.iloc[start : start + BATCH_SIZE] for start in starts]
    with ThreadPoolExecutor(PREDICTION_THREAD_COUNT) as executor:
        share = np.concatenate(list(executor.map(model.predictor.predict, batches)))
    share = np.where(has_weather(features), share.clip(0, 1) * has_customers, np.nan)
    return np.asarray(share.round(6))


def predict_outages(model: Model, forecast_input: OutageInput) -> ForecastResult[OutageSummary]:
    """Return the forecast table, with one row per cell, and its summary."""
    calibration = Calibration.model_validate(model.card.calibration)
    dataset = forecast_input.dataset
    features = select_model_features(dataset.features, model.card.columns)
    customers = dataset.rows["customers"].to_numpy()
    share = predict_shares(model, dataset.features)
    has_forecast = ~np.isnan(share)
    table = _create_table(forecast_input).assign(
        share=share, customers_out=compute_counts(share, customers)
    )
    basis = _describe_basis(model, calibration, forecast_input)
    conversions = basis.conversions if basis else []
    used_features = set(model.card.columns) - {item.target_column for item in conversions}
    used_features |= {item.source_column for item in conversions}
    summary = _create_summary(
        forecast_input,
        has_forecast,
        "track" if basis and basis.origin == "track" else "weather",
        [name for name in forecast_input.weather_features if name in used_features],
    )
    summary.wind_basis = basis

    if calibration.interval_model and customers[has_forecast].any():
        is_track = summary.wind_source == "track"
        is_forecast = summary.weather_status == "forecast"
        if is_track and is_forecast:
            summary.track_errors = forecast_input.measure_track_errors()
        weather = WeatherUncertainty(
            is_forecast=is_forecast,
            track_errors=summary.track_errors or DEFAULT_TRACK_ERRORS,
            hazard=forecast_input.hazard if is_track else None,
            members=[] if is_track else forecast_input.read_members(),
            conversions=conversions,
            conversion_log_std=max(
                calibration.conversion_log_std, conversions[0].log_std if conversions else 0
            ),
        )
        if basis:
            basis.member_count = len(weather.members)
        if weather:
            ensemble = Ensemble.from_perturbations(model, features, share, weather)
        else:
            ensemble = Ensemble.from_single_member(share)
        intervals = ensemble.predict_intervals(
            calibration.interval_model, dataset.rows, forecast_input.segments
        )
        table = table.assign(**intervals.columns)
        intervals.areas.write(table)
        summary.low, summary.high = intervals.total

    total = float(table["customers_out"].sum())
    summary.customers_out = round(total)
    summary.customers_out_as_reported = round(total * calibration.reported_ratio)
    summary.share = total / max(float(customers.sum()), 1)
    summary.severe_cell_count = int((share >= SEVERE_SHARE).sum())
    summary.past_storm_count = len(model.card.subjects)
    summary.extrapolation = _find_extrapolation(model, calibration, features)
    return ForecastResult(table, summary)


def _describe_basis(
    model: Model, calibration: Calibration, forecast_input: OutageInput
) -> WindBasis | None:
    winds = select_primary_winds(model.card.columns)
    # A pinned or copied model may use another wind than the past storms have.
    conversions = [item for item in forecast_input.conversions if item.target_column in winds]
    origin = find_origin(forecast_input.bases, winds, conversions)
    if origin is None:
        return None
    default_origin: WindOrigin = "track" if winds == [TRACK_WIND] else "unstated"
    return WindBasis(
        origin=origin,
        storm_counts=calibration.storm_counts or {default_origin: len(model.card.subjects)},
        converted_storm_count=calibration.converted_storm_count,
        conversions=conversions,
        member_count=0,
    )


def rank_cells(
    forecast_input: OutageInput, reason: UntrainableReason
) -> ForecastResult[OutageSummary]:
    """Rank the cells by wind and customers, for a territory in which no model can be trained.

    The result has no counts, because a model from another region can be wrong tenfold.
    """
    features = forecast_input.dataset.features
    winds = select_primary_winds(features)
    if not winds:
        raise AppError(reason, UNTRAINABLE_MESSAGES[reason])
    impact = features["customers"] * features[winds[0]] ** PRIOR_SLOPE
    table = _create_table(forecast_input).assign(rank=impact.rank(method="first", ascending=False))
    summary = _create_summary(
        forecast_input, impact.notna().to_numpy(), _get_wind_source(features), winds[:1]
    )
    summary.untrainable_reason = reason
    return ForecastResult(table, summary)


def _get_wind_source(features: pd.DataFrame) -> InputSource:
    return "track" if select_primary_winds(features) == [TRACK_WIND] else "weather"


def _create_table(forecast_input: OutageInput) -> pd.DataFrame:
    """Return the forecast table, with NaN in `MODEL_OUTPUT_COLUMNS`."""
    table = forecast_input.dataset.rows[["cell_id", "customers"]]
    table = table.assign(**dict.fromkeys(MODEL_OUTPUT_COLUMNS, np.nan)).join(forecast_input.passage)
    table.insert(0, "storm", forecast_input.subject)
    return table


def _create_summary(
    forecast_input: OutageInput,
    has_forecast: NDArray[np.bool_],
    wind_source: InputSource,
    weather_features: list[str],
) -> OutageSummary:
    """Return a summary with only the fields that need no model."""
    customers = forecast_input.dataset.rows["customers"]
    hazard = forecast_input.hazard
    return OutageSummary(
        storm=forecast_input.subject,
        customers=round(customers.sum()),
        cell_count=len(customers),
        cells_without_data=int((~has_forecast).sum()),
        customers_without_data=round(customers[~has_forecast].sum()),
        bulletin_id=forecast_input.bulletin_id,
        newest_input=forecast_input.newest_input,
        track=hazard.summarize(forecast_input.passage) if hazard else None,
        track_count=forecast_input.track_count,
        wind_source=wind_source,
        weather_status="forecast"
        if wind_source in forecast_input.unobserved_inputs
        else "observed",
        weather_features=weather_features,
    )


def _find_extrapolation(
    model: Model, calibration: Calibration, features: pd.DataFrame
) -> WindExtrapolation | None:
    """Return the first wind whose peak or mean over the cells exceeds that of every past storm."""
    for name in WINDS:
        if name not in calibration.max_mean_wind_ms:
            continue
        peak = features[name].max()
        max_peak = model.card.columns[name].maximum or 0
        if round(peak, 1) > round(max_peak, 1):
            return WindExtrapolation(
                column=name, measure="peak", value=float(peak), training_maximum=max_peak
            )
        mean = features[name].mean()
        max_mean = calibration.max_mean_wind_ms[name]
        if round(mean, 1) > round(max_mean, 1):
            return WindExtrapolation(
                column=name, measure="mean", value=float(mean), training_maximum=max_mean
            )
    return None


def explain_shares(model: Model, features: pd.DataFrame) -> Explanation:
    """Return SHAP values that add up to `predict_shares`."""
    features = select_model_features(features, model.card.columns)
    explanation = model.predictor.explain(features)
    contributions = explanation.contributions.set_axis(features.index)
    contributions = contributions.reindex(columns=list(model.card.columns), fill_value=0.0)
    # A cell without customers has a rate of 0, which is attributed entirely to `customers`.
    is_empty = features["customers"] == 0
    contributions.loc[is_empty] = 0.0
    contributions.loc[is_empty, "customers"] = -explanation.baselines[is_empty]
    contributions.loc[~has_weather(features)] = np.nan
    return Explanation(explanation.baseline, contributions)
