"""Routes that import, undo and export data."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response, UploadFile
from starlette.concurrency import run_in_threadpool

from app.accounts.roles import require_dispatcher, require_viewer
from app.api.jobs import JOB_RESPONSES, WaitQuery, create_job_response
from app.core.parameters import ImportParameters, SubjectParameters
from app.db import imports
from app.db.tables import MAX_ID, Job
from app.i18n import Language, use_language
from app.ingest.prompts import ImportOptions
from app.services import exports
from app.services.file_type import FileType
from app.services.imports import describe_import
from app.services.schemas import ImportRead
from app.services.snapshot import Snapshot
from app.services.uploads import stage_upload, wrap_stream
from app.tasks.setup.service import resolve_import
from app.web.dependencies import (
    ContextDependency,
    IdPath,
    StateDependency,
    TerritoryDependency,
    bind_query_parameters,
)
from app.web.downloads import (
    create_download_response,
    create_raw_download_response,
    describe_download,
)

router = APIRouter()


async def get_file_type(context: ContextDependency, kind: str) -> FileType:
    return context.get_file_type(kind)


FileTypeDependency = Annotated[FileType, Depends(get_file_type)]


@router.post("/import/{kind}", response_model=ImportRead, responses=JOB_RESPONSES)
@require_dispatcher
async def import_file(
    state: StateDependency,
    territory: TerritoryDependency,
    kind: str,
    file: UploadFile,
    parameters: Annotated[ImportParameters, bind_query_parameters(ImportParameters)],
    wait: WaitQuery = True,
) -> Response:
    """Import a file atomically. A question about the file is a 422 that lists its `choices`.

    The `kind` `auto` recognizes the file.
    """
    db = state.context.db
    options = ImportOptions.from_parameters(parameters)

    def submit_job() -> Job:
        source = wrap_stream(file.filename, file.file)
        pending = resolve_import(state.context, territory, kind, source, options)
        file_type = pending.file_type
        upload_id = stage_upload(state.context, source.name, file.file, file_type.max_bytes)
        return state.scheduler.submit_import(
            territory.id, file_type.name, upload_id, pending.options
        )

    return await create_job_response(db, await run_in_threadpool(submit_job), wait)


@router.get("/imports")
@require_viewer
def list_imports(
    context: ContextDependency,
    territory: TerritoryDependency,
    limit: Annotated[int | None, Query(ge=1, le=MAX_ID, description="At most this many.")] = None,
    before: Annotated[
        int | None, Query(ge=1, le=MAX_ID, description="Only those with a lower number.")
    ] = None,
) -> list[ImportRead]:
    """List the territory's imports, newest first."""
    records = imports.list_imports(context.db, territory.id, limit, before)
    return [describe_import(record) for record in records]


@router.get("/imports/{number}/original", **describe_download())
@require_viewer
def download_original_file(
    context: ContextDependency, territory: TerritoryDependency, number: IdPath
) -> Response:
    """Download the imported file, byte for byte."""
    file_name, blocks = imports.read_original_file(context.db, territory.id, number)
    return create_raw_download_response(file_name, blocks)


@router.post("/imports/{number}/undo", status_code=204)
@require_dispatcher
def undo_import(context: ContextDependency, territory: TerritoryDependency, number: IdPath) -> None:
    """Undo an import. The forecasts that were made from it are kept."""
    imports.undo_import(context.db, territory.id, number)


@router.get("/export/{kind}", **describe_download("csv", "xlsx", "geojson"))
@require_viewer
def export_data(
    context: ContextDependency,
    territory: TerritoryDependency,
    file_type: FileTypeDependency,
    parameters: Annotated[SubjectParameters, bind_query_parameters(SubjectParameters)],
    format: Literal["csv", "xlsx", "geojson"] = "csv",
) -> Response:
    """Download the stored data, in the canonical columns."""
    content = exports.export_data(context, territory, file_type, parameters.subject, format)
    stem = f"{territory.name} {parameters.subject or file_type.name}"
    simulated = Snapshot.load_current(context.db, territory).simulated
    return create_download_response(content, stem, format, simulated=simulated)


@router.get("/templates/{kind}", **describe_download("csv"))
@require_viewer
def export_template(file_type: FileTypeDependency, language: Language = "en") -> Response:
    """Download a CSV file with the header and example rows."""
    with use_language(language):
        content = exports.export_template(file_type, use_labels=language != "en")
    return create_download_response(content, f"{file_type.name} template", "csv")
