"""Distinguishes a feed that has dropped out from a region that has been restored.

A feed that fails reports nobody out in a whole region, or the few customers of another feed.
Repairs cannot do that quickly: such counts are rejected while even the fastest restoration would
leave `MIN_REMAINING_CUSTOMERS` out. Counts that stay low are therefore accepted after some hours,
and the rule needs no later count.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.ingest.time_text import HOUR_SECONDS
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.schemas import CountLevel
from app.tasks.storms.counts.state import CountState

FASTEST_HALF_LIFE_HOURS = 3
SILENT_FEED_HALF_LIFE_HOURS = 12
"""Applies to the whole territory, for the time that its feed has already been dropped out."""
MIN_REMAINING_CUSTOMERS = 1000
MIN_REGION_REMAINING_CUSTOMERS = 5000
"""Fewer customers than this can be on one feeder, which one switch restores."""
MAX_REPORTED_RATIO = 0.01
"""A dropout reports at most this part of the customers that would remain."""
MIN_REGION_CELL_CUSTOMERS = 20_000
MIN_REGION_CELL_AREA_KM2 = 100
"""A cell under both limits is no region, nor is a district: one substation can restore it."""
REGION_LEVELS: tuple[CountLevel, ...] = ("county", "office", "cell")


def find_dropouts(
    index: AreaIndex,
    state: CountState,
    times: tuple[float, float],
    counts: FloatArray,
    levels: Sequence[CountLevel],
) -> NDArray[np.bool_]:
    """Return a mask of the segments whose value in `counts` is a dropout.

    `times` are those of the previous counts and of `counts`. The whole territory is checked, and
    then each region of `levels`.
    """
    previous_time, time = times
    is_dropout = np.zeros(len(counts), bool)
    cleared_rows = np.flatnonzero(counts < MAX_REPORTED_RATIO * state.out_now)
    cleared_out = state.out_now[cleared_rows]
    elapsed_hours = (time - state.counted_at[cleared_rows]) / HOUR_SECONDS
    silent_hours = elapsed_hours - (time - previous_time) / HOUR_SECONDS
    half_lives = (elapsed_hours - silent_hours) / FASTEST_HALF_LIFE_HOURS
    total_remaining = cleared_out @ 0.5 ** (half_lives + silent_hours / SILENT_FEED_HALF_LIFE_HOURS)
    if total_remaining < MIN_REMAINING_CUSTOMERS:
        return is_dropout
    reported = np.nan_to_num(counts)
    if reported.sum() <= MAX_REPORTED_RATIO * total_remaining:
        is_dropout[cleared_rows] = True
        return is_dropout
    remaining = cleared_out * 0.5 ** (elapsed_hours / FASTEST_HALF_LIFE_HOURS)
    for level in filter(index.has_level, levels):
        regions = index.get_level(level)
        region_remaining = np.bincount(
            regions.area_rows[cleared_rows], remaining, len(regions.names)
        )
        is_suspect = region_remaining >= MIN_REGION_REMAINING_CUSTOMERS
        if level == "cell":
            area_km2 = np.asarray(index.repository.locations.get("area_km2", 0))
            is_large = area_km2 >= MIN_REGION_CELL_AREA_KM2
            is_suspect &= is_large | (regions.customers >= MIN_REGION_CELL_CUSTOMERS)
        if is_suspect.any():
            is_suspect &= regions.sum(reported) <= MAX_REPORTED_RATIO * region_remaining
            is_dropout[cleared_rows] |= is_suspect[regions.area_rows[cleared_rows]]
    return is_dropout
