"""The storm map as an SVG image, for the report."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.geo.land import clip_land
from app.tasks.outage.presentation import layers, track_geometry
from app.tasks.outage.service import StormContext
from app.ui import formatting
from app.ui.viewport import Viewport
from app.web.templates import render_template

WIDTH = 1000
HEIGHT = 640
FONT_SIZE_PX = 18
LABEL_HEIGHT_PX = 34
"""Includes the dot under the text."""
MAX_LABEL_COUNT = 40
MAX_SITE_MARKERS = 300


@dataclass(frozen=True)
class MapLabel:
    text: str
    lon: float
    lat: float


@dataclass(frozen=True)
class PositionedLabel:
    """A label's point and half its estimated width, in pixels."""

    label: MapLabel
    x: float
    y: float
    half_width: float


def render_static_map(storm_context: StormContext, place_labels: Sequence[MapLabel]) -> str:
    """Render the default layer, the track with its cone, and the isotachs at closest approach."""
    view = storm_context.view
    bounds = track_geometry.compute_initial_bounds(view)
    viewport = Viewport.from_bounds(bounds, WIDTH, HEIGHT)

    west, south, east, north = bounds
    margin_deg = 360 * viewport.pixel_size * WIDTH / 2
    land = clip_land((west - margin_deg, south - margin_deg, east + margin_deg, north + margin_deg))

    layer_name = layers.get_default_layer_name(view)
    cells_png = layers.get_cell_map(storm_context).draw_window(
        viewport.window,
        layers.get_layer_values(storm_context, layer_name),
        layers.LAYERS[layer_name].scale,
    )

    boundaries = storm_context.repository.boundaries
    boundary_path = ""
    if len(boundaries):
        boundary_path = viewport.format_polygons(boundaries["geometry"].to_numpy())
    sites = storm_context.sites[:MAX_SITE_MARKERS]
    segments = list(track_geometry.iter_segments(view))
    overlay = track_geometry.TrackOverlay.from_forecast(storm_context)
    isotachs = []
    if view.hazard:
        nearest_time = view.step_times[track_geometry.find_nearest_step(view)]
        isotachs = list(track_geometry.iter_isotachs(overlay, nearest_time))
    fix_labels = _list_fix_labels(overlay)
    labels = _position_labels([*fix_labels, *place_labels], viewport)
    return render_template(
        "map.svg",
        width=WIDTH,
        height=HEIGHT,
        land_path=viewport.format_polygons(land),
        cells_png=b64encode(cells_png).decode(),
        boundary_path=boundary_path,
        sites=viewport.to_pixels(sites[["lon", "lat"]].to_numpy()) if len(sites) else [],
        observed_path=viewport.format_lines(
            line for line, is_forecast in segments if not is_forecast
        ),
        forecast_path=viewport.format_lines(line for line, is_forecast in segments if is_forecast),
        isotach_path=viewport.format_lines(line for _, line in isotachs),
        cone_path=viewport.format_lines(track_geometry.iter_cones(overlay)),
        font_size=FONT_SIZE_PX,
        fixes=[item for item in labels if item.label in fix_labels],
        places=[item for item in labels if item.label not in fix_labels],
    )


def _list_fix_labels(overlay: track_geometry.TrackOverlay) -> list[MapLabel]:
    return [
        MapLabel(formatting.format_short_datetime(fix.time), fix.point[0], fix.point[1])
        for fix in track_geometry.iter_fixes(overlay)
    ]


def _position_labels(labels: Sequence[MapLabel], viewport: Viewport) -> list[PositionedLabel]:
    """Return the first of `labels` that are inside the image, and overlap no earlier one."""
    points = np.reshape([(label.lon, label.lat) for label in labels], (-1, 2))
    positioned: list[PositionedLabel] = []
    for label, (x, y) in zip(labels, viewport.to_pixels(points).tolist(), strict=True):
        half_width = sum(1 if ord(char) > 0x2FF else 0.6 for char in label.text) * FONT_SIZE_PX / 2
        is_inside = half_width < x < WIDTH - half_width and LABEL_HEIGHT_PX < y < HEIGHT
        if is_inside and all(
            abs(x - other.x) > half_width + other.half_width or abs(y - other.y) > LABEL_HEIGHT_PX
            for other in positioned
        ):
            positioned.append(PositionedLabel(label, x, y, half_width))
        if len(positioned) == MAX_LABEL_COUNT:
            break
    return positioned
