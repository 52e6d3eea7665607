"""Reduction of the rows that share a key to one row, according to each column's quantity."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.core.types import IntArray

RUNNING_TOTAL_HEADER = re.compile(r"cumul|total|累[计計积積]|[过過]程|[总總]", re.IGNORECASE)
MIN_RUNNING_TOTAL_STEPS = 6
"""The number of increases that shows a running total if the header does not name one."""


class Reducers(NamedTuple):
    over_parts: str
    over_time: str


class Quantity(Reducers, Enum):
    """How a column's values combine. A column without a quantity takes its last value."""

    ADDITIVE = "sum", "max"
    """Customers, power or capacity."""
    PEAK = "max", "max"
    """A storm's wind."""
    MINIMUM = "min", "min"
    """A storm's distance."""
    ACCUMULATION = "mean", "sum"
    """The rain in an interval."""
    INTENSIVE = "mean", "max"
    """A temperature or a loss rate."""
    DIRECTION = "at_peak", "at_peak"
    """The direction of the first `PEAK` column, which is taken from the row of its maximum."""


def number_groups(rows: pd.DataFrame, key: Sequence[str]) -> IntArray:
    """Return the index of each row's `key`, in order of first appearance."""
    groups = rows.groupby(list(key), dropna=False, observed=True, sort=False)
    return np.asarray(groups.ngroup(), np.int64)


def is_running_total(header: str, steps: pd.Series[float]) -> bool:
    """Return whether a column accumulates, given the `steps` between its consecutive values."""
    if (steps < 0).any():
        return False
    return bool(RUNNING_TOTAL_HEADER.search(header) or (steps > 0).sum() >= MIN_RUNNING_TOTAL_STEPS)


def reduce_rows(
    rows: pd.DataFrame, key: Sequence[str], reducers: Mapping[str, str]
) -> pd.DataFrame:
    """Return one row per `key`, with the index label of the last of its `rows`.

    `reducers` maps a column to `sum`, `mean`, `min`, `max` or `at_peak`. Any other column takes its
    last non-missing value.
    """
    group_numbers = number_groups(rows, key)
    groups = rows.groupby(group_numbers)
    reduced = groups.last()
    peak_names = [name for name, reducer in reducers.items() if reducer == "max"]
    for name, reducer in reducers.items():
        if reducer == "sum":
            reduced[name] = groups[name].sum(min_count=1).round(10)
        elif reducer != "at_peak":
            reduced[name] = groups[name].agg(reducer)
        elif peak_names:
            order = np.argsort(rows[peak_names[0]].fillna(-np.inf).to_numpy(), kind="stable")
            reduced[name] = rows[name].iloc[order].groupby(group_numbers[order]).last()
    return reduced.set_axis(rows.index.to_series().groupby(group_numbers).last().to_numpy())
