"""The result table and summary of a run: each area's expected loss, anomaly flag and cluster."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.fold_ensemble import FOLD_COLUMN
from app.modeling.model_store import Model
from app.services.task_data import ForecastResult
from app.tasks.line_loss import anomaly_detection, clusters, metrics
from app.tasks.line_loss.columns import LABEL_COLUMNS
from app.tasks.line_loss.dataset import LossInput
from app.tasks.line_loss.intervals import (
    MIN_RESIDUAL_POINTS,
    ResidualMixture,
    compute_missing_fraction,
)
from app.tasks.line_loss.schemas import AreaStatistics, LossBacktestSummary, LossForecastSummary

RECENT_PERIOD_COUNT = 7
"""An abnormal period is reported while it is among this many of its area's latest periods."""


def _select_model_features(model: Model, features: pd.DataFrame) -> pd.DataFrame:
    return features[[*model.card.columns, FOLD_COLUMN]]


def predict_loss_rates(model: Model, features: pd.DataFrame) -> FloatArray:
    """Return the expected loss rate in percent for each row of `features`."""
    return model.predictor.predict(_select_model_features(model, features))


def explain_loss_rates(model: Model, features: pd.DataFrame) -> Explanation:
    """Return the predictor's SHAP values, with zero for each feature that it does not use."""
    explanation = model.predictor.explain(_select_model_features(model, features))
    contributions = explanation.contributions.reindex(
        columns=list(model.card.columns), fill_value=0.0
    )
    return Explanation(explanation.baseline, contributions)


def _flag_abnormal_periods(
    model: Model, mixture: ResidualMixture, periods: Dataset, expected_pct: FloatArray
) -> pd.DataFrame:
    """Return the `periods` that have a loss rate, with `rate`, `residual` and `abnormal`."""
    rate_pct = periods.target
    missing_fraction = compute_missing_fraction(_select_model_features(model, periods.features))
    table = periods.rows[["area", "time", "lag", "supply_kwh"]].reset_index(drop=True)
    table = table.assign(
        rate=rate_pct,
        residual=rate_pct - expected_pct,
        abnormal=mixture.flag_faults(rate_pct, expected_pct, missing_fraction),
    ).dropna(subset="rate")
    if (table["lag"] >= anomaly_detection.BASELINE_PERIODS).any():
        table["abnormal"] |= anomaly_detection.flag_level_shifts(table)
    return table


def _aggregate_by_area(periods: pd.DataFrame, area_count: int) -> pd.DataFrame:
    """Reduce the result of `_flag_abnormal_periods` to one row of anomalies per area."""
    faults = anomaly_detection.find_persistent_faults(periods)
    area = periods["area"]
    is_recent = periods["lag"] < RECENT_PERIOD_COUNT
    latest = periods[periods["lag"] == 0].set_index("area").reindex(faults.index)

    # The latest period ends a fault if it contradicts it. A NaN residual does not.
    has_ended = faults["direction"] * latest["residual"] < MIN_RESIDUAL_POINTS
    table = pd.DataFrame({"flagged": (faults["direction"] != 0) & ~has_ended})
    table["new_anomaly"] = latest["abnormal"].eq(True) & ~table["flagged"]
    has_multiple_periods = area.groupby(area).size() > 1
    onset_times = faults["onset"].map(periods["time"])
    table["since"] = onset_times.where(table["flagged"] & has_multiple_periods)
    table["from_the_start"] = faults["onset"] == periods.index.to_series().groupby(area).min()
    last_abnormal_times = periods[is_recent & periods["abnormal"]].groupby("area")["time"].max()
    table["odd_period"] = last_abnormal_times.reindex(table.index).where(~table["flagged"])

    # An area with no loss rate in its latest periods has no anomaly, whatever came before.
    min_lags = periods.groupby("area")["lag"].min().reindex(table.index)
    table = table[min_lags < anomaly_detection.PERSISTENCE_PERIODS]
    flag_columns = ["flagged", "new_anomaly", "from_the_start"]
    return (
        table.reindex(range(area_count))
        .fillna(dict.fromkeys(flag_columns, False))
        .astype(dict.fromkeys(flag_columns, bool))
    )


def _flag_supply_stops(periods: Dataset) -> NDArray[np.bool_]:
    """Flag each area that has no supply in its latest period, but had some in the one before."""
    supply_kwh = periods.rows["supply_kwh"]
    previous_kwh = supply_kwh.groupby(periods.rows["area"]).shift()
    return ((supply_kwh <= 0) & (previous_kwh > 0))[periods.rows["lag"] == 0].to_numpy()


def forecast_losses(model: Model, forecast_input: LossInput) -> ForecastResult[LossForecastSummary]:
    """Compare each area's latest loss rate with the expected rate, and cluster the areas."""
    areas = forecast_input.dataset
    periods = forecast_input.periods
    area_count = len(areas.target)
    features = _select_model_features(model, areas.features)
    expected_pct = model.predictor.predict(features)
    if len(periods.target) == area_count:
        period_expected_pct = expected_pct
    else:
        period_expected_pct = predict_loss_rates(model, periods.features)

    mixture = ResidualMixture.model_validate(model.card.calibration)
    anomalies = _aggregate_by_area(
        _flag_abnormal_periods(model, mixture, periods, period_expected_pct), area_count
    )
    rate_pct = areas.target
    z_scores = mixture.compute_z_scores(rate_pct, expected_pct, compute_missing_fraction(features))

    clustering_features = features.drop(columns=FOLD_COLUMN)
    labels = clusters.assign_clusters(model.predictor, clustering_features)
    coordinates, clustering = clusters.summarize_clusters(clustering_features, labels)

    identifying_columns = ["transformer_id", *(column.name for column in LABEL_COLUMNS)]
    table = areas.rows.filter(identifying_columns).assign(
        cluster=labels,
        loss_rate_pct=rate_pct.round(4),
        expected_loss_pct=expected_pct.round(4),
        flagged=anomalies["flagged"].astype(int),
        score=np.nan_to_num(np.abs(z_scores)).round(3),
        excess_kwh=((rate_pct - expected_pct) / 100 * areas.rows["supply_kwh"]).round(2),
        period=areas.rows["time"],
        new_anomaly=anomalies["new_anomaly"] | _flag_supply_stops(periods),
        since=anomalies["since"],
        from_the_start=anomalies["from_the_start"],
        odd_period=anomalies["odd_period"],
        x=coordinates[:, 0].round(3),
        y=coordinates[:, 1].round(3),
    )
    summary = LossForecastSummary(
        area_count=area_count,
        flagged_count=int(table["flagged"].sum()),
        not_computable_count=int(np.isnan(rate_pct).sum()),
        period_count=int(periods.rows["lag"].max()) + 1,
        noise_count=int((labels == clusters.NOISE).sum()),
        clusters=clustering.clusters,
        axes=clustering.axes,
    )
    return ForecastResult(table, summary)


def score_forecast(
    result: ForecastResult[LossForecastSummary],
) -> ForecastResult[LossBacktestSummary]:
    """Convert a forecast to a backtest, by scoring its expected loss rates against the actual."""
    table = result.table.assign(actual=result.table["loss_rate_pct"])
    computable = table.dropna(subset="actual")
    scores = metrics.compute_errors(
        computable["actual"].to_numpy(), computable["expected_loss_pct"].to_numpy()
    )
    statistics = result.summary.model_dump(include=set(AreaStatistics.model_fields))
    summary = LossBacktestSummary.model_validate(statistics | scores.model_dump())
    return ForecastResult(table, summary)
