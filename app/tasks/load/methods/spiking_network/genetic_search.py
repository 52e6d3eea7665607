"""A genetic algorithm over discrete choices, with the paper's hyperparameters."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from app.core.types import IntArray

POPULATION_SIZE = 10
MAX_GENERATIONS = 100
CROSSOVER_RATE = 0.3
MUTATION_RATE = 0.1
TARGET_LOSS = 0.001


def _create_offspring(
    parents: IntArray, choice_counts: Sequence[int], rng: np.random.Generator
) -> IntArray:
    """Apply uniform crossover to consecutive pairs of `parents`, then single-gene mutation."""
    gene_count = len(choice_counts)
    pairs = parents.reshape(-1, 2, gene_count)
    is_crossed = rng.random((len(pairs), 1, 1)) < CROSSOVER_RATE
    is_swapped = is_crossed & (rng.random((len(pairs), 1, gene_count)) < 0.5)
    children = np.where(is_swapped, pairs[:, ::-1], pairs).reshape(parents.shape)
    for child in np.flatnonzero(rng.random(len(children)) < MUTATION_RATE):
        gene = int(rng.integers(gene_count))
        children[child, gene] = rng.integers(choice_counts[gene])
    return children


def minimize(
    objective: Callable[..., float], choices: Sequence[Sequence[int]]
) -> tuple[list[int], list[float]]:
    """Minimize `objective`, which takes one argument from each sequence in `choices`.

    Return the best arguments and each generation's best loss. No candidate is evaluated twice.
    """
    rng = np.random.default_rng(0)
    choice_counts = [len(values) for values in choices]
    cached_objective = cache(objective)

    def decode_genes(genes: IntArray) -> list[int]:
        return [values[gene] for values, gene in zip(choices, genes, strict=True)]

    population = rng.integers(choice_counts, size=(POPULATION_SIZE, len(choices)))
    history = []
    for _ in range(MAX_GENERATIONS):
        losses = np.array([cached_objective(*decode_genes(genes)) for genes in population])
        best = population[losses.argmin()]
        history.append(float(losses.min()))
        if losses.min() <= TARGET_LOSS:
            break
        # Binary tournament selection, with elitism.
        first, second = rng.integers(POPULATION_SIZE, size=(2, POPULATION_SIZE))
        winners = np.where(losses[first] <= losses[second], first, second)
        population = _create_offspring(population[winners], choice_counts, rng)
        population[0] = best
    return decode_genes(best), history
