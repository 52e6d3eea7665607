"""Additive explanations: SHAP contributions that sum to the prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.types import FloatArray

MIN_SECANT_STEP = 1e-7


@dataclass(frozen=True)
class Explanation:
    """For each row, `baseline + contributions.sum(axis=1)` equals the prediction."""

    baseline: float | FloatArray
    """A scalar, or an array of shape (rows,)."""
    contributions: pd.DataFrame
    """One column per input feature."""

    @classmethod
    def from_grouped_features(
        cls, baseline: float | FloatArray, values: FloatArray, sources: Sequence[str]
    ) -> Explanation:
        """Sum the (rows, derived features) contributions in `values` by input feature.

        `sources` names the input feature of each column of `values`.
        """
        names, source_indices = np.unique(sources, return_inverse=True)
        contributions = values @ np.eye(len(names))[source_indices]
        return cls(baseline, pd.DataFrame(contributions, columns=names.tolist()))

    @classmethod
    def from_row_groups(cls, groups: Sequence[tuple[NDArray[np.intp], Explanation]]) -> Explanation:
        """Merge `(row_indices, explanation)` pairs in row order. Absent features contribute 0."""
        order = np.argsort(np.concatenate([row_indices for row_indices, _ in groups]))
        baselines = np.concatenate([explanation.baselines for _, explanation in groups])
        contributions = pd.concat(
            [explanation.contributions for _, explanation in groups], ignore_index=True
        )
        return cls(baselines[order], contributions.take(order).reset_index(drop=True).fillna(0.0))

    def __add__(self, other: Explanation) -> Explanation:
        return Explanation(self.baseline + other.baseline, self.contributions + other.contributions)

    @property
    def total(self) -> FloatArray:
        """The prediction for each row."""
        return np.asarray(self.baseline + self.contributions.to_numpy().sum(axis=1))

    @property
    def baselines(self) -> FloatArray:
        """`baseline`, broadcast to shape (rows,)."""
        return np.broadcast_to(self.baseline, len(self.contributions))

    def apply_link(self, link: Callable[[FloatArray], FloatArray]) -> Explanation:
        """Convert the explanation to the output scale of `link`, preserving additivity.

        A row's contributions are multiplied by the secant slope of `link` between its baseline and
        its prediction, so each keeps its share of the difference.
        """
        delta = self.total - self.baseline
        # Where the contributions cancel out, a small step gives the derivative of `link`.
        delta = np.where(np.abs(delta) > MIN_SECANT_STEP, delta, MIN_SECANT_STEP)
        slope = (link(self.baselines + delta) - link(self.baselines)) / delta
        baseline = link(np.asarray(self.baseline))[()]  # `[()]` unwraps a 0-d array.
        return Explanation(baseline, self.contributions.mul(slope, axis=0))

    def apply_logistic_link(self) -> Explanation:
        """Convert the explanation from log-odds to probabilities, preserving additivity.

        A row's positive contributions and its negative ones are two players, whose Shapley values
        are divided in proportion to the log-odds. Each sign's sum is thus within ±1, which one
        secant slope does not ensure where large contributions cancel.
        """
        values = self.contributions.to_numpy()
        baseline = self.baselines[:, None]
        positive = values.clip(min=0).sum(axis=1, keepdims=True)
        negative = values.clip(max=0).sum(axis=1, keepdims=True)

        def compute_slope(step: FloatArray, other_step: FloatArray) -> FloatArray:
            """Return the mean secant slope over `step`, taken before and after `other_step`."""
            before = scipy.special.expit(baseline + step) - scipy.special.expit(baseline)
            after = scipy.special.expit(baseline + other_step + step) - scipy.special.expit(
                baseline + other_step
            )
            return np.asarray((before + after) / 2 / np.where(step == 0, 1, step))

        slopes = np.where(
            values > 0, compute_slope(positive, negative), compute_slope(negative, positive)
        )
        return Explanation(scipy.special.expit(self.baseline), self.contributions * slopes)


def round_to_total(values: Sequence[float], total: int) -> list[int]:
    """Round `values` to integers that sum to `total`, by the largest remainder method."""
    exact = np.asarray(values)
    rounded = np.round(exact).astype(int)
    deficit = total - int(rounded.sum())
    direction = np.sign(deficit)
    adjusted_indices = np.argsort(direction * (rounded - exact))[: abs(deficit)]
    rounded[adjusted_indices] += direction
    return [int(value) for value in rounded]


def _compute_coalition_weights(coalitions: NDArray[np.bool_]) -> FloatArray:
    """Return the (players, coalitions) matrix that maps coalition values to Shapley values.

    `coalitions` is a membership mask of shape (coalitions, players).
    """
    player_count = coalitions.shape[1]
    other_member_counts = coalitions.sum(axis=1, keepdims=True) - coalitions
    signs = np.where(coalitions, 1, -1)
    return np.asarray(
        signs / (player_count * scipy.special.comb(player_count - 1, other_member_counts))
    ).T


def compute_shapley_values(
    predict: Callable[[FloatArray], FloatArray],
    rows: FloatArray,
    reference: FloatArray,
    groups: Sequence[str],
) -> dict[str, FloatArray]:
    """Return each group's share of `predict(rows) - predict(reference)`, in that shape.

    `rows` has shape (rows, columns) and `reference` (columns,). `groups` names the group of each
    column. A group outside a coalition takes the values of `reference`. All coalitions are
    evaluated, so each additional group doubles the cost.
    """
    names, group_indices = np.unique(groups, return_inverse=True)
    # Row i is the binary representation of i.
    coalitions = (np.arange(2 ** len(names))[:, None] >> np.arange(len(names))) % 2 == 1
    weights = _compute_coalition_weights(coalitions)
    column_masks = coalitions[:, group_indices]
    values = [weights @ predict(np.where(column_masks, row, reference)) for row in rows]
    return dict(zip(names.tolist(), np.stack(values, axis=1), strict=True))
