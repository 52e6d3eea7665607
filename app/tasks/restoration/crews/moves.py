"""Matches the crews' current positions to the areas that need them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.core.types import FloatArray
from app.tasks.restoration.crews.scheduling import IndexArray


@dataclass(frozen=True)
class CrewBase:
    """Crews that are in one place, which may be larger or smaller than the plan's areas."""

    crew_count: int
    area_indices: IndexArray
    """The plan's areas that the place overlaps."""
    position: FloatArray
    """In the coordinates of the areas' positions."""


@dataclass(frozen=True)
class Move:
    base_index: int | None
    """None for crews that no base has."""
    area_index: int
    crew_count: int


def plan_moves(
    bases: Sequence[CrewBase], required: IndexArray, positions: FloatArray
) -> list[Move]:
    """Return the moves that give each area its `required` crews. `positions` has shape (areas, 2).

    Crews first fill the areas that their base overlaps, the smallest base first. Then the area
    that lacks the most takes the nearest spare crews. Crews that stay in their area are omitted.
    """
    missing = required.copy()
    spare = np.array([base.crew_count for base in bases], np.intp)
    moves = []

    def assign_crews(base_index: int, area_index: int) -> Move:
        crew_count = int(min(spare[base_index], missing[area_index]))
        spare[base_index] -= crew_count
        missing[area_index] -= crew_count
        return Move(base_index, area_index, crew_count)

    for base_index, base in sorted(enumerate(bases), key=lambda item: len(item[1].area_indices)):
        for area_index in base.area_indices[missing[base.area_indices] > 0].tolist():
            move = assign_crews(base_index, area_index)
            if move.crew_count and len(base.area_indices) > 1:
                moves.append(move)

    base_positions = np.reshape([base.position for base in bases], (-1, 2))
    for area_index in np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)].tolist():
        while missing[area_index] and spare.any():
            distances = np.hypot(*(base_positions - positions[area_index]).T)
            nearest = int(np.where(spare > 0, distances, np.inf).argmin())
            moves.append(assign_crews(nearest, area_index))
        if missing[area_index]:
            moves.append(Move(None, area_index, int(missing[area_index])))
    return moves
