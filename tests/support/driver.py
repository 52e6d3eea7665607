"""Drives one territory through the service layer, as the CLI does."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from app.core.errors import AppError
from app.core.settings import Settings
from app.db import runs
from app.db.database import Database
from app.db.tables import Territory
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services import forecasting, imports, territories, training
from app.services.context import AppContext
from app.services.explanations import load_run
from app.services.snapshot import Snapshot
from app.tasks.outage.task import OUTAGE
from app.tasks.registry import TASKS
from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.support.training_cache import use_training_cache

DATABASE_FILE_NAME = "galegrid.sqlite"
OPERATIONS = {"predict": forecasting.predict, "backtest": forecasting.backtest}


@cache
def make_small_territory(seed=0):
    """Return a simulated territory of 300 cells, which is quick to train on. Do not modify it."""
    return Simulation(300, seed)


@dataclass
class TerritoryDriver:
    context: AppContext
    territory: Territory

    @property
    def snapshot(self):
        return Snapshot.load_current(self.context.db, self.territory)

    def import_file(self, file_type_name, content, name="file.csv", **options):
        """Import `content`, which is a DataFrame, text or bytes, and return the `Import`."""
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        source = SourceFile(name, content.encode() if isinstance(content, str) else content)
        file_type = self.context.get_file_type(file_type_name)
        return imports.import_file(
            self.context, self.territory, file_type, source, ImportOptions(**options)
        )

    def export_stored(self, file_type_name, subject=None):
        return self.context.get_file_type(file_type_name).export(self.snapshot, subject)

    def import_history(self, simulation, storms=PAST_STORMS):
        """Import the cells and the past `storms` of an outage simulation, and return the driver."""
        self.import_file("cells", simulation.cells)
        self.import_file("storm", pd.concat(map(simulation.generate_past_storm, storms)))
        return self

    @use_training_cache()
    def train(self, task=OUTAGE, **options):
        return training.train(self.context, self.territory, task, task.options_class(**options))

    @use_training_cache()
    def run_task(self, operation="predict", task=OUTAGE, **options):
        """Run a forecast or a backtest, and return the `Run` and its table."""
        run = OPERATIONS[operation](
            self.context, self.territory, task, task.options_class(**options)
        )
        return run, runs.read_result(self.context.db, run)

    def load_run(self, run, **arguments):
        return load_run(self.context, self.context.get_task(run.task), run, **arguments)

    def forecast_storm(self, weather, **import_options):
        self.import_file("storm", weather, yes=True, **import_options)
        return self.run_task()


def open_context(home, url=None):
    url = url or f"sqlite:///{home}/{DATABASE_FILE_NAME}"
    settings = Settings(
        home=home, database_url=url, model_dir=home / "models", automatic_forecasts=False
    )
    return AppContext.open(settings, TASKS)


@cache
def _build_empty_database():
    """Return the contents of a migrated SQLite file. A copy is much quicker than a migration."""
    with TemporaryDirectory() as directory:
        path = Path(directory) / DATABASE_FILE_NAME
        db = Database(f"sqlite:///{path}")
        db.migrate()
        db.engine.dispose()  # Moves the write-ahead log into the file.
        return path.read_bytes()


def create_driver(home, name="Test", zone="Asia/Shanghai", country="CN", url=None):
    database_path = Path(home) / DATABASE_FILE_NAME
    if url is None and not database_path.exists():
        database_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database_path.write_bytes(_build_empty_database())
    context = open_context(home, url)
    return TerritoryDriver(context, territories.create_territory(context, name, zone, country))


def assert_import_fails(driver, *arguments, **options):
    """Assert that the import raises AppError and stores nothing, and return the error."""
    partition_count = len(driver.snapshot.partitions)
    with pytest.raises(AppError) as exception_info:
        driver.import_file(*arguments, **options)
    assert len(driver.snapshot.partitions) == partition_count
    return exception_info.value
