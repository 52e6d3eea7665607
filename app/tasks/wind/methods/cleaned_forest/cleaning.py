"""The paper's cleaning: isolation forests, the local outlier factor (LOF) and interpolation."""

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from app.core.types import FloatArray
from app.tasks.wind.cleaning import OutlierFlag

TREE_COUNT = 150
CONTAMINATION = 0.01
"""The fraction of values that each stage flags."""
TRIPLE_COUNT = 10
NEIGHBOR_COUNT = 20
MAX_DISCRETE_VALUES = 12


def flag_isolated_values(values: FloatArray) -> NDArray[np.bool_]:
    """Flag the values with the lowest isolation forest scores. NaN is never flagged."""
    is_observed = ~np.isnan(values)
    distinct, inverse = np.unique(values[is_observed], return_inverse=True)
    forest = IsolationForest(n_estimators=TREE_COUNT, random_state=0).fit(values[is_observed, None])
    scores = forest.score_samples(distinct[:, None])[inverse]
    is_outlier = np.zeros(len(values), bool)
    is_outlier[is_observed] = scores < np.quantile(scores, CONTAMINATION)
    return is_outlier


def compute_mean_outlier_factor(table: pd.DataFrame) -> FloatArray:
    """Return each row's LOF, averaged over random triples of columns. `table` must have no NaN."""
    points = ((table - table.mean()) / table.std()).fillna(0).to_numpy()
    rng = np.random.default_rng(0)
    draws = [sorted(rng.permutation(points.shape[1])[:3]) for _ in range(TRIPLE_COUNT)]
    triples, draw_counts = np.unique(draws, axis=0, return_counts=True)
    total = np.zeros(len(points))
    for triple, draw_count in zip(triples, draw_counts, strict=True):
        # Duplicate points have infinite density, so each distinct point is used once.
        distinct, inverse = np.unique(points[:, triple], axis=0, return_inverse=True)
        if len(distinct) > NEIGHBOR_COUNT:
            detector = LocalOutlierFactor(NEIGHBOR_COUNT).fit(distinct)
            total -= draw_count * detector.negative_outlier_factor_[inverse]
    return total / TRIPLE_COUNT


def interpolate_missing(values: pd.Series[float]) -> pd.Series[float]:
    """Fill NaN by cubic Hermite interpolation, or with the nearest value in a discrete column."""
    observed = values.dropna()
    if observed.nunique() <= MAX_DISCRETE_VALUES:
        return observed.reindex(values.index, method="nearest")
    interpolator = scipy.interpolate.PchipInterpolator(observed.index, observed)
    positions = np.clip(values.index, observed.index[0], observed.index[-1])
    return values.fillna(pd.Series(interpolator(positions), values.index))


def replace_outliers(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `table`, indexed by step, with outliers replaced, and each value's `OutlierFlag`."""
    is_isolated = table.apply(lambda column: flag_isolated_values(column.to_numpy()))
    first_pass = table.mask(is_isolated).apply(interpolate_missing)
    factors = compute_mean_outlier_factor(first_pass)
    is_local = (factors > np.quantile(factors, 1 - CONTAMINATION))[:, None] & ~is_isolated
    flags = np.select([is_isolated, is_local], [OutlierFlag.ISOLATED, OutlierFlag.LOCAL])
    cleaned = first_pass.mask(is_local).apply(interpolate_missing)
    return cleaned, pd.DataFrame(flags, table.index, table.columns)
