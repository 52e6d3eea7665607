"""The `cells` file: the areas of a territory, with their customer counts and features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from app.core.errors import AppError
from app.core.sphere import KM_PER_DEGREE
from app.db.imports import PartitionCreate
from app.geo.elevation import TERRAIN_NAMES
from app.geo.land import is_on_land
from app.i18n import LazyText
from app.ingest.columns import IGNORE, ColumnSpec
from app.ingest.gis.reader import GisReader, compute_positions
from app.ingest.parsed_table import DUPLICATE_ROWS_HINT, ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.ingest.source import truncate_text
from app.services.coordinates import POLYGON_TYPES, validate_geometries
from app.services.file_type import CoverageEntry, FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_layers import LENGTH_NAMES, LINES, OUTLINES, TERRAIN
from app.tasks.storms.cell_repository import CELLS, align_to_cells, find_indices
from app.tasks.storms.columns import (
    CELL_COLUMNS,
    CELL_ID,
    CUSTOMERS,
    LAT,
    LON,
    NETWORK_COLUMNS,
    NETWORK_NAMES,
    STORM_COLUMNS,
    get_column_names,
)
from app.tasks.storms.importers.cell_matching import SWAPPED_COORDINATES_TEXT, validate_coordinates
from app.tasks.storms.importers.layer_attributes import add_layer_attributes
from app.tasks.storms.importers.quantities import CELL_RULES
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import CellsMetadata

# A cell is an outlier if its distance from the territory's center exceeds both OUTLIER_MIN_KM and
# OUTLIER_FACTOR times the upper quartile of the cells' distances.
OUTLIER_MIN_KM = 200
OUTLIER_FACTOR = 8
SMALL_CUSTOMER_COUNT = 10
"""Fractional counts whose 90th percentile is below this are probably in units of 10,000."""
OUTLINE = ColumnSpec("geometry", LazyText("Outline"), "wkt geom")
GIS_MEASUREMENT_HEADERS = ("shape_leng", "shape_length", "shape_area")
"""Columns that ArcGIS adds in the unit of the projection, and that are not model features."""
NO_CELLS_NOTE = LazyText("The territory has no cells yet. They get these values once imported.")


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    if OUTLINE.name in table.frame:
        table = _apply_geometries(table)
    table.require_columns(CELL_ID, LON, LAT, CUSTOMERS)
    unused_columns = [name for name in get_column_names(*STORM_COLUMNS) if name in table.frame]
    frame = table.frame.drop(columns=unused_columns)
    rules = replace(CELL_RULES, stored_labels=NETWORK_NAMES)
    cells = table.deduplicate_rows(frame, ["cell_id"], DUPLICATE_ROWS_HINT, rules)
    outlines = None
    if OUTLINE.name in cells:
        outlines = cells[["cell_id", OUTLINE.name]].dropna()
        outlines[OUTLINE.name] = list(map(bytes.fromhex, outlines[OUTLINE.name]))
        cells = cells.drop(columns=OUTLINE.name)
    plan = plan_cells(table, cells, StormRepository(snapshot), prompts, outlines=outlines)
    plan.unused_columns = unused_columns
    if unused_columns:
        text = LazyText(
            "Storm columns were left out: {names}. Import this as a storm file to keep them.",
            names=table.describe_columns(unused_columns),
        )
        plan.notes.append(text)
    return plan


def _apply_geometries(table: ParsedTable) -> ParsedTable:
    """Derive missing positions and areas from the geometries, and keep polygons as hex WKB."""
    frame = table.frame
    geometries = frame[OUTLINE.name].to_numpy()
    if {"lon", "lat"} <= set(frame) and not np.isin(
        shapely.get_type_id(geometries), POLYGON_TYPES
    ).any():
        return replace(table, frame=frame.drop(columns=OUTLINE.name))
    is_point = shapely.get_type_id(geometries) == shapely.GeometryType.POINT
    text = LazyText("This is not a polygon.")
    validate_geometries(replace(table, frame=frame[~is_point]), POLYGON_TYPES, text)
    if not {"lon", "lat"} <= set(frame):
        points = compute_positions(geometries)
        frame = frame.assign(lon=shapely.get_x(points), lat=shapely.get_y(points))
    if is_point.all():
        return replace(table, frame=frame.drop(columns=OUTLINE.name))
    polygons = geometries.copy()
    polygons[is_point] = None
    if "area_km2" not in frame:
        lat = np.radians(frame["lat"])
        frame = frame.assign(
            area_km2=(shapely.area(polygons) * KM_PER_DEGREE**2 * np.cos(lat)).round(4)
        )
    wkb = pd.Series(shapely.to_wkb(polygons), frame.index).map(bytes.hex, na_action="ignore")
    return replace(table, frame=frame.assign(geometry=wkb.astype("str")))


def plan_cells(
    table: ParsedTable,
    cells: pd.DataFrame,
    repository: StormRepository,
    prompts: ImportPrompts,
    grid_lat: float | None = None,
    outlines: pd.DataFrame | None = None,
) -> ImportPlan:
    """Validate `cells` and return a plan that stores them as one partition.

    `cells` is indexed by the row numbers of `table`, which error messages refer to. `grid_lat` is
    the reference latitude of cells that were built from meters. `outlines` has the `cell_id` and
    the WKB `geometry` of those that are polygons.
    """
    validate_coordinates(table)
    _check_on_land(table, cells, prompts)
    _check_position_outliers(
        table, cells, repository.locations if repository.has_cells else cells, prompts
    )
    _check_customer_counts(table, cells["customers"], repository, prompts)
    superseded_count = 0
    repeated_partition_ids = None
    if repository.has_cells:
        is_stored = find_indices(cells["cell_id"], repository.locations["cell_id"]) >= 0
        superseded_count = int(is_stored.sum())
        _check_renamed_cells(table, cells, is_stored, repository.locations, prompts)
        if is_stored.all() and _is_repeated(cells, outlines, repository):
            repeated_partition_ids = [partition.id for partition in repository.cell_partitions]
    metadata = CellsMetadata(
        repeated_partition_ids=repeated_partition_ids, grid_lat=grid_lat, derives_coast=True
    )
    partitions = [PartitionCreate(CELLS, "", cells, metadata)]
    if outlines is not None:
        partitions.append(PartitionCreate(OUTLINES, "", outlines))
    plan = ImportPlan(
        partitions=partitions,
        notes=[_describe_cells(cells), *_describe_overridden_columns(cells, repository.snapshot)],
        superseded_count=superseded_count,
        affects_training=repeated_partition_ids is None,
    )
    if repository.layers.types and plan.affects_training:
        add_layer_attributes(plan, repository, *repository.layers.types)
    return plan


def _describe_cells(cells: pd.DataFrame) -> LazyText:
    return LazyText(
        "Cells: {cells:,}, with {customers:,.0f} customers.",
        cells=len(cells),
        customers=cells["customers"].sum(),
    )


def _describe_overridden_columns(cells: pd.DataFrame, snapshot: Snapshot) -> list[LazyText]:
    names = [
        name
        for partition_type, layer_names in (
            (TERRAIN, TERRAIN_NAMES),
            (LINES, LENGTH_NAMES.values()),
        )
        for name in layer_names
        if name in cells and snapshot.list_partitions(partition_type)
    ]
    text = LazyText(
        "The stored terrain or lines take precedence over these columns: {names}.",
        names=", ".join(names),
    )
    return [text] if names else []


def _is_repeated(
    cells: pd.DataFrame, outlines: pd.DataFrame | None, repository: StormRepository
) -> bool:
    """Return whether the stored `cells` have these values, as imported or as exported."""
    if outlines is not None:
        stored_outlines = repository.layers.read_outlines(cells.loc[outlines.index])
        if (
            stored_outlines is None
            or outlines[OUTLINE.name].tolist() != shapely.to_wkb(stored_outlines).tolist()
        ):
            return False
    return _is_unchanged(cells, repository.stored_cells) or _is_unchanged(cells, repository.cells)


def _is_unchanged(cells: pd.DataFrame, stored_cells: pd.DataFrame) -> bool:
    if not set(cells.columns) <= set(stored_cells.columns):
        return False
    stored_values = align_to_cells(stored_cells[cells.columns], cells["cell_id"])
    return stored_values.equals(cells.drop(columns="cell_id"))


def _check_on_land(table: ParsedTable, cells: pd.DataFrame, prompts: ImportPrompts) -> None:
    """Prompt if the cells are at sea, but on land when longitude and latitude are swapped.

    Within 90° of the prime meridian, a range check cannot detect swapped coordinates.
    """
    sample = cells.iloc[:: max(1, len(cells) // 500)]
    lon = sample["lon"].to_numpy()
    lat = sample["lat"].to_numpy()
    if np.abs(lon).max() <= 90 and is_on_land(lon, lat).mean() < 0.2 < is_on_land(lat, lon).mean():
        prompts.confirm(
            "swapped", table.prefix_location(SWAPPED_COORDINATES_TEXT, cells.index[0], "lon")
        )


def _check_position_outliers(
    table: ParsedTable, cells: pd.DataFrame, territory_cells: pd.DataFrame, prompts: ImportPrompts
) -> None:
    """Prompt for a distant cell: one mistyped position would distort the map's extent."""
    center_lon = territory_cells["lon"].median()
    center_lat = territory_cells["lat"].median()

    def compute_distance_km(points: pd.DataFrame) -> pd.Series[float]:
        east_deg = (points["lon"] - center_lon) * np.cos(np.radians(center_lat))
        return pd.Series(np.hypot(east_deg, points["lat"] - center_lat) * KM_PER_DEGREE)

    distance_km = compute_distance_km(cells)
    upper_quartile_km = compute_distance_km(territory_cells).quantile(0.75)
    if distance_km.max() > max(OUTLIER_MIN_KM, OUTLIER_FACTOR * upper_quartile_km):
        text = LazyText(
            "This cell lies {km:,.0f} km from the middle of the territory. Check its position.",
            km=distance_km.max(),
        )
        prompts.confirm("astray", table.prefix_location(text, distance_km.idxmax(), "lon"))


def _check_customer_counts(
    table: ParsedTable,
    customers: pd.Series[float],
    repository: StormRepository,
    prompts: ImportPrompts,
) -> None:
    if not customers.any() and not repository.has_cells:
        text = LazyText("No cell has any customers. Fill them in, or choose the right column.")
        raise AppError("no_customers", table.prefix_location(text, name="customers"))
    fractions = customers % 1
    if fractions.any() and customers.quantile(0.9) < SMALL_CUSTOMER_COUNT:
        text = LazyText("These look like tens of thousands (万). If so, choose that unit.")
        prompts.confirm(
            "few_customers", table.prefix_location(text, fractions.idxmax(), "customers")
        )


def _check_renamed_cells(
    table: ParsedTable,
    cells: pd.DataFrame,
    is_stored: NDArray[np.bool_],
    stored_cells: pd.DataFrame,
    prompts: ImportPrompts,
) -> None:
    """Prompt if most new ids have the position of a stored cell that the file does not list.

    If a spreadsheet saves the id `007` as `7`, that cell's customers would be counted twice.
    """
    if is_stored.all():
        return
    position = ["lon", "lat"]
    columns = ["cell_id", *position]
    unlisted_cells = stored_cells[find_indices(stored_cells["cell_id"], cells["cell_id"]) < 0]
    new_cells = cells.loc[~is_stored, columns].round(4).reset_index(names="row")
    matches = new_cells.merge(
        unlisted_cells[columns].round(4).drop_duplicates(position), on=position
    )
    if len(matches) > len(new_cells) / 2:
        row, new_id, old_id = matches.loc[0, ["row", "cell_id_x", "cell_id_y"]]
        text = LazyText(
            "New cell “{new}” lies exactly on stored cell “{old}” (rows like this: {rows:,}), "
            "so its customers would count twice. Correct the ids, or undo the earlier import.",
            new=truncate_text(new_id),
            old=truncate_text(old_id),
            rows=len(matches),
        )
        prompts.confirm("renamed_cells", table.prefix_location(text, row, "cell_id"))


def export_cells(snapshot: Snapshot, _subject: str | None) -> pd.DataFrame:
    return StormRepository(snapshot).cells


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    repository = StormRepository(snapshot)
    return [CoverageEntry(_describe_cells(repository.locations))] if repository.has_cells else []


CELLS_FILE = FileType(
    name="cells",
    label=LazyText("Cells"),
    description=LazyText(
        "One row a cell: its id, longitude, latitude and customers, with any district, terrain "
        "and grid columns that you have."
    ),
    columns=(*CELL_COLUMNS, OUTLINE, *NETWORK_COLUMNS, *STORM_COLUMNS),
    example={
        "cell_id": ("A001", "A002"),
        "lon": (110.17, 110.18),
        "lat": (20.33, 20.33),
        "customers": (420, 85),
        "district": ("A", "A"),
        "elevation_m": (62, 70),
        "line_length_km": (9.1, 3.4),
        "poles": (180, 66),
    },
    plan_import=plan_import,
    export=export_cells,
    input_format=InputFormat(
        read=GisReader((*CELL_COLUMNS, *NETWORK_COLUMNS), "points", keeps_polygons=True),
        known_corrections=tuple({header: IGNORE} for header in GIS_MEASUREMENT_HEADERS),
    ),
    list_coverage=list_coverage,
)
