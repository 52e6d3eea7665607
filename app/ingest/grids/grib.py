"""Reading of GRIB2. Headers are parsed here, and only the fields that are used are unpacked."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.types import FloatArray
from app.ingest.grids.fields import (
    ACCUMULATED_VARIABLES,
    NO_MEMBER,
    SCREEN_HEIGHTS_M,
    SCREEN_VARIABLES,
    SURFACE_WIND_HEIGHT_M,
    WIND_VARIABLES,
    ZERO_CELSIUS_K,
    Field,
    Layer,
    Step,
    Variable,
    create_unsupported_grid_error,
)
from app.ingest.grids.grib_packing import unpack_window
from app.ingest.grids.grib_sections import (
    ALTERNATES_DIRECTION,
    SCANS_COLUMNS,
    GridDefinition,
    Section,
    iter_records,
    parse_grid,
)
from app.ingest.rasters import create_damaged_error
from app.ingest.source import SourceFile


class Parameter(NamedTuple):
    label: str
    variable: Variable
    scale: float = 1
    offset: float = 0


NCEP, ECMWF = 7, 98  # Common code table C-11
PARAMETERS: dict[tuple[int, ...], Parameter] = {
    (0, 0): Parameter("TMP", Variable.TEMPERATURE, offset=-ZERO_CELSIUS_K),
    (0, 6): Parameter("DPT", Variable.DEW_POINT, offset=-ZERO_CELSIUS_K),
    (1, 1): Parameter("RH", Variable.HUMIDITY),
    (1, 7): Parameter("PRATE", Variable.RAIN_RATE),
    (1, 8): Parameter("APCP", Variable.RAIN),
    (1, 52): Parameter("TPRATE", Variable.RAIN_RATE),
    (1, 193, ECMWF): Parameter("tp", Variable.RAIN, scale=1000),
    (2, 0): Parameter("WDIR", Variable.WIND_DIRECTION),
    (2, 1): Parameter("WIND", Variable.WIND_SPEED),
    (2, 2): Parameter("UGRD", Variable.U_WIND),
    (2, 3): Parameter("VGRD", Variable.V_WIND),
    (2, 22): Parameter("GUST", Variable.GUST),
    (3, 0): Parameter("PRES", Variable.PRESSURE, scale=0.01),
    (4, 7): Parameter("DSWRF", Variable.IRRADIANCE),
    (4, 192, NCEP): Parameter("DSWRF", Variable.IRRADIANCE),
}
"""Code table 4.2 for meteorology, by category and number. A local number also has its centre."""
INTEGRALS = {Variable.RAIN_RATE: Variable.RAIN, Variable.IRRADIANCE: Variable.IRRADIATION}
"""What a rate becomes if it is accumulated."""
GROUND, HEIGHT_ABOVE_GROUND = 1, 103  # Code table 4.5
AVERAGE, ACCUMULATION, MAXIMUM = 0, 1, 2  # Code table 4.10
TIME_UNIT_SECONDS = {0: 60, 1: 3600, 2: 86_400, 10: 10_800, 11: 21_600, 12: 43_200, 13: 1}
"""Code table 4.4."""
INTERVAL_OCTETS = {0: None, 1: None, 2: None, 8: 35, 11: 38, 12: 37}
"""By product template (code table 4.0), the first octet of the end of its time interval."""
MEMBER_TEMPLATES = (1, 11)
DERIVED_TEMPLATES = (2, 12)
ENSEMBLE_MEANS = (0, 1)  # Code table 4.7
NEGATIVE_PERTURBATION = 2  # Code table 4.6


def iter_grib_fields(source: SourceFile) -> Generator[Field]:
    """Yield the fields of `source` that are in `PARAMETERS`, at a level near the surface."""
    with _reject_damaged_grib(source.name):
        for sections in iter_records(source):
            if field := _describe_field(source.name, sections):
                yield field


@contextmanager
def _reject_damaged_grib(file_name: str) -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, KeyError, RuntimeError, ValueError) as error:
        raise create_damaged_error(file_name, "GRIB2") from error


def _describe_field(file_name: str, sections: Mapping[int, Section]) -> Field | None:
    product = sections[4]
    template = product.read_unsigned(8, 2)
    centre = sections[1].read_unsigned(6, 2)
    code = product.read_unsigned(10), product.read_unsigned(11)
    parameter = PARAMETERS.get(code) or PARAMETERS.get((*code, centre))
    is_meteorological = sections[0].read_unsigned(7) == 0
    if not parameter or not is_meteorological or template not in INTERVAL_OCTETS:
        return None
    if template in DERIVED_TEMPLATES and product.read_unsigned(35) not in ENSEMBLE_MEANS:
        return None
    interval_octet = INTERVAL_OCTETS[template]
    process = product.read_unsigned(interval_octet + 12) if interval_octet else None
    variable = _apply_process(parameter.variable, process)
    layer = _find_layer(variable, product) if variable else None
    if layer is None:
        return None
    definition = parse_grid(sections[3])
    if definition is None:
        raise create_unsupported_grid_error(file_name)
    reader = _FieldReader(file_name, sections, definition, parameter)
    return Field(
        layer,
        _parse_step(sections, layer.variable),
        f"{parameter.label} {layer.height_m} m" if layer.height_m else parameter.label,
        definition.grid,
        reader.read_window,
        producer=f"{centre} ensemble" if template in MEMBER_TEMPLATES else str(centre),
        is_grid_relative=definition.is_wind_grid_relative,
    )


def _apply_process(variable: Variable, process: int | None) -> Variable | None:
    """Return what a statistical `process` makes of `variable`, or None if that is of no use."""
    if variable in ACCUMULATED_VARIABLES or process in (None, AVERAGE):
        return variable
    if process == ACCUMULATION:
        return INTEGRALS.get(variable)
    return variable if variable is Variable.GUST and process == MAXIMUM else None


def _find_layer(variable: Variable, product: Section) -> Layer | None:
    surface = product.read_unsigned(23)
    height_m = round(product.read_scaled(24), 1) if surface == HEIGHT_ABOVE_GROUND else None
    if variable in WIND_VARIABLES:
        return Layer(variable, round(height_m)) if height_m else None
    if variable in SCREEN_VARIABLES:
        is_used = height_m in SCREEN_HEIGHTS_M
    else:  # NCEP puts gusts at the ground, and ECMWF at 10 m.
        is_used = surface == GROUND or height_m in (0, SURFACE_WIND_HEIGHT_M)
    return Layer(variable) if is_used else None


def _parse_step(sections: Mapping[int, Section], variable: Variable) -> Step:
    product = sections[4]
    template = product.read_unsigned(8, 2)
    issue_time = sections[1].read_time(13)
    member = NO_MEMBER
    if template in MEMBER_TEMPLATES:
        # A centre may give one number to both the positive and the negative perturbation.
        is_negative = product.read_unsigned(35) == NEGATIVE_PERTURBATION
        member = product.read_unsigned(36) + (256 if is_negative else 0)
    if octet := INTERVAL_OCTETS[template]:
        time = product.read_time(octet)
        unit_seconds = TIME_UNIT_SECONDS[product.read_unsigned(octet + 14)]
        start_time = time - unit_seconds * product.read_unsigned(octet + 15, 4)
        return Step(time, start_time, issue_time, member)
    time = issue_time + TIME_UNIT_SECONDS[product.read_unsigned(18)] * product.read_signed(19)
    return Step(time, None, issue_time, member)


@dataclass(frozen=True)
class _FieldReader:
    file_name: str
    sections: Mapping[int, Section]
    definition: GridDefinition
    parameter: Parameter

    def read_window(self, rows: slice, columns: slice) -> FloatArray:
        mode = self.definition.scanning_mode
        lines, positions = (columns, rows) if mode & SCANS_COLUMNS else (rows, columns)
        if mode & ALTERNATES_DIRECTION:
            values = self._unpack(lines, slice(0, self.definition.storage_shape[1]))
            reversed_lines = slice((lines.start + 1) % 2, None, 2)
            values[reversed_lines] = values[reversed_lines, ::-1]
            values = values[:, positions]
        else:
            values = self._unpack(lines, positions)
        values = values * self.parameter.scale + self.parameter.offset
        return values.T if mode & SCANS_COLUMNS else values

    def _unpack(self, lines: slice, positions: slice) -> FloatArray:
        shape = self.definition.storage_shape
        with _reject_damaged_grib(self.file_name), np.errstate(all="ignore"):
            return unpack_window(self.file_name, self.sections, shape, lines, positions)
