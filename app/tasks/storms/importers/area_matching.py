"""Matches the rows of an `outages` or `tickets` file to areas of any level."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.core.errors import AppError
from app.core.names import join_names
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.source import truncate_text
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.schemas import COUNT_LEVELS, RENAMEABLE_LEVELS, CountLevel
from app.tasks.storms.counts.snapshots import list_levels_in
from app.tasks.storms.importers.cell_matching import SWAPPED_COORDINATES_TEXT, validate_coordinates

POSITION_COLUMN = "lon"
"""Stands for the pair of coordinates."""
LEVELS_BY_COLUMN: dict[str, CountLevel] = {
    "transformer_id": "transformer",
    "cell_id": "cell",
    POSITION_COLUMN: "cell",
    "feeder": "feeder",
    "office": "office",
    "district": "district",
    "county": "county",
}
"""In descending order of precedence."""
IMPORTED_NAME_COLUMNS = {"feeder": "feeder_name", "office": "office_name", "district": "district"}
"""The columns of `segments` with the names that can need a parent to be unique."""
PARENT_COLUMNS = ["county", "substation"]
MAX_LISTED_AREAS = 8


def match_areas(
    table: ParsedTable, index: AreaIndex, notes: list[LazyText], *, are_events: bool
) -> pd.DataFrame:
    """Return the rows of `table` that are in the territory, with `level`, `area` and `area_row`.

    A row is matched by the finest column that it fills. If `are_events`, it can also be matched
    by a coarser one. A count cannot, because it would stand for the whole of that area.
    Rows of `RENAMEABLE_LEVELS` also get an `anchor_cell_id`, which outlasts the area's name.
    """
    frame = table.frame
    columns = _list_usable_columns(table, index, are_events=are_events)
    levels = np.full(len(frame), -1, np.int8)
    area_rows = np.full(len(frame), -1, np.intp)
    first_columns = np.full(len(frame), -1, np.int8)
    for position, column in enumerate(columns):
        is_pending = area_rows < 0 if are_events else first_columns < 0
        mask = is_pending & frame[column].notna().to_numpy()
        if mask.any():
            first_columns[mask & (first_columns < 0)] = position
            levels[mask] = COUNT_LEVELS.index(LEVELS_BY_COLUMN[column])
            area_rows[mask] = _find_areas(table, frame[mask], index, column)
    text = LazyText("A value is needed here. Fill it in, or remove the row.")
    table.reject_rows(pd.Series(first_columns, frame.index) < 0, columns[0], "blank", text)

    is_matched = area_rows >= 0
    if not is_matched.all():
        column = columns[first_columns[is_matched.argmin()]]
        notes.append(_confirm_unmatched(table, frame[~is_matched], column))
    frame = frame.assign(level=levels, area_row=pd.Series(area_rows, frame.index, copy=False))
    frame = frame[is_matched]
    identifiers = []
    for level, mask in list_levels_in(frame["level"].to_numpy()):
        areas = index.get_names(level).to_frame("area")
        if level in RENAMEABLE_LEVELS:
            areas["anchor_cell_id"] = index.get_anchor_cells(level)
        matched_rows = frame["area_row"][mask]
        identifiers.append(areas.take(matched_rows.to_numpy()).set_axis(matched_rows.index))
    return frame.assign(**{str(name): values for name, values in pd.concat(identifiers).items()})


def _list_usable_columns(table: ParsedTable, index: AreaIndex, *, are_events: bool) -> list[str]:
    frame = table.frame
    present = [name for name in LEVELS_BY_COLUMN if name in frame]
    if not present:
        raise table.create_missing_column_error(
            LazyText("cell_id, lon and lat, transformer_id, feeder, district or county")
        )
    columns = [name for name in present if index.has_level(LEVELS_BY_COLUMN[name])]
    if not columns:
        text = LazyText(
            "This territory has no {name} values to match. Import cells or meters that have that "
            "column, or locate the rows by cell_id or by lon and lat.",
            name=table.describe_columns(present[:1]),
        )
        raise AppError("no_level", table.prefix_location(text, table.header_row, present[0]))
    has_alternative = "cell_id" in columns and len(columns) > 1
    if has_alternative and (_find_areas(table, frame, index, "cell_id") < 0).all():
        columns.remove("cell_id")  # A header such as "ID" may hold something else.
    if not are_events and present[0] == POSITION_COLUMN and len(columns) > 1:
        positions_per_area = frame.groupby(columns[1:], dropna=False)[POSITION_COLUMN].nunique()
        if positions_per_area.max() == 1 and frame[columns[1]].notna().all():
            columns.remove(POSITION_COLUMN)  # The coordinates are those of each area's center.
    return columns


def _find_areas(
    table: ParsedTable, rows: pd.DataFrame, index: AreaIndex, column: str
) -> NDArray[np.intp]:
    """Return the position of each row's area among those of the level of `column`, or -1."""
    if column == POSITION_COLUMN:
        return _locate_points(replace(table, frame=rows), index)
    area_rows = index.find_areas(LEVELS_BY_COLUMN[column], rows[column])
    is_unmatched = (area_rows < 0) & rows[column].notna().to_numpy()
    if is_unmatched.any():
        area_rows[is_unmatched] = _match_loosely(table, rows[is_unmatched], index, column)
    return area_rows


def _locate_points(table: ParsedTable, index: AreaIndex) -> NDArray[np.intp]:
    validate_coordinates(table)
    lon = table.frame["lon"].to_numpy()
    lat = table.frame["lat"].to_numpy()
    footprints = index.repository.footprints
    cell_rows = footprints.locate(lon, lat).astype(np.intp)
    is_outside = cell_rows < 0
    if is_outside.any() and (footprints.locate(lat[is_outside], lon[is_outside]) >= 0).mean() > 0.5:
        row = table.frame.index[is_outside][0]
        raise AppError("swapped", table.prefix_location(SWAPPED_COORDINATES_TEXT, row, "lon"))
    return cell_rows


def _normalize_names(names: pd.Series[str]) -> pd.Series[str]:
    """Fold case and width, and remove whitespace and the leading zeros that spreadsheets drop."""
    folded = pc.utf8_lower(pc.utf8_normalize(pa.array(names.astype("str")), "NFKC"))
    return pd.Series(pc.replace_substring_regex(folded, r"\s+|^0+\B", ""), names.index, "str")


def _match_loosely(
    table: ParsedTable, rows: pd.DataFrame, index: AreaIndex, column: str
) -> NDArray[np.intp]:
    """Match normalized names. A name that several areas share is resolved by its parent columns."""
    level = LEVELS_BY_COLUMN[column]
    names = index.get_names(level)
    candidates = pd.DataFrame({"name": names.array, "area_row": np.arange(len(names))})
    parents = []
    if name_column := IMPORTED_NAME_COLUMNS.get(level):
        segments = index.repository.segments
        parents = [name for name in PARENT_COLUMNS if name in segments and name in rows]
        imported = segments[parents].assign(
            name=segments[name_column], area_row=index.get_level(level).area_rows
        )
        candidates = pd.concat([candidates, imported.drop_duplicates()], ignore_index=True)
    queries = rows[parents].assign(name=rows[column])
    query_numbers = queries.groupby(list(queries), dropna=False, sort=False).ngroup()
    queries = queries.assign(query=query_numbers).drop_duplicates("query")
    for name in ("name", *parents):
        candidates[name] = _normalize_names(candidates[name])
        queries[name] = _normalize_names(queries[name])
    pairs = queries.merge(candidates, on="name", suffixes=("", "_stored"))
    pairs["score"] = sum((pairs[name] == pairs[f"{name}_stored"]).astype(int) for name in parents)
    pairs = pairs[pairs["score"] == pairs.groupby("query")["score"].transform("max")]
    matches = pairs.groupby("query")["area_row"]
    is_ambiguous = query_numbers.map(matches.nunique()) > 1
    if is_ambiguous.any():
        area_rows = matches.get_group(query_numbers[is_ambiguous].iloc[0]).unique()
        text = LazyText(
            "“{name}” can be any of: {names}. Write one of these, or add a column with its "
            "county or substation.",
            name=truncate_text(rows[column][is_ambiguous].iloc[0]),
            names=join_names(list(map(truncate_text, names.iloc[area_rows])), MAX_LISTED_AREAS),
        )
        table.reject_rows(is_ambiguous, column, "ambiguous_area", text)
    return query_numbers.map(matches.first()).fillna(-1).to_numpy(np.intp)


def _confirm_unmatched(table: ParsedTable, rows: pd.DataFrame, column: str) -> LazyText:
    """Ask whether to go on without the unmatched `rows`, and return the note that names them."""
    if column == POSITION_COLUMN:
        positions = rows[["lon", "lat"]].dropna().drop_duplicates().head(MAX_LISTED_AREAS + 1)
        names = [f"({lon:g}, {lat:g})" for lon, lat in positions.to_numpy()]
    else:
        names = list(map(truncate_text, rows[column].dropna().unique()[: MAX_LISTED_AREAS + 1]))
    if len(rows) == len(table.frame):
        text = LazyText(
            "“{name}” is not in this territory, and neither is any other row. "
            "Check the column and the territory.",
            name=names[0],
        )
        raise AppError("unknown_area", table.prefix_location(text, rows.index[0], column))
    text = LazyText(
        "“{name}” is not in this territory (rows like this: {rows:,}). Correct them, or continue "
        "without them.",
        name=names[0],
        rows=len(rows),
    )
    table.prompts.confirm("unknown_area", table.prefix_location(text, rows.index[0], column))
    return LazyText(
        "Rows left out, as not in this territory: {rows:,} ({names}).",
        rows=len(rows),
        names=join_names(names, MAX_LISTED_AREAS),
    )
