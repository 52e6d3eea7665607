"""The work rates that an admin sets for a territory."""

from collections.abc import Mapping
from typing import Self

import pandas as pd

from app.core.errors import AppError
from app.core.schema import RequestSchema, Schema
from app.db import territories
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import Identifier, LazyText

SETTING_KEY = "work_rates"
RATE_LABELS = {
    "crew_hours_per_job": LazyText("Crew-hours per job"),
    "customers_per_job": LazyText("Customers per job"),
    "shift_hours_per_day": LazyText("Shift hours per day"),
    "day_start_hour": LazyText("Hour at which work starts"),
}
RATE_LIMITS = {
    "crew_hours_per_job": (0.1, 200),
    "customers_per_job": (1, 100_000),
    "shift_hours_per_day": (1, 24),
    "day_start_hour": (0, 23.5),
}


class WorkRates(RequestSchema):
    """The defaults are examples, because no measured crew data is available."""

    crew_hours_per_job: float = 4
    """Including travel."""
    customers_per_job: float = 50
    """Used only if the territory has too few tickets."""
    shift_hours_per_day: float = 12
    day_start_hour: float = 7
    """In local time."""

    @classmethod
    def from_territory(cls, territory: Territory) -> Self:
        return cls.model_validate(territory.settings.get(SETTING_KEY, {}))

    @classmethod
    def from_form(cls, fields: Mapping[str, float | str | None]) -> Self:
        """Omit the blank `fields`. Text that is no number becomes NaN, which `save` rejects."""
        values = pd.Series(fields, dtype=object).replace("", None).dropna()
        return cls.model_validate(pd.to_numeric(values, errors="coerce").to_dict())

    def save(self, db: Database, territory: Territory) -> None:
        """Store the rates that were given, each within `RATE_LIMITS`. The others stay examples."""
        for name, (minimum, maximum) in RATE_LIMITS.items():
            if not minimum <= getattr(self, name) <= maximum:
                text = LazyText(
                    "{name} must be from {minimum:,} to {maximum:,}.",
                    name=Identifier(name, RATE_LABELS[name]),
                    minimum=minimum,
                    maximum=maximum,
                )
                raise AppError("bad_rates", text)
        values = self.model_dump(exclude_unset=True)
        territories.update_setting(db, territory.id, SETTING_KEY, values)


class WorkRatesRead(Schema):
    rates: WorkRates
    examples: list[str]
    """The rates that no admin has set."""

    @classmethod
    def from_rates(cls, rates: WorkRates) -> Self:
        examples = [name for name in WorkRates.model_fields if name not in rates.model_fields_set]
        return cls(rates=rates, examples=examples)
