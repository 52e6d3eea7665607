"""The points that a wind estimator is trained on or asked to forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.tasks.wind.columns import HOUR, LEAD, LIMITS, is_external_forecast
from app.tasks.wind.farm import Farm
from app.timeseries.batch import ForecastBatch
from app.timeseries.day_arrays import DAY_MINUTES, forward_fill

KNOT_MINUTES = (0, 30, 60, 120, 240, 480, 840, DAY_MINUTES)
"""The leads that are trained and validated; 0 means one step.

A lead between them is interpolated, and a longer one is treated as the last.
"""
PAPER_LEAD_STEPS = 16
"""The lead at which the published metrics are computed."""


@dataclass(frozen=True)
class StepHorizons:
    """Forecast points of one farm, in steps. An estimator may read nothing after an `origin`."""

    origin: IntArray
    lead: IntArray
    withheld: IntArray
    """1 where external forecasts are hidden, to train or validate without them; otherwise 0."""

    @property
    def target(self) -> IntArray:
        return self.origin + self.lead

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, selection: NDArray[np.bool_] | slice) -> StepHorizons:
        return StepHorizons(self.origin[selection], self.lead[selection], self.withheld[selection])

    def lookup_forecast(self, farm: Farm, name: str, time: IntArray | None = None) -> FloatArray:
        """Return external forecast `name` for `time` (default: the target), as of each origin."""
        if name not in farm.external_forecasts:
            return np.full(len(self), np.nan)
        time = self.target if time is None else time
        values = farm.external_forecasts[name].lookup(time, self.origin)
        return np.where(self.withheld, np.nan, values)

    def has_external_forecast(self, farm: Farm) -> NDArray[np.bool_]:
        """Return a mask of the points for which any external forecast is available."""
        is_available = np.zeros(len(self), dtype=bool)
        for name in farm.external_forecasts:
            is_available |= ~np.isnan(self.lookup_forecast(farm, name))
        return is_available


def get_knot_leads(farm: Farm) -> IntArray:
    """Return `KNOT_MINUTES` as distinct step counts of `farm`."""
    return np.unique([farm.count_steps(minutes) for minutes in KNOT_MINUTES])


def sample_training_horizons(farm: Farm, max_count_per_lead: int) -> StepHorizons:
    """Sample, for each knot lead, past points whose target has a valid reading."""
    valid_steps = np.flatnonzero(~np.isnan(farm.normalized_power))
    tables = []
    for lead in get_knot_leads(farm):
        candidates = valid_steps[valid_steps - lead >= valid_steps[0]] - lead
        origins = np.sort(np.random.default_rng(lead).permutation(candidates)[:max_count_per_lead])
        tables.append(
            np.column_stack([origins, np.full_like(origins, lead), np.zeros_like(origins)])
        )
    origin, lead, withheld = np.vstack(tables).T
    return StepHorizons(origin, lead, withheld)


class WindBatch(ForecastBatch[Farm]):
    """The forecast points of several farms."""

    @classmethod
    def from_horizons(cls, farm_horizons: Sequence[tuple[Farm, StepHorizons]]) -> Self:
        farms = {farm.name: farm for farm, _ in farm_horizons}
        tables = [
            np.column_stack([horizons.origin, horizons.lead, horizons.withheld])
            for _, horizons in farm_horizons
        ]
        return cls.from_point_tables(farms, tables, ["origin", "lead", "withheld"])

    def iter_farms(self) -> Iterator[tuple[Farm, NDArray[np.intp], StepHorizons]]:
        """Yield each farm with the row indices of its points, and those points."""
        for farm, row_indices, (origin, lead, withheld) in self.iter_point_groups():
            yield farm, row_indices, StepHorizons(origin, lead, withheld)

    def to_frame(self, columns: Sequence[str]) -> pd.DataFrame:
        """Compute the features named in `columns`, with one row per point."""
        table = np.full((len(self), len(columns)), np.nan)
        for farm, row_indices, horizons in self.iter_farms():
            table[row_indices] = np.column_stack(
                [_compute_feature(farm, horizons, name) for name in columns]
            )
        return pd.DataFrame(table, columns=list(columns))


def _compute_feature(farm: Farm, horizons: StepHorizons, name: str) -> FloatArray:
    if name == LEAD:
        return horizons.lead * farm.step_minutes / 60
    if name == HOUR:
        return horizons.target % farm.count_steps(DAY_MINUTES) * farm.step_minutes / 60
    if name in farm.measurements:
        return forward_fill(farm.measurements[name])[horizons.origin]
    if name.endswith("_deg") and is_external_forecast(name):
        sine = horizons.lookup_forecast(farm, f"{name} sin")
        cosine = horizons.lookup_forecast(farm, f"{name} cos")
        return np.asarray(np.degrees(np.arctan2(sine, cosine)) % 360)
    if name == LIMITS:
        return np.full(len(horizons), farm.capacity_kw)
    return horizons.lookup_forecast(farm, name)
