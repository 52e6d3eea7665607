"""Reading of GeoJSON. GDAL is not used, because it would fetch the address in a `crs` link."""

import json
import re
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import shapely

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.gis.layer import Layer
from app.ingest.source import (
    MAX_CELLS,
    MAX_COLUMNS,
    SourceFile,
    create_too_large_error,
    prefix_location,
    remove_nul,
)

MAX_FILE_BYTES = 200_000_000
PREFIX_BYTES = 200
JSON_OBJECT_START = re.compile(r"\s*\{")
CRS_MEMBERS = ("crs", "name", "description")
"""The members of a collection that may name its coordinate system."""


def is_json(source: SourceFile) -> bool:
    prefix = source.read_prefix(PREFIX_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    return bool(JSON_OBJECT_START.match(prefix))


def read_geojson(source: SourceFile) -> Layer:
    """Read a collection of features, or a single feature."""
    if source.is_larger_than(MAX_FILE_BYTES):
        text = LazyText(
            "A GeoJSON file may have {megabytes:,} MB. Export it as a GeoPackage or a shapefile.",
            megabytes=MAX_FILE_BYTES // 1_000_000,
        )
        raise AppError("too_large", prefix_location(source.name, text))
    try:
        document: Any = json.loads(source.read_head(MAX_FILE_BYTES))
        features = document.get("features") or [document]
        records = [feature.get("properties") or {} for feature in features]
        headers = list(dict.fromkeys(name for record in records for name in record))
        if len(headers) > MAX_COLUMNS or len(headers) * len(records) > MAX_CELLS:
            raise create_too_large_error(source.name)
        columns = [_format_values([record.get(name) for record in records]) for name in headers]
        texts = np.array([orjson.dumps(feature["geometry"]) for feature in features], object)
        crs = json.dumps([document.get(name) for name in CRS_MEMBERS], ensure_ascii=False)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        text = LazyText("This is not GeoJSON with features. Export it again from your GIS.")
        raise AppError("unreadable", prefix_location(source.name, text)) from error
    geometries = shapely.from_geojson(texts, "ignore")
    geometries[shapely.is_missing(geometries) & (texts != b"null")] = shapely.GeometryCollection()
    name = PurePosixPath(source.name).stem
    return Layer(name, list(map(remove_nul, headers)), columns, geometries, crs)


def _format_values(values: list[object]) -> pa.ChunkedArray:
    texts = ["" if value is None else remove_nul(str(value)) for value in values]
    return pa.chunked_array([texts], pa.string())
