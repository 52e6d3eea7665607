"""The life cycle that every method of every task must support."""

import io
import json

import pandas as pd
import pytest

from app.core.errors import AppError
from app.db import imports, runs
from app.ingest.writers import OUTPUT_FORMATS
from app.services.exports import export_run
from app.services.model_registry import ModelRegistry
from app.tasks.registry import TASKS
from app.tasks.restoration.service import get_restoration_view
from tests.support.simulated_data import import_task_data

pytestmark = pytest.mark.slow

TASK_METHODS = [
    pytest.param(task, method, id=f"{task.name}-{method}")
    for task in TASKS
    for method in task.estimators.names
]
FORECAST_COLUMNS = {"outage": "share", "restoration": "hours_to_90", "loss": "expected_loss_pct"}
"""The column that SHAP values add up to, for the tasks in which it is not `forecast`."""
ROUNDING_TOLERANCES = {
    "outage": 1e-5,
    "load": 1e-3,
    "peak": 1e-3,
    "wind": 0.5,
    "loss": 1e-3,
    "restoration": 0.01,
}
TASKS_WITH_LOCATIONS = ("outage", "restoration")
EXPLAINED_ROWS = [0, -1]


def assert_explanation_adds_up(driver, run, table):
    explanation = driver.load_run(run).explain(EXPLAINED_ROWS)
    if run.task == "restoration":
        view = get_restoration_view(driver.context, run.id)
        table = table.assign(hours_to_90=view.cell_hours).fillna(0)
    expected = table[FORECAST_COLUMNS.get(run.task, "forecast")].to_numpy()[EXPLAINED_ROWS]
    assert explanation.total == pytest.approx(expected, abs=ROUNDING_TOLERANCES[run.task])


def count_exported_rows(content, file_format):
    if file_format == "csv":
        return len(pd.read_csv(io.BytesIO(content)))
    if file_format == "xlsx":
        return len(pd.read_excel(io.BytesIO(content), engine="calamine"))
    return len(json.loads(content)["features"])


def assert_exports_have_all_rows(context, task, run, row_count):
    for file_format in OUTPUT_FORMATS:
        if file_format == "geojson" and task.name not in TASKS_WITH_LOCATIONS:
            with pytest.raises(AppError, match="no coordinates"):
                export_run(context, run, file_format)
        else:
            level = "cell" if task.name in TASKS_WITH_LOCATIONS else None
            content = export_run(context, run, file_format, level=level)
            assert count_exported_rows(content, file_format) == row_count, file_format
    for layout in task.export_layouts:
        assert count_exported_rows(export_run(context, run, "csv", layout), "csv") > 0, layout


@pytest.mark.parametrize(("task", "method"), TASK_METHODS)
def test_method_supports_life_cycle(driver, task, method):
    context = import_task_data(driver, task).context
    registry = ModelRegistry(context, driver.territory, task)

    model = driver.train(task, method=method)
    assert model.task == task.name
    assert model.method == method
    assert model.active == (method == task.estimators.default)
    assert model.scores[task.metrics[0].name] >= 0

    run, table = driver.run_task(task=task, method=method)
    assert run.model_version == model.version
    assert task.read_summary(run).to_json() == run.summary
    assert_explanation_adds_up(driver, run, table)
    assert_exports_have_all_rows(context, task, run, len(table))

    registry.activate(model.version)
    default_run, default_table = driver.run_task(task=task)
    assert default_run.model_version == model.version
    assert default_table.equals(table)

    for record in imports.list_imports(context.db, driver.territory.id):
        imports.undo_import(context.db, driver.territory.id, record.id)
    assert_explanation_adds_up(driver, run, table)
    with pytest.raises(AppError):
        driver.run_task(task=task)

    import_task_data(driver, task)
    with pytest.raises(AppError, match="is active"):
        registry.delete(model.version)
    successor = driver.train(task, method=task.baselines[0])
    registry.activate(successor.version)
    registry.delete(model.version)
    assert registry.store.list_versions() == [successor.version]
    assert runs.read_result(context.db, run).equals(table)
