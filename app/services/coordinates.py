"""Detection of a file's coordinate reference system (CRS), and conversion to WGS84."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from app.core.crs_names import WGS84, find_crs_names
from app.core.errors import AppError
from app.core.types import FloatArray, GeometryArray, IntArray
from app.geo.datums import convert_to_wgs84, describe_crs, is_known_crs, is_wkt
from app.i18n import LazyText
from app.ingest.columns import ColumnMapping
from app.ingest.gis.layer import UNDEFINED_CRS
from app.ingest.gis.reader import GEOMETRY
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.source import prefix_location, truncate_text
from app.ingest.units import normalize_text

QUESTION_CODE = "crs"
LABEL = LazyText("Coordinate system")
NOT_DEGREES_TEXT = LazyText(
    "This is not a position in degrees. Correct it, or name its system (--crs)."
)
POLYGON_TYPES = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
DECIMALS = 7
MIN_PROJECTED_VALUE = 1000
CRS_HEADER = re.compile(
    r"crs|srs|srid|epsg|datum|coord(inate)?(sys(tem)?|type)|[坐座][标標](系[统統]?|[类類]型|系[类類]型)"
)


def convert_coordinates(table: ParsedTable) -> tuple[ParsedTable, list[LazyText]]:
    """Return `table` with its positions and geometries in WGS84, and notes for the report.

    The CRS is the `crs` answer, or else what a column, the headers or the title state. WKT text
    becomes Shapely geometries: None for a blank value, and an empty one for an invalid value.
    """
    frame = table.frame
    known_names = {mapping.name for mapping in table.mappings if mapping.column} & set(frame)
    names = ["lon", "lat"] if known_names >= {"lon", "lat"} else []
    if GEOMETRY in known_names:
        names.append(GEOMETRY)
        frame = frame.assign(geometry=_parse_geometries(frame[GEOMETRY]))
        table = replace(table, frame=frame)
    if not names:
        return table, []
    crs_mapping = next(filter(_is_crs_column, table.mappings), None)
    no_statements = pd.Series(None, frame.index, "str")
    statements = frame.get(str(crs_mapping.name), no_statements) if crs_mapping else no_statements
    crs_by_row = _resolve_crs(table, names, statements.astype("str"))
    notes = []
    for crs in crs_by_row.unique():
        if crs != WGS84:
            frame = _convert_rows(replace(table, frame=frame), names, crs_by_row == crs, crs)
            text = LazyText(
                "{label}: converted from {old} to {new}.",
                label=LABEL,
                old=describe_crs(crs),
                new=WGS84,
            )
            notes.append(text)
    if crs_mapping:
        frame = frame.drop(columns=crs_mapping.name, errors="ignore")
    mappings = [
        ColumnMapping(mapping.header) if mapping is crs_mapping else mapping
        for mapping in table.mappings
    ]
    return replace(table, frame=frame, mappings=mappings), notes


def reject_invalid_degrees(table: ParsedTable) -> None:
    """Reject the rows whose `lon` or `lat` is out of range."""
    for name, limit in (("lon", 180), ("lat", 90)):
        if name in table.frame:
            is_out_of_range = table.frame[name].abs() > limit
            table.reject_rows(is_out_of_range, name, "out_of_range", NOT_DEGREES_TEXT)


def validate_geometries(table: ParsedTable, types: Sequence[int], type_text: LazyText) -> None:
    """Reject the geometries that are empty, of none of `types`, or not in degrees."""
    column = table.frame[GEOMETRY].dropna()
    geometries = column.to_numpy()
    is_invalid = ~np.isin(shapely.get_type_id(geometries), types) | shapely.is_empty(geometries)
    code = "not_a_polygon" if shapely.GeometryType.POLYGON in types else "not_a_line"
    table.reject_rows(pd.Series(is_invalid, column.index), GEOMETRY, code, type_text)
    bounds = pd.DataFrame(abs(shapely.bounds(geometries)), column.index)
    is_out_of_range = (bounds > [180.1, 90, 180.1, 90]).any(axis=1)
    table.reject_rows(is_out_of_range, GEOMETRY, "out_of_range", NOT_DEGREES_TEXT)


def read_stated_crs(prompts: ImportPrompts) -> str | None:
    """Return the CRS that the user has named, if any."""
    answer = prompts.options.answers.get(QUESTION_CODE, "").strip()
    if not answer:
        return None
    prompts.request_text(QUESTION_CODE, LABEL, answer)
    crs_names = find_crs_names(answer)
    if len(crs_names) != 1 or not is_known_crs(crs_names[0]):
        text = LazyText(
            "“{name}” is not a known coordinate system. "
            "Use wgs84, gcj02, bd09 or a code such as EPSG:4547.",
            name=truncate_text(answer),
        )
        raise AppError("bad_answer", text)
    return crs_names[0]


def check_file_crs(file_name: str, crs: str, prompts: ImportPrompts) -> None:
    """Raise a question unless `crs`, the WKT or `UNDEFINED_CRS` of a GIS file, can be converted."""
    if crs == UNDEFINED_CRS:
        reason = LazyText("The file states no projection. A shapefile has it in its .prj file.")
    elif not is_known_crs(crs):
        reason = LazyText("The file's projection cannot be converted to longitude and latitude.")
    else:
        return
    raise _create_question(prompts, prefix_location(file_name, reason))


def _is_crs_column(mapping: ColumnMapping) -> bool:
    return mapping.is_custom_feature and bool(CRS_HEADER.fullmatch(normalize_text(mapping.header)))


def _resolve_crs(
    table: ParsedTable, names: list[str], statements: pd.Series[str]
) -> pd.Series[str]:
    """Return each row's CRS, given the `statements` in the file's CRS column."""
    prompts = table.prompts
    if stated_crs := read_stated_crs(prompts):
        return _repeat_crs(stated_crs, statements.index)
    if table.title == UNDEFINED_CRS or is_wkt(table.title):
        check_file_crs(table.file_name, table.title, prompts)
        name = describe_crs(table.title)
        prompts.request_text(QUESTION_CODE, LABEL, name)
        if name != WGS84:
            return _repeat_crs(table.title, statements.index)
        table = replace(table, title="")

    headers = " ".join(map(table.get_header, names))
    default_crs = WGS84
    if statements.isna().any():
        stated_text = next(filter(find_crs_names, (headers, table.title)), None)
        default_crs = _parse_statement(table, stated_text, names[0]) if stated_text else WGS84
    crs_by_statement = {
        statement: _parse_statement(table, statement, names[0], row)
        for row, statement in statements.dropna().drop_duplicates().items()
    }
    crs_by_row = statements.map(crs_by_statement).astype("str").fillna(default_crs)
    if _are_projected(table.frame.loc[crs_by_row == WGS84, names]):
        reason = LazyText("These coordinates are not degrees.")
        raise _create_question(
            prompts, table.prefix_location(reason, table.frame.index[0], names[0])
        )
    only_crs = crs_by_row.iloc[0] if crs_by_row.nunique() == 1 else None
    prompts.request_text(QUESTION_CODE, LABEL, only_crs)
    return crs_by_row


def _parse_statement(table: ParsedTable, statement: str, name: str, row: object = None) -> str:
    crs_names = find_crs_names(statement)
    if len(crs_names) == 1 and is_known_crs(crs_names[0]):
        return crs_names[0]
    text = LazyText(
        "The file gives its coordinate system as “{name}”, which is ambiguous.",
        name=truncate_text(", ".join(crs_names) or statement),
    )
    raise _create_question(table.prompts, table.prefix_location(text, row, name))


def _repeat_crs(crs: str, index: pd.Index) -> pd.Series[str]:
    """Return `crs` for each row, as a category, because WKT is long."""
    return pd.Series(pd.Categorical.from_codes(np.zeros(len(index), int), pd.Index([crs])), index)


def _are_projected(values: pd.DataFrame) -> bool:
    """Return whether most rows have two coordinates that are too large to be mistyped degrees."""
    if GEOMETRY in values:
        values = pd.DataFrame(shapely.bounds(values[GEOMETRY].to_numpy())[:, :2])
    return bool((values.dropna().abs() > MIN_PROJECTED_VALUE).all(axis=1).mean() > 0.5)


def _create_question(prompts: ImportPrompts, reason: LazyText) -> InputRequiredError:
    text = LazyText(
        "{reason} Name the coordinate system (--crs): wgs84, gcj02, bd09 or a code such as "
        "EPSG:4547.",
        reason=reason,
    )
    question = InputRequiredError(QUESTION_CODE, text, {}, None)
    prompts.questions[QUESTION_CODE] = (question, None)
    return question


def _convert_rows(
    table: ParsedTable, names: list[str], is_selected: pd.Series[bool], crs: str
) -> pd.DataFrame:
    """Return the frame of `table` with the selected rows converted from `crs`."""
    frame = table.frame.copy()
    rows = frame.loc[is_selected, names]

    def convert_points(points: FloatArray, row_indices: IntArray, name: str) -> FloatArray:
        points = np.column_stack(convert_to_wgs84(points[:, 0], points[:, 1], crs))
        is_outside = rows.index.isin(rows.index[row_indices[np.isinf(points).any(axis=1)]])
        text = LazyText(
            "This position is outside the area of {crs}. "
            "Check it, and the coordinate system (--crs).",
            crs=describe_crs(crs),
        )
        table.reject_rows(pd.Series(is_outside, rows.index), name, "out_of_range", text)
        return points.round(DECIMALS)

    if "lon" in names:
        points = rows[["lon", "lat"]].to_numpy(float)
        frame.loc[is_selected, ["lon", "lat"]] = convert_points(points, np.arange(len(rows)), "lon")
    if GEOMETRY in names:
        geometries = rows[GEOMETRY].to_numpy(copy=True)
        points, row_indices = shapely.get_coordinates(geometries, return_index=True)
        points = convert_points(points, row_indices, GEOMETRY)
        frame.loc[is_selected, GEOMETRY] = shapely.set_coordinates(geometries, points)
    return frame


def _parse_geometries(wkt: pd.Series[str]) -> GeometryArray:
    texts = wkt.astype(object).where(wkt.notna(), None).to_numpy()
    geometries: GeometryArray = shapely.from_wkt(texts, on_invalid="ignore")
    coordinates, row_indices = shapely.get_coordinates(geometries, return_index=True)
    is_invalid = shapely.is_missing(geometries) & wkt.notna().to_numpy()
    is_invalid[row_indices[~np.isfinite(coordinates).all(axis=1)]] = True
    geometries[is_invalid] = shapely.GeometryCollection()
    is_3d = shapely.get_coordinate_dimension(geometries) > 2
    geometries[is_3d] = shapely.force_2d(geometries[is_3d])
    return geometries
