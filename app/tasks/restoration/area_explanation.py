"""Builds an `AreaExplanation`: an area's SHAP values, with the mean values of its features."""

import numpy as np
import pandas as pd

from app.services.schemas import Contribution
from app.tasks.restoration import columns
from app.tasks.restoration.curves import MAX_WORK_HOURS
from app.tasks.restoration.explanation import CurvePredictor, explain_area
from app.tasks.restoration.outlook import MIN_PEAK
from app.tasks.restoration.schemas import AreaExplanation, AreaRow
from app.tasks.restoration.work_clock import HOUR


def build_area_explanation(
    predict_curves: CurvePredictor,
    features: pd.DataFrame,
    total_out: pd.Series[float],
    row: AreaRow,
    origin: pd.Timestamp,
) -> AreaExplanation:
    """Explain the hours from `origin` until 90% of an area is restored, which are 0 if it is.

    `features` and `total_out` have one row per segment of the area that `row` describes.
    """
    if row.restored_90_at:
        hours = max((pd.Timestamp(row.restored_90_at) - origin) / HOUR, 0)
    else:
        hours = MAX_WORK_HOURS if row.peak >= MIN_PEAK else 0
    explanation = explain_area(predict_curves, features, total_out, row.counted_peak or 0)
    contributions = explanation.contributions.iloc[0]
    # The time of day converts work hours to elapsed hours, and absorbs the sampling error.
    contributions[columns.SOLAR_HOUR.name] = hours - explanation.total[0]
    values = _average_features(features, total_out.astype(float))
    values[columns.RESTORED.name] = (
        np.nan if row.restored_share is None else 100 * row.restored_share
    )
    return AreaExplanation(
        area=row.area,
        hours=hours,
        baseline=float(explanation.baselines[0]),
        contributions=[
            Contribution(
                feature=str(name),
                value=None if np.isnan(values[str(name)]) else round(values[str(name)], 1),
                contribution=contribution,
            )
            for name, contribution in contributions.sort_values(key=abs, ascending=False).items()
        ],
    )


def _average_features(features: pd.DataFrame, total_out: pd.Series[float]) -> dict[str, float]:
    """Return the mean of each displayed feature, weighted by `total_out`."""
    # The model's outage rates include the customers who have yet to lose power.
    customers = features["customers"].clip(lower=1)
    added_pct = 100 * (total_out - features["out_now"].fillna(0)) / customers
    weights = total_out + 1e-9
    weights /= weights.sum()
    means = {}
    for name in columns.FEATURE_NAMES:
        values = features[name]
        if name in (columns.OUTAGE_RATE.name, columns.REGIONAL_RATE.name):
            values = (values.fillna(0) + added_pct).clip(upper=100)
        means[name] = float(values.mul(weights).sum(min_count=1))
    return means
