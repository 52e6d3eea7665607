"""Matches the rows of a file to cells, by id or by position."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.errors import AppError
from app.geo.footprints import NO_CELL
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.source import truncate_text
from app.services.coordinates import reject_invalid_degrees
from app.tasks.storms.cell_repository import find_indices
from app.tasks.storms.columns import CELL_ID, CUSTOMERS_OUT, LAT, LON, PROVISIONAL
from app.tasks.storms.importers.quantities import combine_storm_rows
from app.tasks.storms.repository import StormRepository

SWAPPED_COORDINATES_TEXT = LazyText(
    "Longitude and latitude look swapped. Swap the two headers, or correct the columns."
)


def validate_coordinates(table: ParsedTable) -> None:
    """Reject rows whose `lon` and `lat` are missing, swapped or out of range."""
    table.require_columns(LON, LAT)
    lon = table.frame["lon"].abs()
    lat = table.frame["lat"].abs()
    is_swapped = (lat > 90) & (lat <= 180) & (lon <= 90)
    table.reject_rows(is_swapped, "lat", "swapped", SWAPPED_COORDINATES_TEXT)
    reject_invalid_degrees(table)


def match_by_id(
    table: ParsedTable, cells: pd.DataFrame, value_columns: Sequence[str]
) -> pd.DataFrame:
    """Return `value_columns` with one row per storm and cell. Every id must be in `cells`."""
    table.require_columns(CELL_ID)
    cell_ids = table.frame["cell_id"]
    unknown_ids = cell_ids[:0]
    if not cell_ids.array.equals(cells["cell_id"].array):  # This saves hashing every id.
        unknown_ids = cell_ids[find_indices(cell_ids, cells["cell_id"]) < 0]
    if len(unknown_ids):
        text = LazyText(
            "“{id}” is not one of this territory's cells (rows like this: {rows:,}). "
            "Correct the id, or import the cell first.",
            id=truncate_text(unknown_ids.iloc[0]),
            rows=len(unknown_ids),
        )
        raise AppError("unknown_cell", table.prefix_location(text, unknown_ids.index[0], "cell_id"))
    return combine_storm_rows(table, ["storm", "cell_id"], value_columns)


def match_by_position(
    table: ParsedTable,
    repository: StormRepository,
    value_columns: Sequence[str],
    prompts: ImportPrompts,
) -> pd.DataFrame:
    """Return `value_columns` with one row per storm and cell, from rows that have coordinates.

    Over the points in a cell, counts are summed and weather is averaged. Directions and text take
    the first value.
    """
    validate_coordinates(table)
    key = ["storm", "lon", "lat"]
    # Two transformers can share a position, so a position may have several counts.
    frame = combine_storm_rows(table, key, value_columns, is_key_shared=True)
    value_columns = list(frame.columns.drop(key))
    count_columns = [
        name for name in value_columns if name in (CUSTOMERS_OUT.name, PROVISIONAL.name)
    ]
    weather_columns = [name for name in value_columns if name not in count_columns]
    cell_rows = _locate_points(table, frame, repository, prompts)

    # Cells with the same center get the same weather, and split its counts by customer count.
    cells = repository.cells[["cell_id", "customers"]].copy()
    cells["center_index"] = repository.cells.groupby(["lon", "lat"], sort=False).ngroup()
    points = frame.assign(center_index=cells["center_index"].to_numpy()[cell_rows], row=frame.index)
    by_center = points[cell_rows != NO_CELL].groupby(["storm", "center_index"], sort=False)
    numeric_columns = points[weather_columns].select_dtypes("number").columns
    mean_columns = [name for name in numeric_columns if not name.endswith("_deg")]
    merged = by_center[["row", *value_columns]].first()
    merged[mean_columns] = by_center[mean_columns].mean()
    merged[count_columns] = by_center[count_columns].sum(min_count=1)
    merged = merged.reset_index().merge(cells, on="center_index")
    center_customers = merged.groupby(["storm", "center_index"])["customers"]
    weights = merged["customers"] / center_customers.transform("sum")
    weights = weights.fillna(1 / center_customers.transform("size"))
    merged[count_columns] = merged[count_columns].mul(weights, axis=0)
    return pd.DataFrame(merged.set_index("row")[["storm", "cell_id", *value_columns]])


def _locate_points(
    table: ParsedTable, points: pd.DataFrame, repository: StormRepository, prompts: ImportPrompts
) -> NDArray[np.int32]:
    """Return each point's cell row, or `NO_CELL` for an outside point that the user accepts."""
    lon = points["lon"].to_numpy()
    lat = points["lat"].to_numpy()
    cell_rows = repository.footprints.locate(lon, lat)
    is_outside = cell_rows == NO_CELL
    if not is_outside.any():
        return cell_rows
    row = points.index[int(is_outside.argmax())]
    if (repository.footprints.locate(lat[is_outside], lon[is_outside]) != NO_CELL).mean() > 0.5:
        raise AppError("swapped", table.prefix_location(SWAPPED_COORDINATES_TEXT, row, "lon"))
    if is_outside.all():
        text = LazyText("No row lies in this territory. Check the coordinates and the territory.")
        raise AppError("unknown_cell", table.prefix_location(text, row, "lon"))
    text = LazyText(
        "This point lies in none of the territory's cells (rows like this: {rows:,}). Correct "
        "them, or continue without them.",
        rows=int(is_outside.sum()),
    )
    prompts.confirm("outside", table.prefix_location(text, row, "lon"))
    return cell_rows
