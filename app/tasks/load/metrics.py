"""Accuracy metrics of load forecasts."""

import numpy as np
import pandas as pd

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.metrics import Metric

MAPE_DESCRIPTION = LazyText("Mean error as a percentage of each reading. Lower is better.")
METRICS = (
    Metric(
        "error_pct",
        LazyText("Error (%)"),
        LazyText("Mean error over all leads, as a percentage of the usual load. Lower is better."),
        ".2f",
    ),
    Metric("mape_1d_pct", LazyText("MAPE, 1 day"), MAPE_DESCRIPTION, ".2f"),
    Metric("mape_7d_pct", LazyText("MAPE, 7 days"), LazyText("The same, a week ahead."), ".2f"),
    Metric(
        "holiday_error_pct",
        LazyText("Holiday error (%)"),
        LazyText("The error on holidays."),
        ".2f",
    ),
)
PAPER_METRICS = (
    Metric("mape_pct", "MAPE", MAPE_DESCRIPTION, ".2f"),
    Metric("rmse_mw", "RMSE (MW)", LazyText("Typical error in MW. Lower is better."), ",.2f"),
    Metric(
        "largest_error_pct", LazyText("Largest error (%)"), LazyText("Of any one reading."), ".1f"
    ),
)


class LoadScores(Schema):
    """A score is None if no row qualifies for it.

    An `error_*` or `holiday_error_pct` score is a mean absolute error as a percentage of the
    series' scale. A MAPE is averaged within each series, and then over the series. Scores by lead
    exclude forecasts that used readings of a partly observed day.
    """

    mape_pct: float | None
    error_pct: float | None
    rmse_mw: float | None
    largest_error_pct: float | None
    """The largest absolute percentage error of any reading."""
    mape_1d_pct: float | None
    mape_7d_pct: float | None
    holiday_error_pct: float | None
    error_by_lead_pct: dict[str, float | None]
    error_by_day_type_pct: dict[str, float | None]
    mape_by_series_pct: dict[str, float | None]


def _round_score(value: float) -> float | None:
    return None if pd.isna(value) else round(float(value), 4)


def _round_scores(values: pd.Series[float]) -> dict[str, float | None]:
    return {str(name): _round_score(value) for name, value in values.items()}


def _compute_mape_by_series(rows: pd.DataFrame) -> pd.Series[float]:
    return rows.groupby("subject")["percentage_error"].mean()


def score_rows(rows: pd.DataFrame, actual: FloatArray, predictions: FloatArray) -> LoadScores:
    """Score `predictions` against `actual`, both in MW. `rows` has the form of `Dataset.rows`."""
    absolute_error = np.abs(predictions - actual)
    mape_denominator = np.where(actual > rows["mape_floor_mw"], actual, np.nan)
    rows = rows.assign(
        scaled_error=(100 * absolute_error / rows["scale_mw"]).clip(upper=100),
        percentage_error=100 * absolute_error / mape_denominator,
    )
    full_day_rows = rows[rows["known"] == 0]
    mape_by_series = _compute_mape_by_series(rows)
    error_by_day_type = rows.groupby("type")["scaled_error"].mean()

    def compute_lead_mape(lead: int) -> float | None:
        lead_rows = full_day_rows[full_day_rows["lead"] == lead]
        return _round_score(_compute_mape_by_series(lead_rows).mean())

    return LoadScores(
        mape_pct=_round_score(mape_by_series.mean()),
        error_pct=_round_score(rows["scaled_error"].mean()),
        rmse_mw=_round_score(np.sqrt(pd.Series(absolute_error**2).mean())),
        largest_error_pct=_round_score(rows["percentage_error"].max()),
        mape_1d_pct=compute_lead_mape(1),
        mape_7d_pct=compute_lead_mape(7),
        holiday_error_pct=_round_score(error_by_day_type.get("holiday", np.nan)),
        error_by_lead_pct=_round_scores(full_day_rows.groupby("lead")["scaled_error"].mean()),
        error_by_day_type_pct=_round_scores(error_by_day_type),
        mape_by_series_pct=_round_scores(mape_by_series),
    )
