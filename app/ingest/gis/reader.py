"""`GisReader`: the choice of a vector file's layer, and its conversion to a `RawTable`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from app.core.errors import AppError
from app.core.types import GeometryArray
from app.i18n import LazyText
from app.ingest.archives import is_archive, open_members
from app.ingest.columns import ColumnSpec, normalize_header
from app.ingest.gis import shapefile
from app.ingest.gis.geojson import is_json, read_geojson
from app.ingest.gis.geopackage import is_geopackage, read_geopackage
from app.ingest.gis.layer import Layer, Shape
from app.ingest.header_matching import find_column
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.raw_table import RawTable
from app.ingest.source import SourceFile, prefix_location

GEOMETRY = "geometry"
LAYER = "layer"
"""The code of the question, and the header under which lines get the name of their layer."""
ALL_LAYERS = "all"
SAMPLE_FEATURE_COUNT = 100
MIN_TRUNCATED_HEADER_BYTES = 9
DECIMALS = 9
LAYER_SUFFIXES = (*shapefile.REQUIRED_SUFFIXES, ".gpkg", ".geojson")


@dataclass(frozen=True)
class _LayerSource:
    sample: Layer
    """The first features."""
    read: Callable[[], Layer]


def is_gis_file(source: SourceFile) -> bool:
    """Return whether `source` is JSON, a GeoPackage or a shapefile, or an archive with one."""
    if not is_archive(source):
        is_shapefile = source.read_prefix(len(shapefile.SIGNATURE)) == shapefile.SIGNATURE
        return is_shapefile or is_json(source) or is_geopackage(source)
    with open_members(source) as members:
        return any(member.name.lower().endswith(LAYER_SUFFIXES) for member in members)


def describe_layers(source: SourceFile) -> list[Layer]:
    """Return the layers of a file for which `is_gis_file` holds, with only some features."""
    with _open_layers(source) as layers:
        return [layer.sample for layer in layers]


def restore_headers(headers: Sequence[str], columns: Sequence[ColumnSpec]) -> list[str]:
    """Complete each header that dBASE has cut to 10 bytes, if it starts those of one column."""

    def restore_header(header: str) -> str:
        if len(header.encode()) < MIN_TRUNCATED_HEADER_BYTES or find_column(header, columns):
            return header
        completions = {
            column.name: alias
            for column in columns
            for alias in (*column.aliases.split(), column.name)
            if alias.startswith(header.casefold())
        }
        return next(iter(completions.values())) if len(completions) == 1 else header

    restored = list(map(restore_header, headers))
    return [
        new if restored.count(new) == 1 else old for old, new in zip(headers, restored, strict=True)
    ]


@dataclass(frozen=True)
class GisReader:
    """An `InputFormat.read` function for vector files, which leaves tables to the default reader.

    Each feature is a row. `"points"` get `lon` and `lat`, and other shapes a WKT `geometry`.
    """

    columns: Sequence[ColumnSpec]
    shape: Shape
    """Layers of this shape are preferred."""
    keeps_polygons: bool = False
    """Whether `"points"` that are polygons in the file also get a `geometry`."""

    def __call__(
        self,
        source: SourceFile,
        default_reader: Callable[[SourceFile], RawTable],
        prompts: ImportPrompts,
    ) -> RawTable:
        if not is_gis_file(source):
            return default_reader(source)
        with _open_layers(source) as candidates:
            layers = [item.read() for item in self._select_layers(source.name, candidates, prompts)]
        tables = [self._build_table(layer, prompts) for layer in layers]
        table = tables[0] if len(tables) == 1 else _concatenate_tables(tables)
        if not table.num_rows:
            raise _create_no_features_error(source.name)
        row_numbers = np.arange(table.num_rows) + 1
        return RawTable(
            source.name, table.column_names, 1, table.columns, row_numbers, title=layers[0].crs
        )

    def _select_layers(
        self, file_name: str, layers: list[_LayerSource], prompts: ImportPrompts
    ) -> list[_LayerSource]:
        if LAYER not in prompts.options.answers:
            shapes = (self.shape, "polygons") if self.keeps_polygons else (self.shape,)
            layers = [layer for layer in layers if layer.sample.shape in shapes] or layers
            if len(layers) == 1:
                return layers
        choices: dict[str, LazyText | str] = {item.sample.name: item.sample.name for item in layers}
        shape = self.shape
        same_shape = [layer for layer in layers if layer.sample.shape == shape] or layers
        can_merge = len(same_shape) > 1 and len({layer.sample.crs for layer in same_shape}) == 1
        if can_merge:
            choices.setdefault(ALL_LAYERS, LazyText("All layers"))
        text = LazyText("Choose the layer to import (--layer): {names}.", names=", ".join(choices))
        # Overhead lines and cables are often separate layers. Points may be of unrelated things.
        default_answer = ALL_LAYERS if can_merge and shape == "lines" else None
        question = InputRequiredError(
            LAYER, prefix_location(file_name, text), choices, default_answer
        )
        answer = prompts.resolve_question(question)
        return [layer for layer in layers if layer.sample.name == answer] or same_shape

    def _build_table(self, layer: Layer, prompts: ImportPrompts) -> pa.Table:
        headers = layer.headers
        if layer.has_truncated_headers:
            corrected = set(map(normalize_header, prompts.options.columns))
            headers = [
                old if normalize_header(old) in corrected else new
                for old, new in zip(headers, restore_headers(headers, self.columns), strict=True)
            ]
        added_columns = self._format_geometries(layer)
        attributes = [
            (header, pc.utf8_trim_whitespace(column))
            for header, column in zip(headers, layer.columns, strict=True)
            if header.casefold() not in added_columns
        ]
        if self.shape == "lines" and LAYER not in map(str.casefold, headers):
            added_columns[LAYER] = pa.repeat(layer.name, len(layer.geometries))
        names, columns = zip(*attributes, *added_columns.items(), strict=True)
        return pa.table(list(columns), list(names))

    def _format_geometries(self, layer: Layer) -> dict[str, pa.Array]:
        columns = {}
        if self.shape == "points":
            points = compute_positions(layer.geometries)
            for name, values in (("lon", shapely.get_x(points)), ("lat", shapely.get_y(points))):
                numbers = pa.array(values.round(DECIMALS), from_pandas=True)
                columns[name] = numbers.cast(pa.string()).fill_null("")
        if self.shape != "points" or (self.keeps_polygons and layer.shape == "polygons"):
            wkt = shapely.to_wkt(layer.geometries, rounding_precision=-1, output_dimension=2)
            columns[GEOMETRY] = pa.array(wkt, pa.string()).fill_null("")
        return columns


def compute_positions(geometries: GeometryArray) -> GeometryArray:
    """Return each centroid, or an interior point of a polygon that does not contain its own."""
    points = geometries.copy()
    points[shapely.is_empty(geometries)] = None
    is_extended = shapely.get_type_id(points) > shapely.GeometryType.POINT
    points[is_extended] = shapely.centroid(points[is_extended])
    indices = np.flatnonzero(is_extended & (shapely.get_dimensions(geometries) == 2))
    x, y = shapely.get_x(points[indices]), shapely.get_y(points[indices])
    indices = indices[~shapely.intersects_xy(geometries[indices], x, y) & np.isfinite(x + y)]
    points[indices] = shapely.point_on_surface(geometries[indices])
    return points


def _concatenate_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Join the rows of `tables`. Of two columns with one header in a table, the last is used."""
    tables = [pa.table(dict(zip(item.column_names, item.columns, strict=True))) for item in tables]
    table = pa.concat_tables(tables, promote_options="default")
    return pa.table([column.fill_null("") for column in table.columns], table.column_names)


@contextmanager
def _open_layers(source: SourceFile) -> Iterator[list[_LayerSource]]:
    if source.read_prefix(len(shapefile.SIGNATURE)) == shapefile.SIGNATURE:
        stem = PurePosixPath(source.name).stem
        raise shapefile.create_incomplete_error(source.name, [f"{stem}.shx", f"{stem}.dbf"])
    with open_members(source) as members:
        layers = list(_iter_shapefiles(source, members)) if is_archive(source) else []
        for member in members:
            if is_geopackage(member):
                layers += [
                    _LayerSource(sample, partial(_read_geopackage_layer, member, sample.name))
                    for sample in read_geopackage(member, SAMPLE_FEATURE_COUNT, None)
                ]
            elif member is source or member.name.lower().endswith(".geojson"):
                layer = read_geojson(member)
                layers.append(_LayerSource(layer, partial(replace, layer)))
        if not layers:
            raise _create_no_features_error(source.name)
        yield layers


def _read_geopackage_layer(source: SourceFile, name: str) -> Layer:
    return read_geopackage(source, None, name)[0]


def _iter_shapefiles(source: SourceFile, members: Sequence[SourceFile]) -> Iterator[_LayerSource]:
    """Yield each shapefile, named by its path if another directory has one of the same name."""
    parts_by_path: dict[str, dict[str, SourceFile]] = defaultdict(dict)
    for member in members:
        path, separator, suffix = member.name.rpartition(".")
        parts_by_path[path.casefold()][separator + suffix.lower()] = member
    # A `.dbf` file beside a whole shapefile is a table of its own.
    suffixes = {".shp"}
    if not any(member.name.lower().endswith((".shp", ".gpkg", ".geojson")) for member in members):
        suffixes = set(shapefile.REQUIRED_SUFFIXES)
    paths = {
        PurePosixPath(parts[min(suffixes & set(parts))].name).with_suffix(""): parts
        for parts in parts_by_path.values()
        if suffixes & set(parts)
    }
    stated_encoding = source.detector.encoding  # Reading a layer overwrites it.
    stems = [path.name for path in paths]
    for layer_path, parts in paths.items():
        name = layer_path.name if stems.count(layer_path.name) == 1 else str(layer_path)
        read = partial(shapefile.read_shapefile, source.name, name, parts, stated_encoding)
        yield _LayerSource(read(SAMPLE_FEATURE_COUNT), partial(read, None))


def _create_no_features_error(file_name: str) -> AppError:
    text = LazyText("The file has no features. Export the layer again from your GIS.")
    return AppError("empty_file", prefix_location(file_name, text))
