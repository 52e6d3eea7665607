"""The file types that supply a storm's live counts."""

from app.i18n import Identifier, LazyText
from app.ingest.columns import match_header
from app.ingest.errors import WrongFileTypeError
from app.ingest.parsed_table import ParsedTable
from app.tasks.storms.importers.live_columns import OUT_NOW, TIME_OFF
from app.tasks.storms.importers.outages import OUTAGES_FILE
from app.tasks.storms.importers.tickets import TICKETS_FILE

LIVE_FILE_TYPES = (OUTAGES_FILE, TICKETS_FILE)


def reject_live_file(table: ParsedTable) -> None:
    """Raise `WrongFileTypeError` if an unknown header of `table` is that of a live file type."""
    headers = [mapping.header for mapping in table.mappings if mapping.is_custom_feature]
    for file_type, column in ((OUTAGES_FILE, OUT_NOW), (TICKETS_FILE, TIME_OFF)):
        if any(match_header(header, [column]) for header in headers):
            text = LazyText(
                "This file has the column {name}. Import it as the kind “{kind}”.",
                name=column.identifier,
                kind=Identifier(file_type.name, file_type.label),
            )
            raise WrongFileTypeError(table.prefix_location(text), file_type.name)
