"""Activation, pinning, deletion and comparison of model versions, and copied model directories."""

import json
import shutil
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

from app.core.errors import AppError
from app.services.model_comparison import ModelComparison
from app.services.model_registry import ModelRegistry
from app.tasks.outage.task import OUTAGE
from tests.support.driver import create_driver, make_small_territory

COPIED_VERSION = "copied"
UNPICKLING_MARKER = "unpickled"


@pytest.fixture(scope="module")
def external_model(tmp_path_factory):
    """Return the directory of a model that another installation trained."""
    driver = create_driver(tmp_path_factory.mktemp("other"), "Other")
    return Path(driver.import_history(make_small_territory(1)).train().directory)


@pytest.fixture
def registry(driver):
    return ModelRegistry(driver.context, driver.territory, OUTAGE)


@pytest.fixture
def first_version(driver):
    """Import the history, and return the active version that is trained on it."""
    return driver.import_history(make_small_territory()).train().version


def find_serving_version(driver):
    """Forecast a new storm, and return the model version that was used."""
    run, _ = driver.forecast_storm(make_small_territory().generate_weather("Yagi"))
    return run.model_version


def copy_model(directory, registry):
    return shutil.copytree(directory, registry.store.directory / COPIED_VERSION)


def read_card(directory):
    return json.loads((directory / "card.json").read_text())


def update_card(directory, **changes):
    (directory / "card.json").write_text(json.dumps(read_card(directory) | changes))


def test_other_method_serves_only_between_activation_and_rollback(driver, registry, first_version):
    second_version = driver.train(method="wind_curve").version
    assert find_serving_version(driver) == first_version
    registry.activate(second_version)
    assert find_serving_version(driver) == second_version
    assert registry.roll_back(second_version) == first_version
    assert find_serving_version(driver) == first_version


def test_only_pinned_model_serves_after_new_history(driver, registry, first_version):
    new_storm = make_small_territory().generate_past_storm("Nesat")
    registry.activate(first_version, pinned=True)
    driver.import_file("storm", new_storm)
    driver.train()
    assert find_serving_version(driver) == first_version

    registry.activate(first_version)
    driver.import_file("storm", new_storm.assign(storm="Again"))
    assert find_serving_version(driver) != first_version


def test_pinned_model_does_not_forecast_its_training_storm(driver, registry, first_version):
    registry.activate(first_version, pinned=True)
    run, _ = driver.run_task(storm="Mujigae")
    assert "Mujigae" not in registry.store.read_card(run.model_version).subjects


def test_delete_accepts_only_inactive_version(driver, registry, first_version):
    with pytest.raises(AppError, match="is active"):
        registry.delete(first_version)
    registry.delete(driver.train(method="mean").version)
    assert registry.store.list_versions() == [first_version]


@pytest.mark.usefixtures("first_version")
def test_copied_model_is_listed_and_serves(driver, registry, external_model):
    copy_model(external_model, registry)
    assert registry.check_versions()[COPIED_VERSION].error is None
    registry.activate(COPIED_VERSION)
    assert find_serving_version(driver) == COPIED_VERSION


def test_copied_model_serves_territory_without_history(driver, registry, external_model):
    driver.import_file("cells", make_small_territory().cells)
    copy_model(external_model, registry)
    registry.activate(COPIED_VERSION)
    assert find_serving_version(driver) == COPIED_VERSION


class FileCreatingPickle:
    """An object that creates the file at `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def insert_pickled_array(directory):
    path = directory / "trees.npz"
    with np.load(path) as archive:
        arrays = dict(archive)
    arrays["left"] = np.array([FileCreatingPickle(directory / UNPICKLING_MARKER)])
    np.savez(path, **arrays)
    checksum = sha256(path.read_bytes()).hexdigest()
    update_card(directory, checksums=read_card(directory)["checksums"] | {path.name: checksum})


def add_unknown_column(directory):
    columns = read_card(directory)["columns"]
    update_card(directory, columns=columns | {"salt_spray": {"lowest": 0, "highest": 1}})


@pytest.mark.parametrize(
    ("modify_model", "expected_message"),
    [
        (lambda directory: (directory / "curve.json").write_text("{}"), "damaged: curve.json"),
        (lambda directory: (directory / "trees.npz").unlink(), "damaged: trees.npz"),
        (lambda directory: (directory / "card.json").write_text("[1"), "damaged: card.json"),
        (partial(update_card, format=99), "newer Galegrid"),
        (partial(update_card, method="..cli"), "no method"),
        (partial(update_card, simulated=True), "simulated"),
        (add_unknown_column, "lacks its columns salt_spray"),
        (insert_pickled_array, "damaged"),
    ],
)
@pytest.mark.slow
def test_activate_rejects_invalid_model(
    driver, registry, first_version, external_model, modify_model, expected_message
):
    directory = copy_model(external_model, registry)
    modify_model(directory)
    with pytest.raises(AppError, match=expected_message):
        registry.activate(COPIED_VERSION)
    assert find_serving_version(driver) == first_version
    assert not (directory / UNPICKLING_MARKER).exists()


def test_comparison_ranks_methods_against_baselines(driver, registry, first_version):
    zero_version = driver.train(method="zero").version
    comparison = ModelComparison.from_version(registry, first_version)
    assert list(comparison.scores) == ["galegrid", "wind_curve", "zero", "mean"]
    assert comparison.beats_baselines
    zero_comparison = ModelComparison.from_version(registry, zero_version)
    assert str(zero_comparison.verdict).startswith("This model does not beat")


def test_comparison_excludes_model_trained_on_other_data(registry, first_version, external_model):
    update_card(copy_model(external_model, registry), method="forest")
    assert "forest" not in ModelComparison.from_version(registry, first_version).scores
