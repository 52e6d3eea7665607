"""The `/api/v1` router."""

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse

from app.accounts.roles import require_viewer
from app.api import admin, alerts, calendars, feeds, imports, jobs, models, runs
from app.tasks.line_loss import api as line_loss_api
from app.tasks.load import api as load_api
from app.tasks.outage import api as outage_api
from app.tasks.restoration import api as restoration_api
from app.tasks.restoration.crews import api as crews_api
from app.tasks.situation import api as situation_api
from app.tasks.wind import api as wind_api
from app.web.dependencies import BEARER_SCHEME
from app.web.errors import create_unknown_route_error, reject_unknown_parameters

# With `model`, FastAPI would document the errors of an HTML route as HTML. The component is
# generated because `models.VersionEntry` refers to it.
ERROR_CONTENT = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}}

router = APIRouter(
    prefix="/api/v1",
    dependencies=[Depends(BEARER_SCHEME), Depends(reject_unknown_parameters)],
    responses={
        "4XX": {"content": ERROR_CONTENT, "description": "The request was rejected."},
        "5XX": {"content": ERROR_CONTENT, "description": "The server failed."},
    },
)
router.include_router(admin.router)
router.include_router(alerts.router)
router.include_router(calendars.router)
router.include_router(feeds.router)
router.include_router(imports.router)
router.include_router(runs.router)
router.include_router(jobs.router)
router.include_router(models.router)
router.include_router(outage_api.router)
router.include_router(restoration_api.router)
router.include_router(crews_api.router)
router.include_router(situation_api.router)
router.include_router(load_api.router)
router.include_router(wind_api.router)
router.include_router(line_loss_api.router)


@router.get("/openapi.json", include_in_schema=False)
@require_viewer
def get_openapi_schema(request: Request) -> JSONResponse:
    return JSONResponse(request.app.openapi())


fallback_router = APIRouter(include_in_schema=False)


@fallback_router.api_route("/api/{path:path}", methods=["GET", "POST"])
@require_viewer
def reject_unknown_route(path: str) -> None:
    """Respond with 404, since Dash would serve its page for any unmatched path."""
    raise create_unknown_route_error()
