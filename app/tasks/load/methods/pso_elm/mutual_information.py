"""A histogram estimator of conditional mutual information, and feature ranking based on it."""

import numpy as np

from app.core.types import FloatArray, IntArray

BIN_COUNT = 4


def bin_by_quantile(values: FloatArray, bin_count: int = BIN_COUNT) -> IntArray:
    """Return equal-frequency bin indices. A value that can fill a bin gets a separate bin."""
    edges = np.quantile(values, np.arange(1, bin_count) / bin_count, method="lower")
    fills_bin = np.array([np.mean(values == edge) >= 1 / bin_count for edge in edges])
    all_edges = np.unique([*edges, *np.nextafter(edges[fills_bin], -np.inf)])
    return np.searchsorted(all_edges, values)


def _estimate_entropy(*variables: IntArray) -> float:
    """Return the joint entropy in nats, with the Miller-Madow small-sample correction."""
    shape = [variable.max() + 1 for variable in variables]
    counts = np.bincount(np.ravel_multi_index(variables, shape))
    probabilities = counts[counts > 0] / counts.sum()
    correction = (len(probabilities) - 1) / (2 * counts.sum())
    return float(-probabilities @ np.log(probabilities) + correction)


def estimate_mutual_information(
    x: IntArray, y: IntArray, condition: IntArray | None = None
) -> float:
    """Return I(x; y | condition) in nats. The arguments are bin indices."""
    z = np.zeros_like(x) if condition is None else condition
    return (
        _estimate_entropy(x, z)
        + _estimate_entropy(y, z)
        - _estimate_entropy(x, y, z)
        - _estimate_entropy(z)
    )


def rank_features(features: FloatArray, target: FloatArray) -> dict[int, float]:
    """Map each column index of `features` to its score in nats, in order of selection.

    This is Fleuret's CMIM criterion: select the column whose minimum information about `target`,
    conditioned on any one selected column, is largest. A few hundred days are too few to
    condition on all selected columns jointly.
    """
    columns = [bin_by_quantile(column) for column in features.T]
    y = bin_by_quantile(target)
    candidates = {index: estimate_mutual_information(x, y) for index, x in enumerate(columns)}
    ranking: dict[int, float] = {}
    while candidates:
        best = max(candidates, key=candidates.__getitem__)
        ranking[best] = max(candidates.pop(best), 0.0)
        for index, score in candidates.items():
            conditional = estimate_mutual_information(columns[index], y, columns[best])
            candidates[index] = conditional if len(ranking) == 1 else min(score, conditional)
    return ranking
