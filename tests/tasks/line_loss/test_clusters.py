import numpy as np
import pandas as pd
import pytest

from app.tasks.line_loss import clusters
from app.tasks.line_loss.methods.dbscan import cluster_with_dbscan


def test_dbscan_separates_two_blobs_and_one_outlier():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 1, (300, 2)), rng.normal(20, 1, (200, 2)), [[10, 40]]])
    labels = cluster_with_dbscan(pd.DataFrame(points))
    assert (labels[:300] == 1).mean() > 0.9
    assert (labels[300:500] == 2).mean() > 0.9
    assert labels[-1] == clusters.NOISE


@pytest.mark.parametrize(
    "distribution", ["normal", "uniform", "lognormal", "standard_cauchy", "poisson"]
)
@pytest.mark.parametrize("row_count", [30, 3000])
def test_kmeans_gives_balanced_clusters_with_little_noise(distribution, row_count):
    sample = getattr(np.random.default_rng(0), distribution)(size=(row_count, 3))
    features = pd.DataFrame(np.abs(sample), columns=list("abc"))
    labels = pd.Series(clusters.cluster_with_kmeans(features))
    assert labels.value_counts(normalize=True).max() < 0.7
    assert (labels == clusters.NOISE).mean() <= 0.07


def test_cluster_description_names_distinctive_features():
    features = pd.DataFrame(
        {"line_length_km": [9, 1], "main_section_mm2": [35, 240], "mean_load_rate_pct": [60, 10]}
    )
    _, summary = clusters.summarize_clusters(features, np.array([1, 2]))
    assert clusters.format_traits(summary.clusters[0].traits, str) == "long, thin, heavily loaded"
