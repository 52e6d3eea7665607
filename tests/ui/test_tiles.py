"""Map tile rendering, checked against an independent Web Mercator formula."""

import io

import numpy as np
import pytest
from PIL import Image

from app.geo.footprints import Footprints
from app.tasks.outage.presentation.layers import LAYERS
from app.tasks.situation.pages.routes import LAYERS as LIVE_LAYERS
from app.ui.scales import ColorScale
from app.ui.tiles import CellMap

SCALE = ColorScale((0.5,), ((0, 0, 200), (200, 0, 0)), ("half",))
ZOOM = 11
COLUMN_COUNT = 3
ROW_COUNT = 800


def sample_colors(cell_map, values, lon, lat):
    """Return the set of RGBA colors in the 5 by 5 pixels around `lon`, `lat`."""
    x = (lon + 180) / 360 * 2**ZOOM
    y = (1 - np.log(np.tan(np.pi / 4 + np.radians(lat) / 2)) / np.pi) / 2 * 2**ZOOM
    png = cell_map.draw_tile((ZOOM, int(x), int(y)), values, SCALE)
    image = np.asarray(Image.open(io.BytesIO(png)).convert("RGBA"))
    column = int(x % 1 * 256)
    row = int(y % 1 * 256)
    pixels = image[row - 2 : row + 3, column - 2 : column + 3].reshape(-1, 4)
    return {tuple(pixel) for pixel in pixels}


@pytest.fixture
def cell_map():
    """Build a grid that spans 8° of latitude, over which Mercator distortion exceeds one cell."""
    lon, lat = np.meshgrid(
        110.1 + np.arange(COLUMN_COUNT) / 100, 20.02 + np.arange(ROW_COUNT) / 100
    )
    return CellMap(Footprints(lon.ravel(), lat.ravel()))


def test_draw_tile_positions_center_cell_of_tall_grid(cell_map):
    values = np.zeros(ROW_COUNT * COLUMN_COUNT)
    values[400 * COLUMN_COUNT + 1] = 0.5

    assert sample_colors(cell_map, values, 110.11, 24.02) == {(200, 0, 0, 255)}
    assert sample_colors(cell_map, values, 110.11, 24.03) == {(0, 0, 200, 255)}
    assert {alpha for *_, alpha in sample_colors(cell_map, values, 110.14, 24.02)} == {0}


def test_draw_tile_hatches_missing_values_in_opaque_gray(cell_map):
    values = np.full(ROW_COUNT * COLUMN_COUNT, np.nan)

    colors = sample_colors(cell_map, values, 110.11, 24.02)

    assert len(colors) == 2
    for *rgb, alpha in colors:
        assert alpha == 255
        assert max(rgb) - min(rgb) < 20


@pytest.mark.parametrize(
    "name", [name for name in LAYERS | LIVE_LAYERS if name not in ("cause", "error")]
)
def test_dark_colors_brighten_with_severity(name):
    colors = (LAYERS | LIVE_LAYERS)[name].scale.get_colors("dark")
    luminances = (np.array(colors) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]

    assert luminances[0] < 0.05
    assert (np.diff(luminances) > 0).all()
    assert luminances[-1] > 0.6
