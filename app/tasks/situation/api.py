"""Routes for published estimates and situation reports."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.accounts.roles import require_dispatcher, require_viewer
from app.db import audit, storm_records
from app.i18n import LANGUAGES, Language, get_language, use_language, use_page_wording
from app.services.snapshot import Snapshot
from app.tasks.outage.api import StormContextDependency
from app.tasks.outage.presentation.report import render_report
from app.tasks.outage.presentation.static_map import MapLabel
from app.tasks.outage.service import StormContext
from app.tasks.situation.basemap.area_map import AreaMap
from app.tasks.situation.basemap.names import list_names
from app.tasks.situation.estimates import service as estimates
from app.tasks.situation.estimates.schemas import EstimateContent, EstimateCreate, EstimateRead
from app.tasks.situation.levels import ReportLevel
from app.tasks.situation.reports import service as reports
from app.tasks.situation.reports.rendering import MEDIA_TYPES, render_file, render_html
from app.tasks.situation.reports.schemas import Report, ReportForm, ReportFormat, ReportRead
from app.tasks.storms.repository import StormRepository
from app.web.dependencies import ContextDependency, IdPath, TerritoryDependency
from app.web.downloads import create_attachment

router = APIRouter()

FormatQuery = Annotated[ReportFormat, Query(alias="format")]
KeyHeader = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A repeat with this key stores nothing more."),
]
DOCUMENT_CONTENT = {
    media_type: {"schema": {"type": "string", "format": "binary"}}
    for media_type in MEDIA_TYPES.values()
}


def load_repository(context: ContextDependency, territory: TerritoryDependency) -> StormRepository:
    return StormRepository(Snapshot.load_current(context.db, territory))


RepositoryDependency = Annotated[StormRepository, Depends(load_repository)]


@router.get("/situation/estimates/draft")
@require_viewer
def get_estimate_draft(
    context: ContextDependency,
    repository: RepositoryDependency,
    storm: str,
    level: ReportLevel | None = None,
) -> EstimateContent:
    """Get the estimate that the current restoration forecast gives. Nothing is stored."""
    snapshot = repository.snapshot
    run = estimates.find_current_run(context, snapshot, repository.find_storm(storm).name)
    return estimates.draft_estimate(context, snapshot, run.id, level)


@router.post("/situation/estimates", status_code=201)
@require_dispatcher
def publish_estimate(
    context: ContextDependency,
    territory: TerritoryDependency,
    body: EstimateCreate,
    idempotency_key: KeyHeader = None,
) -> EstimateRead:
    """Publish an estimate of restoration. It never changes, and supersedes the earlier ones."""
    return estimates.publish_estimate(context, territory, body, idempotency_key)


@router.get("/situation/estimates")
@require_viewer
def list_estimates(repository: RepositoryDependency, storm: str) -> list[EstimateRead]:
    """Get a storm's published estimates, newest first, each reviewed against the counts."""
    return estimates.list_estimates(repository, storm)


@router.get("/situation/estimates/{estimate}")
@require_viewer
def get_estimate(context: ContextDependency, estimate: IdPath) -> EstimateRead:
    return estimates.get_estimate(context, estimate)


def _create_response(report: Report, file_format: ReportFormat, links: dict[str, str]) -> Response:
    if file_format == "html":
        return HTMLResponse(render_html(report, links))
    stem = " ".join([report.running_title, *report.badges])
    content = render_file(report, file_format)
    return create_attachment(content, stem, file_format, MEDIA_TYPES[file_format])


def _list_links(request: Request, has_word_file: bool = True) -> dict[str, str]:
    """Return the relative URLs of this report's other languages and format, by label."""
    changes = {
        name: {"language": code} for code, name in LANGUAGES.items() if code != get_language()
    }
    if has_word_file:
        changes["Word"] = {"language": get_language(), "format": "docx"}
    return {
        label: f"?{request.url.include_query_params(**query).query}"
        for label, query in changes.items()
    }


@router.get(
    "/situation/reports/draft",
    response_class=Response,
    responses={200: {"content": DOCUMENT_CONTENT}},
)
@require_viewer
def get_report_draft(
    request: Request,
    context: ContextDependency,
    repository: RepositoryDependency,
    storm: str,
    level: ReportLevel | None = None,
    file_format: FormatQuery = "html",
    language: Language | None = None,
) -> Response:
    """Get the report of the current data, marked as a draft. Nothing is stored."""
    with use_language(language or get_language()):
        report = reports.draft_report(context, repository, storm, ReportForm(level=level))
        audit.record_event(context.db, "export", repository.snapshot.territory.id, "report", storm)
        return _create_response(report, file_format, _list_links(request))


@router.post("/situation/reports", status_code=201)
@require_dispatcher
def issue_report(
    context: ContextDependency,
    territory: TerritoryDependency,
    storm: str,
    body: ReportForm,
    idempotency_key: KeyHeader = None,
) -> ReportRead:
    """Issue the report of the current data, with the storm's next serial number."""
    return reports.issue_report(context, territory, storm, body, idempotency_key)


@router.get("/situation/reports")
@require_viewer
def list_reports(repository: RepositoryDependency, storm: str | None = None) -> list[ReportRead]:
    """Get the issued reports of a storm, or of all storms, newest first."""
    return reports.list_reports(repository, storm)


@router.get(
    "/situation/reports/{report}/file",
    response_class=Response,
    responses={200: {"content": DOCUMENT_CONTENT}},
)
@require_viewer
def get_report_file(
    request: Request,
    context: ContextDependency,
    report: IdPath,
    file_format: FormatQuery = "html",
    language: Language | None = None,
) -> Response:
    """Get a report as it was issued."""
    db = context.db
    record = storm_records.get_record(db, reports.RECORD_TYPE, report)
    serial_label = f"#{record.serial_number}"
    audit.record_event(db, "export", record.territory_id, "report", record.storm, serial_label)
    with use_language(language or get_language()):
        issued_report = reports.read_issued_report(record)
        return _create_response(issued_report, file_format, _list_links(request))


def _list_place_labels(storm_context: StormContext) -> list[MapLabel]:
    repository = storm_context.repository
    names = list_names(AreaMap(storm_context.context, repository)) if repository.has_cells else []
    return [MapLabel(name.text, name.lon, name.lat) for name in names]


@router.get("/outage/runs/{run}/report", response_class=HTMLResponse)
@require_viewer
def get_report(
    request: Request, storm_context: StormContextDependency, language: Language | None = None
) -> str:
    """Get a forecast's report, as an HTML page that prints on A4.

    Once the storm has live counts, get the draft situation report, which leads with them.
    """
    context = storm_context.context
    run = storm_context.view.run
    audit.record_event(context.db, "export", run.territory_id, "report", f"#{run.id}", run.subject)
    with use_language(language or get_language()), use_page_wording():
        if storm_context.view.scenario or not storm_context.storm.live_counts:
            return render_report(storm_context, _list_place_labels(storm_context))
        level = storm_context.requested_level
        form = ReportForm(level=None if level == "cell" else level)
        report = reports.draft_report(context, storm_context.repository, run.subject, form, run.id)
        return render_html(report, _list_links(request, has_word_file=False))
