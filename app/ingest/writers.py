"""Serialization of data frames to CSV, XLSX and GeoJSON."""

import codecs
import csv
import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyarrow import csv as arrow_csv
from rustpy_xlsxwriter import write_worksheet

from app.core.errors import AppError
from app.i18n import LazyText

# A spreadsheet evaluates CSV text that starts like a formula. A leading apostrophe prevents this
# formula injection, and the importer removes the apostrophe again.
FORMULA = r"^('*[-=+@\t\r])"
ESCAPED_FORMULA = r"^'('*[-=+@\t\r])"
PLAIN_NUMBER = r"^[-+]?\d+(\.\d+)?$"
MAX_XLSX_DATA_ROWS = 1_048_575
MAX_XLSX_CELL_LENGTH = 32_767
XLSX_COLUMN_WIDTH = 17


def _escape_formulas(values: pa.Array) -> pa.Array:
    escaped = pc.replace_substring_regex(values, FORMULA, r"'\1")
    return pc.if_else(pc.match_substring_regex(values, PLAIN_NUMBER), values, escaped)


def _select_time_formats(times: pd.Series[Any]) -> tuple[str, str]:
    """Return the shortest lossless `(strftime_format, spreadsheet_format)` for `times`."""
    seconds = times.dropna().to_numpy().astype("datetime64[s]").astype("int64")
    if not (seconds % 86400).any():
        return "%Y-%m-%d", "yyyy-mm-dd"
    if not (seconds % 60).any():
        return "%Y-%m-%d %H:%M", "yyyy-mm-dd hh:mm"
    return "%Y-%m-%d %H:%M:%S", "yyyy-mm-dd hh:mm:ss"


def _to_csv_column(values: pd.Series[Any]) -> pa.Array:
    if values.dtype.kind == "M":
        indices, distinct_times = pd.factorize(values, use_na_sentinel=False)
        time_format, _ = _select_time_formats(values)
        return pa.array(pd.DatetimeIndex(distinct_times).strftime(time_format)).take(indices)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _escape_formulas(pa.array(values.cat.categories)).take(values.cat.codes.to_numpy())
    column = pa.array(values)
    return _escape_formulas(column) if column.type == pa.large_string() else column


def to_csv(frame: pd.DataFrame) -> bytes:
    """Serialize `frame` as UTF-8 with a byte order mark, which Excel needs to detect UTF-8."""
    columns = [_to_csv_column(values) for _, values in frame.items()]
    headers = _escape_formulas(pa.array(frame.columns)).to_pylist()
    header_line = io.StringIO()
    csv.writer(header_line, lineterminator="\n").writerow(headers)
    output = io.BytesIO()
    output.write(codecs.BOM_UTF8 + header_line.getvalue().encode())
    options = arrow_csv.WriteOptions(include_header=False)
    arrow_csv.write_csv(pa.table(columns, names=list(frame.columns)), output, options)
    return output.getvalue()


def _check_xlsx_limits(frame: pd.DataFrame) -> None:
    """Raise AppError if a sheet cannot hold `frame`."""
    if len(frame) > MAX_XLSX_DATA_ROWS:
        text = LazyText("{rows:,} rows do not fit in an XLSX sheet. Choose CSV.", rows=len(frame))
        raise AppError("too_many_rows", text)
    for name, values in frame.select_dtypes(["object", "string", "category"]).items():
        if (values.astype("str").str.len() > MAX_XLSX_CELL_LENGTH).any():
            text = LazyText(
                "The column “{column}” has a value of over {limit:,} characters, which does not "
                "fit in an XLSX cell. Choose CSV.",
                column=name,
                limit=MAX_XLSX_CELL_LENGTH,
            )
            raise AppError("value_too_long", text)


def _to_xlsx_column(values: pd.Series[Any]) -> pa.Array:
    """Decode a categorical column, which `write_worksheet` would leave blank."""
    column = pa.array(values)
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def to_xlsx(frame: pd.DataFrame) -> bytes:
    _check_xlsx_limits(frame)
    time_formats = [
        _select_time_formats(times)[1] for _, times in frame.select_dtypes("datetime").items()
    ]
    columns = [_to_xlsx_column(values) for _, values in frame.items()]
    output = io.BytesIO()
    write_worksheet(
        pa.table(columns, names=list(frame.columns)),
        output,
        freeze_row=1,
        bold_headers=True,
        column_width=XLSX_COLUMN_WIDTH,
        datetime_format=max(time_formats, key=len, default="yyyy-mm-dd"),
        inf_value="inf",
    )
    return output.getvalue()


def _format_point(lon: float, lat: float) -> str:
    if math.isfinite(lon) and math.isfinite(lat):
        return f'{{"type":"Point","coordinates":[{lon},{lat}]}}'
    return "null"


def _format_geometries(frame: pd.DataFrame) -> list[str]:
    """Return each row's GeoJSON geometry, which is `null` without a location (RFC 7946, 3.2)."""
    if "geometry" not in frame and not {"lon", "lat"} <= set(frame.columns):
        text = LazyText("This table has no coordinates. Choose CSV or XLSX.")
        raise AppError("no_coordinates", text)
    locations = frame.reindex(columns=["geometry", "lon", "lat"])
    wkt = locations["geometry"].astype(object).where(locations["geometry"].notna(), None)
    outlines = shapely.to_geojson(shapely.from_wkt(wkt.to_numpy()))
    lons = locations["lon"].astype(float)
    lats = locations["lat"].astype(float)
    return [
        outline or _format_point(lon, lat)
        for outline, lon, lat in zip(outlines, lons, lats, strict=True)
    ]


def to_geojson(frame: pd.DataFrame) -> bytes:
    """Serialize one feature per row, from its WKT `geometry` or else its `lon` and `lat`."""
    geometries = _format_geometries(frame)
    json_lines = frame.drop(columns=["lon", "lat", "geometry"], errors="ignore").to_json(
        orient="records", lines=True, force_ascii=False, date_format="iso", date_unit="s"
    )
    features = ",\n".join(
        f'{{"type":"Feature","geometry":{geometry},"properties":{properties}}}'
        for geometry, properties in zip(geometries, json_lines.split("\n"), strict=False)
    )
    return f'{{"type":"FeatureCollection","features":[\n{features}\n]}}\n'.encode()


@dataclass(frozen=True)
class OutputFormat:
    media_type: str
    write: Callable[[pd.DataFrame], bytes]


OUTPUT_FORMATS = {
    "csv": OutputFormat("text/csv; charset=utf-8", to_csv),
    "xlsx": OutputFormat(
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", to_xlsx
    ),
    "geojson": OutputFormat("application/geo+json", to_geojson),
}
