"""Recognizes a track in a file that was submitted as weather."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from app.core.errors import AppError
from app.cyclone import agencies, track_services
from app.i18n import Identifier, LazyText
from app.ingest.columns import IGNORE
from app.ingest.errors import WrongFileTypeError
from app.ingest.header_mapping import map_headers
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.schema_detection import RawTableReader
from app.ingest.source import SourceFile, prefix_location
from app.ingest.workbooks import is_workbook
from app.tasks.storms.columns import CELL_ID, CUSTOMERS, CUSTOMERS_OUT, PROVISIONAL, RAINFALL
from app.tasks.storms.importers.bulletin_tables import convert_spaces_to_tabs
from app.tasks.storms.importers.track_columns import TRACK_COLUMNS

HEAD_BYTES = 20_000
SAMPLE_ROW_COUNT = 1000
NON_TRACK_COLUMNS = (CUSTOMERS, CUSTOMERS_OUT, PROVISIONAL, RAINFALL)
STATION_HEADER = re.compile("station|站", re.IGNORECASE)
FIX_KEY = ("storm", "agency", "cyclone", "issue_time", "time", "lead_h")
MIN_DISTINCT_RATIO = 0.9


def read_unless_track(
    source: SourceFile, default_reader: RawTableReader, prompts: ImportPrompts
) -> RawTable:
    """Read `source` with `default_reader`, or raise `WrongFileTypeError` if it is a track."""
    if is_workbook(source) or not _is_track_text(source, default_reader, prompts):
        raw_table = default_reader(source)
        if not _is_track_table(raw_table, prompts):
            return raw_table
    text = LazyText(
        "This file is a storm track. Import it as the kind “{kind}”.",
        kind=Identifier("track", LazyText("Storm track")),
    )
    raise WrongFileTypeError(prefix_location(source.name, text), "track")


def _is_track_text(
    source: SourceFile, default_reader: RawTableReader, prompts: ImportPrompts
) -> bool:
    """Detect the formats that `default_reader` cannot split: agency files and pasted tables."""
    head = source.read_head(HEAD_BYTES)
    if agencies.is_agency_file(head) or track_services.is_service_file(head):
        return True
    delimited_head = convert_spaces_to_tabs(head)
    if delimited_head != head:
        with suppress(AppError):
            raw_table = default_reader(SourceFile(source.name, delimited_head.encode()))
            return _is_track_table(raw_table, prompts)
    return False


def _is_track_table(raw_table: RawTable, prompts: ImportPrompts) -> bool:
    """Return whether the rows are fixes: one position and intensity per time.

    Weather has many positions per time, or an id for each. A header that the user has corrected is
    not evidence of a track.
    """
    specs = (*TRACK_COLUMNS, CELL_ID, *NON_TRACK_COLUMNS)
    corrections = dict.fromkeys(prompts.options.columns, IGNORE)
    mappings = map_headers(raw_table.headers, specs, corrections)
    columns = {
        mapping.column.name: column[:SAMPLE_ROW_COUNT]
        for mapping, column in zip(mappings, raw_table.columns, strict=False)
        if mapping.column
    }
    names = set(columns)
    has_fix_columns = (
        names & {"time", "lead_h"}
        and ("position" in names or {"lon", "lat"} <= names)
        and names & {"max_wind_ms", "wind_force", "pressure_hpa"}
    )
    has_weather_columns = any(column.name in names for column in NON_TRACK_COLUMNS) or any(
        map(STATION_HEADER.search, raw_table.headers)
    )
    if not has_fix_columns or has_weather_columns:
        return False
    keys = pa.table({name: columns[name] for name in FIX_KEY if name in columns})
    min_distinct_count = max(2, MIN_DISTINCT_RATIO * len(keys))
    # In a track, an id column holds the storm's number, and so repeats.
    if CELL_ID.name in names and len(pc.unique(columns[CELL_ID.name])) >= min_distinct_count:
        return False
    return len(keys.group_by(keys.column_names).aggregate([])) >= min_distinct_count
