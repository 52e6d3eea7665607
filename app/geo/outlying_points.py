"""Separates a territory's main part from its outlying islands."""

import numpy as np
import scipy
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray

SQUARES_PER_EXTENT = 16
"""Points are connected through adjacent squares, of which this many span their central 80%."""
QUANTILE_SAMPLE_SIZE = 20_000
MAX_SQUARE_OFFSET = 100
MIN_SQUARE_SIZE_KM = 1.0
MIN_MAIN_GROUP_FRACTION = 0.15
MAX_DIAGONAL_GROWTH = 1.12
"""A smaller group is outlying if it would lengthen the main groups' diagonal by a larger factor."""
MAX_OUTLYING_FRACTION = 0.2


def find_outlying_points(points: FloatArray) -> NDArray[np.bool_]:
    """Return a mask of the `points`, (east, north) rows in km, in small and distant groups."""
    sample = points[:: len(points) // QUANTILE_SAMPLE_SIZE + 1]
    low, median, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    square_size = max(float((high - low).max()) / SQUARES_PER_EXTENT, MIN_SQUARE_SIZE_KM)
    offsets = ((points - median) / square_size).round().clip(-MAX_SQUARE_OFFSET, MAX_SQUARE_OFFSET)
    columns, rows = (offsets.astype(np.intp) + MAX_SQUARE_OFFSET).T
    is_occupied = np.zeros((2 * MAX_SQUARE_OFFSET + 1,) * 2, bool)
    is_occupied[columns, rows] = True
    square_groups, _ = scipy.ndimage.label(is_occupied, np.ones((3, 3)))
    groups = square_groups[columns, rows] - 1

    slices = list(filter(None, scipy.ndimage.find_objects(square_groups)))
    starts: IntArray = np.array([[axis.start for axis in box] for box in slices])
    stops: IntArray = np.array([[axis.stop for axis in box] for box in slices])
    fractions = np.bincount(groups) / len(groups)
    is_main = fractions >= min(MIN_MAIN_GROUP_FRACTION, fractions.max())
    start = starts[is_main].min(axis=0)
    stop = stops[is_main].max(axis=0)
    diagonals = np.linalg.norm(stops.clip(min=stop) - starts.clip(max=start), axis=1)
    is_outlying = diagonals > MAX_DIAGONAL_GROWTH * np.linalg.norm(stop - start)
    if fractions[is_outlying].sum() > MAX_OUTLYING_FRACTION:
        return np.zeros(len(groups), bool)
    return np.asarray(is_outlying[groups])
