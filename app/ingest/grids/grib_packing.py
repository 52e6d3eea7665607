"""Unpacking of a window of a GRIB2 field. Each function raises `ValueError` for damaged data.

GDAL always decodes a whole field. Simple and complex packing are therefore decoded here, only as
far as the window needs, unless values are missing.
"""

import struct
from collections.abc import Mapping
from math import ceil

import numpy as np

from app.core.errors import AppError
from app.core.types import FloatArray, IntArray
from app.i18n import LazyText
from app.ingest.grids.grib_sections import END_MARKER, INDICATOR_BYTES, LAT_LON, NO_BITMAP, Section
from app.ingest.rasters import open_raster
from app.ingest.source import SourceFile, prefix_location

SIMPLE, COMPLEX, DIFFERENCED = 0, 2, 3
PACKING_TEMPLATES = (SIMPLE, COMPLEX, DIFFERENCED, 4, 40, 41, 42)
"""Code table 5.0. The others are IEEE floating point, JPEG 2000, PNG and CCSDS."""
DATA_OCTET = 6
MAX_VALUE_BITS = 32


def unpack_window(
    file_name: str,
    sections: Mapping[int, Section],
    shape: tuple[int, int],
    lines: slice,
    positions: slice,
) -> FloatArray:
    """Return the values at `positions` of the scan `lines` of a field of `shape`."""
    packing = sections[5]
    template = packing.read_unsigned(10, 2)
    if template not in PACKING_TEMPLATES:
        text = LazyText(
            "GRIB2 packing 5.{number} cannot be read. Export the file with simple packing.",
            number=template,
        )
        raise AppError("unsupported_grid", prefix_location(file_name, text))
    is_complete = template == SIMPLE or (
        template in (COMPLEX, DIFFERENCED) and not packing.read_unsigned(23)
    )
    if not (
        is_complete and sections[6].read_unsigned(6) == NO_BITMAP and packing.read_unsigned(20)
    ):
        window = (lines.start, lines.stop), (positions.start, positions.stop)
        message = _build_plain_message(sections, shape)
        with open_raster(SourceFile(file_name, message), "GRIB") as dataset:
            return np.asarray(dataset.read(1, window=window, masked=True).filled(np.nan))

    rows, columns = np.ogrid[lines, positions]
    indices: IntArray = rows * shape[1] + columns
    value_count = shape[0] * shape[1]
    if packing.read_unsigned(6, 4) != value_count:
        raise ValueError(f"section 5 does not have the grid's {value_count} values")
    if template == SIMPLE:
        bit_count = packing.read_unsigned(20)
        if len(sections[7]) < DATA_OCTET - 1 + value_count * bit_count / 8:
            raise ValueError(f"section 7 is too short for {value_count} values of {bit_count} bits")
        integers = _read_bits(sections[7], DATA_OCTET, indices * bit_count, bit_count)
    else:
        integers = _unpack_groups(packing, sections[7], int(indices[-1, -1]) + 1)[indices]
    (reference,) = struct.unpack(">f", packing[11:15])
    values: FloatArray = integers * 2.0 ** packing.read_signed(16, 2)
    values += reference
    values *= 10.0 ** -packing.read_signed(18, 2)
    return values


def _read_bits(data: Section, octet: int, offsets: IntArray, widths: IntArray | int) -> IntArray:
    """Return the integers of `widths` bits, at ascending bit `offsets` from `octet`."""
    end = octet - 1 + int(offsets.flat[-1]) // 8
    if end > len(data) or np.max(widths) > MAX_VALUE_BITS:
        raise ValueError(f"values end at byte {end} of {len(data)}, or are too wide")
    content = data[octet - 1 : end + 8] + bytes(8)
    unaligned_integers = np.ndarray(len(content) - 7, ">i8", content, strides=(1,))
    values: IntArray = unaligned_integers[offsets >> 3].astype(np.int64)
    values <<= offsets & 7
    unsigned_values = values.view(np.uint64)
    unsigned_values >>= np.asarray(64 - widths).view(np.uint64)
    return values


def _unpack_groups(packing: Section, data: Section, count: int) -> IntArray:
    """Return at least the first `count` integers of a field with template 5.2 or 5.3."""
    is_differenced = packing.read_unsigned(10, 2) == DIFFERENCED
    order, size = map(packing.read_unsigned, (48, 49)) if is_differenced else (0, 0)
    group_count = packing.read_unsigned(32, 4)
    value_count = packing.read_unsigned(6, 4)
    if not 0 < group_count <= value_count or (is_differenced and order not in (1, 2)):
        raise ValueError(f"{group_count} groups or the order {order} is invalid")
    octet = DATA_OCTET + (order + 1) * size
    descriptors = []
    for bit_count in map(packing.read_unsigned, (20, 37, 47)):
        descriptors.append(_read_bits(data, octet, np.arange(group_count) * bit_count, bit_count))
        octet += ceil(group_count * bit_count / 8)
    references, widths, lengths = descriptors
    widths += packing.read_unsigned(36)
    lengths *= packing.read_unsigned(42)
    lengths += packing.read_unsigned(38, 4)
    lengths[-1] = packing.read_unsigned(43, 4)
    ends = lengths.cumsum()
    if ends[-1] != value_count:
        raise ValueError(f"the groups have {ends[-1]} values instead of {value_count}")

    groups = slice(int(ends.searchsorted(count)) + 1)
    value_widths = widths[groups].repeat(lengths[groups])
    offsets = value_widths.cumsum()
    offsets -= value_widths
    integers = _read_bits(data, octet, offsets, value_widths)
    if is_differenced:
        references += data.read_signed(DATA_OCTET + order * size, size)
    integers += references[groups].repeat(lengths[groups])
    if is_differenced:
        integers[0] = data.read_unsigned(DATA_OCTET, size)
    if order == 2:
        integers[1:2] = data.read_unsigned(DATA_OCTET + size, size) - 2 * integers[0]
    for _ in range(order):
        integers.cumsum(out=integers)
    return integers


def _build_plain_message(sections: Mapping[int, Section], shape: tuple[int, int]) -> bytes:
    """Return one field as a message whose grid is its storage order, for GDAL to unpack.

    GDAL would otherwise shift longitudes and reorder values, for only some scanning modes.
    """
    height, width = shape
    origin = 45_000_000
    header = struct.pack(">IBBIHHB15x", 72, 3, 0, width * height, 0, LAT_LON, 6)
    first_point = struct.pack(">II8xIIB", width, height, origin, origin, 0x30)
    last_point = struct.pack(">IIIIB", origin - height + 1, origin + width - 1, 1, 1, 0)
    data_sections = (sections[number] for number in range(4, 8))
    body = b"".join([sections[1], header, first_point, last_point, *data_sections, END_MARKER])
    return sections[0][:8] + (INDICATOR_BYTES + len(body)).to_bytes(8) + body
