"""Recognition of GRIB2 and NetCDF files by their content, also inside a ZIP archive."""

import re
from collections.abc import Generator

from app.ingest.archives import is_archive, open_members
from app.ingest.grids.fields import Field
from app.ingest.grids.grib import iter_grib_fields
from app.ingest.grids.netcdf import iter_netcdf_fields
from app.ingest.grids.netcdf_files import SIGNATURES
from app.ingest.source import SourceFile

PREFIX_BYTES = 200
GRIB_START = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)
"""A WMO bulletin header may precede the first message."""


def has_grid_signature(source: SourceFile) -> bool:
    prefix = source.read_prefix(PREFIX_BYTES)
    is_grib = bool(GRIB_START.search(prefix)) and not prefix.startswith(b"PK")
    return is_grib or prefix.startswith(SIGNATURES)


def is_grid_or_archive(source: SourceFile) -> bool:
    return is_archive(source) or has_grid_signature(source)


def is_grid_file(source: SourceFile) -> bool:
    """Return whether `source` is GRIB or NetCDF, or an archive with such a file."""
    with open_members(source) as members:
        return any(map(has_grid_signature, members))


def iter_fields(source: SourceFile) -> Generator[Field]:
    """Yield the recognized fields of one file for which `has_grid_signature` is true."""
    is_netcdf = source.read_prefix(PREFIX_BYTES).startswith(SIGNATURES)
    return iter_netcdf_fields(source) if is_netcdf else iter_grib_fields(source)
