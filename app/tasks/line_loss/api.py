"""Routes for line loss: the filtered export of a forecast, thresholds and inspections."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from app.accounts.roles import require_admin, require_viewer
from app.services.explanations import get_forecast_run
from app.tasks.line_loss import service
from app.tasks.line_loss.classification import Thresholds
from app.tasks.line_loss.inspections import api as inspections_api
from app.tasks.line_loss.schemas import AreaFilters, AreaOrder
from app.tasks.line_loss.task import LOSS
from app.web.dependencies import ContextDependency, TerritoryDependency
from app.web.downloads import create_download_response, describe_download

router = APIRouter(prefix="/loss")
router.include_router(inspections_api.router)


@router.get("/runs/{number}/file", **describe_download("csv", "xlsx"))
@require_viewer
def export_areas(
    context: ContextDependency,
    number: int,
    filters: Annotated[AreaFilters, Depends()],
    order: Annotated[AreaOrder, Depends()],
    file_format: Annotated[Literal["csv", "xlsx"], Query(alias="format")] = "csv",
) -> Response:
    """Export the areas of a loss forecast that match the filters, by default in order of rank."""
    run = get_forecast_run(context, number, LOSS)
    content = service.export_areas(context, run, filters, order, file_format)
    return create_download_response(
        content, f"loss {run.id}", file_format, simulated=run.is_simulated
    )


@router.get("/thresholds")
@require_viewer
def get_thresholds(territory: TerritoryDependency) -> Thresholds:
    return Thresholds.from_territory(territory)


@router.put("/thresholds")
@require_admin
def set_thresholds(
    context: ContextDependency, territory: TerritoryDependency, thresholds: Thresholds
) -> Thresholds:
    """Replace both thresholds. An omitted one is reset to its default."""
    thresholds.save(context.db, territory)
    return thresholds
