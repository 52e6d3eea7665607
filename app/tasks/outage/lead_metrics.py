"""The scores of a backtest at one lead before landfall."""

import math
from statistics import fmean

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.metrics import Metric
from app.tasks.outage.level_probabilities import compute_exceedances
from app.tasks.outage.metrics import METRICS, BacktestStormScores, average_scores
from app.tasks.outage.schemas import IntervalScores, LeadScores
from app.tasks.storms.response_levels import ResponseLevels

OUTCOME_COLUMNS = ["customers", "customers_out", "low", "high", "actual"]
MIN_AREA_SHARE = 0.01

LEAD_METRICS = (
    Metric("storms", LazyText("Storms"), LazyText("Storms with a bulletin at this lead."), "d"),
    Metric(
        "error_factor",
        LazyText("Error factor"),
        LazyText("The typical ratio between the forecast total and the actual one. 1 is exact."),
        ".2f",
    ),
    *(metric for metric in METRICS if metric.name in ("share_rmse", "district_r")),
    Metric(
        "coverage",
        LazyText("Interval coverage"),
        LazyText("Storms whose actual total was within the 80% range."),
        ".0%",
    ),
    Metric(
        "width_ratio",
        LazyText("Interval width"),
        LazyText("The median ratio of the range's upper bound to its lower bound."),
        ".1f",
    ),
    Metric(
        "level_brier",
        LazyText("Level Brier score"),
        LazyText("The mean squared error of the probability of reaching each response level."),
        ".3f",
    ),
    Metric(
        "area_coverage",
        LazyText("Area coverage"),
        LazyText("Interval coverage in the areas with a forecast outage rate of 1% or more."),
        ".0%",
    ),
    Metric(
        "area_width_ratio",
        LazyText("Area interval width"),
        LazyText("Interval width in the same areas."),
        ".1f",
    ),
    Metric(
        "area_level_brier",
        LazyText("Area Brier score"),
        LazyText("The Brier score of the response levels of all areas."),
        ".3f",
    ),
)


def _compute_coverage(outcomes: pd.DataFrame) -> float | None:
    is_covered = outcomes["actual"].between(outcomes["low"], outcomes["high"])
    return float(is_covered.mean()) if len(outcomes) else None


def _compute_width_ratio(outcomes: pd.DataFrame) -> float | None:
    ratios = outcomes["high"] / outcomes["low"].clip(lower=1)
    return float(ratios.median()) if len(outcomes) else None


def _compute_level_brier(outcomes: pd.DataFrame, levels: ResponseLevels) -> float | None:
    percents = 100 * outcomes["actual"] / outcomes["customers"]
    is_reached = np.greater_equal.outer(percents.to_numpy(), levels.from_pct)
    errors: FloatArray = compute_exceedances(outcomes, levels) - is_reached
    return float(np.square(errors).mean()) if len(outcomes) else None


def score_intervals(
    totals: pd.DataFrame, areas: pd.DataFrame, levels: ResponseLevels
) -> IntervalScores:
    """Score the rows that have customers, and a value in each of `OUTCOME_COLUMNS`."""
    totals, areas = (
        table[OUTCOME_COLUMNS].astype(float).dropna().query("customers > 0")
        for table in (totals, areas)
    )
    # An unaffected area is nearly always covered, by an interval that starts at zero.
    affected = areas[areas["customers_out"] >= MIN_AREA_SHARE * areas["customers"]]
    return IntervalScores(
        coverage=_compute_coverage(totals),
        width_ratio=_compute_width_ratio(totals),
        level_brier=_compute_level_brier(totals, levels),
        area_coverage=_compute_coverage(affected),
        area_width_ratio=_compute_width_ratio(affected),
        area_level_brier=_compute_level_brier(areas, levels),
    )


def score_lead(
    lead_h: float,
    storms: dict[str, BacktestStormScores],
    areas: pd.DataFrame,
    levels: ResponseLevels,
) -> LeadScores:
    """Score one lead. `areas` has `OUTCOME_COLUMNS` for each area in each of `storms`."""
    log_errors = [
        abs(math.log(max(scores.customers_out, 1) / max(scores.actual, 1)))
        for scores in storms.values()
    ]
    totals = pd.DataFrame([dict(scores) for scores in storms.values()])
    means = average_scores(storms)
    return LeadScores(
        lead_h=lead_h,
        storm_count=len(storms),
        error_factor=math.exp(fmean(log_errors)),
        share_rmse=means.share_rmse,
        district_r=means.district_r,
        **dict(score_intervals(totals, areas, levels)),
    )
