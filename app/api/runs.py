"""Routes that train, predict and backtest, and that read the resulting runs."""

from collections.abc import Iterable
from datetime import date
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from app.accounts.roles import require_dispatcher, require_viewer
from app.api.jobs import JOB_RESPONSES, WaitQuery, create_job_response
from app.core.parameters import (
    AreaLevel,
    BacktestParameters,
    ExportLayout,
    PredictParameters,
    TrainParameters,
)
from app.db import runs
from app.db.tables import Operation, Territory
from app.services import explanations, exports
from app.services.forecasting import describe_run, get_run_schema
from app.services.schemas import CausesSummary, ModelVersionRead, RowExplanation, RunSummary
from app.services.task import ForecastTask
from app.tasks.registry import TASKS
from app.web.dependencies import (
    ContextDependency,
    IdPath,
    StateDependency,
    TaskDependency,
    TerritoryDependency,
    bind_query_parameters,
)
from app.web.downloads import create_download_response, describe_download
from app.web.state import WebState

router = APIRouter()


def _build_run_union(summary_classes: Iterable[type[RunSummary]]) -> Any:
    """Return the union of the run schemas for `summary_classes`."""
    return reduce(or_, map(get_run_schema, summary_classes))


FORECAST_RUN = _build_run_union(task.summary_class for task in TASKS)
BACKTEST_RUN = _build_run_union(task.backtest_summary_class for task in TASKS)
CAUSES_RUN = get_run_schema(CausesSummary)


async def _run_task_job(
    state: WebState,
    territory: Territory,
    operation: Operation,
    task: ForecastTask,
    parameters: TrainParameters,
    wait: bool,
) -> Response:
    options = task.parse_options(parameters)
    job = await run_in_threadpool(
        state.scheduler.submit_task, territory.id, operation, task, options
    )
    return await create_job_response(state.context.db, job, wait)


@router.post("/train/{task}", response_model=ModelVersionRead, responses=JOB_RESPONSES)
@require_dispatcher
async def train(
    state: StateDependency,
    territory: TerritoryDependency,
    task: TaskDependency,
    parameters: Annotated[TrainParameters, bind_query_parameters(TrainParameters)],
    wait: WaitQuery = True,
) -> Response:
    """Train a model on the territory's history."""
    return await _run_task_job(state, territory, Operation.TRAIN, task, parameters, wait)


@router.post("/predict/{task}", response_model=FORECAST_RUN, responses=JOB_RESPONSES)
@require_dispatcher
async def predict(
    state: StateDependency,
    territory: TerritoryDependency,
    task: TaskDependency,
    parameters: Annotated[PredictParameters, bind_query_parameters(PredictParameters)],
    wait: WaitQuery = True,
) -> Response:
    """Forecast, and respond with the summary. The table is at `/runs/{number}/file`."""
    return await _run_task_job(state, territory, Operation.PREDICT, task, parameters, wait)


@router.post("/backtest/{task}", response_model=BACKTEST_RUN, responses=JOB_RESPONSES)
@require_dispatcher
async def backtest(
    state: StateDependency,
    territory: TerritoryDependency,
    task: TaskDependency,
    parameters: Annotated[BacktestParameters, bind_query_parameters(BacktestParameters)],
    wait: WaitQuery = True,
) -> Response:
    """Forecast each past storm or day with a model that was trained without it."""
    return await _run_task_job(state, territory, Operation.BACKTEST, task, parameters, wait)


@router.get("/runs/{number}", response_model=FORECAST_RUN | BACKTEST_RUN | CAUSES_RUN)
@require_viewer
def get_run(context: ContextDependency, number: IdPath) -> Response:
    """Get the summary of a run."""
    return JSONResponse(describe_run(context, runs.get_run(context.db, number)).to_json())


@router.get("/runs/{number}/file", **describe_download("csv", "xlsx", "geojson"))
@require_viewer
def export_run(
    context: ContextDependency,
    number: IdPath,
    format: Literal["csv", "xlsx", "geojson"] = "csv",
    shape: ExportLayout = "rows",
    day: date | None = None,
    level: AreaLevel | None = None,
) -> Response:
    """Download the table of a run."""
    run = runs.get_run(context.db, number)
    content = exports.export_run(context, run, format, shape, day, level)
    stem = f"{run.task} {run.subject or run.operation} {run.id}"
    if day:
        stem += f" {day}"
    if level:
        stem += f" {level}"
    if shape != "rows":
        stem += f" {shape}"
    return create_download_response(content, stem, format, simulated=run.is_simulated)


@router.get("/runs/{number}/reasons")
@require_viewer
def explain_row(
    context: ContextDependency,
    number: IdPath,
    row: Annotated[str, Query(description="A `cell_id`, a `transformer_id` or a time.")],
    series: str | None = None,
) -> RowExplanation:
    """Get the SHAP values of one row of a forecast."""
    return explanations.explain_row(context, number, row, series)


@router.post("/runs/{number}/causes", response_model=CAUSES_RUN, responses=JOB_RESPONSES)
@require_viewer
async def compute_main_causes(
    state: StateDependency, number: IdPath, wait: WaitQuery = True
) -> Response:
    """Find the main cause of each row. The response is a run whose file holds the causes."""
    db = state.context.db
    run = await run_in_threadpool(runs.get_run, db, number)
    job = await run_in_threadpool(state.scheduler.submit_main_causes, run.territory_id, run.id)
    return await create_job_response(db, job, wait)
