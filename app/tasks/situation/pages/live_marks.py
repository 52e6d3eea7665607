"""The marks on the restoration map, and their legend."""

import pandas as pd

from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS
from app.db.tables import Run
from app.tasks.outage.pages import map_marks
from app.tasks.outage.presentation.track_geometry import TrackOverlay
from app.tasks.outage.task import OUTAGE
from app.tasks.situation.live_view import LiveView
from app.ui.navigation import Component


def _create_overlay(live: LiveView, outage_run: Run | None) -> TrackOverlay:
    """Create the overlay, which has a cone until the first count."""
    errors = None
    if not live.has_counts:
        stored_errors = OUTAGE.read_summary(outage_run).track_errors if outage_run else None
        errors = stored_errors or DEFAULT_TRACK_ERRORS
    return TrackOverlay.create(live, live.restoration.repository.snapshot.territory, errors)


def build_marks(live: LiveView, outage_run: Run | None) -> list[Component]:
    """Build the sites and the track, with the rings at the time of the newest data."""
    overlay = _create_overlay(live, outage_run)
    time = pd.Timestamp(live.restoration.summary.origin).round("30min").to_datetime64()
    return [
        map_marks.build_sites(live.sites),
        *map_marks.build_track(overlay),
        *map_marks.build_wind_rings(overlay, time),
    ]


def build_legend(live: LiveView, outage_run: Run | None) -> Component:
    return map_marks.build_mark_legend(_create_overlay(live, outage_run), live.sites)
