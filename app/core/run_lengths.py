"""Runs of equal values in an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from app.core.types import IntArray


def find_run_starts(values: NDArray[Any] | ExtensionArray) -> IntArray:
    """Return the index of the first item of each run of equal `values`."""
    is_start = np.ones(len(values), bool)
    is_start[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_start)
