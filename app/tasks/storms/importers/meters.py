"""The `meters` file: transformers or meters with coordinates, aggregated into 1 km cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.sphere import KM_PER_DEGREE
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.gis.reader import GisReader
from app.ingest.parsed_table import DUPLICATE_ROWS_HINT, ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.ingest.source import truncate_text
from app.services.file_type import CoverageEntry, FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_repository import CELLS, align_to_cells, find_indices
from app.tasks.storms.columns import (
    CELL_FEATURE_COLUMNS,
    CUSTOMERS,
    LAT,
    LOCATION_COLUMNS,
    LON,
    NETWORK_COLUMNS,
    NETWORK_NAMES,
    get_column_names,
)
from app.tasks.storms.importers.cell_matching import validate_coordinates
from app.tasks.storms.importers.cells import export_cells, plan_cells
from app.tasks.storms.importers.quantities import CELL_RULES
from app.tasks.storms.network import SUPPLY_POINTS, read_supply_points
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import CellsMetadata

METER = ColumnSpec(
    "meter_id", LazyText("Meter"), "电表编号 電表編號 表号 户号 電號 用户编号 id 编号 編號"
)
TRANSFORMER = ColumnSpec(
    "transformer_id",
    LazyText("Transformer"),
    "台区编号 台区 变压器编号 變壓器編號 配变编号 trans_id xfmr_id tqbh",
)
DISTRICT_COLUMNS = [column for column in LOCATION_COLUMNS if column.name != "name"]
MEAN_FEATURES = ["elevation_m"]
SUM_FEATURES = ["line_length_km", "cable_length_km", "poles"]
FEATURE_COLUMNS = [
    column for column in CELL_FEATURE_COLUMNS if column.name in (*MEAN_FEATURES, *SUM_FEATURES)
]
COLUMNS = (
    METER,
    replace(TRANSFORMER, aliases=f"{TRANSFORMER.aliases} 设备编码 設備編號"),
    LON,
    LAT,
    CUSTOMERS,
    *DISTRICT_COLUMNS,
    *NETWORK_COLUMNS,
    *FEATURE_COLUMNS,
)
GRID_KEY = ["north", "east"]


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    points = _select_points(table, prompts)
    # Reuse the reference latitude of the first meters import, so that the grids coincide.
    stored_grid_lats = [
        stored_lat
        for partition in snapshot.list_partitions(CELLS)
        if (stored_lat := partition.get_metadata(CellsMetadata).grid_lat) is not None
    ]
    grid_lat = stored_grid_lats[0] if stored_grid_lats else round(points["lat"].median(), 1)
    located_points = _locate_on_grid(points, grid_lat)
    cells = _aggregate_to_cells(located_points, grid_lat)
    repository = StormRepository(snapshot)
    if repository.has_cells:
        has_overlap = (find_indices(cells["cell_id"], repository.locations["cell_id"]) >= 0).any()
        if has_overlap or not stored_grid_lats:
            text = LazyText(
                "This territory already has cells. Those that hold these points get this file's "
                "customers, and the others stay. "
                "For a new list of all, undo the earlier import first."
            )
            prompts.confirm("has_cells", table.prefix_location(text))
    supply_points = _aggregate_to_supply_points(located_points, cells)
    stored_points = read_supply_points(snapshot)
    if len(stored_points) and TRANSFORMER.name in points:
        vacated_cells = _subtract_moved_transformers(
            repository.stored_cells, stored_points, located_points
        )
        cells = pd.concat([cells, vacated_cells.filter(cells.columns)])
    plan = plan_cells(table, cells, repository, prompts, grid_lat)
    plan.unused_columns = list(table.frame.columns.drop(points.columns))
    plan.partitions.append(PartitionCreate(SUPPLY_POINTS, "", supply_points))
    plan.notes += _describe_transformers(supply_points, stored_points)
    return plan


def _subtract_moved_transformers(
    cells: pd.DataFrame, stored_points: pd.DataFrame, points: pd.DataFrame
) -> pd.DataFrame:
    """Return the `cells` without `points` that a transformer has left, less its customers.

    Each is indexed by the row of such a transformer in `points`.
    """
    stored_points = stored_points.dropna(subset=TRANSFORMER.name)
    indices = find_indices(stored_points[TRANSFORMER.name], points[TRANSFORMER.name])
    has_moved = (indices >= 0) & (find_indices(stored_points["cell_id"], points["cell_id"]) < 0)
    moved = stored_points[has_moved].assign(row=points.index[indices[has_moved]], transformers=1.0)
    groups = moved.groupby("cell_id")
    amounts = groups[list(moved.filter([CUSTOMERS.name, "transformers", *SUM_FEATURES]))].sum()
    vacated = cells.iloc[find_indices(amounts.index.to_series(), cells["cell_id"])]
    vacated[amounts.columns] = (vacated[amounts.columns] - amounts.to_numpy()).clip(lower=0)
    return vacated.set_axis(groups["row"].first().to_numpy())


def _describe_transformers(points: pd.DataFrame, stored_points: pd.DataFrame) -> list[LazyText]:
    """Count the transformers of `points`, and those of `stored_points` that the import removes."""
    notes = []
    if transformer_count := points[TRANSFORMER.name].nunique():
        notes.append(LazyText("Transformers: {count:,}.", count=transformer_count))
    is_replaced = find_indices(stored_points["cell_id"], points["cell_id"]) >= 0
    stored_ids = stored_points[TRANSFORMER.name]
    remaining_ids = pd.concat([stored_ids[~is_replaced], points[TRANSFORMER.name]])
    removed_ids = stored_ids[find_indices(stored_ids, remaining_ids) < 0].dropna()
    if len(removed_ids):
        text = LazyText(
            "Stored transformers in these cells that this file omits are removed: {count:,}, "
            "such as “{id}”.",
            count=removed_ids.nunique(),
            id=truncate_text(removed_ids.iloc[0]),
        )
        notes.append(text)
    return notes


def _select_points(table: ParsedTable, prompts: ImportPrompts) -> pd.DataFrame:
    """Validate `table` and return its known columns, without duplicate meters or transformers."""
    validate_coordinates(table)
    text = LazyText("0, 0 is no position. Fill it in, or remove the row.")
    table.reject_rows((table.frame["lon"] == 0) & (table.frame["lat"] == 0), "lon", "blank", text)
    points = table.frame.filter(get_column_names(*COLUMNS))
    # Many meters share a position, so only an id identifies a duplicate.
    id_column = METER if METER.name in points else TRANSFORMER
    if id_column.name in points:
        table.require_columns(id_column)
        points = table.deduplicate_rows(points, [id_column.name], DUPLICATE_ROWS_HINT, CELL_RULES)
    if CUSTOMERS.name in points:
        table.require_columns(CUSTOMERS)
    elif METER.name not in points:
        text = LazyText(
            "There is no column of customers, so each row counts as one. Is it a meter?"
        )
        prompts.confirm("one_each", table.prefix_location(text, table.header_row))
    return points


def _compute_km_per_lon_degree(grid_lat: float) -> float:
    return float(KM_PER_DEGREE * np.cos(np.radians(grid_lat)))


def _locate_on_grid(points: pd.DataFrame, grid_lat: float) -> pd.DataFrame:
    """Add each point's `GRID_KEY` and `cell_id`, for cells that are 1 km square at `grid_lat`."""
    east = (points["lon"] * _compute_km_per_lon_degree(grid_lat)).floordiv(1).astype(int)
    north = (points["lat"] * KM_PER_DEGREE).floordiv(1).astype(int)
    return points.assign(
        east=east,
        north=north,
        cell_id="E" + east.astype("str") + "N" + north.astype("str"),
        customers=points.get(CUSTOMERS.name, 1.0),
        row=points.index,
    )


def _aggregate_to_cells(points: pd.DataFrame, grid_lat: float) -> pd.DataFrame:
    """Return the cells of `points`, each indexed by its first point's row."""
    groups = points.groupby(GRID_KEY)
    cells = groups[list(points.filter([CUSTOMERS.name, *SUM_FEATURES]).columns)].sum(min_count=1)
    cells = cells.assign(row=groups["row"].first(), area_km2=1.0)
    for name in points.filter(MEAN_FEATURES).columns:
        cells[name] = groups[name].mean().round(1)
    if TRANSFORMER.name in points:
        cells["transformers"] = groups[TRANSFORMER.name].nunique().astype(float)
    for names in (get_column_names(*DISTRICT_COLUMNS), NETWORK_NAMES):
        if keys := list(points.filter(names).columns):
            # A cell takes the district, and the network labels, that have the most customers in it.
            customers = points.groupby([*GRID_KEY, *keys], dropna=False)[CUSTOMERS.name].sum()
            ascending = customers.sort_values(kind="stable").reset_index()
            largest = ascending.drop_duplicates(GRID_KEY, keep="last")
            cells = cells.join(largest.set_index(GRID_KEY)[keys])
    cells = cells.reset_index().set_index("row")
    centers = {
        "cell_id": points["cell_id"].loc[cells.index],
        "lon": ((cells.pop("east") + 0.5) / _compute_km_per_lon_degree(grid_lat)).round(6),
        "lat": ((cells.pop("north") + 0.5) / KM_PER_DEGREE).round(6),
    }
    return pd.DataFrame(centers).join(cells).rename_axis(None)


def _aggregate_to_supply_points(points: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Return the supply points of `points`. `is_main` marks those with the labels of their cell."""
    labels = list(points.filter(NETWORK_NAMES).columns)
    if TRANSFORMER.name not in points:
        points = points.assign(transformer_id=pd.Series(None, points.index, "str"))
    groups = points.groupby([TRANSFORMER.name, "cell_id", *labels], dropna=False, sort=False)
    table = pd.concat(
        [
            groups[["lon", "lat", *points.filter(MEAN_FEATURES).columns]].mean().round(7),
            groups[list(points.filter([CUSTOMERS.name, *SUM_FEATURES]).columns)].sum(min_count=1),
            groups[list(points.filter(get_column_names(*DISTRICT_COLUMNS)).columns)].first(),
        ],
        axis=1,
    ).reset_index()
    cell_labels = align_to_cells(cells[["cell_id", *labels]], table["cell_id"])
    return table.assign(is_main=(table[labels].fillna("") == cell_labels.fillna("")).all(axis=1))


def export_meters(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    """Return the transformers with their `cell_id`, or the cells if no file had transformer ids."""
    network = StormRepository(snapshot).network
    if network.transformers.empty:
        return export_cells(snapshot, subject)
    return network.transformers.filter([*get_column_names(*COLUMNS), "cell_id"])


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    points = read_supply_points(snapshot)
    if points.empty:
        return []
    text = LazyText(
        "Cells: {cells:,}, with {customers:,.0f} customers.",
        cells=points["cell_id"].nunique(),
        customers=points[CUSTOMERS.name].sum(),
    )
    return [CoverageEntry(note) for note in (*_describe_transformers(points, points[:0]), text)]


METERS_FILE = FileType(
    name="meters",
    label=LazyText("Transformers or meters"),
    description=LazyText(
        "If you have no cells: one row a transformer with its position and customers, or one "
        "a meter. They are gathered into 1 km cells."
    ),
    columns=COLUMNS,
    example={
        "transformer_id": ("T001", "T002"),
        "lon": (110.171, 110.186),
        "lat": (20.332, 20.334),
        "customers": (86, 140),
        "district": ("A", "A"),
        "office": ("East", "East"),
        "feeder": ("F01", "F02"),
    },
    plan_import=plan_import,
    export=export_meters,
    input_format=InputFormat(read=GisReader(COLUMNS, "points")),
    list_coverage=list_coverage,
)
