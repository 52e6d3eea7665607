"""Routes for load forecasts: the data and actions of the Load page."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query

from app.accounts.roles import require_dispatcher, require_viewer
from app.modeling.diagnostics import to_records
from app.services.snapshot import Snapshot
from app.tasks.load import adjustments, issued_forecasts
from app.tasks.load.forecast import VALUE_COLUMNS
from app.tasks.load.schemas import (
    AdjustmentCreate,
    AdjustmentRead,
    LoadAccuracyReport,
    LoadScenarioRow,
    OverloadRiskRow,
)
from app.tasks.load.series_view import SeriesView
from app.tasks.load.service import LatestLoadForecasts
from app.web.dependencies import ContextDependency, TerritoryDependency

MAX_TEMPERATURE_OFFSET_C = 20

router = APIRouter(prefix="/load")


def get_snapshot(context: ContextDependency, territory: TerritoryDependency) -> Snapshot:
    return Snapshot.load_current(context.db, territory)


SnapshotDependency = Annotated[Snapshot, Depends(get_snapshot)]


def get_forecasts(
    context: ContextDependency, territory: TerritoryDependency
) -> LatestLoadForecasts:
    return LatestLoadForecasts.load(context, territory)


ForecastsDependency = Annotated[LatestLoadForecasts, Depends(get_forecasts)]


def get_series_view(
    forecasts: ForecastsDependency, series: str, task: Literal["load", "peak"] = "load"
) -> SeriesView:
    return forecasts.get_series_view(series, task)


SeriesViewDependency = Annotated[SeriesView, Depends(get_series_view)]
TemperatureOffset = Annotated[
    float, Query(alias="warmer_c", ge=-MAX_TEMPERATURE_OFFSET_C, le=MAX_TEMPERATURE_OFFSET_C)
]


@router.get("/watch")
@require_viewer
def list_overload_risks(forecasts: ForecastsDependency) -> list[OverloadRiskRow]:
    """List each series' overload risk: current overloads, then crossings from the soonest."""
    return [OverloadRiskRow.model_validate(row) for row in to_records(forecasts.overload_risks)]


@router.get("/what-if")
@require_viewer
def forecast_scenario(
    view: SeriesViewDependency, offset_c: TemperatureOffset
) -> list[LoadScenarioRow]:
    """Get a series' forecast with `warmer_c` degrees added to the future temperatures."""
    table = view.forecast_scenario(offset_c)[["time", *VALUE_COLUMNS]]
    return [LoadScenarioRow.model_validate(row) for row in to_records(table)]


@router.get("/record")
@require_viewer
def get_accuracy_report(view: SeriesViewDependency) -> LoadAccuracyReport:
    """Get the accuracy of a series' issued forecasts and adjustments, and its excluded readings."""
    return view.build_accuracy_report()


@router.get("/adjustments")
@require_viewer
def list_adjustments(snapshot: SnapshotDependency) -> list[AdjustmentRead]:
    """List the adjustments that have not been withdrawn, oldest first."""
    return [
        AdjustmentRead.from_record(record) for record in issued_forecasts.list_adjustments(snapshot)
    ]


@router.post("/adjustments", status_code=201)
@require_dispatcher
def create_adjustment(
    forecasts: ForecastsDependency, body: AdjustmentCreate
) -> AdjustmentRead | list[AdjustmentRead]:
    """Change forecasts in a period that has no readings yet. A list of series returns a list."""
    results = list(map(AdjustmentRead.from_record, adjustments.create_adjustments(forecasts, body)))
    return results[0] if isinstance(body.series, str) else results


@router.delete("/adjustments/{number}", status_code=204)
@require_dispatcher
def withdraw_adjustment(
    snapshot: SnapshotDependency, adjustment_id: Annotated[int, Path(alias="number")]
) -> None:
    """Withdraw an adjustment with the rest of its group, or end them now if they have begun."""
    adjustments.withdraw_adjustment(snapshot, adjustment_id)
