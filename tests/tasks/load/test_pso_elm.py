"""Mutual information and particle swarm optimization."""

import numpy as np
import pytest

from app.tasks.load.methods.pso_elm import pso
from app.tasks.load.methods.pso_elm.mutual_information import (
    bin_by_quantile,
    estimate_mutual_information,
    rank_features,
)
from tests.tasks.load.helpers import sample_normal


def test_mutual_information_of_gaussians_matches_formula():
    x, noise = sample_normal(2, 50_000)
    y = 0.6 * x + 0.8 * noise
    estimate = estimate_mutual_information(bin_by_quantile(x, 30), bin_by_quantile(y, 30))
    assert estimate == pytest.approx(-0.5 * np.log(1 - 0.6**2), abs=0.015)


def test_mutual_information_of_xor_is_one_bit_only_when_conditioned():
    x, z = (sample_normal(2, 4000) > 0).astype(int)
    assert estimate_mutual_information(x, x ^ z) == pytest.approx(0, abs=0.002)
    assert estimate_mutual_information(x, x ^ z, condition=z) == pytest.approx(np.log(2), abs=0.002)


@pytest.mark.parametrize("rare_value", [-1.0, 1.0])
def test_bin_by_quantile_separates_rare_value(rare_value):
    bins = bin_by_quantile(np.array([rare_value] + [0.0] * 99))
    assert bins[0] not in bins[1:]


def test_rank_features_ranks_duplicate_below_weak_independent_feature():
    strong, weak = sample_normal(2, 2000)
    ranking = rank_features(np.column_stack([strong, strong, weak]), 2 * strong + weak)
    assert list(ranking) == [0, 2, 1]


def test_pso_minimizes_quadratic():
    optimum = np.array([0.3, -0.7, 0.1])
    best, history = pso.minimize(
        lambda position: ((position - optimum) ** 2).sum(), 3, iteration_count=80
    )
    np.testing.assert_allclose(best, optimum, atol=0.01)
    assert history == sorted(history, reverse=True)


def test_pso_inertia_rises_from_best_loss_to_mean_loss():
    inertia = pso.compute_inertia(np.array([1.0, 2, 3, 6]))
    np.testing.assert_allclose(inertia, [0.4, 0.65, 0.9, 0.9])


def test_pso_acceleration_shifts_linearly_from_cognitive_to_social():
    coefficients = [pso.compute_acceleration(progress) for progress in (0, 0.25, 1)]
    np.testing.assert_allclose(coefficients, [[2.5, 0.5], [2, 1], [0.5, 2.5]])
