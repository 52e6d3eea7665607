"""Routes for crew plans and for the work rates that they rest on."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from app.accounts.roles import require_admin, require_viewer
from app.core.parameters import AreaLevel
from app.tasks.restoration.api import ViewDependency
from app.tasks.restoration.crews import service
from app.tasks.restoration.crews.rates import WorkRates, WorkRatesRead
from app.tasks.restoration.crews.schemas import PlanRead, PlanRequest
from app.web.dependencies import ContextDependency, TerritoryDependency
from app.web.downloads import create_download_response, describe_download

router = APIRouter(prefix="/restoration")


async def read_request(
    level: AreaLevel | None = None,
    crews: Annotated[int | None, Query(description="Default: the `crews` file.")] = None,
    target: Annotated[
        str | None, Query(description="Find the fewest crews that restore 90% by this local time.")
    ] = None,
) -> PlanRequest:
    return PlanRequest(level=level, crews=crews, target=target)


RequestDependency = Annotated[PlanRequest, Depends(read_request)]


@router.get("/runs/{run}/crews")
@require_viewer
def get_crew_plan(
    context: ContextDependency, view: ViewDependency, request: RequestDependency
) -> PlanRead:
    """Get where to put the crews in each shift, and the restoration times under that plan."""
    return service.describe_plan(service.create_plan(context, view, request))


@router.get("/runs/{run}/crews/file", **describe_download("csv", "xlsx"))
@require_viewer
def export_crew_plan(
    context: ContextDependency,
    view: ViewDependency,
    request: RequestDependency,
    format: Literal["csv", "xlsx"] = "csv",
    shape: service.PlanLayout = "areas",
) -> Response:
    """Download one table of a crew plan."""
    result = service.create_plan(context, view, request)
    content = service.export_plan(context, result, shape, format)
    stem = f"crews {view.run.subject} {view.run.id} {result.plan.level} {shape}"
    return create_download_response(content, stem, format, simulated=view.run.is_simulated)


@router.get("/rates")
@require_viewer
def get_work_rates(territory: TerritoryDependency) -> WorkRatesRead:
    """Get the work rates of crew plans. They are not measured crew data."""
    return WorkRatesRead.from_rates(WorkRates.from_territory(territory))


@router.put("/rates")
@require_admin
def set_work_rates(
    context: ContextDependency, territory: TerritoryDependency, rates: WorkRates
) -> WorkRatesRead:
    """Replace the work rates. An omitted one returns to its example value."""
    rates.save(context.db, territory)
    return WorkRatesRead.from_rates(rates)
