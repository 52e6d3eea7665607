"""Accuracy of wind forecasts, compared with persistence and the vendor's forecast.

The `rows` of these functions have `subject`, and `capacity`, `actual` and `FORECAST_COLUMNS` in kW.
"""

import numpy as np
import pandas as pd

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.diagnostics import ColumnTable, to_columns
from app.modeling.estimator import Dataset
from app.modeling.metrics import Metric
from app.tasks.wind.batch import PAPER_LEAD_STEPS, WindBatch

SCORED_LEAD_HOURS = (1, 4, 24)
FORECAST_COLUMNS = ("forecast", "last", "vendor")
"""The model's forecast, persistence (the last reading) and the vendor's forecast."""
MAX_PLOTTED_FARMS = 8
PLOTTED_LEAD_MINUTES = 240

METRICS = (
    Metric(
        "rmse_pct",
        LazyText("RMSE (%)"),
        LazyText("Typical error over all leads, as a percentage of capacity. Lower is better."),
        ".2f",
    ),
    *(
        Metric(
            f"rmse_{hours}h_pct",
            LazyText("At {hours} h", hours=hours),
            LazyText("The same, {hours} h ahead.", hours=hours),
            ".2f",
        )
        for hours in SCORED_LEAD_HOURS
    ),
)
_PAPER_METRIC_DESCRIPTION = LazyText("16 steps ahead, on raw readings.")
PAPER_METRICS = (
    Metric("mse_kw2", "MSE (kW²)", _PAPER_METRIC_DESCRIPTION, ",.0f"),
    Metric("rmse_kw", "RMSE (kW)", _PAPER_METRIC_DESCRIPTION, ",.0f"),
    Metric("mae_kw", "MAE (kW)", _PAPER_METRIC_DESCRIPTION, ",.0f"),
    Metric("r2", "R²", _PAPER_METRIC_DESCRIPTION, ".3f"),
)


class PaperScores(Schema):
    """The published metrics, averaged over farms."""

    mse_kw2: float | None
    rmse_kw: float | None
    mae_kw: float | None
    r2: float | None


class RmseComparison(Schema):
    """The RMSE of the model and of both baselines, as percentages of capacity."""

    rmse_pct: float | None
    persistence_rmse_pct: float | None
    vendor_rmse_pct: float | None


class BacktestScores(RmseComparison):
    """Averages over farms, and each farm's values."""

    accuracy_pct: float | None
    """100 minus `rmse_pct`."""
    by_series: dict[str, RmseComparison]


class HoldoutScores(Schema):
    """A model's held-out scores, averaged over farms."""

    rmse_pct: float | None
    """Over all leads."""
    rmse_1h_pct: float | None
    rmse_4h_pct: float | None
    rmse_24h_pct: float | None
    # The fields of `PaperScores`, at a lead of `PAPER_LEAD_STEPS`.
    mse_kw2: float | None
    rmse_kw: float | None
    mae_kw: float | None
    r2: float | None


class WindScores(HoldoutScores):
    """The scores in a model card."""

    by_lead: ColumnTable
    """The RMSE of each of `FORECAST_COLUMNS`, by `subject` and lead in `minutes`."""


def _round_score(value: float | None) -> float | None:
    return None if value is None or np.isnan(value) else round(float(value), 4)


def _compute_rmse_pct(rows: pd.DataFrame, *group_columns: str) -> pd.DataFrame:
    """Return the RMSE of each of `FORECAST_COLUMNS` in % of capacity, by farm and group."""
    residuals = rows[list(FORECAST_COLUMNS)].sub(rows["actual"], axis=0)
    residuals = residuals.div(rows["capacity"], axis=0)
    keys = [rows[name] for name in ("subject", *group_columns)]
    return 100 * (residuals**2).groupby(keys).mean() ** 0.5


def _to_comparison(rmse: pd.Series[float]) -> RmseComparison:
    return RmseComparison(
        rmse_pct=_round_score(rmse["forecast"]),
        persistence_rmse_pct=_round_score(rmse["last"]),
        vendor_rmse_pct=_round_score(rmse["vendor"]),
    )


def _select_scored_rows(dataset: Dataset[WindBatch], forecast_kw: FloatArray) -> pd.DataFrame:
    """Return the rows whose external forecasts were not withheld."""
    rows = dataset.rows.assign(forecast=forecast_kw, actual=dataset.target)
    return rows[rows["withheld"] == 0]


def compute_paper_scores(rows: pd.DataFrame) -> PaperScores:
    residuals = rows["forecast"] - rows["actual"]
    farm_names = rows["subject"]
    mse = (residuals**2).groupby(farm_names).mean()
    variance = rows["actual"].groupby(farm_names).var(ddof=0)
    by_farm = {
        "mse_kw2": mse,
        "rmse_kw": mse**0.5,
        "mae_kw": residuals.abs().groupby(farm_names).mean(),
        "r2": 1 - mse / variance.replace(0, np.nan),
    }
    means = pd.DataFrame(by_farm).mean()
    return PaperScores(**{name: _round_score(means[name]) for name in by_farm})


def compute_backtest_scores(rows: pd.DataFrame) -> BacktestScores:
    rmse = _compute_rmse_pct(rows)
    return BacktestScores(
        **_to_comparison(rmse.mean()).model_dump(),
        accuracy_pct=round(100 - rmse["forecast"].mean(), 4),
        by_series={str(name): _to_comparison(farm_rmse) for name, farm_rmse in rmse.iterrows()},
    )


def compute_scores(dataset: Dataset[WindBatch], forecast_kw: FloatArray) -> WindScores:
    """Score the held-out predictions `forecast_kw`, one for each row of `dataset`."""
    rows = _select_scored_rows(dataset, forecast_kw)
    by_lead = _compute_rmse_pct(rows, "minutes")
    rmse_by_minutes = by_lead["forecast"].groupby("minutes").mean()
    return WindScores(
        rmse_pct=round(_compute_rmse_pct(rows)["forecast"].mean(), 4),
        rmse_1h_pct=_round_score(rmse_by_minutes.get(60)),
        rmse_4h_pct=_round_score(rmse_by_minutes.get(4 * 60)),
        rmse_24h_pct=_round_score(rmse_by_minutes.get(24 * 60)),
        **compute_paper_scores(rows[rows["lead"] == PAPER_LEAD_STEPS]).model_dump(),
        by_lead=to_columns(by_lead.reset_index().round(3)),
    )


def select_plotted_rows(dataset: Dataset[WindBatch], forecast_kw: FloatArray) -> pd.DataFrame:
    """Return the 4-hour-ahead rows of the first few farms, for the Models page."""
    rows = _select_scored_rows(dataset, forecast_kw)
    farm_names = rows["subject"].unique()[:MAX_PLOTTED_FARMS]
    return rows[(rows["minutes"] == PLOTTED_LEAD_MINUTES) & rows["subject"].isin(farm_names)]
