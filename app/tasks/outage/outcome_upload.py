"""Recognizes an uploaded file of outage counts that does not say which storm it belongs to."""

from collections.abc import Sequence

from app.core.errors import AppError
from app.core.names import is_same_name
from app.ingest.columns import ColumnMapping
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services.context import AppContext
from app.services.file_type import FileType
from app.services.import_preview import preview_mappings
from app.services.snapshot import Snapshot
from app.services.uploads import get_fallback_subject
from app.tasks.storms.columns import STORM, WEATHER_NAMES
from app.tasks.storms.importers.outages import OUTAGES_FILE
from app.tasks.storms.importers.storm import STORM_FILE
from app.tasks.storms.repository import StormRepository


def is_unnamed_outcome(
    context: AppContext,
    snapshot: Snapshot,
    source: SourceFile,
    options: ImportOptions,
    file_type: FileType = STORM_FILE,
) -> bool:
    """Return whether `source`, read as `file_type`, holds counts that name no storm.

    A file with weather can define a new storm, so it may be named after the file instead.
    """
    if file_type.name not in (STORM_FILE.name, OUTAGES_FILE.name):
        return False
    file_stem = get_fallback_subject(source.name)
    if any(is_same_name(storm.name, file_stem) for storm in StormRepository(snapshot).storms):
        return False
    try:
        mappings = preview_mappings(context, snapshot, file_type, source, options)
    except AppError:  # The upload dialog reports it.
        return False
    # A GRIB2 or NetCDF file has no mappings, and holds weather.
    return bool(mappings) and not _has_storm_or_weather(mappings)


def _has_storm_or_weather(mappings: Sequence[ColumnMapping]) -> bool:
    return any(
        mapping.wide_key is not None or mapping.name in (STORM.name, *WEATHER_NAMES)
        for mapping in mappings
    )
