"""The wind of tropical cyclones at one farm, and the state of its turbines."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.timeseries.day_arrays import find_last_true

RESTART_MARGIN_MS = 5
"""After a cut-out, the last turbine restarts when the wind is this far under the cut-out speed."""
SPREAD_MS = 2
"""A farm's turbines stop, and restart, one by one over this range of wind."""


@dataclass(frozen=True)
class StormWind:
    """Times are the farm's step indices. Both tables have the shape (issues, steps)."""

    issue_steps: IntArray
    """In ascending order, the first origin at which each row is known."""
    first_step: int
    wind_ms: FloatArray
    """At hub height."""
    is_stopped: NDArray[np.bool_]
    """Whether the farm has cut out, and has not fully restarted."""

    @classmethod
    def from_wind(
        cls, issue_steps: IntArray, first_step: int, wind_ms: FloatArray, cut_out_ms: float
    ) -> Self:
        is_above = wind_ms > cut_out_ms
        is_decisive = is_above | (wind_ms < cut_out_ms - RESTART_MARGIN_MS)
        is_stopped = np.take_along_axis(is_above, find_last_true(is_decisive, axis=1), axis=1)
        return cls(issue_steps, first_step, wind_ms, is_stopped)

    def lookup(self, time: IntArray, origin: IntArray) -> tuple[FloatArray, NDArray[np.bool_]]:
        """Return `(wind_ms, is_stopped)` at each `time` as of its `origin`, or 0 and False."""
        rows = np.searchsorted(self.issue_steps, origin, "right") - 1
        columns = time - self.first_step
        is_known = rows >= 0
        return self.wind_ms[rows, columns] * is_known, self.is_stopped[rows, columns] & is_known

    def compute_operating_fraction(
        self, time: IntArray, origin: IntArray, cut_out_ms: float, factor: FloatArray | float = 1
    ) -> FloatArray:
        """Return the fraction of the turbines that run at `factor` times the forecast wind."""
        wind_ms, is_stopped = self.lookup(time, origin)
        effective_ms = factor * wind_ms + (RESTART_MARGIN_MS - SPREAD_MS) * is_stopped
        return np.asarray(np.interp(effective_ms, (cut_out_ms - SPREAD_MS, cut_out_ms), (1, 0)))
