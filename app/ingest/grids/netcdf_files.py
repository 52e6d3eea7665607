"""The variables of a NetCDF file, which is read with SciPy (version 3) or h5py (version 4)."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import scipy

from app.core.errors import AppError
from app.core.types import FloatArray
from app.i18n import LazyText
from app.ingest.archives import copy_to_directory
from app.ingest.rasters import create_damaged_error, create_external_reference_error
from app.ingest.source import SourceFile, create_too_large_error, prefix_location, remove_nul

CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02")
CDF5_SIGNATURE = b"CDF\x05"
SIGNATURES = (*CLASSIC_SIGNATURES, CDF5_SIGNATURE, b"\x89HDF\r\n\x1a\n")
PRIVATE_FILE_NAME = "grid.nc"
MAX_CHUNK_BYTES = 500_000_000
DIMENSION_ONLY = "This is a netCDF dimension but not a netCDF variable"
REFERENCE_ATTRIBUTES = ("DIMENSION_LIST", "REFERENCE_LIST")
DEFAULT_FILL_VALUES = {"i2": -32_767, "i4": -2_147_483_647}
"""The default fill value of a float is outside every valid range."""
READ_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)

type Index = tuple[int | slice, ...]


@dataclass(frozen=True)
class Attributes:
    values: Mapping[str, object]

    def get_text(self, name: str) -> str:
        value = self.values.get(name)
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        return remove_nul(value).strip() if isinstance(value, str) else ""

    def get_numbers(self, name: str) -> np.ndarray:
        values = np.ravel(np.asarray(self.values.get(name, [])))
        return values if values.dtype.kind in "iuf" else np.empty(0)


@dataclass(frozen=True)
class NetcdfVariable:
    file_name: str
    name: str
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    attributes: Attributes
    read_packed: Callable[[Index], Any]

    def read(self, index: Index = ()) -> FloatArray:
        """Return the unpacked values at `index`, with NaN for a fill value."""
        get_numbers = self.attributes.get_numbers
        with reject_damaged_netcdf(self.file_name), np.errstate(all="ignore"):
            packed = np.asarray(self.read_packed(index))
            fill_values = get_numbers("_FillValue")
            if not len(fill_values) and packed.dtype.str[1:] in DEFAULT_FILL_VALUES:
                fill_values = np.array([DEFAULT_FILL_VALUES[packed.dtype.str[1:]]])
            is_missing = np.isin(packed, [*fill_values, *get_numbers("missing_value")])
            if self.attributes.get_text("_Unsigned") == "true":
                packed = packed.view(packed.dtype.str.replace("i", "u"))
            values: FloatArray = np.where(is_missing, np.nan, packed.astype(np.float64))
            scale = float(get_numbers("scale_factor").prod())
            return values * scale + float(get_numbers("add_offset").sum())


@dataclass(frozen=True)
class NetcdfFile:
    name: str
    attributes: Attributes
    variables: Mapping[str, NetcdfVariable]
    """The numeric variables of the root group."""


@contextmanager
def reject_damaged_netcdf(file_name: str) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise create_damaged_error(file_name, "NetCDF") from error


@contextmanager
def open_netcdf(source: SourceFile) -> Iterator[NetcdfFile]:
    """Open a private copy of `source`, of which only the requested values are read."""
    signature = source.read_prefix(len(CDF5_SIGNATURE))
    if signature == CDF5_SIGNATURE:
        text = LazyText("The NetCDF variant CDF-5 cannot be read. Export the file as NetCDF-4.")
        raise AppError("unsupported_grid", prefix_location(source.name, text))
    open_file: Callable[[Path, str], AbstractContextManager[NetcdfFile]]
    open_file = _open_classic if signature in CLASSIC_SIGNATURES else _open_hdf5
    with (
        copy_to_directory({PRIVATE_FILE_NAME: source}) as directory,
        reject_damaged_netcdf(source.name),
        open_file(directory / PRIVATE_FILE_NAME, source.name) as file,
    ):
        yield file


@contextmanager
def _open_classic(path: Path, file_name: str) -> Iterator[NetcdfFile]:
    def read_packed(name: str, index: Index) -> Any:
        return np.array(file.variables[name].data[index])  # A view would keep the file mapped.

    with path.open("rb") as stream:
        file: Any = scipy.io.netcdf_file(stream, mmap=True)
        variables = {
            name: NetcdfVariable(
                file_name,
                name,
                variable.dimensions,
                variable.shape,
                Attributes(variable._attributes),
                partial(read_packed, name),
            )
            for name, variable in file.variables.items()
            if variable.typecode() != "c"
        }
        try:
            yield NetcdfFile(file_name, Attributes(file._attributes), variables)
        finally:
            with catch_warnings(action="ignore"):  # SciPy warns if a traceback holds a view.
                file.close()


@contextmanager
def _open_hdf5(path: Path, file_name: str) -> Iterator[NetcdfFile]:
    """Reject the three ways in which HDF5 refers to another file, before any of them is used."""
    import h5py

    with closing(h5py.File(path, "r", locking=False)) as file:
        datasets = {}
        for name in file:
            link = file.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                raise create_external_reference_error(file_name)
            # A soft link is not followed, because its path may include an external link.
            if isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
                if item.external or item.is_virtual:
                    raise create_external_reference_error(file_name)
                if prod(item.chunks or ()) * item.dtype.itemsize > MAX_CHUNK_BYTES:
                    raise create_too_large_error(file_name)
                datasets[name] = item
        names_by_id = {dataset.id: name for name, dataset in datasets.items()}
        variables = {}
        for name, dataset in datasets.items():
            attributes = _read_hdf5_attributes(dataset)
            if dataset.dtype.kind not in "iuf" or DIMENSION_ONLY in attributes.get_text("NAME"):
                continue
            scales = dataset.attrs.get("DIMENSION_LIST", [])
            dimensions = tuple(names_by_id[file[references[0]].id] for references in scales)
            if dataset.is_scale:
                dimensions = (name,)
            if len(dimensions) == dataset.ndim:
                variables[name] = NetcdfVariable(
                    file_name, name, dimensions, dataset.shape, attributes, dataset.__getitem__
                )
        yield NetcdfFile(file_name, _read_hdf5_attributes(file), variables)


def _read_hdf5_attributes(item: Any) -> Attributes:
    names = [name for name in item.attrs if name not in REFERENCE_ATTRIBUTES]
    return Attributes({name: item.attrs[name] for name in names})
