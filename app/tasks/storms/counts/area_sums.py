"""Sums of the customers out by area at every time, without a matrix of times and segments."""

from collections.abc import Callable, Collection, Hashable
from functools import partial
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.tasks.storms.areas import Areas, group_segments
from app.tasks.storms.counts.fold import CountFold
from app.tasks.storms.counts.schemas import STATE_CHECKPOINT, SUMS_CHECKPOINT
from app.tasks.storms.counts.state import CountState


def _get_base_areas(fold: CountFold) -> Areas:
    """Return the areas whose sums a checkpoint stores: districts, else counties, else the total."""
    for level in ("district", "county"):
        if fold.index.has_level(level):
            areas = fold.index.get_level(level)
            return Areas(level, pd.Index(areas.names), areas.area_rows)
    return group_segments(fold.repository.segments, "total")


def compute_base_sums(
    fold: CountFold,
    saved_positions: Collection[int] = (),
    save_state: Callable[[int, CountState], None] = lambda _position, _state: None,
) -> FloatArray:
    """Return the sums of shape (times, base areas), continuing from cached or stored ones.

    `save_state` receives the state at each of `saved_positions`, which follow the last checkpoint.
    """
    areas = _get_base_areas(fold)
    last_position = len(fold.times) - 1
    start, checkpoint = fold.find_checkpoint(SUMS_CHECKPOINT, last_position)
    sums = np.empty((len(fold.times), len(areas.names)))
    previous_position = min(saved_positions, default=last_position) - 1
    cached_sums = _find_cached_sums(fold, previous_position) if start < previous_position else None
    if cached_sums is not None:
        start = previous_position
        sums[: start + 1] = cached_sums
    elif checkpoint:
        stored = fold.repository.snapshot.read_frame(checkpoint)["sum"].to_numpy()
        sums[: start + 1] = stored.reshape(start + 1, -1)
    state = fold.load_state(start) if cached_sums is None else fold.read_state(start)
    for position, _ in enumerate(fold.iter_counts(state, start, last_position), start + 1):
        sums[position] = areas.sum(state.out_now)
        if position in saved_positions:
            save_state(position, state)
    fold.get_state_frame(last_position, state.to_frame)
    return sums


def get_base_sums(fold: CountFold, build: Callable[[], FloatArray] | None = None) -> FloatArray:
    """Return the cached `compute_base_sums`, or cache the result of `build` as those sums."""
    key = _build_cache_key(fold, len(fold.times) - 1)
    return fold.repository.snapshot.db.derived_values.get(
        key, build or partial(compute_base_sums, fold)
    )


def _find_cached_sums(fold: CountFold, position: int) -> FloatArray | None:
    return fold.repository.snapshot.db.derived_values.find(_build_cache_key(fold, position))


def _build_cache_key(fold: CountFold, position: int) -> Hashable:
    return "base sums", fold.repository.snapshot.territory.id, fold.compute_digest(position)


def sum_by_area(fold: CountFold, areas: Areas) -> FloatArray:
    """Return the sums of shape (times, `areas`)."""
    if fold.times.empty:
        return np.empty((0, len(areas.names)))
    base_areas = _get_base_areas(fold)
    parent_indices = np.zeros(len(base_areas.names), np.intp)
    parent_indices[base_areas.indices] = areas.indices
    if np.array_equal(parent_indices[base_areas.indices], areas.indices):
        area_count = len(areas.names)
        return np.array(
            [np.bincount(parent_indices, row, area_count) for row in get_base_sums(fold)]
        )

    # The times between two checkpoints are cached as one block, which a new count leaves valid.
    last_position = len(fold.times) - 1
    checkpoints = fold.iter_checkpoints(STATE_CHECKPOINT, last_position)
    boundaries = sorted({-1, last_position, *(position for position, _ in checkpoints)})
    grouping = sha256(areas.indices.tobytes()).hexdigest(), len(areas.names)
    blocks = [
        fold.repository.get_derived(
            ("sums", grouping, start, fold.compute_digest(end)),
            partial(_sum_block, fold, areas, start, end),
        )
        for start, end in pairwise(boundaries)
    ]
    return np.concatenate(blocks)


def _sum_block(fold: CountFold, areas: Areas, start: int, end: int) -> FloatArray:
    state = fold.load_state(start)
    return np.array([areas.sum(state.out_now) for _ in fold.iter_counts(state, start, end)])
