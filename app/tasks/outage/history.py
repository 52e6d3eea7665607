"""Uses the past storms to bring a storm's weather and track into the form of the training data."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.cyclone.basis import TrackBasis
from app.cyclone.track import Track
from app.cyclone.track_errors import TrackErrors
from app.db.tables import DataPartition
from app.geo.kriging import estimate_drift, fill_by_kriging
from app.tasks.outage.features import SUPPLIED_WINDS, TRACK_WIND, WINDS, select_primary_winds
from app.tasks.outage.past_bulletins import measure_storm_errors
from app.tasks.outage.wind_basis import (
    TRACK_BASIS,
    Basis,
    WindConversion,
    WindFactors,
    compute_wind_levels,
)
from app.tasks.storms.hazard import CellTerrain, compute_center
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import WeatherMetadata, WindOrigin
from app.tasks.storms.storm import TRACK, WEATHER, Storm, list_features
from app.tasks.storms.timeline import list_issued_tracks, read_track_so_far

MAX_WEATHER_STORM_COUNT = 12
"""Bounds the weather that is read to complete one storm's."""
MAX_ERROR_STORM_COUNT = 20
MIN_MISSING_FRACTION = 0.01
"""Fewer cells without wind than this have no material effect on a regional mean."""
MIN_RELATIVE_COVERAGE = 0.8
"""A past storm's wind is used if it has this fraction of the cells of the best-covered storm."""


def list_bases(bulletins: Collection[DataPartition]) -> list[Basis]:
    """Return the winds of `bulletins`, in the order of `WINDS`."""
    bases = []
    for bulletin in bulletins:
        origin: WindOrigin = "track"
        if bulletin.partition_type != TRACK:
            origin = bulletin.get_metadata(WeatherMetadata).wind_origin
        bases += [Basis(origin, name) for name in list_features([bulletin]) if name in WINDS]
    return sorted(bases, key=lambda basis: WINDS.index(basis.column))


@dataclass(frozen=True)
class StormHistory:
    """The past storms except `excluded_storm`."""

    repository: StormRepository
    terrain: CellTerrain
    excluded_storm: str | None

    @cached_property
    def _storms(self) -> list[Storm]:
        storms = [
            storm for storm in self.repository.past_storms if storm.name != self.excluded_storm
        ]
        return sorted(storms, key=lambda storm: storm.name)

    @cached_property
    def _weather(self) -> list[DataPartition]:
        """The most recently imported past weather that has a wind."""
        bulletins = [
            bulletin
            for storm in self._storms
            if (bulletin := storm.get_training_bulletin(WEATHER))
            and set(SUPPLIED_WINDS) & set(list_features([bulletin]))
        ]
        return sorted(bulletins, key=lambda bulletin: bulletin.id)[-MAX_WEATHER_STORM_COUNT:]

    @property
    def partitions(self) -> list[DataPartition]:
        """The partitions that a run must store, to be rebuilt with the same history."""
        partitions: list[DataPartition] = []
        for storm in self._storms:
            partitions += storm.list_track_sources(storm.training_bulletins)
            partitions += [*storm.training_bulletins, *storm.paired_weather]
            partitions += storm.final_counts or storm.live_counts
        return partitions

    @cached_property
    def track_basis(self) -> TrackBasis:
        snapshot = self.repository.snapshot
        cells = self.repository.cells
        return TrackBasis(
            [
                read_track_so_far(snapshot, storm.list_track_sources(storm.training_bulletins))
                for storm in self._storms
                if storm.tracks
            ],
            *compute_center(cells["lon"].to_numpy(), cells["lat"].to_numpy()),
        )

    def compute_track_wind(self, storm: Storm) -> FloatArray:
        """Return each cell's peak wind from the training track of `storm`, or NaN without one."""
        sources = storm.list_track_sources(storm.training_bulletins)
        if not sources:
            return np.full(len(self.repository.cells), np.nan)
        fixes = read_track_so_far(self.repository.snapshot, sources)
        conversion = self.track_basis.convert(fixes)
        track = conversion.track if conversion else Track.from_fixes(fixes)
        return self.terrain.sampler.compute_sheltered_peak(track)

    def measure_track_errors(self) -> TrackErrors:
        """Measure the errors of the forecast tracks of the most recently imported storms."""
        storms = sorted(self._storms, key=lambda storm: storm.last_partition_id)
        storms = [storm for storm in storms if list_issued_tracks(storm.tracks)]
        return TrackErrors.fit(
            measure_storm_errors(self.repository, storm)
            for storm in storms[-MAX_ERROR_STORM_COUNT:]
        )

    @cached_property
    def _storm_counts(self) -> Counter[Basis]:
        """The number of storms that have each wind."""
        return Counter(
            basis for storm in self._storms for basis in list_bases(storm.training_bulletins)
        )

    def _count_storms(self, column: str) -> int:
        return sum(count for basis, count in self._storm_counts.items() if basis.column == column)

    @cached_property
    def _weather_origin(self) -> WindOrigin:
        """The origin of most past weather, to which other supplied winds are converted."""
        counts = Counter(
            bulletin.get_metadata(WeatherMetadata).wind_origin for bulletin in self._weather
        )
        if 2 * counts["model"] > counts.total():
            return "model"
        return "station" if counts["station"] > counts["unstated"] else "unstated"

    def _get_basis(self, column: str) -> Basis:
        return TRACK_BASIS if column == TRACK_WIND else Basis(self._weather_origin, column)

    @cached_property
    def _wind_factors(self) -> WindFactors:
        names = {bulletin.subject for bulletin in self._weather}
        levels = []
        for storm in self._storms:
            if storm.name not in names:
                continue
            winds = {TRACK_BASIS: self._past_track_winds[storm.name]} if storm.tracks else {}
            for bulletin in [*storm.training_bulletins, *storm.paired_weather]:
                if bulletin.partition_type == WEATHER:
                    weather = self.repository.read_weather(bulletin)
                    for basis in list_bases([bulletin]):
                        winds[basis] = weather[basis.column].to_numpy()
            levels.append(compute_wind_levels(winds))
        return WindFactors.fit(levels)

    def select_winds(self, bases: Collection[Basis]) -> list[str]:
        """Return the primary winds of a model for a storm that has `bases`.

        They are those that past storms have too, or else the wind that most past storms have.
        """
        shared = [basis.column for basis in bases if self._count_storms(basis.column)]
        if shared or not bases or not self._storm_counts:
            return select_primary_winds(shared)
        return [max(WINDS, key=self._count_storms)]

    def list_conversions(
        self, bases: Sequence[Basis], winds: Sequence[str]
    ) -> list[WindConversion]:
        """Return the conversions that put a storm with `bases` on the basis of `winds`."""
        sources = [basis for basis in bases if basis.column in winds]
        pairs = [
            (source, self._get_basis(source.column))
            for source in sources
            if source.key != self._get_basis(source.column).key
        ]
        if bases and winds and not sources:
            pairs = [(bases[0], self._get_basis(winds[0]))]
        return [self._wind_factors.get_conversion(source, target) for source, target in pairs]

    @cached_property
    def _past_track_winds(self) -> dict[str, FloatArray]:
        names = {bulletin.subject for bulletin in self._weather}
        return {
            storm.name: self.compute_track_wind(storm)
            for storm in self._storms
            if storm.name in names
        }

    @cached_property
    def _past_winds(self) -> dict[str, dict[str, pd.Series[float]]]:
        """Each wind in the storms that cover the territory, by wind and by storm."""
        frames = {
            bulletin.subject: self.repository.read_weather(bulletin).filter(SUPPLIED_WINDS)
            for bulletin in self._weather
        }
        past_winds = {}
        for name in SUPPLIED_WINDS:
            winds = {storm: frame[name] for storm, frame in frames.items() if name in frame}
            if max_count := max((wind.count() for wind in winds.values()), default=0):
                past_winds[name] = {
                    storm: wind
                    for storm, wind in winds.items()
                    if wind.count() >= MIN_RELATIVE_COVERAGE * max_count
                }
        return past_winds

    def estimate_missing_winds(self, features: pd.DataFrame) -> dict[str, FloatArray]:
        """Return each wind that `features` has for only part of the cells, with the rest estimated.

        `features` has one row for each of the repository's cells.
        """
        return {
            name: self._fill_wind(features, name)
            for name in SUPPLIED_WINDS
            if name in features
            and MIN_MISSING_FRACTION <= features[name].isna().mean() < 1
            and name in self._past_winds
        }

    def _fill_wind(self, features: pd.DataFrame, name: str) -> FloatArray:
        """Krige the wind `name`. A track tells how the wind falls off outside the known cells."""
        past_values = np.array(list(self._past_winds[name].values()))
        drift: FloatArray | float = 0
        if TRACK_WIND in features:
            track_winds = [self._past_track_winds[storm] for storm in self._past_winds[name]]
            drift = estimate_drift(past_values, np.array([*track_winds, features[TRACK_WIND]]))
        lon, lat, values = features[["lon", "lat", name]].to_numpy(np.float64).T
        return fill_by_kriging(lon, lat, values, past_values, drift)
