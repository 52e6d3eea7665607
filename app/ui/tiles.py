"""PNG map tiles of cells. A tile is cached as a raster of cell indices, and colored per layer."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from app.core.cache import Cache
from app.core.types import FloatArray
from app.geo.elevation import ElevationModel
from app.geo.footprints import NO_CELL, Footprints
from app.geo.land import BoundingBox, clip_land
from app.geo.outlines import to_geojson
from app.ui.images import encode_png
from app.ui.scales import ColorScale, Theme

TILE_SIZE = 256
CACHE_SIZE = 150
TRACK_MARGIN_DEG = 12
DISTANT_COAST_RESOLUTION_DEG = 0.06
# In narrower cells, the borders would obscure the fill color.
MIN_BORDERED_CELL_PIXELS = 9
BORDER_BRIGHTNESS = 0.88
RELIEF_COLORS = ((120, 175, 115), (225, 215, 140), (165, 115, 75), (250, 250, 250))

# Indices into a tile's palette.
TRANSPARENT = 0
HATCH_BACKGROUND = 1
HATCH_STRIPE = 2
FIRST_CLASS = 3
RESERVED_COLORS = {
    "light": ((0, 0, 0), (205, 208, 212), (130, 135, 142)),
    "dark": ((0, 0, 0), (47, 51, 57), (105, 111, 120)),
}

type Tile = tuple[int, int, int]
"""The zoom, x and y of a Web Mercator tile."""
type Window = tuple[float, float, float, int, int]
"""Left, top and pixel size in `project_mercator` units, then width and height in pixels."""


def project_mercator(lon: Any, lat: Any) -> tuple[Any, Any]:
    """Project degrees (scalars or arrays) to `(x, y)` in [0, 1], from the north-west corner."""
    return (lon + 180) / 360, (1 - np.arcsinh(np.tan(np.radians(lat))) / np.pi) / 2


def _to_degrees(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    return x * 360 - 180, np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * y))))


def compute_pixel_centers(tile: Tile) -> tuple[FloatArray, FloatArray]:
    """Return the longitude of each pixel column of `tile`, and the latitude of each pixel row."""
    zoom, x, y = tile
    offsets = (np.arange(TILE_SIZE) + 0.5) / TILE_SIZE
    return _to_degrees((x + offsets) / 2**zoom, (y + offsets) / 2**zoom)


def _compute_window_pixel_centers(window: Window) -> tuple[FloatArray, FloatArray]:
    left, top, pixel_size, width, height = window
    x = left + (np.arange(width) + 0.5) * pixel_size
    y = top + (np.arange(height) + 0.5) * pixel_size
    return _to_degrees(x, y)


class CellMap:
    """Renders one set of cells, and caches its rasters and coastlines."""

    def __init__(self, footprints: Footprints) -> None:
        self.footprints = footprints
        self._cache = Cache(CACHE_SIZE)

    @property
    def tolerance_deg(self) -> float:
        """The simplification tolerance for outlines, proportional to the extent of the cells."""
        west, south, east, north = self.footprints.extent
        return max(east - west, north - south) / 2500

    def get_raster(self, tile: Tile) -> NDArray[np.int32]:
        """Return the cell index, or `NO_CELL`, of each pixel of `tile`. Do not modify it."""
        return self._cache.get(tile, lambda: self._rasterize(*compute_pixel_centers(tile)))

    def draw_tile(
        self, tile: Tile, values: FloatArray, scale: ColorScale, theme: Theme = "light"
    ) -> bytes:
        """Return `tile` as a PNG. `values` has shape (cell_count,)."""
        return _render_png(self.get_raster(tile), values, scale, theme)

    def draw_window(self, window: Window, values: FloatArray, scale: ColorScale) -> bytes:
        """Return `window` as a PNG. `values` has shape (cell_count,)."""
        raster = self._cache.get(
            window, lambda: self._rasterize(*_compute_window_pixel_centers(window))
        )
        return _render_png(raster, values, scale, "light")

    def get_pan_bounds(self, *, wide: bool = False) -> BoundingBox:
        """Return the limits of panning. `wide` adds a margin for a storm track."""
        west, south, east, north = self.footprints.extent
        margin = max(east - west, north - south, 2.5) * 1.5
        if wide:
            margin += TRACK_MARGIN_DEG
        return west - margin, max(south - margin, -85), east + margin, min(north + margin, 85)

    def get_coastline(self, *, wide: bool) -> str:
        """Return the land within `get_pan_bounds(wide=wide)` as GeoJSON."""

        def build_coastline() -> str:
            land = clip_land(self.get_pan_bounds(wide=wide))
            land = shapely.transform(land, self._round_distant_points)
            return to_geojson(land, self.tolerance_deg)

        return self._cache.get(("coast", wide), build_coastline)

    def _round_distant_points(self, points: FloatArray) -> FloatArray:
        """Snap the `points`, of shape (n, 2), outside the default pan bounds to a coarse grid."""
        south_west, north_east = np.reshape(self.get_pan_bounds(), (2, 2))
        is_in_range = (points >= south_west - 0.01) & (points <= north_east + 0.01)
        rounded = (points / DISTANT_COAST_RESOLUTION_DEG).round() * DISTANT_COAST_RESOLUTION_DEG
        return np.where(is_in_range.all(axis=1, keepdims=True), points, rounded)

    def _rasterize(self, column_lon: FloatArray, row_lat: FloatArray) -> NDArray[np.int32]:
        """Return the cell index, or `NO_CELL`, of each pixel, with shape (height, width)."""
        lon, lat = np.meshgrid(column_lon, row_lat)
        return self.footprints.locate(lon.ravel(), lat.ravel()).reshape(lon.shape)


def draw_relief(window: Window, ground: ElevationModel) -> bytes:
    """Return `window` as a PNG, with `RELIEF_COLORS` from its lowest to its highest ground."""
    lon, lat = np.meshgrid(*_compute_window_pixel_centers(window))
    elevation_m = ground.sample(lon.ravel(), lat.ravel())
    has_data = ~np.isnan(elevation_m)
    pixels = np.zeros((lon.size, 4), np.uint8)
    if len(values := elevation_m[has_data]):
        levels = np.linspace(values.min(), values.max() + 1, len(RELIEF_COLORS))
        for index, channel in enumerate(zip(*RELIEF_COLORS, strict=True)):
            pixels[has_data, index] = np.interp(values, levels, channel)
        pixels[has_data, 3] = 255
    return encode_png(Image.fromarray(pixels.reshape(*lon.shape, 4)), compress_level=6)


def _render_png(
    raster: NDArray[np.int32], values: FloatArray, scale: ColorScale, theme: Theme
) -> bytes:
    """Color a raster of cell indices. NaN is hatched, so that it cannot look like a low value."""
    classes = scale.classify(values[raster])
    pixels = (FIRST_CLASS + classes).astype(np.uint8)
    has_cell = raster != NO_CELL
    rows, columns = np.nonzero(has_cell & (classes < 0))
    is_stripe = (rows + columns) % 8 < 2
    pixels[rows, columns] = np.where(is_stripe, HATCH_STRIPE, HATCH_BACKGROUND)
    palette = np.array([*RESERVED_COLORS[theme], *scale.get_colors(theme)])

    if _estimate_cell_width(raster[has_cell]) >= MIN_BORDERED_CELL_PIXELS:
        is_border = np.zeros(raster.shape, dtype=bool)
        is_border[1:] |= raster[1:] != raster[:-1]
        is_border[:, 1:] |= raster[:, 1:] != raster[:, :-1]
        # Border pixels index the second, darker copy of the palette.
        pixels[is_border] += len(palette)
    pixels[~has_cell] = TRANSPARENT
    image = Image.fromarray(pixels)
    image.putpalette(np.vstack([palette, palette * BORDER_BRIGHTNESS]).astype(np.uint8).tobytes())
    return encode_png(image, transparency=TRANSPARENT)


def _estimate_cell_width(cell_indices: NDArray[np.int32]) -> float:
    """Return the mean run length, in pixels, of the row-major `cell_indices`."""
    return len(cell_indices) / (1 + np.count_nonzero(np.diff(cell_indices)))
