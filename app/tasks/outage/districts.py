"""Aggregates a forecast from cells to districts."""

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.cyclone.field import MAX_WORK_WIND_MS
from app.i18n import LazyText
from app.tasks.outage.intervals import SEVERE_SHARE
from app.tasks.outage.review import select_compared_counts
from app.tasks.storms.columns import get_district_keys

INTERVAL_COLUMNS = {
    "district_low": "low",
    "district_high": "high",
    "district_chance": "chance_severe",
}
"""Maps cell table columns to district table columns.

A district's interval is not the sum of its cells' intervals, so it is stored in each cell's row.
"""
SUM_COLUMNS = (
    "customers",
    "covered",
    "customers_out",
    "severe_cells",
    "compared_out",
    "actual",
    "miss",
    "harm",
)
AGGREGATIONS = {
    "peak_wind_ms": "max",
    "gale_from": "min",
    "safe_from": "max",
    **dict.fromkeys(INTERVAL_COLUMNS, "first"),
}
EXPORT_COLUMNS = (
    "rank",
    "customers",
    "share",
    "customers_out",
    *INTERVAL_COLUMNS.values(),
    "compared_out",
    "actual",
    *AGGREGATIONS,
)
EXPORT_DECIMALS = {"share": 4, "customers_out": 0, "compared_out": 0, "low": 0, "high": 0}


def aggregate_by_district(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Group the forecast table `cells` by its columns `keys`, the worst affected group first.

    In the result, `covered` counts the customers that have a forecast, `harm` is the sort key, and
    `worst_row` is the index of the worst affected cell. If `cells` has `actual`, the result has the
    sums of `select_compared_counts`.
    """
    has_forecast = cells["share"].notna()
    # A ranking-only forecast has no counts, so each cell gets a score that falls with its rank.
    impact = (1 - cells["rank"] / len(cells)) ** 4 if "rank" in cells else cells["customers_out"]
    cells = cells.assign(
        covered=cells["customers"].where(has_forecast),
        severe_cells=(cells["share"] >= SEVERE_SHARE).where(has_forecast).astype(float),
        harm=impact.fillna(0),
    )
    if "actual" in cells:
        counts = select_compared_counts(cells)
        cells[counts.columns] = counts
    groups = cells.groupby(keys, dropna=False)
    table = groups[[name for name in SUM_COLUMNS if name in cells]].sum(min_count=1)
    if aggregations := {name: function for name, function in AGGREGATIONS.items() if name in cells}:
        table = table.join(groups.agg(aggregations).rename(columns=INTERVAL_COLUMNS))
    if "safe_from" in cells:
        # A district has no safe time if any of its cells is still unsafe when the track ends.
        is_unsafe = (cells["peak_wind_ms"] >= MAX_WORK_WIND_MS) & cells["safe_from"].isna()
        has_unsafe_cell = is_unsafe.groupby([cells[key] for key in keys], dropna=False).any()
        table["safe_from"] = table["safe_from"].mask(has_unsafe_cell.to_numpy())
    table = table.assign(
        worst_row=groups["harm"].idxmax(), share=table["customers_out"] / table["covered"]
    )
    table = table.reindex(columns=table.columns.union(list(INTERVAL_COLUMNS.values()), sort=False))
    table = table.sort_values("harm", ascending=False, kind="stable").reset_index()
    return table.assign(rank=np.arange(1, len(table) + 1))


def build_export_table(cells: pd.DataFrame) -> pd.DataFrame:
    """Return the export of the forecast table `cells`, with one row per storm and district."""
    if not (district_keys := get_district_keys(cells)):
        text = LazyText("The cells name no district. Add that column, or import boundaries.")
        raise AppError("no_districts", text)
    keys = ["storm", *district_keys]
    table = aggregate_by_district(cells, keys).filter([*keys, *EXPORT_COLUMNS])
    return table.round(EXPORT_DECIMALS)
