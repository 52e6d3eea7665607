"""Emergency response levels, by a forecast's overall outage rate."""

from typing import ClassVar, Self

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.schema import RequestSchema
from app.db import territories
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import LazyText

SETTING_KEY = "response_levels"


class ResponseLevels(RequestSchema):
    """The percentage of customers out at which each of the response levels I to IV begins."""

    NAMES: ClassVar = ("I", "II", "III", "IV")

    from_pct: tuple[float, float, float, float] = (30, 15, 5, 1)
    """The defaults are examples, because no official thresholds are known."""

    @classmethod
    def from_territory(cls, territory: Territory) -> Self:
        return cls.model_validate(territory.settings.get(SETTING_KEY, {}))

    @property
    def uses_defaults(self) -> bool:
        return not self.model_fields_set

    def save(self, db: Database, territory: Territory) -> None:
        """Store the thresholds, which must be strictly decreasing and in (0, 100]."""
        level_1, level_2, level_3, level_4 = self.from_pct
        if not 100 >= level_1 > level_2 > level_3 > level_4 > 0:
            text = LazyText(
                "Each level must begin at a higher outage rate than the next, from 0% to 100%."
            )
            raise AppError("bad_thresholds", text)
        territories.update_setting(db, territory.id, SETTING_KEY, self.model_dump())

    def get_level(self, share: float) -> str | None:
        """Return the highest level that the outage rate `share` (0 to 1) reaches, if any."""
        level = self.get_levels(pd.Series([share])).iloc[0]
        return level if isinstance(level, str) else None

    def get_levels(self, shares: pd.Series[float]) -> pd.Series[str]:
        """Return the result of `get_level` for each of `shares`, with NaN for None."""
        edges = [percent / 100 for percent in reversed(self.from_pct)]
        indices = np.searchsorted(edges, shares.to_numpy(float, na_value=0), side="right")
        return pd.Series(np.array([None, *self.NAMES[::-1]])[indices], shares.index, "str")
