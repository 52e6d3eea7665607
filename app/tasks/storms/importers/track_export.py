"""The stored tracks, as an export and as the Data page lists them."""

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.services.file_type import CoverageEntry, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import get_column_names
from app.tasks.storms.importers.track_columns import TRACK_COLUMNS
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata


def export_tracks(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    """Return every forecast track with its issue time, and the latest observed one without."""
    repository = StormRepository(snapshot)
    storms = [repository.find_storm(subject)] if subject else repository.storms
    tables = []
    for storm in storms:
        tracks_by_issue = {
            track.get_metadata(TrackMetadata).forecast_issue_time: track for track in storm.tracks
        }
        for issued, track in tracks_by_issue.items():
            issue_time = np.datetime64(issued or "NaT", "s")
            tables.append(
                snapshot.read_frame(track).assign(storm=storm.name, issue_time=issue_time)
            )
    if not tables:
        raise create_nothing_stored_error()
    table = pd.concat(tables, ignore_index=True).dropna(axis="columns", how="all")
    return table.filter(get_column_names(*TRACK_COLUMNS))


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    return [
        CoverageEntry(
            storm.name,
            LazyText(
                "Bulletins: {count:,}, the last of {time}.",
                count=len(storm.tracks),
                time=max(track.get_metadata(TrackMetadata).issue_time for track in storm.tracks),
            ),
        )
        for storm in StormRepository(snapshot).storms
        if storm.tracks
    ]
