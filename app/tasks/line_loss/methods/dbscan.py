"""DBSCAN, with its radius chosen at the knee of the k-distance curve."""

import math

import numpy as np
import pandas as pd
import scipy
from sklearn.cluster import DBSCAN

from app.core.types import FloatArray
from app.tasks.line_loss.clusters import NOISE, Labels, sort_labels_by_size

MAX_SAMPLE_SIZE = 10_000


def standardize_features(features: pd.DataFrame) -> FloatArray:
    """Return z-scores, with 0 for missing values."""
    return ((features - features.mean()) / features.std()).fillna(0).to_numpy()


def _choose_min_samples(points: FloatArray) -> int:
    """Return twice the number of dimensions, as Sander et al. recommend, and at least 3."""
    return min(max(2 * int(points.shape[1]), 3), len(points))


def _sample_points(points: FloatArray) -> FloatArray:
    return points[:: math.ceil(len(points) / MAX_SAMPLE_SIZE)]


def compute_k_distances(points: FloatArray) -> FloatArray:
    """Return the radius at which each sampled point becomes a core point, in ascending order."""
    sample = _sample_points(points)
    distances, _ = scipy.spatial.KDTree(sample).query(sample, k=[_choose_min_samples(sample)])
    return np.sort(np.ravel(distances))


def find_knee(curve: FloatArray) -> int:
    """Return the index at which the ascending `curve` is farthest below its chord."""
    return int(np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve))


def cluster_with_dbscan(features: pd.DataFrame) -> Labels:
    """Run DBSCAN on a sample, and label each area as the nearest core point within the radius."""
    points = standardize_features(features)
    distances = compute_k_distances(points)
    radius = distances[find_knee(distances)] + 1e-9
    sample = _sample_points(points)
    clustering = DBSCAN(radius, min_samples=_choose_min_samples(sample)).fit(sample)
    core_indices = clustering.core_sample_indices_
    _, nearest = scipy.spatial.KDTree(sample[core_indices]).query(
        points, distance_upper_bound=radius
    )
    # With no core point in range, `nearest` is one past the end, which selects NOISE.
    return sort_labels_by_size(np.append(clustering.labels_[core_indices], NOISE)[nearest])
