"""Improved particle swarm optimization (IPSO): adaptive inertia and time-varying acceleration."""

from collections.abc import Callable

import numpy as np

from app.core.types import FloatArray

PARTICLE_COUNT = 15
ITERATION_COUNT = 25
MIN_INERTIA = 0.4
MAX_INERTIA = 0.9
INITIAL_ACCELERATION = np.array([2.5, 0.5])
FINAL_ACCELERATION = np.array([0.5, 2.5])
MAX_VELOCITY = 0.3


def compute_inertia(losses: FloatArray) -> FloatArray:
    """Return each particle's inertia, rising linearly from the best loss to the mean loss."""
    relative_loss = (losses - losses.min()) / (losses.mean() - losses.min() or 1)
    return np.asarray(MIN_INERTIA + (MAX_INERTIA - MIN_INERTIA) * np.minimum(relative_loss, 1))


def compute_acceleration(progress: float) -> FloatArray:
    """Return the cognitive and social coefficients (c1, c2) at `progress` between 0 and 1."""
    return np.asarray(INITIAL_ACCELERATION + (FINAL_ACCELERATION - INITIAL_ACCELERATION) * progress)


def minimize(
    objective: Callable[[FloatArray], float],
    dimension_count: int,
    iteration_count: int = ITERATION_COUNT,
) -> tuple[FloatArray, list[float]]:
    """Minimize `objective` over [-1, 1] in each dimension.

    Return the best position, and the best loss initially and after each iteration.
    """
    rng = np.random.default_rng(0)
    positions = rng.uniform(-1, 1, (PARTICLE_COUNT, dimension_count))
    velocities = np.zeros_like(positions)
    losses = np.array([objective(position) for position in positions])
    best_positions = positions.copy()
    best_losses = losses.copy()
    history = [float(best_losses.min())]
    for progress in np.linspace(0, 1, iteration_count):
        coefficients = compute_acceleration(progress)[:, None, None]
        cognitive, social = coefficients * rng.random((2, *positions.shape))
        global_best = best_positions[best_losses.argmin()]
        acceleration = cognitive * (best_positions - positions) + social * (global_best - positions)
        velocities = compute_inertia(losses)[:, None] * velocities + acceleration
        velocities = np.clip(velocities, -MAX_VELOCITY, MAX_VELOCITY)
        positions = np.clip(positions + velocities, -1, 1)
        losses = np.array([objective(position) for position in positions])
        improved = losses < best_losses
        best_positions[improved] = positions[improved]
        best_losses[improved] = losses[improved]
        history.append(float(best_losses.min()))
    return best_positions[best_losses.argmin()], history
