"""Accuracy metrics for outage forecasts, computed per storm and averaged over storms."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
import pandas as pd
from pydantic import SerializeAsAny

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.metrics import Metric
from app.tasks.storms.columns import format_district_names, get_district_keys

MAJOR_STORM_SHARE = 0.01
"""The overall outage rate from which a storm is major."""
RELATIVE_METRICS = ("total_error", "capture", "district_r")
"""Metrics that are averaged only over major storms, if there are any."""
CUSTOMER_TOLERANCES = (100, 200, 300)
PERCENT_TOLERANCES = (10, 20, 30)

METRICS = (
    Metric(
        "share_rmse",
        LazyText("RMSE"),
        LazyText("Typical error in a cell's outage rate. Lower is better."),
        ".3f",
    ),
    Metric(
        "total_error",
        LazyText("Storm total error"),
        LazyText("How far off the total was, over major storms. Lower is better."),
        ".0%",
    ),
    Metric(
        "capture",
        LazyText("Capture"),
        LazyText("Customers out who were in the tenth of cells ranked worst. Higher is better."),
        ".0%",
        higher_is_better=True,
    ),
    Metric(
        "district_r",
        LazyText("District correlation"),
        LazyText("How well district totals follow the real ones. Higher is better."),
        ".2f",
        higher_is_better=True,
    ),
)
SHARE_ERROR_DESCRIPTION = LazyText("Of the outage rate. Lower is better.")
PAPER_METRICS = (
    *(
        Metric(f"share_{label.lower()}", label, SHARE_ERROR_DESCRIPTION, ".4f")
        for label in ("MAE", "MSE", "RMSE", "MAD", "MSLE")
    ),
    *(
        Metric(
            f"r{count}",
            f"R{count}",
            LazyText("Cells within {count} customers of the real count.", count=count),
            ".1%",
        )
        for count in CUSTOMER_TOLERANCES
    ),
    *(
        Metric(
            f"r{percent}_pct",
            f"R{percent}%",
            LazyText("Cells within {percent}% of the real count.", percent=percent),
            ".1%",
        )
        for percent in PERCENT_TOLERANCES
    ),
)


class MetricValues(Schema):
    """One field for each of `METRICS` and `PAPER_METRICS`, which is None where undefined."""

    share_rmse: float | None
    total_error: float | None
    capture: float | None
    district_r: float | None
    share_mae: float | None
    share_mse: float | None
    share_mad: float | None
    share_msle: float | None
    r100: float | None
    r200: float | None
    r300: float | None
    r10_pct: float | None
    r20_pct: float | None
    r30_pct: float | None


class StormTotals(Schema):
    """Sums over a storm's scored cells, scaled up if the cells are a sample."""

    customers: float
    actual: float
    """The actual number of customers out."""
    customers_out: float
    """The forecast number of customers out."""


class StormScores(MetricValues, StormTotals):
    """One storm's totals and metrics."""


class BacktestStormScores(StormScores):
    """Adds the total's prediction interval, if every forecast cell has a known outcome."""

    low: int | None
    high: int | None


class OutageScores(MetricValues):
    """The mean of each metric over storms, and the scores of each storm by name."""

    storms: dict[str, SerializeAsAny[StormScores]]


def score_storm(
    rows: pd.DataFrame, actual_share: FloatArray, forecast_share: FloatArray
) -> StormScores:
    """Score one storm. `rows` has each cell's `customers` and district."""
    customers = rows["customers"].to_numpy()
    actual_counts = actual_share * customers
    forecast_counts = forecast_share * customers
    actual_total = float(actual_counts.sum())
    forecast_total = float(forecast_counts.sum())
    sample_weight = float(rows["sample_weight"].mean()) if "sample_weight" in rows else 1.0
    share_error = np.abs(forecast_share - actual_share)
    # Round to integers, or no forecast could be within 10% of an actual count of zero.
    count_error = np.abs(forecast_counts.round() - actual_counts.round())
    hit_rates = {f"r{count}": float(np.mean(count_error <= count)) for count in CUSTOMER_TOLERANCES}
    for percent in PERCENT_TOLERANCES:
        is_hit = 100 * count_error <= percent * actual_counts.round()
        hit_rates[f"r{percent}_pct"] = float(np.mean(is_hit))
    return StormScores(
        customers=float(customers.sum()) * sample_weight,
        actual=actual_total * sample_weight,
        customers_out=forecast_total * sample_weight,
        share_rmse=float(np.sqrt(np.mean(share_error**2))),
        total_error=abs(forecast_total / actual_total - 1) if actual_total else None,
        capture=_compute_capture(actual_counts, forecast_counts) if actual_total else None,
        district_r=_compute_district_correlation(rows, actual_counts, forecast_counts),
        share_mae=float(share_error.mean()),
        share_mse=float(np.mean(share_error**2)),
        share_mad=float(np.median(share_error)),
        share_msle=float(np.mean((np.log1p(forecast_share) - np.log1p(actual_share)) ** 2)),
        **hit_rates,
    )


def _compute_capture(actual_counts: FloatArray, forecast_counts: FloatArray) -> float:
    """Return the fraction of actual outages in the 10% of cells with the highest forecasts."""
    top_count = max(1, round(len(actual_counts) / 10))
    threshold = np.sort(forecast_counts)[-top_count]
    is_above = forecast_counts > threshold
    # Cells that tie at the threshold are averaged, so that row order does not affect the score.
    tied_outages = actual_counts[forecast_counts == threshold].mean() * (top_count - is_above.sum())
    return float((actual_counts[is_above].sum() + tied_outages) / actual_counts.sum())


def _compute_district_correlation(
    rows: pd.DataFrame, actual_counts: FloatArray, forecast_counts: FloatArray
) -> float | None:
    if not (keys := get_district_keys(rows)):
        return None
    counts = rows[keys].assign(actual=actual_counts, forecast=forecast_counts)
    totals = counts.groupby(keys, dropna=False).sum()
    if (totals.nunique() < 2).any():
        return None
    return float(totals["actual"].corr(totals["forecast"]))


def average_scores(storms: Mapping[str, StormScores]) -> OutageScores:
    """Average each metric over the `storms` for which it is defined."""
    all_storms = list(storms.values())
    major_storms = [
        storm for storm in all_storms if storm.actual >= MAJOR_STORM_SHARE * storm.customers
    ]
    means = {}
    for name in MetricValues.model_fields:
        selected = major_storms if major_storms and name in RELATIVE_METRICS else all_storms
        values = [value for storm in selected if (value := getattr(storm, name)) is not None]
        means[name] = fmean(values) if values else None
    return OutageScores(**means, storms=dict(storms))


def score_dataset(dataset: Dataset, forecast_share: FloatArray) -> OutageScores:
    """Score `forecast_share`, which has one outage rate per row of `dataset`, by storm."""
    indices_by_storm = dataset.rows.groupby("subject", sort=False).indices
    storms = {
        str(name): score_storm(
            dataset.rows.iloc[indices], dataset.target[indices], forecast_share[indices]
        )
        for name, indices in indices_by_storm.items()
    }
    return average_scores(storms)


def build_plot_points(dataset: Dataset, forecast_share: FloatArray) -> pd.DataFrame:
    """Return forecast and actual customers out by storm and district, or by cell if none."""
    rows = dataset.rows
    counts = pd.DataFrame(
        {
            "subject": rows["subject"],
            "label": format_district_names(rows[get_district_keys(rows) or ["cell_id"]]),
            "forecast": forecast_share * rows["customers"] * rows["sample_weight"],
            "actual": dataset.target * rows["customers"] * rows["sample_weight"],
        }
    )
    return counts.groupby(["subject", "label"], sort=False, as_index=False).sum().round(1)
