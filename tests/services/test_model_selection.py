"""The active method across sets of input columns, concurrent trainings, and deleted versions."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from app.core.errors import AppError
from app.db import imports
from app.services import forecasting, training
from app.services.current_forecast import StaleReason, get_current_forecast
from app.services.explanations import explain_row
from app.services.model_comparison import ModelComparison
from app.services.model_registry import ModelRegistry
from app.tasks.load.task import LOAD
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import Simulation
from tests.support.driver import create_driver
from tests.support.simulated_data import FORECAST_STORM, import_task_data

FORECAST_COUNT = 10


@pytest.fixture
def registry(driver):
    return ModelRegistry(import_task_data(driver, OUTAGE).context, driver.territory, OUTAGE)


def forecast_weather(driver, *dropped_columns):
    """Forecast a bulletin that lacks `dropped_columns`, and return the run."""
    weather = Simulation(60).generate_weather(FORECAST_STORM).drop(columns=list(dropped_columns))
    return driver.forecast_storm(weather)[0]


def activate_method(driver, registry, method, *, pinned=False):
    version = driver.train(registry.task, method=method).version
    registry.activate(version, pinned=pinned)
    return version


def get_stale_reason(driver):
    forecast = get_current_forecast(driver.context, driver.snapshot, OUTAGE, FORECAST_STORM)
    return forecast.stale_reason


def test_active_method_serves_other_columns_until_rollback(driver, registry):
    default_run = forecast_weather(driver, "gust_ms")
    selected_version = activate_method(driver, registry, "mean")
    assert set(registry.get_active_records()) == {selected_version}
    assert get_stale_reason(driver) is StaleReason.MODEL_REPLACED

    run, _ = driver.run_task()
    assert run.method == "mean"
    assert get_stale_reason(driver) is None
    records = registry.get_active_records()
    assert set(records) == {selected_version, run.model_version}
    assert {record.previous_version for record in records.values()} == {default_run.model_version}

    registry.roll_back(run.model_version)
    assert set(registry.get_active_records()) == {default_run.model_version}
    assert get_stale_reason(driver) is StaleReason.MODEL_REPLACED
    assert driver.run_task()[0].model_version == default_run.model_version


def test_active_method_is_trained_for_additional_columns(driver, registry):
    activate_method(driver, registry, "mean")
    registry.activate(forecast_weather(driver, "gust_ms").model_version)
    card = registry.store.read_card(forecast_weather(driver).model_version)
    assert card.method == "mean"
    assert "gust_ms" in card.columns


def test_active_method_is_retrained_and_outdated_versions_are_deactivated(driver, registry):
    activate_method(driver, registry, "mean")
    forecast_weather(driver, "gust_ms")
    driver.import_file("storm", Simulation(60).generate_past_storm("Nesat"), yes=True)
    run, _ = driver.run_task(storm=FORECAST_STORM)
    assert run.method == "mean"
    assert set(registry.get_active_records()) == {run.model_version}


def test_activation_for_other_columns_leaves_forecast_current(driver, registry):
    version = activate_method(driver, registry, "mean")
    forecast_weather(driver, "gust_ms")
    registry.activate(version, pinned=True)
    assert get_stale_reason(driver) is None


@pytest.mark.slow
def test_pinned_method_serves_bulletin_without_column(driver, registry):
    pinned_version = activate_method(driver, registry, "paper", pinned=True)
    run = forecast_weather(driver, "gust_ms")
    assert run.method == "paper"
    assert OUTAGE.read_summary(run).missing_pinned_columns == ["gust_ms"]
    assert "galegrid" in ModelComparison.from_version(registry, run.model_version).scores

    complete_run = forecast_weather(driver)
    assert complete_run.model_version == pinned_version
    assert OUTAGE.read_summary(complete_run).missing_pinned_columns == []


@pytest.mark.parametrize("operation", [training.train, forecasting.predict])
def test_activation_during_training_takes_precedence(tmp_path, database_url, operation):
    driver = import_task_data(create_driver(tmp_path, url=database_url), OUTAGE)
    registry = ModelRegistry(driver.context, driver.territory, OUTAGE)
    version = activate_method(driver, registry, "mean")
    driver.import_file("storm", Simulation(60).generate_past_storm("Nesat"), yes=True)

    def activate_on_completion(_fraction, status):
        if str(status) == "Finishing the model":
            registry.activate(version)

    options = OUTAGE.options_class()
    operation(driver.context, driver.territory, OUTAGE, options, activate_on_completion)
    assert len(registry.store.list_versions()) == 2
    assert set(registry.get_active_records()) == {version}
    assert get_stale_reason(driver) is None


def test_concurrent_forecasts_share_one_training(tmp_path, database_url):
    driver = import_task_data(create_driver(tmp_path, url=database_url), OUTAGE)
    barrier = Barrier(FORECAST_COUNT)

    def run_forecast(_index):
        barrier.wait()
        return driver.run_task()[0].model_version

    with ThreadPoolExecutor(FORECAST_COUNT) as executor:
        versions = set(executor.map(run_forecast, range(FORECAST_COUNT)))
    registry = ModelRegistry(driver.context, driver.territory, OUTAGE)
    assert len(registry.store.list_versions()) == 1
    assert set(registry.get_active_records()) == versions


def test_delete_rejects_active_version_of_any_columns(driver, registry):
    activate_method(driver, registry, "mean")
    run = forecast_weather(driver, "gust_ms")
    with pytest.raises(AppError, match="is active"):
        registry.delete(run.model_version)


def test_deleted_version_has_no_rollback_or_explanation(driver, registry):
    first_version = activate_method(driver, registry, "mean")
    run, table = driver.run_task()
    second_version = activate_method(driver, registry, "zero")
    registry.delete(first_version)
    with pytest.raises(AppError, match="replaced has been deleted"):
        registry.roll_back(second_version)
    with pytest.raises(AppError, match="this forecast has been deleted"):
        explain_row(driver.context, run.id, table["cell_id"][0])


def test_delete_accepts_load_model_after_undo_of_its_data(driver):
    registry = ModelRegistry(import_task_data(driver, LOAD).context, driver.territory, LOAD)
    version = activate_method(driver, registry, "persistence")
    for record in imports.list_imports(driver.context.db, driver.territory.id):
        imports.undo_import(driver.context.db, driver.territory.id, record.id)
    registry.delete(version)
    assert registry.store.list_versions() == []
