"""`get_current_forecast`, for every task."""

from uuid import uuid4

import pytest

from app.db import imports
from app.services.current_forecast import StaleReason, get_current_forecast
from app.services.model_registry import ModelRegistry
from app.services.territories import create_territory
from app.tasks.load.task import LOAD, PEAK
from app.tasks.outage.task import OUTAGE
from app.tasks.registry import TASKS
from app.tasks.restoration.simulate import generate_snapshots
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.simulate import Simulation
from app.tasks.wind.task import WIND
from tests.support.driver import TerritoryDriver, open_context
from tests.support.simulated_data import FILE_BUILDERS, FORECAST_STORM, import_task_data

TASKS_BY_NAME = {task.name: task for task in TASKS}
SERIES_TASK_NAMES = [LOAD.name, PEAK.name, WIND.name]

parametrize_databases = pytest.mark.parametrize(
    "context", ["sqlite", pytest.param("postgresql", marks=pytest.mark.server)], indirect=True
)
"""For the tests of the query's filter on JSON, which each database implements differently."""


@pytest.fixture(params=TASKS_BY_NAME)
def task(request):
    return TASKS_BY_NAME[request.param]


@pytest.fixture(scope="module")
def context(request, tmp_path_factory):
    """Open one database of each kind, since a PostgreSQL database per test would be slow."""
    is_sqlite = getattr(request, "param", "sqlite") == "sqlite"
    url = None if is_sqlite else request.getfixturevalue("postgres").create_database()
    return open_context(tmp_path_factory.mktemp("home"), url)


@pytest.fixture
def empty_driver(context):
    return TerritoryDriver(context, create_territory(context, uuid4().hex, "Asia/Shanghai", "CN"))


@pytest.fixture
def driver(empty_driver, task):
    return import_task_data(empty_driver, task)


@pytest.fixture
def registry(driver, task):
    return ModelRegistry(driver.context, driver.territory, task)


@pytest.fixture
def routine_run(driver, task, registry):
    """Forecast with the options that pages use, and a baseline, which trains quickly."""
    registry.activate(train_baseline(driver, task))
    return run_forecast(driver, task)


def train_baseline(driver, task):
    return driver.train(task, method=task.baselines[0]).version


def run_forecast(driver, task, **changed_options):
    run, _ = driver.run_task(task=task, **dict(task.routine_options) | changed_options)
    return run


def get_forecast(driver, task):
    subject = FORECAST_STORM if task.subject_key == "storm" else ""
    return get_current_forecast(driver.context, driver.snapshot, task, subject)


def import_training_data(driver, task):
    """Import a file that changes the task's training data, and return the `Import`."""
    if task is OUTAGE:
        return driver.import_file("storm", Simulation(60).generate_past_storm("Nesat"), yes=True)
    if task is RESTORATION:
        snapshots = generate_snapshots(Simulation(60), "Nesat", 336, 48)
        return driver.import_file("outages", snapshots, yes=True)
    file_type_name, table = FILE_BUILDERS[task.name]()[-1]
    return driver.import_file(file_type_name, table.iloc[1:], yes=True)


def test_empty_territory_has_no_inputs(empty_driver, task):
    forecast = get_forecast(empty_driver, task)
    assert not forecast.has_inputs
    assert forecast.run is None
    assert not forecast.needs_refresh


def test_missing_forecast_needs_refresh(driver, task):
    forecast = get_forecast(driver, task)
    assert forecast.has_inputs
    assert forecast.run is None
    assert forecast.needs_refresh


def test_newest_routine_run_is_current(driver, task, routine_run):
    assert get_forecast(driver, task).run.id == routine_run.id
    newer_run = run_forecast(driver, task)
    forecast = get_forecast(driver, task)
    assert forecast.run.id == newer_run.id
    assert forecast.stale_reason is None
    assert not forecast.needs_refresh


def test_new_data_makes_forecast_stale_until_undone(driver, task, routine_run):
    record = import_training_data(driver, task)
    forecast = get_forecast(driver, task)
    assert forecast.run.id == routine_run.id
    assert forecast.stale_reason is StaleReason.DATA_CHANGED
    assert forecast.needs_refresh

    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert get_forecast(driver, task).stale_reason is None


@pytest.mark.usefixtures("routine_run")
@pytest.mark.slow
def test_undo_of_training_data_makes_forecast_stale(driver, task):
    record = import_training_data(driver, task)
    run_forecast(driver, task)
    assert get_forecast(driver, task).stale_reason is None
    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert get_forecast(driver, task).stale_reason is StaleReason.DATA_CHANGED


@pytest.mark.usefixtures("routine_run")
def test_undo_of_all_data_leaves_no_current_forecast(driver, task):
    db = driver.context.db
    for record in imports.list_imports(db, driver.territory.id):
        imports.undo_import(db, driver.territory.id, record.id)
    forecast = get_forecast(driver, task)
    assert not forecast.has_inputs
    assert forecast.run is None


@pytest.mark.slow
def test_replaced_or_deleted_model_makes_forecast_stale(driver, task, registry, routine_run):
    registry.activate(train_baseline(driver, task))
    assert get_forecast(driver, task).stale_reason is StaleReason.MODEL_REPLACED
    registry.delete(routine_run.model_version)
    assert get_forecast(driver, task).stale_reason is StaleReason.MODEL_DELETED
    run_forecast(driver, task)
    assert get_forecast(driver, task).stale_reason is None


@parametrize_databases
def test_run_with_explicit_method_is_not_current(driver, task, routine_run):
    run_forecast(driver, task, method=routine_run.method)
    assert get_forecast(driver, task).run.id == routine_run.id


@pytest.mark.parametrize("task", SERIES_TASK_NAMES, indirect=True)
@parametrize_databases
def test_run_of_one_series_is_not_current(driver, task, routine_run):
    series_id = task.open_data(driver.snapshot).series_ids[0]
    run_forecast(driver, task, series=series_id)
    assert get_forecast(driver, task).run.id == routine_run.id


@pytest.mark.parametrize(
    ("task", "lead"), [("load", "2d"), ("peak", "2d"), ("wind", "2h")], indirect=["task"]
)
@parametrize_databases
def test_run_with_other_lead_is_not_current(driver, task, routine_run, lead):
    run_forecast(driver, task, lead=lead)
    assert get_forecast(driver, task).run.id == routine_run.id
