"""The import preview's map: a file's points, tracks, shapes or relief, with the stored cells.

It is an SVG image, because a Leaflet map or a Plotly chart would delay the storm map that follows.
"""

from base64 import b64encode

import numpy as np
import pandas as pd
import shapely
from dash import html
from numpy.typing import NDArray

from app.core.types import FloatArray, GeometryArray
from app.geo.elevation import ElevationModel, ElevationTile
from app.geo.land import clip_land, compute_bounds
from app.i18n import tr
from app.services.import_preview import ImportPreview
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_layers import LINES, OUTLINES, TERRAIN
from app.tasks.storms.cell_repository import BOUNDARIES, CELLS
from app.tasks.storms.storm import TRACK
from app.ui import formatting
from app.ui.images import to_svg_data_url
from app.ui.line_tiles import LineMap
from app.ui.navigation import Component
from app.ui.tiles import draw_relief
from app.ui.viewport import Viewport
from app.web.templates import render_template

WIDTH = 828
HEIGHT = 220
MAX_POINTS = 1500
MAX_LARGE_POINTS = 200
MAX_LABELED_TRACKS = 3
LABEL_SIZE_PX = (80, 14)
MIN_MARGIN_DEG = 0.02
LABEL_MARGIN_FRACTION = 0.15
MAX_LATITUDE_DEG = 84


def build_map(preview: ImportPreview, snapshot: Snapshot) -> Component:
    """Return None if the file has no positions. A rejected file's positions are drawn too."""
    tracks = _list_frames(preview, TRACK)
    lines = [track[["lon", "lat"]].to_numpy() for track in tracks]
    for frame in _list_frames(preview, BOUNDARIES):
        lines += _list_outlines(frame["geometry"])
    points = np.concatenate(lines) if tracks else _sample_points(preview.positions)
    geometries, is_cable = _read_line_geometries(preview)
    tiles = list(map(ElevationTile.from_frame, _list_frames(preview, TERRAIN)))
    boxes = [tile.bounds for tile in tiles]
    if len(geometries):
        west, south, east, north = map(float, shapely.total_bounds(geometries))
        boxes.append((west, south, east, north))
        points = points[:0]
    file_points = np.concatenate([points, *lines, np.reshape(boxes, (-1, 2))])
    if not len(file_points):
        return None
    stored_points = _read_cell_positions(snapshot)
    viewport, land = _fit_viewport(np.concatenate([file_points, stored_points]))
    png = b""
    if tiles:
        png = draw_relief(viewport.window, ElevationModel(tiles))
    elif len(geometries):
        png = LineMap(geometries, is_cable).draw_window(viewport.window)
    svg = render_template(
        "upload_map.svg",
        viewport=viewport,
        land_path=viewport.format_polygons(land),
        png=b64encode(png).decode(),
        is_relief=bool(tiles),
        stored_path=viewport.format_points(stored_points),
        line_path=viewport.format_lines(lines),
        point_path=viewport.format_points(points),
        point_size=5 if len(points) <= MAX_LARGE_POINTS else 2.5,
        labels=_list_end_labels(tracks, viewport) if len(tracks) <= MAX_LABELED_TRACKS else [],
    )
    west, south, east, north = compute_bounds(*file_points.T)
    caption = tr(
        "Blue: this file, at longitude {west:.2f} to {east:.2f} and latitude {south:.2f} to "
        "{north:.2f}.",
        west=west,
        east=east,
        south=south,
        north=north,
    )
    if tiles:
        caption = tr("The terrain that will be stored, from green (lowest) to white (highest).")
    elif _list_frames(preview, LINES):
        caption = tr("Black: overhead lines. Blue: cables.")
    if len(stored_points):
        caption += " " + tr("Gray: the stored cells.")
    image = html.Img(
        src=to_svg_data_url(svg),
        alt=tr("Map of the file's positions"),
        width=WIDTH,
        height=HEIGHT,
    )
    return html.Figure([image, html.Figcaption(caption, className="dimmed")], id="upload-map")


def _list_frames(preview: ImportPreview, partition_type: str) -> list[pd.DataFrame]:
    return [item.frame for item in preview.plan.partitions if item.partition_type == partition_type]


def _read_line_geometries(preview: ImportPreview) -> tuple[GeometryArray, NDArray[np.bool_]]:
    """Return the planned lines or the borders of cells, and whether to draw each in blue."""
    for frame in _list_frames(preview, LINES):
        return shapely.from_wkb(frame["geometry"].to_numpy()), frame["is_cable"].to_numpy()
    borders = np.empty(0, object)
    for frame in _list_frames(preview, OUTLINES):
        borders = shapely.boundary(shapely.from_wkb(frame["geometry"].to_numpy()))
    return borders, np.ones(len(borders), bool)


def _list_outlines(wkt_texts: pd.Series[str]) -> list[FloatArray]:
    polygons = shapely.from_wkt(wkt_texts.to_numpy())
    west, south, east, north = shapely.total_bounds(polygons)
    tolerance_deg = max(east - west, north - south) / WIDTH
    simplified = shapely.simplify(polygons, tolerance_deg, preserve_topology=False)
    return list(map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(simplified))))


def _sample_points(positions: pd.DataFrame) -> FloatArray:
    """Return up to `MAX_POINTS` random rows, and the outermost ones, which may be mistakes."""
    points = positions.reindex(columns=["lon", "lat"]).to_numpy(float)
    points = points[(np.abs(points[:, 0]) <= 360) & (np.abs(points[:, 1]) <= MAX_LATITUDE_DEG)]
    if len(points) <= MAX_POINTS:
        return np.asarray(points)
    indices = np.random.default_rng(0).choice(len(points), MAX_POINTS, replace=False)
    return np.asarray(points[[*indices, *points.argmin(axis=0), *points.argmax(axis=0)]])


def _read_cell_positions(snapshot: Snapshot) -> FloatArray:
    """Sample the largest cell partition. Reading only two of its columns is quick."""
    partitions = [item for item in snapshot.list_partitions(CELLS) if "lon" in item.columns]
    if not partitions:
        return np.empty((0, 2))
    largest = max(reversed(partitions), key=lambda partition: partition.row_count)
    return _sample_points(snapshot.read_frame(largest, columns=["lon", "lat"]))


def _fit_viewport(points: FloatArray) -> tuple[Viewport, shapely.MultiPolygon]:
    """Return a viewport around `points`, and the land that it shows."""
    margin_deg = max(MIN_MARGIN_DEG, LABEL_MARGIN_FRACTION * float(np.ptp(points[:, 1])))
    west, south, east, north = compute_bounds(points[:, 0], points[:, 1], margin_deg)
    bounds = (west, max(south, -MAX_LATITUDE_DEG), east, min(north, MAX_LATITUDE_DEG))
    viewport = Viewport.from_bounds(bounds, WIDTH, HEIGHT)
    half_width_deg, half_height_deg = 180 * viewport.pixel_size * np.array([WIDTH, HEIGHT])
    land = clip_land(
        (
            west - half_width_deg,
            south - half_height_deg,
            east + half_width_deg,
            north + half_height_deg,
        )
    )
    return viewport, land


def _list_end_labels(
    tracks: list[pd.DataFrame], viewport: Viewport
) -> list[tuple[FloatArray, str]]:
    """Return the position and local time of each track's ends, unless two labels would overlap."""
    labels: list[tuple[FloatArray, str]] = []
    for track in tracks:
        ends = track.iloc[[0, -1]]
        positions = viewport.to_pixels(ends[["lon", "lat"]].to_numpy())
        for position, time in zip(positions, ends["time"], strict=True):
            if all((abs(position - other) > LABEL_SIZE_PX).any() for other, _ in labels):
                labels.append((position, formatting.format_short_datetime(time)))
    return labels
