"""The `sites` file: critical sites such as hospitals and waterworks."""

import pandas as pd

from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.gis.reader import GisReader
from app.ingest.parsed_table import DUPLICATE_ROWS_HINT, ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.services.file_type import CoverageEntry, FileType, ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.storms.assets import find_cell_rows
from app.tasks.storms.columns import LAT, LON, get_column_names
from app.tasks.storms.importers.cell_matching import validate_coordinates
from app.tasks.storms.repository import SITES, StormRepository

NAME = ColumnSpec(
    "name", LazyText("Name"), "site site_name 名稱 用户名称 单位名称 重要用户 场所名称"
)
COLUMNS = (
    NAME,
    LON,
    LAT,
    ColumnSpec("kind", LazyText("Kind"), "type category 类别 類別 類型 类型 行业"),
    ColumnSpec("priority", LazyText("Priority"), "level 等级 等級 重要等级 重要性 優先級"),
)


def plan_import(table: ParsedTable, snapshot: Snapshot, _prompts: ImportPrompts) -> ImportPlan:
    table.require_columns(NAME, LON, LAT)
    validate_coordinates(table)
    frame = table.frame.filter(get_column_names(*COLUMNS))
    sites = table.deduplicate_rows(frame, ["name", "lon", "lat"], DUPLICATE_ROWS_HINT)
    repository = StormRepository(snapshot)
    notes = [LazyText("Sites: {count:,}.", count=len(sites))]
    if repository.has_cells:
        cell_rows = find_cell_rows(sites, repository.locations, repository.footprints)
        unmatched_names = sites["name"][cell_rows < 0]
        if len(unmatched_names):
            text = LazyText(
                "In no cell, and so with no risk shown: {count:,}, such as “{name}”.",
                count=len(unmatched_names),
                name=unmatched_names.iloc[0],
            )
            notes.append(text)
    stored_sites = repository.read_sites()
    return ImportPlan(
        partitions=[PartitionCreate(SITES, "", sites)],
        notes=notes,
        superseded_count=int(stored_sites["name"].isin(sites["name"]).sum()),
        unused_columns=list(table.frame.columns.drop(sites.columns)),
    )


def export_sites(snapshot: Snapshot, _subject: str | None) -> pd.DataFrame:
    if not snapshot.list_partitions(SITES):
        raise create_nothing_stored_error()
    return StormRepository(snapshot).read_sites()


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    site_count = len(StormRepository(snapshot).read_sites())
    return [CoverageEntry(LazyText("Sites: {count:,}.", count=site_count))] if site_count else []


SITES_FILE = FileType(
    name="sites",
    label=LazyText("Critical sites"),
    description=LazyText("One row a hospital, waterworks or substation: its name and position."),
    columns=COLUMNS,
    example={
        "name": ("County hospital", "Waterworks"),
        "lon": (110.17, 110.22),
        "lat": (20.33, 20.28),
        "kind": ("hospital", "water"),
        "priority": (1, 2),
    },
    plan_import=plan_import,
    export=export_sites,
    input_format=InputFormat(read=GisReader(COLUMNS, "points")),
    list_coverage=list_coverage,
)
