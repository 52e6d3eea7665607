"""Exact Shapley values of the hours until 90% of an area's peak is restored.

The baseline is an area at its peak, in which repairs start at once, at the typical speed. The
players are the wait for the wind to pass, the customers already restored, and each term of the
speed of repair. The time of day converts work hours to elapsed hours.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from app.core.types import FloatArray
from app.modeling.explanation import Explanation, compute_shapley_values
from app.tasks.restoration import columns
from app.tasks.restoration.curves import KNOTS, MAX_WORK_HOURS, Curves, find_last_crossing
from app.tasks.restoration.work_clock import to_elapsed_hours

EXPLAINED_PERCENT = 90
MAX_SAMPLED_SEGMENTS = 400

type CurvePredictor = Callable[[pd.DataFrame], tuple[Curves, Mapping[str, FloatArray]]]


def compute_restoration_hours(
    values: NDArray[np.floating], measured_peak: FloatArray, percent: float = EXPLAINED_PERCENT
) -> FloatArray:
    """Return the work hours until `percent` is restored, from 0 to `MAX_WORK_HOURS`.

    `values` has shape (areas, knots). The peak is the higher of its maximum and `measured_peak`.
    """
    peak = np.fmax(values.max(axis=1), measured_peak)
    crossings = find_last_crossing(values, KNOTS, peak * (1 - percent / 100))
    return np.nan_to_num(crossings, posinf=MAX_WORK_HOURS)


def _explain_areas(
    curves: Curves,
    scale_terms: Mapping[str, FloatArray],
    area_indices: NDArray[np.intp],
    measured_peak: FloatArray,
) -> Explanation:
    """Return the explanation in work hours, with one row per element of `measured_peak`."""
    players = [columns.WAIT.name, columns.RESTORED.name, *scale_terms]
    zeros = np.zeros(len(area_indices))

    @cache
    def compute_hours_by_progress(has_wait: float, *has_terms: float) -> list[FloatArray]:
        """Return the hours without and with the restored customers, which share their curves."""
        absent_terms = [
            term
            for term, is_member in zip(scale_terms.values(), has_terms, strict=True)
            if not is_member
        ]
        variant = replace(curves, scale_h=curves.scale_h / np.exp(sum(absent_terms, zeros)))
        if not has_wait:
            variant = replace(variant, damage=zeros, start_h=np.minimum(curves.start_h, 0))
        values = variant.to_float32().sum_by_area(area_indices, len(measured_peak))
        return [compute_restoration_hours(values, measured_peak * factor) for factor in (0, 1)]

    def compute_hours(coalition: FloatArray) -> FloatArray:
        has_wait, has_progress, *has_terms = coalition
        return compute_hours_by_progress(has_wait, *has_terms)[int(has_progress)]

    shapley_values = compute_shapley_values(
        lambda coalitions: np.array([compute_hours(coalition) for coalition in coalitions]),
        np.ones((1, len(players))),
        np.zeros(len(players)),
        players,
    )
    contributions = pd.DataFrame({name: values[0] for name, values in shapley_values.items()})
    return Explanation(compute_hours(np.zeros(len(players))), contributions)


def explain_segments(
    features: pd.DataFrame, curves: Curves, scale_terms: Mapping[str, FloatArray]
) -> Explanation:
    """Explain each segment as an area of its own, in elapsed hours."""
    measured_peak = features["peak"].fillna(0).to_numpy()
    explanation = _explain_areas(curves, scale_terms, np.arange(len(features)), measured_peak)
    work_hours = explanation.total
    daylight = np.zeros(len(features))
    for solar_hour in features["solar_hour"].unique():
        rows = features["solar_hour"].to_numpy() == solar_hour
        daylight[rows] = to_elapsed_hours(work_hours[rows].clip(0), solar_hour) - work_hours[rows]
    contributions = explanation.contributions.assign(**{columns.SOLAR_HOUR.name: daylight})
    return Explanation(explanation.baseline, contributions)


def explain_area(
    predict_curves: CurvePredictor,
    features: pd.DataFrame,
    total_out: ArrayLike,
    measured_peak: float,
) -> Explanation:
    """Explain the work hours of the one area that all rows of `features` form.

    A large area is represented by a sample of its segments, drawn in proportion to `total_out`.
    """
    cumulative = np.asarray(total_out, np.float64).cumsum()
    if len(cumulative) > MAX_SAMPLED_SEGMENTS and cumulative[-1] > 0:
        step = cumulative[-1] / MAX_SAMPLED_SEGMENTS
        rows = np.searchsorted(cumulative, step * (np.arange(MAX_SAMPLED_SEGMENTS) + 0.5))
        curves, scale_terms = predict_curves(features.iloc[rows])
        weights = step / curves.total_out
        curves = replace(
            curves, total_out=curves.total_out * weights, damage=curves.damage * weights
        )
    else:
        curves, scale_terms = predict_curves(features)
    area_indices = np.zeros(len(curves.total_out), np.intp)
    return _explain_areas(curves, scale_terms, area_indices, np.array([measured_peak]))
