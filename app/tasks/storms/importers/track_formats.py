"""Reads a `track` file in any format, and selects storms from an agency file."""

from collections.abc import Sequence
from dataclasses import replace

from app.core.errors import AppError
from app.cyclone import agencies, track_services
from app.cyclone.agencies import Cyclone
from app.i18n import LazyText
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.schema_detection import RawTableReader
from app.ingest.source import SourceFile, create_too_large_error, prefix_location
from app.ingest.workbooks import is_workbook
from app.tasks.storms.importers import ibtracs
from app.tasks.storms.importers.bulletin_tables import (
    convert_spaces_to_tabs,
    normalize_bulletin_table,
)
from app.tasks.storms.importers.track_matching import list_positions, match_cyclones
from app.tasks.storms.importers.track_selection import (
    get_identifiers,
    select_agency,
    select_cyclones,
)
from app.tasks.storms.repository import StormRepository

MAX_FILE_BYTES = 100_000_000
"""This does not apply to IBTrACS, whose archive of one basin can be larger."""
HEADER_BYTES = 200


def read_track(
    repository: StormRepository,
    source: SourceFile,
    default_reader: RawTableReader,
    prompts: ImportPrompts,
) -> RawTable:
    """Read an agency file, a pasted table or an ordinary table, with one row per fix."""
    first_line = source.read_prefix(HEADER_BYTES).decode("ascii", "ignore")
    if not is_workbook(source) and not ibtracs.HEADER_PATTERN.match(first_line):
        if source.is_larger_than(MAX_FILE_BYTES):
            raise create_too_large_error(source.name)
        content = source.read_head(MAX_FILE_BYTES)
        if agencies.is_agency_file(content):
            return _read_agency_file(repository, source.name, content, prompts)
        if track_services.is_service_file(content):
            return _read_service_file(source.name, content, prompts)
        source = SourceFile(source.name, convert_spaces_to_tabs(content).encode())
    raw_table = default_reader(source)
    if ibtracs.is_ibtracs_table(raw_table):
        return ibtracs.read_ibtracs_track(repository, raw_table, prompts)
    return normalize_bulletin_table(raw_table, prompts)


def _read_agency_file(
    repository: StormRepository, file_name: str, content: str, prompts: ImportPrompts
) -> RawTable:
    try:
        cyclones = agencies.parse_agency_file(content)
    except agencies.TrackParseError as error:
        if isinstance(error, agencies.TruncatedTrackError):
            text = LazyText("This storm lacks some of its lines. Download the file again.")
        else:
            text = LazyText("This line is not in the agency's format. Download the file again.")
        raise AppError("bad_track", prefix_location(file_name, text, error.args[0])) from error
    selected = select_cyclones(
        file_name,
        cyclones,
        prompts,
        lambda: match_cyclones(repository, cyclones, list_positions(cyclones)),
    )
    if not selected[0].fixes:
        text = LazyText("There is no best track (BEST) and no official forecast (OFCL, JTWC) here.")
        raise AppError("bad_track", prefix_location(file_name, text))
    return _build_table(file_name, selected)


def _read_service_file(file_name: str, content: str, prompts: ImportPrompts) -> RawTable:
    """Read a storm's observed track and one agency's forecasts. Rows are numbered from 1."""
    try:
        cyclones = [
            cyclone for cyclone in track_services.parse_service_file(content) if cyclone.fixes
        ]
    except agencies.TrackParseError as error:
        text = LazyText("This JSON is not a track service's. Download the file again.")
        raise AppError("bad_track", prefix_location(file_name, text, error.args[0])) from error
    if not cyclones:
        text = LazyText("A track needs two fixes or more, and a wind or a pressure.")
        raise AppError("bad_track", prefix_location(file_name, text))
    (cyclone,) = select_cyclones(file_name, cyclones, prompts)
    names = sorted(cyclone.forecasts, key=lambda name: name != track_services.ANALYSIS_AGENCY)
    fixes = cyclone.list_bulletin_fixes(select_agency(names, prompts) if names else None)
    return _build_table(file_name, [replace(cyclone, fixes=dict(enumerate(fixes, 1)))])


def _build_table(file_name: str, cyclones: Sequence[Cyclone]) -> RawTable:
    records = {
        row: {**get_identifiers(cyclone), **fix}
        for cyclone in cyclones
        for row, fix in cyclone.fixes.items()
    }
    return RawTable.from_records(file_name, records)
