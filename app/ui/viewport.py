"""Projection of coordinates onto the pixels of a static map, as SVG path data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely

from app.core.types import FloatArray
from app.geo.land import BoundingBox
from app.ui.tiles import Window, project_mercator

PADDING_FACTOR = 1.06


@dataclass(frozen=True)
class Viewport:
    """Maps degrees to an image's pixels. The first three fields are in `project_mercator` units."""

    left: float
    top: float
    pixel_size: float
    width: int
    height: int

    @classmethod
    def from_bounds(cls, bounds: BoundingBox, width: int, height: int) -> Self:
        west, south, east, north = bounds
        left, top = project_mercator(west, north)
        right, bottom = project_mercator(east, south)
        pixel_size = float(PADDING_FACTOR * max((right - left) / width, (bottom - top) / height))
        return cls(
            left=float(left + right - pixel_size * width) / 2,
            top=float(top + bottom - pixel_size * height) / 2,
            pixel_size=pixel_size,
            width=width,
            height=height,
        )

    @property
    def window(self) -> Window:
        return self.left, self.top, self.pixel_size, self.width, self.height

    def to_pixels(self, points: FloatArray) -> FloatArray:
        """Convert `(lon, lat)` rows to `(x, y)` rows."""
        projected = np.column_stack(project_mercator(points[:, 0], points[:, 1]))
        return np.asarray(((projected - [self.left, self.top]) / self.pixel_size).round(1))

    def format_points(self, points: FloatArray) -> str:
        """Return SVG path data that draws `points` as dots, given round line caps."""
        return "".join(f"M{x} {y}h0" for x, y in self.to_pixels(points).tolist())

    def format_lines(self, lines: Iterable[FloatArray]) -> str:
        """Return SVG path data for `lines`."""
        return "".join(
            "M" + "L".join(f"{x} {y}" for x, y in self.to_pixels(line).tolist()) for line in lines
        )

    def format_polygons(self, geometries: Any) -> str:
        """Return SVG path data for a Shapely geometry or array, simplified to half a pixel."""
        simplified = shapely.simplify(geometries, 180 * self.pixel_size, preserve_topology=False)
        rings = shapely.get_rings(shapely.get_parts(simplified))
        return self.format_lines(map(shapely.get_coordinates, rings))
