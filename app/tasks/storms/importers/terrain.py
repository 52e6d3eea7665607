"""The `terrain` file: a GeoTIFF of ground elevation."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from app.core.crs_names import BD09, GCJ02, WGS84
from app.core.errors import AppError
from app.db.imports import PartitionCreate
from app.geo.datums import describe_crs, remove_proj_extension
from app.geo.elevation import TERRAIN_NAMES, ElevationModel, ElevationTile
from app.geo.land import BoundingBox
from app.geo.resampling import DEGREES, ElevationRaster
from app.i18n import LazyText
from app.ingest.archives import open_members
from app.ingest.gis.layer import UNDEFINED_CRS
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.rasters import open_raster
from app.ingest.sampled_table import SampledTable
from app.ingest.source import SourceFile, prefix_location
from app.services import coordinates
from app.services.file_type import (
    BinaryFormat,
    CoverageEntry,
    FileType,
    ImportPlan,
    create_nothing_stored_error,
)
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_layers import TERRAIN, CellLayers
from app.tasks.storms.columns import CELL_FEATURE_COLUMNS
from app.tasks.storms.importers.cells import NO_CELLS_NOTE
from app.tasks.storms.importers.layer_attributes import add_layer_attributes
from app.tasks.storms.repository import StormRepository

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
AUXILIARY_SUFFIXES = (".ovr", ".msk", "_num.tif")
"""TIFF files that accompany a tile: overviews, masks, and ASTER's count of scenes."""
COLUMNS = tuple(column for column in CELL_FEATURE_COLUMNS if column.name in TERRAIN_NAMES)
MARGIN_DEG = 1.0
"""The ground that is kept around the cells, for the sheltering of the wind."""
MAX_UNCLIPPED_AREA_DEG2 = 400
"""A larger raster is read only around the cells."""
MAX_SOURCE_PIXELS = 10_000_000_000
MAX_STORED_PIXELS = 64_000_000
MAX_BLOCK_PIXELS = 64_000_000
"""GDAL decompresses a whole strip or tile to read any pixel of it."""


@dataclass(frozen=True)
class TerrainTable(SampledTable):
    """The terrain of the cells that `tiles` cover, or without cells each tile's mean elevation."""

    tiles: list[ElevationTile] = field(default_factory=list)


def is_geotiff(source: SourceFile) -> bool:
    """Return whether `source` is a TIFF file, or an archive with one."""
    with open_members(source) as members:
        return any(map(_is_tiff, members))


def _is_tiff(source: SourceFile) -> bool:
    is_auxiliary = source.name.lower().endswith(AUXILIARY_SUFFIXES)
    return not is_auxiliary and source.read_prefix(4) in TIFF_SIGNATURES


def parse_terrain(source: SourceFile, snapshot: Snapshot, prompts: ImportPrompts) -> TerrainTable:
    """Resample a GeoTIFF, or each one in an archive, around the territory's cells."""
    repository = StormRepository(snapshot)
    region = None
    if repository.has_cells:
        west, south, east, north = repository.footprints.extent
        region = (west - MARGIN_DEG, south - MARGIN_DEG, east + MARGIN_DEG, north + MARGIN_DEG)
    results = []
    with open_members(source) as members:
        for member in filter(_is_tiff, members):
            results.append(_read_tile(member, region, prompts))
            if sum(tile.elevation_m.size for tile, _ in results if tile) > MAX_STORED_PIXELS:
                raise _create_too_large_error(source.name)
    if not results:
        text = LazyText("This is not a GeoTIFF. Export the elevation model as GeoTIFF (.tif).")
        raise AppError("unreadable", prefix_location(source.name, text))
    tiles = [tile for tile, _ in results if tile]
    if region:
        frame = ElevationModel(tiles).summarize_cells(repository.footprints).dropna(how="all")
    else:
        values = [np.nanmean(tile.elevation_m) for tile in tiles]
        frame = pd.DataFrame({"elevation_m": values}, dtype=float).round(1)
    if frame.empty:
        raise _create_coverage_error(source.name, [bounds for _, bounds in results], repository)
    table = TerrainTable.from_frame(source.name, frame, COLUMNS, prompts, {})
    return replace(table, tiles=tiles)


def _read_tile(
    source: SourceFile, region: BoundingBox | None, prompts: ImportPrompts
) -> tuple[ElevationTile | None, BoundingBox]:
    """Return the part of `source` in `region` if it has data, and the bounds of the whole."""
    with open_raster(source, "GTiff") as dataset:
        _validate_dataset(source.name, dataset)
        raster = ElevationRaster(dataset, _resolve_crs(source.name, dataset, prompts))
        if not raster.has_valid_bounds:
            text = LazyText(
                "The raster's position is not valid. Check its coordinate system (--crs)."
            )
            raise AppError("out_of_range", prefix_location(source.name, text))
        west, south, east, north = raster.bounds
        if not region and (east - west) * (north - south) > MAX_UNCLIPPED_AREA_DEG2:
            text = LazyText(
                "The raster is too large to keep whole. Import the cells first, so that only the "
                "part around them is read."
            )
            raise AppError("no_cells", prefix_location(source.name, text))
        if tile := raster.plan_tile(region):
            if raster.count_source_pixels(tile) > MAX_SOURCE_PIXELS:
                raise _create_too_large_error(source.name)
            raster.fill_tile(tile)
    has_data = tile and not np.isnan(tile.elevation_m).all()
    return tile if has_data else None, raster.bounds


def _validate_dataset(file_name: str, dataset: DatasetReader) -> None:
    color_names = {color.name for color in dataset.colorinterp}
    if color_names & {"red", "palette"} or "complex" in dataset.dtypes[0]:
        text = LazyText("This is an image, and not a raster of elevations. Choose the DEM file.")
    elif dataset.transform.is_identity or dataset.transform.is_degenerate:
        text = LazyText("This TIFF file has no position. Export it again as GeoTIFF.")
    elif math.prod(dataset.block_shapes[0]) * dataset.count > MAX_BLOCK_PIXELS:
        text = LazyText("The raster is stored in blocks that are too large. Export it with tiling.")
    else:
        return
    raise AppError("unreadable", prefix_location(file_name, text))


def _resolve_crs(file_name: str, dataset: DatasetReader, prompts: ImportPrompts) -> str:
    crs = coordinates.read_stated_crs(prompts)
    if crs in (GCJ02, BD09):
        text = LazyText("A raster cannot be converted from {crs}. Name an EPSG code.", crs=crs)
        raise AppError("bad_answer", prefix_location(file_name, text))
    if crs is None:
        crs = remove_proj_extension(dataset.crs.to_wkt()) if dataset.crs else UNDEFINED_CRS
        coordinates.check_file_crs(file_name, crs, prompts)
    return DEGREES if describe_crs(crs) == WGS84 else crs


def _create_too_large_error(file_name: str) -> AppError:
    text = LazyText(
        "The terrain has too many pixels. Export a smaller area, or a resolution of 90 m."
    )
    return AppError("too_large", prefix_location(file_name, text))


def _create_coverage_error(
    file_name: str, bounds: list[BoundingBox], repository: StormRepository
) -> AppError:
    text = LazyText("The raster has no elevations: all of its pixels are nodata.")
    if repository.has_cells:
        corners = np.array(bounds)
        text = LazyText(
            "The raster has no elevation for any cell. It covers {raster}, and the territory "
            "covers {territory}.",
            raster=_describe_bounds((*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0))),
            territory=_describe_bounds(repository.footprints.extent),
        )
    return AppError("outside_territory", prefix_location(file_name, text))


def _describe_bounds(bounds: BoundingBox) -> LazyText:
    west, south, east, north = bounds
    return LazyText(
        "longitude {west:.2f} to {east:.2f} and latitude {south:.2f} to {north:.2f}",
        west=west,
        east=east,
        south=south,
        north=north,
    )


def _describe_tiles(tiles: list[ElevationTile]) -> LazyText:
    return LazyText(
        "Terrain tiles: {count:,}, with elevations from {minimum:,.0f} to {maximum:,.0f} m.",
        count=len(tiles),
        minimum=min(float(np.nanmin(tile.elevation_m)) for tile in tiles),
        maximum=max(float(np.nanmax(tile.elevation_m)) for tile in tiles),
    )


def _describe_cells(repository: StormRepository) -> LazyText:
    elevation_m = repository.read_layer_attributes(TERRAIN)["elevation_m"]
    return LazyText(
        "Cells that get elevation, slope and aspect: {count:,} of {total:,}.",
        count=elevation_m.count(),
        total=len(elevation_m),
    )


def plan_import(table: ParsedTable, snapshot: Snapshot, _prompts: ImportPrompts) -> ImportPlan:
    assert isinstance(table, TerrainTable), "every file is in the binary format"
    repository = StormRepository(snapshot)
    plan = ImportPlan(
        partitions=[PartitionCreate(TERRAIN, "", tile.to_frame()) for tile in table.tiles],
        notes=[_describe_tiles(table.tiles)],
        affects_training=True,
    )
    if repository.has_cells:
        plan.notes.append(_describe_cells(add_layer_attributes(plan, repository, TERRAIN)))
    else:
        plan.notes.append(NO_CELLS_NOTE)
    return plan


def export_terrain(snapshot: Snapshot, _subject: str | None) -> pd.DataFrame:
    """Return the terrain of each cell, from the rasters alone."""
    if not snapshot.list_partitions(TERRAIN):
        raise create_nothing_stored_error()
    repository = StormRepository(snapshot)
    positions = repository.locations[["cell_id", "lon", "lat"]]
    return positions.join(repository.read_layer_attributes(TERRAIN))


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    model = CellLayers(snapshot).read_elevation_model()
    if not model:
        return []
    repository = StormRepository(snapshot)
    detail = _describe_cells(repository) if repository.has_cells else NO_CELLS_NOTE
    return [CoverageEntry(_describe_tiles(list(model.tiles)), detail)]


TERRAIN_FILE = FileType(
    name="terrain",
    label=LazyText("Terrain"),
    description=LazyText(
        "An elevation model as GeoTIFF, or a ZIP of tiles. It gives each cell its elevation, slope "
        "and aspect, and its shelter from the wind."
    ),
    columns=COLUMNS,
    example={},
    plan_import=plan_import,
    export=export_terrain,
    binary_format=BinaryFormat(lambda _source: True, parse_terrain),
    list_coverage=list_coverage,
)
