"""Routes for the data of the Wind page. They read the current forecast."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from app.accounts.roles import require_viewer
from app.modeling.diagnostics import ShapSample, to_records
from app.tasks.wind import service
from app.tasks.wind.schemas import FleetPoint
from app.tasks.wind.service import FarmView, FleetView
from app.web.dependencies import ContextDependency, TerritoryDependency
from app.web.downloads import create_download_response, describe_download

router = APIRouter(prefix="/wind")


def get_fleet_view(context: ContextDependency, territory: TerritoryDependency) -> FleetView:
    return service.get_fleet_view(context, service.get_wind_forecast(context, territory).run)


FleetDependency = Annotated[FleetView, Depends(get_fleet_view)]


def get_farm_view(
    fleet_view: FleetDependency, series: Annotated[str, Query(description="The farm or turbine.")]
) -> FarmView:
    return fleet_view.get_farm_view(series)


FarmDependency = Annotated[FarmView, Depends(get_farm_view)]
FormatQuery = Annotated[Literal["csv", "xlsx"], Query(alias="format")]


@router.get("/fleet")
@require_viewer
def get_fleet_forecast(view: FleetDependency) -> list[FleetPoint]:
    """Get the total of the current forecast over the farms whose readings are up to date."""
    return [FleetPoint.model_validate(record) for record in to_records(view.total_forecast)]


@router.get("/fleet/file", **describe_download("csv", "xlsx"))
@require_viewer
def download_fleet_forecast(view: FleetDependency, file_format: FormatQuery = "csv") -> Response:
    """Download the rows of `/wind/fleet`."""
    return create_download_response(
        service.export_fleet_total(view, file_format),
        "wind fleet total",
        file_format,
        simulated=view.loaded_run.run.is_simulated,
    )


@router.get("/cleaning", **describe_download("csv", "xlsx"))
@require_viewer
def download_flagged_readings(
    context: ContextDependency,
    view: FarmDependency,
    file_format: FormatQuery = "csv",
) -> Response:
    """Download recent readings with the flags of the default (`fault`) and `paper` cleaning."""
    return create_download_response(
        service.export_flagged_readings(context, view, file_format),
        f"cleaning {view.farm.name}",
        file_format,
        simulated=view.loaded_run.run.is_simulated,
    )


@router.get("/estimate")
@require_viewer
def get_estimate_shap(view: FarmDependency) -> ShapSample | None:
    """Get the SHAP values of power estimated from simultaneous readings. It is not a forecast."""
    return view.estimate_shap
