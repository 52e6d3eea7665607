"""The weather index and the genetic search."""

import numpy as np
import pandas as pd

from app.tasks.load.methods.spiking_network import genetic_search
from app.tasks.load.methods.spiking_network.weather_index import (
    WeatherIndex,
    compute_seasonal_correlations,
)
from tests.tasks.load.helpers import sample_normal


def test_weather_index_variances_are_one_plus_and_minus_correlation():
    x, noise = sample_normal(2, 20_000)
    factors = np.column_stack([x, 100 * (0.6 * x + 0.8 * noise)])
    index = WeatherIndex.fit(factors)
    np.testing.assert_allclose(index.explained_variance_ratio, [0.8, 0.2], atol=0.01)
    covariance = np.cov((factors @ index.projection).T)
    np.testing.assert_allclose(covariance, np.diag([1.6, 0.4]), atol=0.02)


def test_weather_index_keeps_three_components_of_correlated_factors():
    independent = sample_normal(2000, 5)
    assert WeatherIndex.fit(independent + 10 * independent[:, :1]).component_count == 3


def test_weather_index_keeps_all_components_of_independent_factors():
    assert WeatherIndex.fit(sample_normal(2000, 5)).component_count == 5


def test_correlations_are_computed_within_each_season():
    x = sample_normal(60)
    months = np.repeat([12, 1, 7], 20)
    factors = pd.DataFrame({"a": x, "b": np.where(months == 7, -x, x)})
    matrices = compute_seasonal_correlations(factors, months)
    correlations = {season: matrix["a"][1] for season, matrix in matrices.items()}
    assert correlations == {"dec_feb": 1, "jun_aug": -1}


def test_genetic_search_stops_at_optimum_without_repeating_evaluations():
    evaluated = []

    def compute_loss(*genes):
        evaluated.append(genes)
        return np.abs(np.subtract(genes, (3, 10, 2))).sum()

    best, history = genetic_search.minimize(compute_loss, [range(5), (10, 20, 30, 40), range(4)])
    assert best == [3, 10, 2]
    assert len(evaluated) == len(set(evaluated))
    assert 1 < len(history) < genetic_search.MAX_GENERATIONS
