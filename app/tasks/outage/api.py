"""Routes for a storm's situation and saved scenarios, and for the response levels."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from app.accounts.roles import require_admin, require_dispatcher, require_viewer
from app.core.parameters import AreaLevel
from app.db.tables import Run
from app.services.explanations import get_forecast_run
from app.services.snapshot import Snapshot
from app.tasks.outage import scenarios
from app.tasks.outage.scenarios import SavedScenario, ScenarioCreate, ScenarioResult
from app.tasks.outage.schemas import SituationRead
from app.tasks.outage.service import StormContext, describe_situation
from app.tasks.outage.storm_view import get_storm_view
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.hazard import MAX_SHIFT_KM, MAX_STRENGTH_CHANGE_PCT, Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.web.dependencies import ContextDependency, IdPath, TerritoryDependency

router = APIRouter(prefix="/outage")

RunPath = Annotated[int, Path(alias="run")]
ShiftQuery = Annotated[float, Query(ge=-MAX_SHIFT_KM, le=MAX_SHIFT_KM)]
StrengthQuery = Annotated[float, Query(ge=-MAX_STRENGTH_CHANGE_PCT, le=MAX_STRENGTH_CHANGE_PCT)]


def load_storm_context(
    context: ContextDependency,
    run_id: RunPath,
    east_km: ShiftQuery = 0,
    north_km: ShiftQuery = 0,
    stronger_pct: StrengthQuery = 0,
    level: AreaLevel | None = None,
    edition: Annotated[str, Query(include_in_schema=False)] = "",
) -> StormContext:
    """`edition` is the `StormView.revision` in the URL of a map's tile or tooltip."""
    scenario = Scenario(east_km=east_km, north_km=north_km, stronger_pct=stronger_pct)
    return StormContext(context, get_storm_view(context, run_id, scenario, edition), level)


def get_outage_run(context: ContextDependency, run_id: RunPath) -> Run:
    return get_forecast_run(context, run_id, OUTAGE)


RunDependency = Annotated[Run, Depends(get_outage_run)]
StormContextDependency = Annotated[StormContext, Depends(load_storm_context)]


@router.get("/runs/{run}/situation", response_model_exclude_unset=True)
@require_viewer
def get_situation(storm_context: StormContextDependency) -> SituationRead:
    """Get the data of the Storms page. With a shift or a strength, get that of the scenario."""
    return describe_situation(storm_context)


@router.post("/runs/{run}/scenarios", status_code=201)
@require_dispatcher
def save_scenario(
    context: ContextDependency, run: RunDependency, body: ScenarioCreate
) -> SavedScenario:
    """Save a scenario of a forecast, under a name that is unique for its storm."""
    return scenarios.save_scenario(context, run.id, body)


@router.get("/runs/{run}/comparison", response_model_exclude_unset=True)
@require_viewer
def compare_scenarios(
    context: ContextDependency,
    run: RunDependency,
    record_ids: Annotated[list[int], Query(alias="scenario")],
    level: AreaLevel | None = None,
) -> list[ScenarioResult]:
    """Get a forecast's totals, followed by those of each saved `scenario` applied to it."""
    return scenarios.compare_scenarios(StormContext.load(context, run.id, level=level), record_ids)


@router.get("/scenarios")
@require_viewer
def list_scenarios(
    context: ContextDependency, territory: TerritoryDependency, storm: str
) -> list[SavedScenario]:
    """List a storm's saved scenarios, oldest first."""
    repository = StormRepository(Snapshot.load_current(context.db, territory))
    return scenarios.list_scenarios(context.db, territory.id, repository.find_storm(storm))


@router.get("/scenarios/{number}")
@require_viewer
def get_scenario(context: ContextDependency, number: IdPath) -> SavedScenario:
    """Get a saved scenario. The situation and the report take its `scenario` as parameters."""
    return scenarios.get_scenario(context.db, number)


@router.delete("/scenarios/{number}", status_code=204)
@require_dispatcher
def delete_scenario(context: ContextDependency, number: IdPath) -> None:
    scenarios.delete_scenario(context.db, number)


@router.get("/levels")
@require_viewer
def get_response_levels(territory: TerritoryDependency) -> ResponseLevels:
    """Get the percentage of customers out at which each of the response levels I to IV begins."""
    return ResponseLevels.from_territory(territory)


@router.put("/levels")
@require_admin
def set_response_levels(
    context: ContextDependency, territory: TerritoryDependency, levels: ResponseLevels
) -> ResponseLevels:
    levels.save(context.db, territory)
    return levels
