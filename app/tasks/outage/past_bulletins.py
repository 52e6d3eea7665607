"""Compares a past storm's forecast tracks with the track that it took."""

import math

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.cyclone.basis import TrackBasis
from app.cyclone.track import Track
from app.cyclone.track_errors import measure_errors
from app.db.tables import DataPartition
from app.tasks.storms.counts.sources import compute_digest
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import Storm
from app.tasks.storms.timeline import list_issued_tracks, read_track_so_far

MAX_BULLETIN_COUNT = 10
"""Per storm. Consecutive bulletins have nearly the same errors."""


def measure_storm_errors(repository: StormRepository, storm: Storm) -> FloatArray:
    """Return the result of `measure_errors` for `storm`, which must have a forecast track.

    The actual track is the best track, or else the positions at which the bulletins start.
    """

    def measure() -> FloatArray:
        sources = storm.list_track_sources(storm.training_bulletins)
        fixes = read_track_so_far(repository.snapshot, sources)
        last_known_time = np.datetime64(sources[-1].get_metadata(TrackMetadata).issue_time)
        actual = Track.from_fixes(fixes)
        actual = actual[actual.time <= last_known_time]
        basis = TrackBasis([fixes], float(fixes["lon"].mean()), float(fixes["lat"].mean()))
        bulletins = list(list_issued_tracks(storm.tracks).values())
        forecasts = [
            _read_forecast(repository.snapshot.read_frame(bulletin), bulletin, basis)
            for bulletin in bulletins[:: math.ceil(len(bulletins) / MAX_BULLETIN_COUNT)]
        ]
        return measure_errors(forecasts, actual)

    digest = compute_digest(f"{track.id} {track.digest}" for track in storm.tracks)
    return repository.get_derived(("track errors", digest), measure)


def _read_forecast(fixes: pd.DataFrame, bulletin: DataPartition, basis: TrackBasis) -> Track:
    """Return the track of `fixes`, converted to the agency of `basis`."""
    issue_time = np.datetime64(bulletin.get_metadata(TrackMetadata).issue_time)
    conversion = basis.convert(fixes, issue_time)
    return conversion.track if conversion else Track.from_fixes(fixes, issue_time)
