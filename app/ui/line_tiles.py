"""PNG map tiles of overhead lines and cables."""

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from app.core.cache import Cache
from app.core.types import FloatArray, GeometryArray
from app.geo.lines import Segments, expand_counts
from app.ui.images import encode_png
from app.ui.tiles import TILE_SIZE, Tile, Window, project_mercator

CACHE_SIZE = 400
MAX_SEGMENT_KM = 1
"""Bounds the pixels that are computed outside a tile."""
BLOCK_SIZE = 250_000
PALETTE = ((0, 0, 0), (25, 25, 25), (20, 90, 220))
"""The colors of no line, an overhead line and a cable."""
OPACITY_RANGE = (0.2, 0.9)
MAX_OPAQUE_COVERAGE = 0.1
"""Lines that cover more of the pixels around them are paler, so that the cells stay visible."""
COVERAGE_WINDOW_PIXELS = 17


class LineMap:
    """Renders a set of lines, and caches its tiles."""

    def __init__(self, lines: GeometryArray, is_cable: NDArray[np.bool_]) -> None:
        segments = Segments.from_lines(lines).split_evenly(MAX_SEGMENT_KM)
        start_x, start_y = project_mercator(*segments.starts.T)
        end_x, end_y = project_mercator(*segments.ends.T)
        order = np.argsort(start_x)  # A tile then needs only one slice of the segments.
        self._coordinates: FloatArray = np.array([start_x, start_y, end_x, end_y])[:, order]
        line_indices = segments.line_indices[order]
        self._colors = is_cable[line_indices].astype(np.uint8) + 1
        extents = np.array([end_x - start_x, end_y - start_y])
        self._max_extent = float(np.abs(extents).max(initial=0))
        self._cache = Cache(CACHE_SIZE)

    def draw_tile(self, tile: Tile) -> bytes:
        zoom, x, y = tile
        window = (x / 2**zoom, y / 2**zoom, 1 / 2**zoom / TILE_SIZE, TILE_SIZE, TILE_SIZE)
        return self._cache.get(tile, lambda: self.draw_window(window))

    def draw_window(self, window: Window) -> bytes:
        """Return `window` as a PNG, which is transparent where there is no line."""
        left, top, pixel_size, width, height = window
        # The margin makes the opacity continuous from one tile to the next.
        margin = COVERAGE_WINDOW_PIXELS // 2
        offset = margin * pixel_size
        raster = self._rasterize(
            (left - offset, top - offset, pixel_size, width + 2 * margin, height + 2 * margin)
        )
        has_line = raster > 0
        coverage = scipy.ndimage.uniform_filter(has_line.astype(float), COVERAGE_WINDOW_PIXELS)
        opacity = MAX_OPAQUE_COVERAGE / coverage.clip(min=MAX_OPAQUE_COVERAGE)
        alpha = 255 * opacity.clip(*OPACITY_RANGE) * has_line
        pixels = np.dstack([np.array(PALETTE)[raster], alpha]).astype(np.uint8)
        image = Image.fromarray(pixels[margin:-margin, margin:-margin])
        return encode_png(image, compress_level=1)

    def _rasterize(self, window: Window) -> NDArray[np.uint8]:
        """Return each pixel's index into `PALETTE`."""
        left, top, pixel_size, width, height = window
        margin = self._max_extent
        limits = [left - margin, left + width * pixel_size + margin]
        start, stop = np.searchsorted(self._coordinates[0], limits)
        start_y = self._coordinates[1, start:stop]
        is_near = (start_y >= top - margin) & (start_y <= top + height * pixel_size + margin)
        indices = start + np.flatnonzero(is_near)
        origin = np.array([[left], [top], [left], [top]])
        raster = np.zeros((height, width), np.uint8)
        for first in range(0, len(indices), BLOCK_SIZE):
            block = indices[first : first + BLOCK_SIZE]
            starts, ends = np.split((self._coordinates[:, block] - origin) / pixel_size, 2)
            deltas = ends - starts
            counts = np.abs(deltas).max(axis=0).astype(np.intp) + 1
            rows, fractions = expand_counts(counts)
            points = starts[:, rows] + deltas[:, rows] * fractions
            x, y = np.floor(points).astype(np.intp)
            is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            raster[y[is_inside], x[is_inside]] = self._colors[block[rows[is_inside]]]
        return raster
