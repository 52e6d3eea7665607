"""Accuracy of the expected loss rates."""

import math

import numpy as np
import pandas as pd

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.metrics import Metric

UNTRIMMED_FRACTION = 0.9
MAX_PLOTTED_POINTS = 2000
MAX_PLOTTED_OFFICES = 8

METRICS = (
    Metric(
        "trimmed_mse",
        LazyText("Trimmed MSE"),
        LazyText(
            "In points², without the worst tenth of rows, where the faults are. Lower is better."
        ),
        ".3f",
    ),
    Metric(
        "median_error",
        LazyText("Median error"),
        LazyText("Half of the rows are within this many points. Lower is better."),
        ".2f",
    ),
)
PAPER_METRICS = (Metric("mse", "MSE", LazyText("In points², with the faults left in."), ".3f"),)


class LossScores(Schema):
    """Errors in percentage points, squared for an MSE. They are null if no row has a loss rate."""

    trimmed_mse: float | None
    median_error: float | None
    mse: float | None


def compute_errors(rate_pct: FloatArray, expected_pct: FloatArray) -> LossScores:
    squared_errors = np.sort((rate_pct - expected_pct) ** 2)
    untrimmed_count = round(UNTRIMMED_FRACTION * len(squared_errors))
    return LossScores(
        trimmed_mse=float(squared_errors[:untrimmed_count].mean()),
        median_error=float(np.median(squared_errors) ** 0.5),
        mse=float(squared_errors.mean()),
    )


def select_plot_points(dataset: Dataset, expected_pct: FloatArray) -> pd.DataFrame:
    """Return an evenly spaced sample for the Models page, with smaller offices grouped as `…`."""
    rows = dataset.rows.assign(forecast=expected_pct, actual=dataset.target)
    rows = rows.iloc[:: math.ceil(len(rows) / MAX_PLOTTED_POINTS)]
    offices = rows["subject"]
    is_large_office = offices.isin(offices.value_counts().index[:MAX_PLOTTED_OFFICES])
    return rows[["forecast", "actual"]].assign(
        subject=offices.where(is_large_office, "").replace("", "…"), label=rows["transformer_id"]
    )
