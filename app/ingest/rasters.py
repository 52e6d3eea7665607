"""Opening a raster with one named GDAL driver, and with no access to any other file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Literal
from warnings import catch_warnings

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.archives import copy_to_directory
from app.ingest.source import SourceFile, prefix_location

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

type RasterDriver = Literal["GTiff", "GRIB"]
"""The formats that cannot store their pixels in another file, as VRT and HDF5 can."""

FORMAT_NAMES = {"GTiff": "GeoTIFF", "GRIB": "GRIB2"}
GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # Disables the search for sidecar files.
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_CACHEMAX": 64 * 2**20,
    "GRIB_NORMALIZE_UNITS": "NO",
}
RASTER_FILE_NAME = "raster"


@contextmanager
def open_raster(source: SourceFile, driver: RasterDriver) -> Iterator[DatasetReader]:
    """Open a private copy of `source`. A GDAL error, also in a later read, becomes `AppError`.

    The dataset's `crs` is None if the file has no georeferencing.
    """
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    with ExitStack() as stack:
        stack.enter_context(rasterio.Env(**GDAL_OPTIONS))
        if isinstance(source.content, bytes):
            path = stack.enter_context(rasterio.MemoryFile(source.content)).name
        else:
            directory = stack.enter_context(copy_to_directory({RASTER_FILE_NAME: source}))
            path = directory / RASTER_FILE_NAME
        try:
            with catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = stack.enter_context(rasterio.open(path, driver=driver))
            if dataset.tags(ns="OVERVIEWS"):  # GDAL would open the path in its OVERVIEW_FILE.
                raise create_external_reference_error(source.name)
            yield dataset
        except RasterioError as error:
            raise create_damaged_error(source.name, FORMAT_NAMES[driver]) from error


def create_damaged_error(file_name: str, format_name: str) -> AppError:
    text = LazyText(
        "This {format} file is damaged or incomplete. Download or export it again.",
        format=format_name,
    )
    return AppError("unreadable", prefix_location(file_name, text))


def create_external_reference_error(file_name: str) -> AppError:
    text = LazyText("The file refers to data in another file. Export it as one complete file.")
    return AppError("unreadable", prefix_location(file_name, text))
