"""The `lines` file: overhead lines and cables, for the map and for their length in each cell."""

import pandas as pd
import shapely

from app.core.errors import AppError
from app.db.imports import PartitionCreate
from app.geo.footprints import Footprints
from app.geo.lines import Segments, compute_cell_lengths_km
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.gis.reader import LAYER, GisReader
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.ingest.source import truncate_text
from app.services.coordinates import validate_geometries
from app.services.file_type import CoverageEntry, FileType, ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_layers import LINES, CellLayers, find_replaced_lines
from app.tasks.storms.columns import FEEDER, get_column_names
from app.tasks.storms.importers.cells import NO_CELLS_NOTE
from app.tasks.storms.importers.layer_attributes import add_layer_attributes
from app.tasks.storms.repository import StormRepository

GEOMETRY = ColumnSpec("geometry", LazyText("Route"), "wkt geom")
LINE_TYPE = ColumnSpec(
    "line_type",
    LazyText("Overhead or cable"),
    "敷设方式 架设方式 敷設方式 线路类型 線路類型 线路性质 导线类型 construction placement oh_ug "
    "type kind 类型 類型 类别 power",
)
IS_CABLE = ColumnSpec("is_cable", LazyText("Is a cable"), "cable underground 是否电缆 是否電纜")
LAYER_NAME = ColumnSpec(LAYER, LazyText("Layer"), "图层 圖層")
COLUMNS = (GEOMETRY, FEEDER, LINE_TYPE, IS_CABLE, LAYER_NAME)
LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)
OVERHEAD_PATTERN = r"架空|overhead|aerial|^(?:oh|ohl|(?:minor_)?line)$"
CABLE_PATTERN = r"[电電海][缆纜]|地下|[地直]埋|排管|管道|cable|underground|submarine|^ug$"
BOOLEAN_PATTERNS = (r"^(?:0|n|no|f|false|否)$", r"^(?:1|y|yes|t|true|是)$")
MAX_SPAN_KM = 200
"""A longer straight span has a mistyped vertex."""
MAX_TOTAL_KM = 2_000_000
SAMPLE_LINE_COUNT = 1000


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    if GEOMETRY.name in table.frame:
        table = table.drop_empty_rows(GEOMETRY.name)
    table.require_columns(GEOMETRY)
    validate_geometries(table, LINE_TYPES, LazyText("This is not a line."))
    lines = _build_lines(table, prompts)
    is_repeated = lines.duplicated(["geometry", "feeder", "is_cable"])
    table.count_rows("identical", lines.index[is_repeated])
    lines = lines[~is_repeated].assign(replaces=True)
    notes = [_describe_lines(lines)]
    repository = StormRepository(snapshot)
    if repository.has_cells:
        _validate_position(table, repository.footprints)

    stored_lines = repository.layers.read_lines()
    superseded_count = 0
    if len(stored_lines) and find_replaced_lines(stored_lines, lines).any():
        text = LazyText("Stored lines have the same feeders, or lie in the same area.")
        choices = {"last": LazyText("Replace them"), "sum": LazyText("Add to them")}
        lines["replaces"] = prompts.choose("duplicates", text, choices) == "last"
        superseded_count = int(find_replaced_lines(stored_lines, lines).sum())
        text = LazyText(
            "Stored lines that this file replaces: {count:,}. If you add to them instead "
            "(--duplicates sum), it replaces only identical lines.",
            count=superseded_count,
        )
        notes.append(text)
    plan = ImportPlan(
        partitions=[PartitionCreate(LINES, "", lines)],
        notes=notes,
        superseded_count=superseded_count,
        unused_columns=list(table.frame.columns.difference(get_column_names(*COLUMNS))),
        affects_training=True,
    )
    if repository.has_cells:
        plan.notes.append(_describe_cells(add_layer_attributes(plan, repository, LINES)))
    else:
        plan.notes.append(NO_CELLS_NOTE)
    return plan


def _build_lines(table: ParsedTable, prompts: ImportPrompts) -> pd.DataFrame:
    """Return the columns that `CellLayers.read_lines` describes, and each line's `length_km`."""
    frame = table.frame
    geometries = frame[GEOMETRY.name].to_numpy()
    segments = Segments.from_lines(geometries)
    spans_km = pd.Series(segments.compute_length_km()).groupby(frame.index[segments.line_indices])
    text = LazyText("This line has a straight span of over {km} km. Correct it.", km=MAX_SPAN_KM)
    table.reject_rows(spans_km.max() > MAX_SPAN_KM, GEOMETRY.name, "out_of_range", text)
    length_km = spans_km.sum()
    if length_km.sum() > MAX_TOTAL_KM:
        text = LazyText("A file may have {km:,} km of lines. Split it by area.", km=MAX_TOTAL_KM)
        raise AppError("too_large", table.prefix_location(text))
    west, south, east, north = shapely.bounds(geometries).T
    columns = {
        "feeder": frame.get(FEEDER.name, pd.Series(None, frame.index, "str")),
        "is_cable": _find_cables(table, prompts),
        "lon": (west + east) / 2,
        "lat": (south + north) / 2,
        "length_km": length_km,
        "geometry": shapely.to_wkb(geometries),
    }
    return pd.DataFrame(columns, frame.index)


def _find_cables(table: ParsedTable, prompts: ImportPrompts) -> pd.Series[bool]:
    """Classify each line by its attributes, else by its layer's name, and else as overhead."""
    frame = table.frame
    is_cable = pd.Series(None, frame.index, "boolean")
    for column, (overhead_pattern, cable_pattern) in (
        (IS_CABLE, BOOLEAN_PATTERNS),
        (LINE_TYPE, (OVERHEAD_PATTERN, CABLE_PATTERN)),
        (LAYER_NAME, (OVERHEAD_PATTERN, CABLE_PATTERN)),
    ):
        if column.name in frame:
            values = frame[column.name].str.lower()
            # An aerial cable is exposed to the wind, so the overhead pattern is tried first.
            is_cable = is_cable.mask(is_cable.isna() & values.str.contains(overhead_pattern), False)
            is_cable = is_cable.mask(is_cable.isna() & values.str.contains(cable_pattern), True)
    for name in frame.filter([IS_CABLE.name, LINE_TYPE.name]).columns:
        unknown_values = frame.loc[is_cable.isna(), name].dropna()
        if len(unknown_values):
            text = LazyText(
                "“{value}” is neither overhead nor cable (rows like this: {rows:,}). Correct "
                "these lines, or import them as overhead lines.",
                value=truncate_text(unknown_values.iloc[0]),
                rows=len(unknown_values),
            )
            prompts.confirm("line_type", table.prefix_location(text, unknown_values.index[0], name))
    return is_cable.fillna(False).astype(bool)


def _describe_lines(lines: pd.DataFrame) -> LazyText:
    return LazyText(
        "Lines: {count:,}, with {overhead:,.1f} km overhead and {cable:,.1f} km of cable.",
        count=len(lines),
        overhead=lines["length_km"][~lines["is_cable"]].sum(),
        cable=lines["length_km"][lines["is_cable"]].sum(),
    )


def _validate_position(table: ParsedTable, footprints: Footprints) -> None:
    """Raise an error unless one of the lines passes through a cell."""
    geometries = table.frame[GEOMETRY.name].to_numpy()
    for lines in (geometries[:SAMPLE_LINE_COUNT], geometries):
        if compute_cell_lengths_km(Segments.from_lines(lines), footprints).any():
            return
    text = LazyText(
        "No line lies in this territory's cells. Check the coordinate system (--crs) and the "
        "territory."
    )
    raise AppError("unknown_cell", table.prefix_location(text))


def _describe_cells(repository: StormRepository) -> LazyText:
    lengths_km = repository.read_layer_attributes(LINES)
    return LazyText(
        "Cells with lines: {count:,} of {total:,}. They hold {km:,.1f} km of them.",
        count=int(lengths_km.notna().any(axis=1).sum()),
        total=len(lengths_km),
        km=lengths_km.sum().sum(),
    )


def export_lines(snapshot: Snapshot, _subject: str | None) -> pd.DataFrame:
    lines = CellLayers(snapshot).read_lines()
    if lines.empty:
        raise create_nothing_stored_error()
    geometries = shapely.from_wkb(lines["geometry"].to_numpy())
    return lines[["feeder"]].assign(
        line_type=lines["is_cable"].map({False: "overhead", True: "cable"}),
        geometry=shapely.to_wkt(geometries, rounding_precision=-1),
    )


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    repository = StormRepository(snapshot)
    lines = repository.layers.read_lines()
    if lines.empty:
        return []
    detail = _describe_cells(repository) if repository.has_cells else NO_CELLS_NOTE
    return [CoverageEntry(_describe_lines(lines), detail)]


LINES_FILE = FileType(
    name="lines",
    label=LazyText("Lines and cables"),
    description=LazyText(
        "Line routes from your GIS, as GeoJSON, a shapefile or a GeoPackage. They are drawn on the "
        "map, and give each cell its overhead and cable length."
    ),
    columns=COLUMNS,
    example={
        "feeder": ("F01", "F02"),
        "line_type": ("overhead", "cable"),
        "geometry": (
            "LINESTRING (110.168 20.33, 110.182 20.331)",
            "LINESTRING (110.18 20.328, 110.181 20.332)",
        ),
    },
    plan_import=plan_import,
    export=export_lines,
    input_format=InputFormat(read=GisReader(COLUMNS, "lines")),
    list_coverage=list_coverage,
)
