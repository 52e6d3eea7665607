"""The metadata of cell and bulletin partitions."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from app.core.schema import Schema, is_none

type WindOrigin = Literal["track", "model", "station", "unstated"]
"""A wind's source: a track's wind field, a weather model, stations, or a file that names none."""


class CellsMetadata(Schema):
    repeated_partition_ids: Annotated[list[int] | None, Field(alias="repeats")]
    """The cell partitions that were active, if this one changes nothing in them."""
    grid_lat: Annotated[float | None, Field(exclude_if=is_none)] = None
    """The reference latitude of the grid, for cells that were built from meters."""
    derives_coast: bool = False
    """Whether a missing `coast_km` is computed. Models of release 0.1.0 were trained without."""


class AttributesMetadata(Schema):
    """The metadata of the attributes that terrain or lines give the cells."""

    source_digest: str
    """The result of `StormRepository.compute_layer_digest`. With another, they are ignored."""


class BulletinMetadata(Schema):
    """The metadata that weather and track partitions share."""

    is_observed: Annotated[bool, Field(alias="observed")]
    features: list[str]
    """The weather features that the bulletin supplies."""


class WeatherMetadata(BulletinMetadata):
    wind_statistics: Annotated[dict[str, float], Field(alias="strength")]
    """The result of `compute_wind_statistics`."""
    wind_origin: WindOrigin = "unstated"
    member_count: int = 0
    """The number of ensemble members in the partition. `features` omits their columns."""
    issue_time: str | None = None
    """The local time of a forecast's model run, as `YYYY-MM-DD HH:MM`, if it is known."""


class WindStepsMetadata(WeatherMetadata):
    """That of the weather, and the local times of its first and last step."""

    start_time: datetime
    end_time: datetime


class TrackMetadata(BulletinMetadata):
    """Times are local, as `YYYY-MM-DD HH:MM`."""

    issue_time: Annotated[str, Field(alias="issued")]
    """For an observed track, the time of the last fix."""
    has_issue_time: Annotated[bool, Field(alias="dated")]
    """False if the file gave no issue time, in which case `issue_time` is `start_time`."""
    start_time: Annotated[str, Field(alias="start")]
    agency_numbers: Annotated[list[str], Field(alias="numbers")]

    @property
    def forecast_issue_time(self) -> str | None:
        """`issue_time`, or None for an observed track."""
        return None if self.is_observed else self.issue_time
