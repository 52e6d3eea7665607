"""Reading of a GeoPackage, from a private copy that is first reduced to plain tables."""

import sqlite3
from contextlib import closing
from pathlib import Path

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.archives import copy_to_directory
from app.ingest.gis.layer import UNDEFINED_CRS, Layer, read_gdal_layer, reject_gdal_errors
from app.ingest.rasters import create_damaged_error
from app.ingest.source import SourceFile, prefix_location

FORMAT_NAME = "GeoPackage"
SIGNATURE = b"SQLite format 3\0"
FILE_NAME = "layers.gpkg"
MAX_LAYER_COUNT = 200
LAYERS_QUERY = """
    SELECT table_name, organization || ':' || organization_coordsys_id, definition
    FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id)
    WHERE table_name COLLATE NOCASE IN (SELECT name FROM sqlite_master)
    LIMIT ?
"""


def is_geopackage(source: SourceFile) -> bool:
    return source.read_prefix(len(SIGNATURE)) == SIGNATURE


def read_geopackage(source: SourceFile, max_count: int | None, name: str | None) -> list[Layer]:
    """Read up to `max_count` features of the layer `name`, or of every layer for None."""
    with copy_to_directory({FILE_NAME: source}) as directory:
        path = directory / FILE_NAME
        try:
            crs_by_layer = _remove_references(path)
        except sqlite3.Error as error:
            raise create_damaged_error(source.name, FORMAT_NAME) from error
        if not crs_by_layer or len(crs_by_layer) > MAX_LAYER_COUNT:
            text = LazyText(
                "A GeoPackage needs 1 to {count} tables of features. Views and virtual tables are "
                "not read. Export the layer to a new GeoPackage.",
                count=MAX_LAYER_COUNT,
            )
            raise AppError("unreadable", prefix_location(source.name, text))
        with reject_gdal_errors(source.name, FORMAT_NAME):
            return [
                Layer(key, *read_gdal_layer(source.name, f"GPKG:{path}", max_count, layer=key), crs)
                for key, crs in crs_by_layer.items()
                if name in (None, key)
            ]


def _remove_references(path: Path) -> dict[str, str]:
    """Delete whatever can name another file or run a query, and return each layer's CRS.

    That is every view, trigger and virtual table, and the definitions of coordinate systems.
    """
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("DELETE FROM sqlite_master WHERE sql NOT LIKE 'CREATE TABLE%'")
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        rows = connection.execute(LAYERS_QUERY, [MAX_LAYER_COUNT + 1]).fetchall()
        connection.execute("DELETE FROM gpkg_spatial_ref_sys")
        connection.execute("DROP TABLE IF EXISTS gpkg_extensions")
    return {str(name): _select_crs(str(code), str(definition)) for name, code, definition in rows}


def _select_crs(code: str, definition: str) -> str:
    if not code.upper().startswith(("EPSG:", "ESRI:")):
        is_defined = "[" in definition and "undefined" not in definition.lower()
        return definition if is_defined else UNDEFINED_CRS
    return definition if "[" in definition else code
