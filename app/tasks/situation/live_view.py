"""`LiveView`: a restoration forecast as the cells of a map, tables of areas and critical sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.cyclone.track import Track
from app.db import territories
from app.geo.land import BoundingBox, compute_bounds
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.tasks.outage.presentation.layers import get_territory_cell_map
from app.tasks.outage.storm_view import AREA_MARGIN_DEG
from app.tasks.restoration.service import RestorationView, get_restoration_view
from app.tasks.storms.areas import get_default_level, list_dividing_levels
from app.tasks.storms.assets import find_cell_rows
from app.tasks.storms.cell_repository import find_indices
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.site_priorities import sort_by_priority
from app.ui.formatting import BLANK
from app.ui.tiles import CellMap

SITE_OUT_RATE = 0.5
"""Counts do not name sites. A site is taken to be out if this fraction of its cell is."""


@dataclass(frozen=True)
class LiveView:
    """A `row` is a position in `cells`. Only `sites` depends on data that is newer than the run."""

    context: AppContext
    restoration: RestorationView

    @classmethod
    def load(cls, context: AppContext, run_id: int) -> Self:
        return cls(context, get_restoration_view(context, run_id))

    @property
    def cells(self) -> pd.DataFrame:
        return self.restoration.repository.locations

    @property
    def has_counts(self) -> bool:
        return self.restoration.summary.counted_at is not None

    @cached_property
    def cell_map(self) -> CellMap:
        """The renderer that outage forecasts of the same cells also use."""
        return get_territory_cell_map(self.context, self.restoration.repository)

    @property
    def track(self) -> Track | None:
        return self.restoration.track

    @property
    def bounds(self) -> BoundingBox:
        return self.cell_map.footprints.main_extent

    @cached_property
    def outage_rates(self) -> FloatArray:
        """The fraction of each cell's customers who are out now, or NaN without a count."""

        def compute_rates() -> FloatArray:
            out_now = self.restoration.cell_out_now
            rates = out_now / np.maximum(self.cells["customers"].to_numpy(), 1)
            return np.asarray(np.minimum(rates, 1))

        key = ("outage rates", self.restoration.run.id)
        return self.context.caches.small.get(key, compute_rates)

    @cached_property
    def levels(self) -> list[AreaLevel]:
        """The levels that divide the territory into several areas, from coarse to fine."""
        return list_dividing_levels(self.restoration.repository.segments)

    def resolve_level(self, name: str | None) -> AreaLevel:
        """Return the level called `name` if it is one of `levels`, and otherwise the default."""
        for candidate in (name, get_default_level(self.restoration.repository.segments)):
            if level := next((level for level in self.levels if level == candidate), None):
                return level
        return self.levels[0]

    def label_areas(self, level: AreaLevel, names: pd.Series[str]) -> pd.Series[str]:
        """Return the display name of each area. That of a cell is its `name`, if it has one."""
        if level == "cell" and "name" in self.cells:
            rows = find_indices(names, self.cells["cell_id"])
            return self.cells["name"].iloc[rows].set_axis(names.index).fillna(names)
        return names.replace("", BLANK)

    def get_sorted_areas(self, level: AreaLevel) -> pd.DataFrame:
        """Return `get_area_table` with a `label`, the worst affected first. It keeps its index."""
        table = self.restoration.get_area_table(level)
        table = table.assign(label=self.label_areas(level, table["area"]))
        keys = ["customers_out_now", "peak"] if self.has_counts else ["peak"]
        return table.sort_values(keys, ascending=False)

    def compute_area_bounds(self, level: AreaLevel, area: str) -> BoundingBox:
        segments = self.restoration.repository.segments
        rows = segments["cell_row"].iloc[self.restoration.find_segments(level, area)]
        lon, lat = self.cells[["lon", "lat"]].iloc[rows].to_numpy().T
        return compute_bounds(lon, lat, AREA_MARGIN_DEG)

    def find_row_at(self, lon: float, lat: float) -> int | None:
        row = int(self.cell_map.footprints.locate(np.array([lon]), np.array([lat]))[0])
        return None if row < 0 else row

    @cached_property
    def sites(self) -> pd.DataFrame:
        """The critical sites with their cells' `cell_row`, `outage_rate` and `restored_90_at`.

        Those with `is_out` come first, in order of priority.
        """
        db = self.context.db
        territory = territories.get_territory(db, self.restoration.run.territory_id)
        repository = StormRepository(Snapshot.load_current(db, territory))
        sites = repository.read_sites()
        if sites.empty:
            return sites
        rows = find_cell_rows(sites, self.cells, self.cell_map.footprints)
        rates = np.where(rows >= 0, self.outage_rates[rows], np.nan)
        hours = self.restoration.compute_cell_hours(rows)
        delays = pd.to_timedelta(np.where(hours > 0, hours, np.nan), "h")
        sites = sites.assign(
            cell_row=rows,
            outage_rate=rates,
            is_out=rates >= SITE_OUT_RATE,
            restored_90_at=pd.Timestamp(self.restoration.summary.origin) + delays,
        )
        sites = sort_by_priority(sites)
        return sites.sort_values("is_out", ascending=False, kind="stable", ignore_index=True)
