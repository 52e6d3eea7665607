"""Partial dependence: the mean prediction with one or two features fixed at grid values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from app.core.types import FloatArray


def build_grid(values: pd.Series[Any], point_count: int) -> list[Any]:
    """Return up to `point_count` evenly spaced points from the 1st to the 99th percentile.

    If `values` is not numeric or has at most `point_count` distinct values, return those instead.
    """
    distinct_values = sorted(values.dropna().unique().tolist())
    if len(distinct_values) <= point_count or not pd.api.types.is_numeric_dtype(values):
        return distinct_values
    grid = np.linspace(values.quantile(0.01), values.quantile(0.99), point_count)
    return list(np.unique(grid).tolist())


def compute_partial_dependence(
    predict: Callable[[pd.DataFrame], FloatArray],
    sample: pd.DataFrame,
    grids: Mapping[str, Sequence[Any]],
) -> FloatArray:
    """Return the mean prediction over `sample`, with one axis for each feature in `grids`."""
    feature_names = list(grids)
    grid_points = pd.MultiIndex.from_product(list(grids.values()), names=feature_names)
    features = grid_points.to_frame(index=False).merge(
        sample.drop(columns=feature_names), how="cross"
    )
    shape = [len(grid) for grid in grids.values()]
    return np.asarray(predict(features).reshape(*shape, len(sample)).mean(axis=-1))
