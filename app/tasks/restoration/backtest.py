"""Compares the forecasts of held-out storms with the counts that followed their origins."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.parameters import AreaLevel
from app.services.task_data import ForecastResult
from app.tasks.restoration.dataset import RestorationInput
from app.tasks.restoration.forecast import create_outlook
from app.tasks.restoration.metrics import compute_coverage, compute_wape
from app.tasks.restoration.schemas import (
    OriginScores,
    RestorationBacktestSummary,
    RestorationSummary,
)
from app.tasks.storms.areas import TOTAL_NAME, Areas, group_segments, list_levels

MAX_AREA_COUNT = 1_500
MAX_TIME_COUNT = 400
MIN_MEAN_CUSTOMERS = 1_000


def select_level(segments: pd.DataFrame) -> AreaLevel:
    """Return the level with the most areas, up to `MAX_AREA_COUNT`, that are not tiny."""
    max_count = min(MAX_AREA_COUNT, segments["customers"].sum() / MIN_MEAN_CUSTOMERS)
    counts = {level: len(group_segments(segments, level).names) for level in list_levels(segments)}
    levels = [level for level, count in counts.items() if count <= max(max_count, 1)]
    return max(levels, key=counts.__getitem__)


def _compare_with_counts(
    forecast_input: RestorationInput, result: ForecastResult[RestorationSummary], areas: Areas
) -> pd.DataFrame:
    """Return a row for each area at each later time at which it was counted, and for the totals.

    Only segments that the storm ever counts are included. A total is over the counted areas.
    """
    case = forecast_input.backtest_case
    assert case is not None
    counts = forecast_input.timeline.counts
    times = counts.times
    times = times[(times > forecast_input.clock.origin) & (times <= case.end_time)]
    times = times[:: len(times) // MAX_TIME_COUNT + 1]
    is_listed = counts.read_state(counts.times[-1])["out_now"].notna().to_numpy()
    listed_areas = replace(areas, indices=areas.indices[is_listed])
    outlook = create_outlook(result.table[is_listed], result.summary)
    columns = outlook.evaluate(listed_areas, times)
    actual = np.full_like(columns["forecast"], np.nan)
    for index in range(len(times)):
        (reported,) = counts.read_reported(times[index : index + 1])[:, is_listed]
        is_complete = listed_areas.sum(np.isnan(reported)) == 0
        is_complete &= listed_areas.sum(np.ones(len(reported))) > 0
        actual[is_complete, index] = listed_areas.sum(reported)[is_complete]
    keys = pd.MultiIndex.from_product([areas.names, times], names=["area", "time"])
    rows = keys.to_frame(index=False).assign(
        **{name: values.ravel() for name, values in columns.items()}, actual=actual.ravel()
    )
    rows = rows.dropna(subset="actual").assign(level=areas.level)

    totals = rows.groupby("time")[["forecast", "actual"]].sum()
    whole = Areas("total", pd.Index([TOTAL_NAME]), np.zeros(is_listed.sum(), np.intp))
    bounds = outlook.evaluate(whole, pd.DatetimeIndex(totals.index))
    counted_share = totals["forecast"] / np.maximum(bounds["forecast"][0], 1e-9)
    totals = totals.assign(
        low=bounds["low"][0] * counted_share,
        high=bounds["high"][0] * counted_share,
        area=TOTAL_NAME,
        level="total",
    )
    tables = [totals.reset_index()] if areas.level == "total" else [rows, totals.reset_index()]
    return pd.concat(tables).assign(storm=forecast_input.subject, origin=case.origin_name)


def _score_origin(rows: pd.DataFrame, level: AreaLevel) -> OriginScores:
    def compute_mean_wape(points: pd.DataFrame) -> float:
        storms = points.groupby("storm")
        return float(
            np.mean([compute_wape(storm["forecast"], storm["actual"]) for _, storm in storms])
        )

    areas = rows[rows["level"] == level]
    totals = rows[rows["level"] == "total"]
    return OriginScores(
        area_wape=compute_mean_wape(areas),
        total_wape=compute_mean_wape(totals),
        area_coverage=compute_coverage(areas),
        total_coverage=compute_coverage(totals),
    )


def evaluate_forecasts(
    forecasts: Iterable[tuple[RestorationInput, ForecastResult[RestorationSummary]]],
) -> ForecastResult[RestorationBacktestSummary]:
    tables = []
    areas = None
    for forecast_input, result in forecasts:
        segments = forecast_input.timeline.repository.segments
        areas = areas or group_segments(segments, select_level(segments))
        tables.append(_compare_with_counts(forecast_input, result, areas))
    assert areas is not None
    level = areas.level
    table = pd.concat(tables, ignore_index=True)

    def score_origins(rows: pd.DataFrame) -> dict[str, OriginScores]:
        origins = rows.groupby("origin", sort=False)
        return {str(name): _score_origin(origin_rows, level) for name, origin_rows in origins}

    storms = {name: score_origins(rows) for name, rows in table.groupby("storm", sort=False)}
    summary = RestorationBacktestSummary.model_validate(
        {"level": level, "origins": score_origins(table), "storms": storms}
    )
    columns = ["storm", "origin", "level", "area", "time", "forecast", "low", "high", "actual"]
    return ForecastResult(table[columns].round(dict.fromkeys(columns[-4:], 2)), summary)
