"""Clustering of similar areas, and descriptions of the clusters."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText, tr
from app.modeling.estimator import Predictor
from app.modeling.fold_ensemble import FoldEnsemble
from app.tasks.line_loss.log_scaler import LogScaler

type Labels = NDArray[np.intp]
"""Each area's cluster number, from 1 for the largest cluster, or `NOISE`."""
type Traits = dict[str, Literal["low", "high"]]
"""The distinctive features of a cluster or an axis, each with its direction."""

NOISE = -1
TRAIT_LABELS = {
    "supplied_power_kw": {"low": LazyText("small"), "high": LazyText("large")},
    "line_length_km": {"low": LazyText("short"), "high": LazyText("long")},
    "main_section_mm2": {"low": LazyText("thin"), "high": LazyText("thick")},
    "mean_load_rate_pct": {"low": LazyText("lightly loaded"), "high": LazyText("heavily loaded")},
}
"""The preferred clustering features, with the adjectives for their low and high values."""
MAX_CLUSTER_COUNT = 6
AREAS_PER_CLUSTER = 10
MAX_SAMPLE_SIZE = 5000
RESTART_COUNT = 5
ITERATION_COUNT = 20
NOISE_DISTANCE_RATIO = 2.5
"""An area can be noise only beyond this multiple of the median distance to a center."""
MAX_NOISE_FRACTION = 0.05
MIN_TRAIT_DEVIATIONS = 0.5
"""A cluster's trait is a feature whose mean is this many standard deviations from the overall."""
MIN_AXIS_LOADING = 0.35


class Clusterer(ABC):
    """An estimator that replaces the default k-means with its own clustering."""

    @abstractmethod
    def cluster_areas(self, features: pd.DataFrame) -> Labels: ...


class ClusterDescription(Schema):
    cluster: int
    traits: Traits
    center: Annotated[dict[str, float], Field(alias="centre")]
    """The median of each clustering feature, in its original unit."""


class ClusteringSummary(Schema):
    clusters: list[ClusterDescription]
    axes: list[Traits]
    """The traits of the first two principal components."""


def assign_clusters(predictor: Predictor, features: pd.DataFrame) -> Labels:
    """Cluster the areas with `predictor` if it is a `Clusterer`, and otherwise with k-means.

    A `FoldEnsemble` delegates to its first member.
    """
    if isinstance(predictor, FoldEnsemble):
        predictor = predictor.members[0]
    if isinstance(predictor, Clusterer):
        return predictor.cluster_areas(features)
    return cluster_with_kmeans(features)


def cluster_with_kmeans(features: pd.DataFrame) -> Labels:
    """Cluster with k-means, which partitions any table. Areas far from their center are noise."""
    features = _select_clustering_features(features)
    points = LogScaler.fit(features).transform(features)
    sample = points[:: math.ceil(len(points) / MAX_SAMPLE_SIZE)]
    distinct_count = len(np.unique(sample, axis=0))
    cluster_count = min(MAX_CLUSTER_COUNT, max(2, len(points) // AREAS_PER_CLUSTER), distinct_count)
    candidates = [
        scipy.cluster.vq.kmeans2(sample, cluster_count, ITERATION_COUNT, minit="++", rng=seed)[0]
        for seed in range(RESTART_COUNT)
    ]
    best_centers = min(
        candidates, key=lambda centers: np.sum(scipy.cluster.vq.vq(sample, centers)[1] ** 2)
    )
    labels, distances = scipy.cluster.vq.vq(points, best_centers)
    max_distance = max(
        NOISE_DISTANCE_RATIO * np.median(distances), np.quantile(distances, 1 - MAX_NOISE_FRACTION)
    )
    return sort_labels_by_size(np.where(distances > max_distance + 1e-9, NOISE, labels))


def sort_labels_by_size(labels: Labels) -> Labels:
    """Renumber the clusters from 1 in descending order of size. `NOISE` is unchanged."""
    sizes = pd.Series(labels[labels != NOISE]).value_counts()
    new_labels = pd.Series(np.arange(1, len(sizes) + 1), sizes.index)
    return np.asarray(new_labels.reindex(labels, fill_value=NOISE))


def summarize_clusters(
    features: pd.DataFrame, labels: Labels
) -> tuple[FloatArray, ClusteringSummary]:
    """Return the areas' PCA coordinates, with shape (areas, 2), and the clusters' descriptions."""
    features = _select_clustering_features(features)
    names = list(features.columns)
    points = LogScaler.fit(features).transform(features)
    axes = np.linalg.eigh(points.T @ points)[1].T[::-1][:2]
    axes *= np.sign(axes.sum(axis=1, keepdims=True) + 1e-9)  # an eigenvector's sign is arbitrary
    # With a single feature, the second coordinate is zero.
    coordinates = np.column_stack([points @ axes.T, np.zeros(len(points))])[:, :2]
    centers = features.groupby(labels).median()
    clusters = [
        ClusterDescription(
            cluster=int(label),
            traits=_find_traits(names, points[labels == label].mean(axis=0), MIN_TRAIT_DEVIATIONS),
            center={str(name): value for name, value in centers.loc[label].dropna().items()},
        )
        for label in centers.index
    ]
    axis_traits = [_find_traits(names, axis, MIN_AXIS_LOADING) for axis in axes]
    return coordinates, ClusteringSummary(clusters=clusters, axes=axis_traits)


def format_traits(traits: Mapping[str, str], get_feature_label: Callable[[str], str]) -> str:
    """Return `traits` as a phrase in the current language, such as "long, thin"."""

    def format_trait(name: str, direction: str) -> str:
        if name in TRAIT_LABELS:
            return str(TRAIT_LABELS[name][direction])
        if direction == "high":
            return tr("high {input}", input=get_feature_label(name))
        return tr("low {input}", input=get_feature_label(name))

    return tr(", ").join(format_trait(name, direction) for name, direction in traits.items())


def _select_clustering_features(features: pd.DataFrame) -> pd.DataFrame:
    """Return the columns in `TRAIT_LABELS`, or all columns if fewer than two of those have data."""
    preferred = features.filter(list(TRAIT_LABELS)).dropna(axis="columns", how="all")
    return preferred if preferred.shape[1] >= 2 else features


def _find_traits(names: Sequence[str], vector: FloatArray, threshold: float) -> Traits:
    return {
        name: "high" if value > 0 else "low"
        for name, value in zip(names, vector, strict=True)
        if abs(value) >= threshold
    }
