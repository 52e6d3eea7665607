"""The `boundaries` file: district polygons, for the map and for cells that have no district."""

from dataclasses import replace

import pandas as pd
import shapely

from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.gis.reader import GisReader
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.services.coordinates import POLYGON_TYPES, validate_geometries
from app.services.file_type import CoverageEntry, FileType, ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_repository import BOUNDARIES
from app.tasks.storms.columns import format_district_names, get_column_names
from app.tasks.storms.repository import StormRepository

DISTRICT = ColumnSpec(
    "district",
    LazyText("District"),
    "township town townname 鄉鎮 鄉鎮市區 乡镇街道 name 名称 名稱 xzqmc name_3 name_2",
)
COUNTY = ColumnSpec(
    "county",
    LazyText("County"),
    "countyname 县 縣 縣市 縣市名稱 县名 县名称 所属县 所属区县 区县 "
    "city city_name state state_name name_1",
)
GEOMETRY = ColumnSpec("geometry", LazyText("Outline"), "wkt geom")
COLUMNS = (DISTRICT, COUNTY, GEOMETRY)


def plan_import(table: ParsedTable, snapshot: Snapshot, _prompts: ImportPrompts) -> ImportPlan:
    if DISTRICT.name not in table.frame:  # The polygons are counties.
        table = replace(table, frame=table.frame.rename(columns={COUNTY.name: DISTRICT.name}))
    if {DISTRICT.name, GEOMETRY.name} <= set(table.frame):
        # Published collections include unnamed decorations, and areas without an outline.
        table = table.drop_empty_rows(DISTRICT.name).drop_empty_rows(GEOMETRY.name)
    if table.frame.empty:
        raise table.create_missing_column_error(f"{DISTRICT.name}, {GEOMETRY.name}")
    table.require_columns(DISTRICT, GEOMETRY)
    validate_geometries(table, POLYGON_TYPES, LazyText("This is not a polygon."))
    wkt = shapely.to_wkt(table.frame[GEOMETRY.name].to_numpy(), rounding_precision=-1)
    frame = table.frame.filter(get_column_names(*COLUMNS)).assign(geometry=wkt).drop_duplicates()
    stored_boundaries = _read_boundaries(snapshot)
    stored_districts = stored_boundaries[DISTRICT.name]
    if COUNTY.name in frame:
        frame = frame.assign(district=_disambiguate_names(frame, stored_boundaries))
    return ImportPlan(
        partitions=[PartitionCreate(BOUNDARIES, "", frame)],
        notes=[LazyText("Districts: {count:,}.", count=frame[DISTRICT.name].nunique())],
        superseded_count=int(stored_districts.isin(frame[DISTRICT.name]).sum()),
        unused_columns=list(table.frame.columns.drop(frame.columns)),
    )


def _disambiguate_names(boundaries: pd.DataFrame, stored: pd.DataFrame) -> pd.Series[str]:
    """Return the districts of `boundaries`, prefixed with the county if two counties share one.

    A district that is in `stored` keeps its stored name, so that it replaces the stored polygons.
    """
    keys = [COUNTY.name, DISTRICT.name]
    stored = stored.reindex(columns=keys).dropna().astype("str")
    stored_names = dict(zip(format_district_names(stored), stored[DISTRICT.name], strict=True))
    districts = pd.concat([stored, boundaries[keys]])
    county_counts = districts.groupby(DISTRICT.name)[COUNTY.name].nunique()
    qualified_names = format_district_names(boundaries[keys])
    names = boundaries[DISTRICT.name]
    names = names.mask(names.map(county_counts) > 1, qualified_names)
    return names.mask(qualified_names.isin(stored_names), qualified_names.map(stored_names))


def _read_boundaries(snapshot: Snapshot) -> pd.DataFrame:
    return StormRepository(snapshot).read_latest_by_name(BOUNDARIES, DISTRICT.name)


def export_boundaries(snapshot: Snapshot, _subject: str | None) -> pd.DataFrame:
    if not snapshot.list_partitions(BOUNDARIES):
        raise create_nothing_stored_error()
    return _read_boundaries(snapshot)


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    district_count = _read_boundaries(snapshot)[DISTRICT.name].nunique()
    if not district_count:
        return []
    return [CoverageEntry(LazyText("Districts: {count:,}.", count=district_count))]


BOUNDARIES_FILE = FileType(
    name="boundaries",
    label=LazyText("District boundaries"),
    description=LazyText(
        "Polygons with a name each, as GeoJSON, a shapefile or a GeoPackage. They are drawn on the "
        "map, and give a district to the cells that have none."
    ),
    columns=COLUMNS,
    example={
        "district": ("A",),
        "geometry": ("POLYGON ((110.1 20.3, 110.2 20.3, 110.2 20.4, 110.1 20.4, 110.1 20.3))",),
    },
    plan_import=plan_import,
    export=export_boundaries,
    input_format=InputFormat(read=GisReader(COLUMNS, "polygons")),
    list_coverage=list_coverage,
)
