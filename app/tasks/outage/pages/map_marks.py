"""The marks over a map's cells, and their legend: the track, its cone and rings, and the sites."""

import dash_leaflet as leaflet
import numpy as np
import pandas as pd
from dash import html

from app.core.types import FloatArray
from app.i18n import tr
from app.tasks.outage.presentation import track_geometry
from app.tasks.outage.presentation.static_map import MAX_SITE_MARKERS
from app.tasks.outage.presentation.track_geometry import Fix, TrackOverlay
from app.ui import formatting
from app.ui.map import build_label
from app.ui.navigation import Component

FIX_LABEL_PRIORITY = 40
CONE_FILL_Z_INDEX = 195
"""Below the tiles, so that the cone does not change the colors of the cells."""
UNDERLAY_Z_INDEX = 390
"""Above the tiles, and below Leaflet's overlay pane."""
SITE_ICON_SIZE_PX = 14


def _to_positions(points: FloatArray) -> list[list[float]]:
    """Convert `(lon, lat)` rows to Leaflet's `[lat, lon]` lists."""
    positions: list[list[float]] = points[:, ::-1].round(3).tolist()
    return positions


def _build_line(line: FloatArray, class_name: str, **props: object) -> Component:
    polyline: Component = leaflet.Polyline(
        positions=_to_positions(line), interactive=False, className=class_name, **props
    )
    return polyline


def _build_fix(fix: Fix, class_name: str, radius_px: int, **props: object) -> Component:
    marker: Component = leaflet.CircleMarker(
        center=_to_positions(fix.point[np.newaxis])[0],
        radius=radius_px,
        interactive=False,
        className=f"{class_name} grade-{fix.storm_class.grade}",
        **props,
    )
    return marker


def build_track(overlay: TrackOverlay) -> list[Component]:
    """Build the cone, the track in the colors of its classes, and the times of its fixes."""
    if overlay.track is None:
        return []
    cones = list(track_geometry.iter_cones(overlay))
    # Leaflet would clip each line to the viewport, and the fill would close its pieces with chords.
    fills = [_build_line(outline, "cone-fill", noClip=True) for outline in cones]
    underlay = [_build_line(outline, "cone") for outline in cones]
    marks = []
    for part in track_geometry.iter_parts(overlay):
        modifier = " forecast-part" if part.is_forecast else ""
        underlay.append(_build_line(part.line, f"track-casing{modifier}"))
        marks.append(_build_line(part.line, f"track grade-{part.storm_class.grade}{modifier}"))
    for fix in track_geometry.iter_fixes(overlay):
        time = formatting.format_short_datetime(fix.time)
        class_name = "fix-label forecast-value" if fix.is_forecast else "fix-label"
        label = build_label(time, FIX_LABEL_PRIORITY, class_name)
        marks.append(_build_fix(fix, "fix", 5, children=label))
    return [
        leaflet.Pane(fills, name="cone-fill", style={"zIndex": CONE_FILL_Z_INDEX}),
        leaflet.Pane(underlay, name="track-underlay", style={"zIndex": UNDERLAY_Z_INDEX}),
        leaflet.LayerGroup(marks),
    ]


def build_wind_rings(overlay: TrackOverlay, time: np.datetime64) -> list[Component]:
    """Build the isotachs and the eye, or nothing if the track has no step at `time`."""
    # Leaflet reads `className` once, so each class has its own id, which remounts the mark.
    rings = [
        _build_line(line, f"ring ring-{index}", id=f"ring-{number}-{index}")
        for number, (index, line) in enumerate(track_geometry.iter_isotachs(overlay, time))
    ]
    eyes = [
        _build_fix(eye, "eye map-obstacle", 9, id=f"eye-{number}-{eye.storm_class.grade}")
        for number, eye in enumerate(track_geometry.iter_eyes(overlay, time))
    ]
    return [*rings, *eyes]


def build_sites(sites: pd.DataFrame) -> Component:
    """Build a marker for each of the first `sites`, which may have the column `is_out`."""
    markers = []
    for site in sites[:MAX_SITE_MARKERS].to_dict("records"):
        position = [site["lat"], site["lon"]]
        # The name is a child, because Leaflet would parse the `content` property as HTML.
        tooltip = leaflet.Tooltip(site["name"], direction="top")
        if site.get("is_out"):
            icon = {"className": "site-out map-obstacle", "iconSize": [SITE_ICON_SIZE_PX] * 2}
            marker = leaflet.DivMarker(
                tooltip,
                position=position,
                iconOptions=icon,
                keyboard=False,
                bubblingMouseEvents=True,
            )
        else:
            marker = leaflet.CircleMarker(tooltip, center=position, radius=4, className="site")
        markers.append(marker)
    group: Component = leaflet.LayerGroup(markers)
    return group


def build_cell_marker(lon: float, lat: float) -> Component:
    marker: Component = leaflet.CircleMarker(
        center=[lat, lon], radius=9, interactive=False, className="selected-cell"
    )
    return marker


def _list_track_keys(overlay: TrackOverlay) -> list[tuple[str, object]]:
    parts = list(track_geometry.iter_parts(overlay))
    keys: list[tuple[str, object]] = []
    if not all(part.is_forecast for part in parts):
        keys.append(("key-observed", tr("Observed track")))
    if any(part.is_forecast for part in parts):
        keys.append(("key-forecast", tr("Forecast track")))
        if overlay.errors:
            probability = formatting.format_fraction(track_geometry.CONE_PROBABILITY)
            keys.append(("key-cone", tr("{probability} cone", probability=probability)))
    labels = {part.storm_class.grade: part.storm_class.label for part in parts}
    return keys + [(f"key-class grade-{grade}", labels[grade]) for grade in sorted(labels)]


def build_mark_legend(overlay: TrackOverlay, sites: pd.DataFrame) -> Component:
    """Build the legend below a map. CSS hides the key of a ring, eye or cell that is not drawn."""
    keys = _list_track_keys(overlay)
    if overlay.track is not None:
        keys.append(("key-eye", tr("Storm centre")))
        thresholds = enumerate(overlay.scale.ring_thresholds)
        keys += [(f"key-ring key-ring-{index}", item.label) for index, item in thresholds]
    if not sites.empty:
        keys.append(("key-site", tr("Critical site")))
    if "is_out" in sites and sites["is_out"].any():
        keys.append(("key-site-out", tr("Site probably out")))
    keys.append(("key-selected-cell", tr("Selected cell")))
    items = [html.Span(str(label), className=f"key {class_name}") for class_name, label in keys]
    return html.Div(items, className="mark-legend")
