"""Reading of a shapefile from the members of an archive.

GDAL receives only the geometry, index and attribute files. It would follow a path in a `.prj`.
"""

import codecs
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.archives import copy_to_directory
from app.ingest.encodings import EncodingDetector, parse_encoding
from app.ingest.gis.layer import UNDEFINED_CRS, Layer, read_gdal_layer, reject_gdal_errors
from app.ingest.rasters import create_damaged_error
from app.ingest.source import SourceFile, prefix_location

FORMAT_NAME = "Shapefile"
SIGNATURE = b"\0\0\x27\x0a"
"""No other GDAL driver claims a `.shp` file that starts with these bytes."""
REQUIRED_SUFFIXES = (".shp", ".shx", ".dbf")
HEADER_BYTES = 32
MAX_NAME_BYTES = 10
BYTE_ENCODING = "ISO-8859-1"
"""Passes each byte through GDAL as one character."""
MAX_SIDECAR_BYTES = 20_000
MAX_SAMPLE_SIZE = 5000


def read_shapefile(
    file_name: str,
    name: str,
    parts: Mapping[str, SourceFile],
    stated_encoding: str | None,
    max_count: int | None,
) -> Layer:
    """Read up to `max_count` features of the layer `name`. `parts` has lower-case suffixes."""
    if missing_suffixes := [suffix for suffix in REQUIRED_SUFFIXES if suffix not in parts]:
        raise create_incomplete_error(file_name, [name + suffix for suffix in missing_suffixes])
    sources = {f"layer{suffix}": parts[suffix] for suffix in REQUIRED_SUFFIXES}
    headers_by_suffix = {
        suffix: parts[suffix].read_prefix(HEADER_BYTES) for suffix in REQUIRED_SUFFIXES
    }
    with copy_to_directory(sources) as directory, reject_gdal_errors(file_name, FORMAT_NAME):
        sizes = {path.suffix: path.stat().st_size for path in directory.iterdir()}
        if not _is_intact(headers_by_suffix, sizes):
            raise create_damaged_error(file_name, FORMAT_NAME)
        headers, columns, geometries = read_gdal_layer(
            file_name, str(directory / "layer.shp"), max_count, encoding=BYTE_ENCODING
        )
    detector = parts[".dbf"].detector
    encoding = stated_encoding or _parse_code_page(_read_sidecar(parts, ".cpg"))
    layer_detector = EncodingDetector(detector.code_page, encoding)
    try:
        header_column, *columns = _decode_columns(
            [pa.chunked_array([headers], pa.string()), *columns], layer_detector
        )
    except UnicodeError as error:
        text = LazyText(
            "The attribute table is not in {encoding}. Give its encoding (--encoding).",
            encoding=layer_detector.encoding,
        )
        raise AppError("unreadable", prefix_location(file_name, text)) from error
    finally:
        detector.encoding = layer_detector.encoding or detector.encoding  # For the preview.
    crs = _read_sidecar(parts, ".prj") or UNDEFINED_CRS
    headers = header_column.to_pylist()
    return Layer(name, headers, columns, geometries, crs, has_truncated_headers=True)


def create_incomplete_error(file_name: str, missing_names: Sequence[str]) -> AppError:
    text = LazyText(
        "The shapefile lacks {names}. Put its .shp, .shx, .dbf and .prj files in one ZIP archive.",
        names=", ".join(missing_names),
    )
    return AppError("unreadable", prefix_location(file_name, text))


def _is_intact(headers: Mapping[str, bytes], sizes: Mapping[str, int]) -> bool:
    """Compare the files with their headers. GDAL would omit missing features without an error."""
    if any(len(header) < HEADER_BYTES for header in headers.values()):
        return False
    record_count, header_bytes, record_bytes = struct.unpack_from("<IHH", headers[".dbf"], 4)
    (word_count,) = struct.unpack_from(">I", headers[".shp"], 24)
    return bool(
        headers[".shp"].startswith(SIGNATURE)
        and sizes[".shp"] >= 2 * word_count
        and sizes[".shx"] == 100 + 8 * record_count
        and sizes[".dbf"] >= header_bytes + record_count * record_bytes
    )


def _read_sidecar(parts: Mapping[str, SourceFile], suffix: str) -> str:
    content = parts[suffix].read_prefix(MAX_SIDECAR_BYTES) if suffix in parts else b""
    return content.decode("utf-8-sig", "ignore").replace("\0", "").strip()


def _parse_code_page(text: str) -> str | None:
    """Return the codec that a `.cpg` file names, as `GBK`, `936` or `ANSI 1252`."""
    name = text.upper().removeprefix("ANSI").removeprefix("OEM").strip()
    if name.isdecimal():
        name = f"iso8859-{name[4:]}" if name.startswith("8859") else f"cp{name}"
    with suppress(AppError):
        return parse_encoding(name)
    return None


def _decode_columns(
    columns: Sequence[pa.ChunkedArray], detector: EncodingDetector
) -> list[pa.ChunkedArray]:
    """Convert `columns` from `BYTE_ENCODING`, without a character that a field's end has cut."""
    distinct = [
        pc.unique(column.filter(pc.invert(pc.string_is_ascii(column)))) for column in columns
    ]
    values = [[text.encode(BYTE_ENCODING) for text in texts.to_pylist()] for texts in distinct]
    if not any(values):
        return list(columns)
    uncut_values = []
    for column_values in values:
        width = max([MAX_NAME_BYTES, *map(len, column_values)])
        uncut_values += [value for value in column_values if len(value) < width]
    sample = uncut_values[:MAX_SAMPLE_SIZE] or next(filter(None, values))[:MAX_SAMPLE_SIZE]
    create_decoder = codecs.getincrementaldecoder(
        detector.detect(b"\n".join(sample)) or detector.code_page
    )
    decoded_columns = []
    for column, texts, column_values in zip(columns, distinct, values, strict=True):
        decoded = pa.array([create_decoder().decode(value) for value in column_values], "str")
        decoded_columns.append(pc.coalesce(decoded.take(pc.index_in(column, texts)), column))
    return decoded_columns
