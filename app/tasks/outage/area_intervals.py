"""The prediction intervals of a forecast's counties, offices and feeders.

They are stored once per area in the forecast table's `attrs`, which Parquet keeps as metadata.
"""

from typing import Self

import numpy as np
import pandas as pd

from app.core.parameters import AreaLevel
from app.core.schema import Schema
from app.tasks.storms.areas import list_levels

ATTRIBUTE_KEY = "area_intervals"


class LevelIntervals(Schema):
    """One entry per area in each list. `low` and `high` are in customers out."""

    area: list[str]
    low: list[float | None]
    high: list[float | None]
    chance_severe: list[float | None]


class AreaIntervals(Schema):
    levels: dict[AreaLevel, LevelIntervals]

    @classmethod
    def read(cls, table: pd.DataFrame) -> Self:
        """Read the intervals of a forecast `table`. One from release 0.1.0 has no levels."""
        stored = table.attrs.get(ATTRIBUTE_KEY)
        return cls.model_validate_json(stored) if stored else cls(levels={})

    def write(self, table: pd.DataFrame) -> None:
        # As one string, because pandas deep-copies `attrs` in every operation.
        if self.levels:
            table.attrs[ATTRIBUTE_KEY] = self.model_dump_json()

    def get_table(self, level: AreaLevel) -> pd.DataFrame:
        """Return `low`, `high` and `chance_severe` by area name, with no rows if none is stored."""
        intervals = self.levels.get(level) or LevelIntervals(
            area=[], low=[], high=[], chance_severe=[]
        )
        return pd.DataFrame(dict(intervals)).set_index("area").astype(np.float64)


def get_row_level(segments: pd.DataFrame) -> AreaLevel:
    """Return the level whose intervals are in the table's rows, as `districts.INTERVAL_COLUMNS`."""
    return "district" if "district" in list_levels(segments) else "county"


def list_stored_levels(segments: pd.DataFrame) -> list[AreaLevel]:
    """Return the levels whose intervals are neither in the table's rows nor in its summary."""
    excluded = ("total", get_row_level(segments), "cell")
    return [level for level in list_levels(segments) if level not in excluded]
