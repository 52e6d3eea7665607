"""Scores the forecasts of held-out storms."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np
import pandas as pd

from app.services.task_data import ForecastResult
from app.tasks.outage import metrics
from app.tasks.outage.dataset import OutageInput
from app.tasks.outage.districts import INTERVAL_COLUMNS
from app.tasks.outage.lead_metrics import OUTCOME_COLUMNS, score_lead
from app.tasks.outage.schemas import OutageBacktestSummary, OutageSummary
from app.tasks.storms.columns import get_district_keys
from app.tasks.storms.response_levels import ResponseLevels


def score_forecast(
    forecast_input: OutageInput, result: ForecastResult[OutageSummary]
) -> metrics.BacktestStormScores | None:
    """Score the cells that have both a forecast and an outcome, or return None if none has.

    The total's interval is for all forecast cells. If some have no outcome, it is omitted, or in a
    backtest by lead it is scaled by the scored cells' part of the forecast.
    """
    dataset = forecast_input.dataset
    share = result.table["share"].to_numpy()
    is_scored = ~np.isnan(share + dataset.target)
    if not is_scored.any():
        return None
    scores = metrics.score_storm(
        dataset.rows[is_scored], dataset.target[is_scored], share[is_scored]
    )
    bounds = [result.summary.low, result.summary.high]
    if dataset.rows["reported"][~np.isnan(share)].isna().any():
        fraction = scores.customers_out / max(result.table["customers_out"].sum(), 1)
        bounds = [
            round(bound * fraction) if forecast_input.lead and bound is not None else None
            for bound in bounds
        ]
    return metrics.BacktestStormScores(**dict(scores), low=bounds[0], high=bounds[1])


def sum_area_outcomes(table: pd.DataFrame, locations: pd.DataFrame) -> pd.DataFrame:
    """Return `OUTCOME_COLUMNS` by district, over the cells that have a forecast and an outcome.

    `table` is a forecast with the column `actual`, and `locations` has the district of each row.
    An interval is scaled by those cells' part of the district's forecast.
    """
    keys = [locations[name] for name in get_district_keys(locations)]
    if not keys or not set(INTERVAL_COLUMNS) <= set(table):
        return pd.DataFrame(columns=OUTCOME_COLUMNS, dtype=float)
    counts = table[["customers", "customers_out", "actual"]]
    sums = counts.where(counts.notna().all(axis=1)).groupby(keys, dropna=False).sum()
    districts = table.groupby(keys, dropna=False)
    fraction = (sums["customers_out"] / districts["customers_out"].sum()).fillna(1)
    bounds = districts[list(INTERVAL_COLUMNS)].first().rename(columns=INTERVAL_COLUMNS)
    return sums.assign(low=bounds["low"] * fraction, high=bounds["high"] * fraction)


def evaluate_forecasts(
    forecasts: Iterable[tuple[OutageInput, ForecastResult[OutageSummary]]],
) -> ForecastResult[OutageBacktestSummary]:
    """Return the rows that have an outcome, with the column `actual`, and the scores by storm."""
    tables = []
    storms: dict[str, metrics.BacktestStormScores] = {}
    storms_by_lead: dict[float, dict[str, metrics.BacktestStormScores]] = defaultdict(dict)
    areas_by_lead: dict[float, list[pd.DataFrame]] = defaultdict(list)
    levels = ResponseLevels()
    for forecast_input, result in forecasts:
        scores = score_forecast(forecast_input, result)
        rows = forecast_input.dataset.rows
        table = result.table.assign(actual=rows["reported"].clip(upper=rows["customers"]))
        # The intervals of areas would not apply to the subset of cells that have an outcome.
        table.attrs.clear()
        lead = forecast_input.lead
        if lead and scores:
            storms_by_lead[lead.hours][forecast_input.subject] = scores
            areas_by_lead[lead.hours].append(sum_area_outcomes(table, rows))
            levels = forecast_input.response_levels
        if lead and not lead.is_requested:
            continue
        tables.append(table.dropna(subset=["share", "actual"]))
        if scores:
            storms[forecast_input.subject] = scores

    widths = []
    covering_count = 0
    for scores in storms.values():
        if scores.low is not None and scores.high is not None:
            widths.append((scores.high - scores.low) / scores.customers)
            if scores.low <= scores.actual <= scores.high:
                covering_count += 1
    summary = OutageBacktestSummary(
        interval_count=len(widths),
        covering_interval_count=covering_count,
        mean_interval_width=fmean(widths) if widths else None,
        leads=[
            score_lead(
                hours,
                storms_by_lead[hours],
                pd.concat(areas_by_lead[hours], ignore_index=True),
                levels,
            )
            for hours in sorted(storms_by_lead, reverse=True)
        ],
        **dict(metrics.average_scores(storms)),
    )
    return ForecastResult(pd.concat(tables, ignore_index=True), summary)
