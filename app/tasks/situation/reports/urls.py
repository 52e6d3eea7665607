"""The URLs from which a report is downloaded."""

from urllib.parse import urlencode

from app.db.tables import Territory
from app.i18n import get_language
from app.tasks.situation.levels import ReportLevel
from app.tasks.situation.reports.schemas import ReportFormat

PATH = "/api/v1/situation/reports"


def build_draft_url(
    territory: Territory,
    storm_name: str,
    file_format: ReportFormat = "html",
    level: ReportLevel | None = None,
) -> str:
    parameters = {"territory": territory.name, "storm": storm_name, "format": file_format}
    if level:
        parameters["level"] = level
    return f"{PATH}/draft?{urlencode(parameters | {'language': get_language()})}"


def build_issued_url(report_id: int, file_format: ReportFormat) -> str:
    query = urlencode({"format": file_format, "language": get_language()})
    return f"{PATH}/{report_id}/file?{query}"
