"""PNG map tiles of the borders between areas, traced in a raster of area indices.

Tracing the tile's own pixels needs no polygons, so its cost is independent of the cell count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from app.core.types import FloatArray
from app.geo.footprints import NO_CELL
from app.ui.images import encode_png
from app.ui.scales import Rgb
from app.ui.tiles import TILE_SIZE, Tile

type Raster = NDArray[np.int32]


@dataclass(frozen=True)
class BorderStyle:
    opacity: float
    softness_px: float
    """The standard deviation of the blur that smooths the line and gives it its width."""


def find_borders(areas: Raster, *, includes_outer_edge: bool) -> NDArray[np.bool_]:
    """Return a mask of the pixels whose area differs from the one above or to the left."""
    is_border = np.zeros(areas.shape, bool)
    for mask, raster in ((is_border, areas), (is_border.T, areas.T)):
        is_different = raster[1:] != raster[:-1]
        if not includes_outer_edge:
            is_different &= (raster[1:] != NO_CELL) & (raster[:-1] != NO_CELL)
        mask[1:] |= is_different
    return is_border


def rasterize_rings(tile: Tile, rings: Sequence[tuple[int, FloatArray]]) -> Raster:
    """Fill each `(index, points)` of `rings` in order. Points are in `project_mercator` units."""
    zoom, x, y = tile
    image = Image.new("I", (TILE_SIZE, TILE_SIZE), NO_CELL)
    canvas = ImageDraw.Draw(image)
    for index, points in rings:
        pixels = np.floor((points * 2**zoom - [x, y]) * TILE_SIZE)
        canvas.polygon(pixels.ravel().tolist(), fill=index)
    return np.asarray(image)


def draw_borders(borders: Sequence[tuple[NDArray[np.bool_], BorderStyle]], color: Rgb) -> bytes:
    """Return a PNG of the masks in `borders`, which is transparent elsewhere."""
    opacity = np.zeros((TILE_SIZE, TILE_SIZE))
    for is_border, style in borders:
        blurred = scipy.ndimage.gaussian_filter(is_border.astype(float), style.softness_px)
        straight_line_peak = 1 / (style.softness_px * np.sqrt(2 * np.pi))
        line = (blurred / straight_line_peak).clip(max=1) * style.opacity
        opacity = np.maximum(opacity, line)
    image = Image.fromarray((255 * opacity).astype(np.uint8))
    image.putpalette([channel for alpha in range(256) for channel in (*color, alpha)], "RGBA")
    return encode_png(image)
