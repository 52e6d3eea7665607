"""Detects a file's type from its format, its geometry and its headers."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.core.errors import AppError
from app.cyclone.track_services import is_service_file
from app.db.tables import Territory
from app.i18n import LazyText
from app.ingest.archives import is_archive
from app.ingest.batches import truncate_text_file
from app.ingest.columns import ColumnMapping
from app.ingest.encodings import ENCODING_QUESTION, EncodingDetector
from app.ingest.errors import WrongFileTypeError
from app.ingest.gis.layer import Layer
from app.ingest.gis.reader import LAYER, describe_layers, is_gis_file, restore_headers
from app.ingest.grids.files import is_grid_file
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.schema_detection import (
    InputFormat,
    detect_mappings,
    read_raw_table,
    reject_corrupt_file,
)
from app.ingest.source import SourceFile, prefix_location
from app.services.context import AppContext
from app.services.file_type import FileType
from app.tasks.storms.columns import WEATHER_NAMES
from app.tasks.storms.importers.terrain import is_geotiff
from app.tasks.storms.importers.track_detection import HEAD_BYTES, read_unless_track

IMPORT_ORDER = (
    *("cells", "meters", "boundaries", "lines", "terrain", "sites", "buses", "farms"),
    *("outages", "tickets", "storm", "stations", "track"),
    *("crews", "load", "peaks", "weather", "wind", "losses"),
)
"""A type comes after those that its import reads. A track archive is matched to the outages."""
AREA = "transformer_id cell_id lon feeder district county office substation"
WEATHER = " ".join([*WEATHER_NAMES, "u_wind_ms"])
STORM_VALUES = f"{WEATHER} customers_out customers_out_provisional"


@dataclass(frozen=True)
class Detection:
    file_type_name: str
    layer_name: str | None = None
    """The layer that has this type, in a GIS file with several."""
    is_grid: bool = False

    def select_layer(self, options: ImportOptions) -> ImportOptions:
        answers = {LAYER: self.layer_name} if self.layer_name else {}
        return options.model_copy(update={"answers": answers | options.answers})


class Score(NamedTuple):
    """Scores compare by their fields, in order."""

    header_count: int
    has_name_hint: bool
    priority: int


@dataclass(frozen=True)
class Signature:
    """What marks a table as one file type. Column names are separated by spaces."""

    required: tuple[str, ...]
    """The table must have one column of each group."""
    name_pattern: str
    """Words of a file name, which decide between types that match equally well."""
    excluded: str = ""
    has_series: bool = False
    """Whether a wide table of this type has series names as headers."""
    priority: int = 0
    """Decides between types that match equally well, if the file name does not."""

    def compute_score(self, mappings: Sequence[ColumnMapping], file_name: str) -> Score | None:
        """Score `mappings`, which are onto this type's columns. None means no match."""
        has_name_hint = bool(re.search(self.name_pattern, file_name, re.IGNORECASE))
        # Any column of numbers can pass for a series of a wide table.
        if self.has_series and not has_name_hint:
            mappings = [
                mapping
                for mapping in mappings
                if mapping.has_explicit_unit or not isinstance(mapping.wide_key, str)
            ]
        names = {str(mapping.name) for mapping in mappings}
        has_required = all(names.intersection(group.split()) for group in self.required)
        if not has_required or names.intersection(self.excluded.split()):
            return None
        header_count = sum(mapping.wide_key is None for mapping in mappings)
        return Score(header_count, has_name_hint, self.priority)


SIGNATURES = {
    "cells": Signature(
        ("cell_id", "lon", "customers"),
        "cell|grid|网格|網格",
        STORM_VALUES,
        priority=2,
    ),
    "meters": Signature(
        ("lon", "transformer_id meter_id customers"),
        "transformer|meter|台区|配变|变压器|變壓器|电表|電表",
        priority=1,
    ),
    "boundaries": Signature(("geometry", "district county"), "boundar|district|边界|区划"),
    "lines": Signature(("geometry",), "line|feeder|线路|線路"),
    "sites": Signature(("name", "lon"), "site|hospital|重要"),
    "buses": Signature(("series_id", "limit_mw reverse_limit_mw"), "bus|limit|母线|限额"),
    "farms": Signature(("series_id", "capacity_kw cut_out_ms"), "farm|capacit|容量"),
    "outages": Signature((AREA, "customers_out_now customers_out_so_far"), "snapshot|live|实时"),
    "tickets": Signature((AREA, "time_off"), "ticket|log|工单", priority=1),
    "storm": Signature(("cell_id lon", STORM_VALUES), "storm|typhoon|台风|颱風", priority=1),
    "stations": Signature(("lon", WEATHER), "station|站"),
    "track": Signature(("storm", "time", "lon", "pressure_hpa"), "track|路径|路徑"),
    "crews": Signature(("crews",), "crew|抢修"),
    "load": Signature(("time", "load_mw"), "load|负荷|負載", has_series=True, priority=1),
    "peaks": Signature(("time", "peak_mw"), "peak|峰", has_series=True),
    "weather": Signature(
        ("time", "tmax_c tmin_c tmean_c temp_c rh_pct rain_mm solar_mj_m2 ghi_w_m2 sky"),
        "weather|气象|天气|氣象",
        "load_mw peak_mw",
    ),
    "wind": Signature(
        ("time", "power_kw wind_ms nwp_wind_ms vendor_forecast_kw"),
        "wind|farm|turbine|风电|风机",
        has_series=True,
    ),
    "losses": Signature(("transformer_id", "loss_rate_pct supplied_kwh sold_kwh"), "loss|线损"),
}
STORM_RIVALS = {"outages": "time", "stations": "station_id"}
"""The types whose tables also match `storm`, each with the column that tells them from it."""
GRID_TYPES = ("storm", "weather", "wind")
POINT_TYPES = ("cells", "meters", "sites", "farms")


def get_import_rank(file_type_name: str | None, is_grid: bool = False) -> tuple[bool, int]:
    """Return the sort key of a file. A grid comes late, since it finds its storm by the tracks."""
    return is_grid or file_type_name is None, (*IMPORT_ORDER, None).index(file_type_name)


def detect_file_types(
    context: AppContext,
    territory: Territory,
    source: SourceFile,
    options: ImportOptions,
    preferred_types: Collection[str] = (),
) -> list[Detection]:
    """Return what `source` holds, in the order of import. Only GIS files hold several types.

    Raise `AppError` if it is unreadable or fits no type. Of a text file, only the start is read.
    A table or a grid that fits several types gets one of `preferred_types` if it can.
    """
    detector = EncodingDetector.create(territory.country, options.answers.get(ENCODING_QUESTION))
    with reject_corrupt_file(source):
        source = replace(source, detector=detector).decompress()
        if is_geotiff(source):
            return [Detection("terrain")]
        if is_grid_file(source):
            grid_types = [name for name in GRID_TYPES if name in preferred_types] or GRID_TYPES
            return [Detection(grid_types[0], is_grid=True)]
        if is_service_file(source.read_prefix(HEAD_BYTES).decode(errors="ignore").lstrip("\ufeff")):
            return [Detection("track")]
        if is_gis_file(source):
            detections = _detect_layer_types(context, source, options.answers.get(LAYER))
        elif is_archive(source):
            text = LazyText("This archive has no GIS layer or weather grid. Extract its files.")
            raise AppError("unknown_kind", prefix_location(source.name, text))
        else:
            name = _detect_table_type(context, source, options, preferred_types)
            detections = [Detection(name)] if name else []
    if not detections:
        text = LazyText("The columns do not show which kind of file this is. Name its kind.")
        raise AppError("unknown_kind", prefix_location(source.name, text))
    return sorted(detections, key=lambda detection: get_import_rank(detection.file_type_name))


def _detect_layer_types(
    context: AppContext, source: SourceFile, layer_name: str | None
) -> list[Detection]:
    """Detect each layer, or only `layer_name`. If two have one type, its import asks for one."""
    layers = describe_layers(source)
    selected_layers = [layer for layer in layers if layer.name == layer_name] or layers
    names_by_type = defaultdict(list)
    for layer in selected_layers:
        title = layer.name if len(layers) > 1 else f"{source.name} {layer.name}"
        if file_type_name := _detect_layer_type(context, layer, title):
            names_by_type[file_type_name].append(layer.name)
    return [
        Detection(file_type_name, names[0] if len(names) == 1 < len(layers) else None)
        for file_type_name, names in names_by_type.items()
    ]


def _detect_layer_type(context: AppContext, layer: Layer, title: str) -> str | None:
    if layer.shape == "lines":
        return "lines"
    columns = [column for name in POINT_TYPES for column in context.get_file_type(name).columns]
    headers = [*restore_headers(layer.headers, columns), "lon", "lat"]
    raw_table = RawTable.from_records(title, {1: dict.fromkeys(headers, "")})
    if layer.shape != "polygons":
        return _select_type(context, raw_table, POINT_TYPES)
    mappings = _map_columns(raw_table, context.get_file_type("cells"))
    has_customers = any(mapping.name == "customers" for mapping in mappings)
    return "cells" if has_customers else "boundaries"


def _detect_table_type(
    context: AppContext,
    source: SourceFile,
    options: ImportOptions,
    preferred_types: Collection[str],
) -> str | None:
    columns = [column for file_type in context.file_types for column in file_type.columns]
    prompts = ImportPrompts(ImportOptions(answers=options.answers, yes=True))
    input_format = InputFormat(read=read_unless_track)
    try:
        raw_table = read_raw_table(
            truncate_text_file(source), columns, prompts, input_format, lambda _error: None
        )
    except WrongFileTypeError as error:
        return error.file_type_name
    return _select_type(context, raw_table, SIGNATURES, preferred_types)


def _map_columns(raw_table: RawTable, file_type: FileType) -> list[ColumnMapping]:
    """Return the mappings of the headers that are columns of `file_type`."""
    prompts = ImportPrompts(ImportOptions())
    with suppress(AppError):
        mappings = detect_mappings(
            raw_table, file_type.columns, prompts, file_type.input_format, lambda _headers: {}
        )
        return [mapping for mapping in mappings if mapping.column]
    return []


def _select_type(
    context: AppContext,
    raw_table: RawTable,
    candidates: Collection[str],
    preferred_types: Collection[str] = (),
) -> str | None:
    """Return the one of `candidates` that matches best, or None if no single one does."""
    mappings = {name: _map_columns(raw_table, context.get_file_type(name)) for name in candidates}
    scores = {
        name: score
        for name in candidates
        if (score := SIGNATURES[name].compute_score(mappings[name], raw_table.file_name))
    }
    for name, column_name in STORM_RIVALS.items():
        if name in scores and "storm" in scores:
            has_column = any(
                mapping.name == column_name and mapping.header.casefold() != "id"
                for mapping in mappings[name]
            )
            del scores["storm" if has_column else name]
    scores = {name: score for name, score in scores.items() if name in preferred_types} or scores
    best_names = [name for name, score in scores.items() if score == max(scores.values())]
    return best_names[0] if len(best_names) == 1 else None
