"""Accuracy of the forecasts of customers out."""

import numpy as np
import pandas as pd

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.metrics import Metric

MIN_COVERAGE_FORECAST = 1_000
MAX_PLOTTED_POINTS = 2_000

METRICS = (
    Metric(
        "area_wape",
        LazyText("WAPE by area"),
        LazyText("The absolute errors of customers out, over the counts. Lower is better."),
        ".0%",
    ),
    Metric(
        "total_wape",
        LazyText("WAPE of the total"),
        LazyText("The same for the storm's total at each count. Lower is better."),
        ".0%",
    ),
)


class RestorationScores(Schema):
    """Means over all origins of the held-out storms."""

    area_wape: float
    total_wape: float


def compute_wape(forecast: pd.Series[float], actual: pd.Series[float]) -> float:
    return float((forecast - actual).abs().sum() / max(actual.sum(), 1))


def compute_coverage(rows: pd.DataFrame) -> float | None:
    """Return the fraction of `actual` from `low` to `high`, where the forecast is large enough."""
    rows = rows[rows["forecast"] >= MIN_COVERAGE_FORECAST]
    return float(rows["actual"].between(rows["low"], rows["high"]).mean()) if len(rows) else None


def _weight_points(dataset: Dataset, predictions: FloatArray) -> pd.DataFrame:
    weights = dataset.rows["sample_weight"]
    return dataset.rows.assign(forecast=weights * predictions, actual=weights * dataset.target)


def score_dataset(dataset: Dataset, predictions: FloatArray) -> RestorationScores:
    points = _weight_points(dataset, predictions)

    def compute_mean_wape(key: str) -> float:
        sums = points.groupby(["case_id", key])[["forecast", "actual"]].sum()
        cases = sums.groupby("case_id")
        return float(np.mean([compute_wape(case["forecast"], case["actual"]) for _, case in cases]))

    return RestorationScores(
        area_wape=compute_mean_wape("patch_id"), total_wape=compute_mean_wape("total_id")
    )


def build_plot_points(dataset: Dataset, predictions: FloatArray) -> pd.DataFrame:
    """Return each storm's total at each origin and lead, estimated from the sampled segments."""
    if not len(predictions):
        return pd.DataFrame(columns=["forecast", "actual", "subject", "label"])
    points = _weight_points(dataset, predictions).assign(lead_h=dataset.features["lead_h"])
    aggregations = {"forecast": "sum", "actual": "sum", "subject": "first", "lead_h": "first"}
    totals = points.groupby("total_id").agg(aggregations)
    labels = totals.pop("lead_h").map("+{:.0f} h".format, na_action="ignore")
    totals = totals.assign(label=labels.where(labels.notna(), totals["subject"]))
    return totals.iloc[:: len(totals) // MAX_PLOTTED_POINTS + 1]
