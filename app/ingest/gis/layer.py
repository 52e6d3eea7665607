"""`Layer`: the features of a vector file, and reading them with GDAL."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from warnings import catch_warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from app.core.types import GeometryArray
from app.ingest.rasters import create_damaged_error
from app.ingest.source import MAX_CELLS, create_too_large_error

UNDEFINED_CRS = "undefined"
"""The `crs` of a layer whose format has no default, and whose file states none."""
MAX_FEATURE_COUNT = 10_000_000
MAX_EXACT_INTEGER = 2**63 - 1024

type Shape = Literal["points", "lines", "polygons"]
SHAPES: tuple[Shape, ...] = ("points", "lines", "polygons")
"""By the dimension of a geometry."""


@dataclass(frozen=True)
class Layer:
    name: str
    headers: list[str]
    columns: list[pa.ChunkedArray]
    """One string array per header."""
    geometries: GeometryArray
    """None for a feature without a geometry, and an empty geometry for an unreadable one."""
    crs: str
    """WKT, other text that may name a coordinate system, or `UNDEFINED_CRS`."""
    has_truncated_headers: bool = False

    @cached_property
    def shape(self) -> Shape | None:
        """The commonest class of geometry, or None if no feature has one."""
        dimensions = shapely.get_dimensions(self.geometries)
        dimensions = dimensions[dimensions >= 0]
        return SHAPES[np.bincount(dimensions).argmax()] if len(dimensions) else None


@contextmanager
def reject_gdal_errors(file_name: str, format_name: str) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with catch_warnings(action="ignore"):
            yield
    except (DataLayerError, DataSourceError, OSError, UnicodeError, pa.ArrowException) as error:
        raise create_damaged_error(file_name, format_name) from error


def read_gdal_layer(
    file_name: str, path: str, max_count: int | None, **options: str
) -> tuple[list[str], list[pa.ChunkedArray], GeometryArray]:
    """Return the headers, text columns and geometries of up to `max_count` features at `path`."""
    import pyogrio

    information = pyogrio.read_info(path, **options)
    feature_count = information["features"]
    if feature_count > MAX_FEATURE_COUNT or feature_count * len(information["fields"]) > MAX_CELLS:
        raise create_too_large_error(file_name)
    metadata, table = pyogrio.read_arrow(path, max_features=max_count, **options)
    geometry_name = metadata["geometry_name"] or "wkb_geometry"
    wkb = table[geometry_name].to_numpy()
    try:
        geometries = shapely.from_wkb(wkb, on_invalid="fix")
    except NotImplementedError:  # Only GDAL's slower interface converts arcs to straight segments.
        wkb = pyogrio.raw.read(path, columns=[], max_features=max_count, **options)[2]
        geometries = shapely.from_wkb(wkb, on_invalid="fix")
    geometries[shapely.is_missing(geometries) & wkb.astype(bool)] = shapely.GeometryCollection()
    attributes = [
        (name, column)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if name != geometry_name and not pa.types.is_binary(column.type)
    ]
    headers = [name for name, _ in attributes]
    return headers, [_format_column(column) for _, column in attributes], geometries


def _format_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert `column` to text. An id in a floating-point field keeps its digits."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
        is_integer = pc.and_(
            pc.equal(pc.floor(column), column), pc.less(pc.abs(column), float(MAX_EXACT_INTEGER))
        )
        integers = pc.if_else(is_integer, column, None).cast(pa.int64())
        column = pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))
    column.validate(full=True)
    return pc.replace_substring(column.cast(pa.string()).fill_null(""), "\0", "")
