"""The wind hazard of a storm's track over a territory's cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.cyclone.basis import TrackBasis
from app.cyclone.ensemble import NO_CONVERSION_ERROR, ConversionError
from app.cyclone.field import WindFieldSampler
from app.cyclone.terrain import Terrain
from app.cyclone.track import Track
from app.geo.elevation import ElevationModel

MAX_SHIFT_KM = 500
MAX_STRENGTH_CHANGE_PCT = 50
SCENARIO_RAMP_HOURS = 6
"""The lead time at which a scenario reaches its full effect, so that the track stays continuous."""


class Scenario(BaseModel, frozen=True, extra="forbid"):
    """A hypothetical change to a track's position and strength. It is falsy if all are zero."""

    east_km: float = Field(default=0, ge=-MAX_SHIFT_KM, le=MAX_SHIFT_KM)
    north_km: float = Field(default=0, ge=-MAX_SHIFT_KM, le=MAX_SHIFT_KM)
    stronger_pct: float = Field(default=0, ge=-MAX_STRENGTH_CHANGE_PCT, le=MAX_STRENGTH_CHANGE_PCT)

    @property
    def changes(self) -> dict[str, float]:
        """The non-zero fields."""
        return self.model_dump(exclude_defaults=True)

    def __bool__(self) -> bool:
        return bool(self.changes)


BASE_SCENARIO = Scenario()


class TrackSummary(Schema):
    """A track's passage over the territory. Times are local, as `YYYY-MM-DD HH:MM`."""

    issue_time: Annotated[str | None, Field(alias="issued")]
    """None for an observed track."""
    nearest_km: int
    """The closest approach to the territory's center."""
    nearest_at: str
    storm_wind_ms: float | None
    """The storm's maximum sustained wind at its closest approach."""
    peak_wind_ms: float | None
    """The highest sustained wind in any cell."""
    gale_from: str | None
    """When gale-force wind first reaches a cell, if it does."""
    gale_at_start: bool
    gale_at_end: bool


def compute_center(lon: FloatArray, lat: FloatArray) -> tuple[float, float]:
    """Return `(lon, lat)` of the center of a territory's cells."""
    return float(np.median(lon)), float(lat.mean())


class CellTerrain:
    """The cells' positions and terrain, which all tracks over a territory share."""

    def __init__(self, cells: pd.DataFrame, ground: ElevationModel | None = None) -> None:
        self.lon = cells["lon"].to_numpy()
        self.lat = cells["lat"].to_numpy()
        self._elevation_m = cells["elevation_m"].to_numpy() if "elevation_m" in cells else None
        self._ground = ground

    @cached_property
    def _terrain(self) -> Terrain | None:
        if self._elevation_m is None:
            return None
        return Terrain(self.lon, self.lat, self._elevation_m, self._ground)

    @cached_property
    def sampler(self) -> WindFieldSampler:
        """A sampler for all cells."""
        return self.create_sampler(slice(None))

    def create_sampler(
        self, rows: NDArray[np.intp] | slice, spacing_deg: float = 0
    ) -> WindFieldSampler:
        """Return a sampler for the cells at `rows`, which are about `spacing_deg` apart."""
        return WindFieldSampler(self.lon[rows], self.lat[rows], self._terrain, spacing_deg)


@dataclass(frozen=True)
class Hazard:
    """One bulletin's track, with the terrain that it passes over."""

    track: Track
    """As the agency reports it, for the map, the peak winds and the gale times."""
    terrain: CellTerrain
    fixes: pd.DataFrame
    issue_time: str | None
    """None for an observed track."""
    converted_track: Track | None = None
    """The track on the basis of the past storms' tracks, if that differs from its own."""
    conversion_error: ConversionError = NO_CONVERSION_ERROR

    @classmethod
    def from_fixes(
        cls,
        fixes: pd.DataFrame,
        issue_time: str | None,
        terrain: CellTerrain,
        basis: TrackBasis | None = None,
    ) -> Self:
        """Build a hazard from a track partition's rows."""
        issued_at = np.datetime64(issue_time) if issue_time else None
        hazard = cls(Track.from_fixes(fixes, issued_at), terrain, fixes, issue_time)
        if basis and (conversion := basis.convert(fixes, issued_at)):
            return replace(
                hazard, converted_track=conversion.track, conversion_error=conversion.error
            )
        return hazard

    @property
    def model_track(self) -> Track:
        """The track from which a model's input is computed."""
        return self.track if self.converted_track is None else self.converted_track

    def apply_scenario(self, scenario: Scenario) -> Self:
        """Change the steps after the issue time, or all steps of an observed track."""

        def perturb_track(track: Track) -> Track:
            weight = np.minimum(track.lead_h / SCENARIO_RAMP_HOURS, 1) if self.issue_time else 1
            return track.perturb(
                weight * scenario.east_km,
                weight * scenario.north_km,
                1 + weight * scenario.stronger_pct / 100,
            )

        converted = self.converted_track
        return replace(
            self,
            track=perturb_track(self.track),
            converted_track=None if converted is None else perturb_track(converted),
        )

    @cached_property
    def distance_km(self) -> FloatArray:
        """The distance from the territory's center at each track step."""
        return self.track.compute_distance_km(*compute_center(self.terrain.lon, self.terrain.lat))

    @property
    def nearest_step(self) -> int:
        return int(self.distance_km.argmin())

    def summarize(self, passage: pd.DataFrame) -> TrackSummary:
        """Summarize `passage`, the per-cell result of `WindFieldSampler.summarize_passage`."""
        gale_from = passage["gale_from"]
        step = self.nearest_step
        return TrackSummary(
            issue_time=self.issue_time,
            nearest_km=round(self.distance_km[step]),
            nearest_at=f"{pd.Timestamp(self.track.time[step]):%Y-%m-%d %H:%M}",
            storm_wind_ms=round(float(self.track.wind_ms[step]), 1),
            peak_wind_ms=round(float(passage["peak_wind_ms"].max()), 1),
            gale_from=f"{gale_from.min():%Y-%m-%d %H:%M}" if gale_from.notna().any() else None,
            gale_at_start=bool((gale_from == self.track.time[0]).any()),
            gale_at_end=bool((gale_from.notna() & passage["gale_until"].isna()).any()),
        )
