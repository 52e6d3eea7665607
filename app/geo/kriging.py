"""Kriging of a partly observed field, with a prior from earlier realizations of it."""

import math

import numpy as np
import pandas as pd
import scipy

from app.core.sphere import project_to_km
from app.core.types import FloatArray

MAX_OBSERVATION_COUNT = 200
PATCH_SIZE_KM = 5
"""The anomaly is estimated once for each square of this size."""
SMOOTH_RANGE_KM = 70
ROUGH_RANGE_KM = 20
ROUGH_FRACTION = 0.15
EMPIRICAL_WEIGHT = 0.5
"""The weight of the sample covariance, which is shrunk toward a stationary kernel."""
NOISE_VARIANCE = 0.003
# Few realizations underestimate the variances. These are in squared log units.
MIN_LEVEL_VARIANCE = 0.05
MIN_PATTERN_VARIANCE = 0.02


def _compute_correlation(distance_km: FloatArray) -> FloatArray:
    """Return a mixture of an exponential and a Matérn 3/2 kernel."""
    scaled_distance = distance_km / SMOOTH_RANGE_KM
    smooth = (1 + scaled_distance) * np.exp(-scaled_distance)
    rough = np.exp(-distance_km / ROUGH_RANGE_KM)
    return np.asarray(ROUGH_FRACTION * rough + (1 - ROUGH_FRACTION) * smooth)


def estimate_drift(past_values: FloatArray, covariates: FloatArray) -> FloatArray:
    """Return the part of each realization's log anomaly that a covariate explains.

    `covariates` has the rows of `past_values`, followed by that of the realization to be filled.
    A row is NaN, and its drift is zero, if the covariate is unknown.
    """
    log_covariates = pd.DataFrame(np.log1p(covariates))
    anomalies = (log_covariates - log_covariates[:-1].mean()).fillna(0).to_numpy()
    log_past = pd.DataFrame(np.log1p(past_values))
    residuals = (log_past - log_past.mean()).fillna(0).to_numpy()
    products = residuals * anomalies[:-1]
    squares = anomalies[:-1] ** 2
    slope = products.sum() / (squares.sum() + 1e-9)
    return np.asarray(np.clip(slope, 0, 1) * anomalies)


def fill_by_kriging(
    lon: FloatArray,
    lat: FloatArray,
    values: FloatArray,
    past_values: FloatArray,
    drift: FloatArray | float = 0,
) -> FloatArray:
    """Return the non-negative `values`, with estimates for the NaN at points that have a history.

    `past_values` has shape (realizations, points), and may contain NaN. In log space, a realization
    is the past mean at each point, plus a uniform level, plus a spatially correlated pattern,
    plus its row of `drift`, which is from `estimate_drift`.
    """
    has_history = ~np.isnan(past_values).all(axis=0)
    drift = np.broadcast_to(drift, (len(past_values) + 1, len(values)))[:, has_history]
    log_values = np.log1p(values[has_history]) - drift[-1]
    is_missing = np.isnan(log_values)
    if is_missing.all() or not is_missing.any():
        return values
    log_past = np.log1p(past_values[:, has_history]) - drift[:-1]
    mean = np.nanmean(log_past, axis=0)
    anomalies = log_past - mean
    levels = np.nanmean(anomalies, axis=1)
    patterns = anomalies - levels[:, None]
    patterns = np.nan_to_num(patterns)
    coordinates_km = project_to_km(np.column_stack([lon, lat]), lat.mean())
    coordinates_km = coordinates_km[has_history]

    # Sorting by position makes the sample independent of the order of the points.
    observed = np.flatnonzero(~is_missing)
    observed = observed[np.lexsort(coordinates_km[observed].T)]
    observed = observed[:: math.ceil(len(observed) / MAX_OBSERVATION_COUNT)]
    missing = np.flatnonzero(is_missing)
    east_bins, north_bins = (coordinates_km[missing] // PATCH_SIZE_KM).astype(np.int64).T
    patch_indices, _ = pd.factorize(east_bins * 2**32 + north_bins)
    patch_features = np.column_stack([coordinates_km[missing], patterns[:, missing].T])
    patches = pd.DataFrame(patch_features).groupby(patch_indices).mean().to_numpy()

    level_variance = max(levels.var(), MIN_LEVEL_VARIANCE)
    pattern_variance = max(patterns.var(), MIN_PATTERN_VARIANCE)

    def compute_covariance(points_km: FloatArray, point_patterns: FloatArray) -> FloatArray:
        distance_km = scipy.spatial.distance.cdist(points_km, coordinates_km[observed])
        stationary = pattern_variance * _compute_correlation(distance_km)
        empirical = point_patterns @ patterns[:, observed] / len(patterns)
        return np.asarray(
            level_variance + EMPIRICAL_WEIGHT * empirical + (1 - EMPIRICAL_WEIGHT) * stationary
        )

    covariance = compute_covariance(coordinates_km[observed], patterns[:, observed].T)
    weights = np.linalg.solve(
        covariance + NOISE_VARIANCE * np.eye(len(observed)), (log_values - mean)[observed]
    )
    anomalies = compute_covariance(patches[:, :2], patches[:, 2:]) @ weights
    filled = values.copy()
    estimates = np.expm1(mean[missing] + anomalies[patch_indices] + drift[-1, missing])
    filled[np.flatnonzero(has_history)[missing]] = np.maximum(estimates, 0)
    return filled
