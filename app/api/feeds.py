"""Routes for feeds and the files that they hold."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.accounts.credentials import current_principal
from app.accounts.roles import require_dispatcher, require_global_admin, require_viewer
from app.automation.feeds import files, health, service
from app.automation.feeds.schemas import FeedCreate, FeedFileRead, FeedRead, FileRetry
from app.db.tables import MAX_ID
from app.web.dependencies import ContextDependency, IdPath, TerritoryDependency
from app.web.downloads import create_raw_download_response, describe_download

router = APIRouter(prefix="/feeds")


@router.get("")
@require_viewer
def list_feeds(
    context: ContextDependency,
    territory: Annotated[str | None, Query(description="Default: all territories.")] = None,
) -> list[FeedRead]:
    """List the feeds, with their last data, lag and errors."""
    is_global_admin = require_global_admin.is_granted_to(current_principal.get().user)
    return health.describe_feeds(context, territory, with_source=is_global_admin)


@router.post("", status_code=201)
@require_global_admin
def add_feed(
    context: ContextDependency, territory: TerritoryDependency, body: FeedCreate
) -> FeedRead:
    """Watch a directory on the server, or run a read-only query on a schedule."""
    feed = service.add_feed(context, territory, body)
    return health.describe_feed(context, feed, with_source=True)


@router.delete("/{name}", status_code=204)
@require_global_admin
def remove_feed(context: ContextDependency, name: str) -> None:
    """Remove a feed. Its imports and the source's files are kept."""
    service.remove_feed(context, name)


@router.get("/{name}/files")
@require_viewer
def list_files(
    context: ContextDependency,
    name: str,
    held: Annotated[bool, Query(description="List only the held files.")] = False,
    before: Annotated[
        int | None, Query(ge=1, le=MAX_ID, description="List the files before this `number`.")
    ] = None,
) -> list[FeedFileRead]:
    """List the newest 100 files of a feed."""
    feed = service.find_feed(context, name)
    return files.list_files(context, feed, held_only=held, before_id=before)


@router.get("/files/{number}/original", **describe_download())
@require_dispatcher
def download_file(context: ContextDependency, number: IdPath) -> Response:
    """Download the copy of a file that was not imported."""
    return create_raw_download_response(*files.read_file(context, number))


@router.post("/files/{number}/retry", status_code=204)
@require_dispatcher
def retry_file(context: ContextDependency, number: IdPath, body: FileRetry | None = None) -> None:
    """Have a worker import a held file again, with an answer or other import options."""
    files.retry_file(context, number, body or FileRetry())


@router.post("/files/{number}/dismiss", status_code=204)
@require_dispatcher
def dismiss_file(
    context: ContextDependency,
    number: IdPath,
    applies_to_all: Annotated[
        bool, Query(alias="all", description="Also those that are held for the same reason.")
    ] = False,
) -> None:
    """Stop holding a file, without importing or deleting it."""
    files.dismiss_file(context, number, applies_to_all=applies_to_all)
