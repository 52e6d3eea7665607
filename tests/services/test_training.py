"""When a forecast reuses a saved model, and when it trains a new one."""

import json
import shutil

import pytest

from app.core.errors import AppError
from app.db import imports, runs
from app.jobs.progress import JobCancelledError
from app.services import training
from app.tasks.outage.task import OUTAGE
from tests.support.driver import make_small_territory


@pytest.fixture
def driver(driver):
    return driver.import_history(make_small_territory())


@pytest.fixture
def model_store(driver):
    return driver.context.get_model_store(driver.territory, OUTAGE)


@pytest.fixture
def weather():
    return make_small_territory().generate_weather("Yagi")


def test_predict_reuses_trained_model(driver, model_store, weather):
    version = driver.train().version
    run, _ = driver.forecast_storm(weather)
    assert run.model_version == version
    assert model_store.list_versions() == [version]


def test_train_saves_card_and_arrays_in_model_directory(driver):
    directory = driver.context.settings.model_dir / "1" / "outage" / driver.train().version
    card = json.loads((directory / "card.json").read_text())
    max_gust = make_small_territory().generate_weather("Rammasun")["gust_ms"].max()
    assert {path.suffix for path in directory.iterdir()} <= {".json", ".npz"}
    assert card["subjects"] == ["Rammasun", "Kalmaegi", "Mujigae"]
    assert card["columns"]["gust_ms"]["highest"] == max_gust


def test_predict_trains_separate_model_for_fewer_columns(driver, model_store, weather):
    full_version = driver.train().version
    reduced_run, _ = driver.forecast_storm(weather.drop(columns="gust_ms"))
    assert "gust_ms" not in model_store.read_card(reduced_run.model_version).columns
    full_run, _ = driver.forecast_storm(weather)
    assert full_run.model_version == full_version


def test_predict_retrains_on_new_history_and_reports_previous_model(driver, weather):
    first_run, _ = driver.forecast_storm(weather)
    driver.import_file("storm", make_small_territory().generate_past_storm("Nesat"))
    second_run, _ = driver.run_task(storm="Yagi")
    third_run, _ = driver.run_task(storm="Yagi")
    assert second_run.model_version != first_run.model_version
    assert second_run.summary["earlier_model"] == first_run.model_version
    assert third_run.summary["earlier_model"] is None


def test_predict_holds_out_past_storm_and_keeps_active_model(driver, model_store, weather):
    active_version = driver.train().version
    past_run, _ = driver.run_task(storm="Kalmaegi")
    assert model_store.read_card(past_run.model_version).subjects == ["Rammasun", "Mujigae"]
    new_run, _ = driver.forecast_storm(weather)
    assert new_run.model_version == active_version


def test_forecast_and_explanation_survive_undo_of_inputs(driver, weather):
    run, table = driver.forecast_storm(weather)
    db = driver.context.db
    for record in imports.list_imports(db, driver.territory.id):
        imports.undo_import(db, driver.territory.id, record.id)
    assert runs.read_result(db, run).equals(table)
    assert driver.load_run(run).explain([5]).total == pytest.approx(table["share"][5], abs=1e-5)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-9])


def delete_parent_directory(path):
    shutil.rmtree(path.parent)


@pytest.mark.parametrize("damage_model", [truncate_file, delete_parent_directory])
def test_predict_retrains_damaged_model(driver, model_store, weather, damage_model):
    first_run, first_table = driver.forecast_storm(weather)
    damage_model(model_store.directory / first_run.model_version / "trees.npz")
    with pytest.raises(AppError, match=first_run.model_version):
        model_store.load(first_run.model_version)
    second_run, second_table = driver.run_task()
    assert second_run.model_version != first_run.model_version
    assert second_table.equals(first_table)


def test_cancelled_training_saves_no_model(driver, model_store):
    def cancel_on_completion(fraction, _status):
        if fraction == 1:
            raise JobCancelledError

    options = OUTAGE.options_class()
    with pytest.raises(JobCancelledError):
        training.train(driver.context, driver.territory, OUTAGE, options, cancel_on_completion)
    assert model_store.list_versions() == []
