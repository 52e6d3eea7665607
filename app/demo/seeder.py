"""Idempotent imports and forecasts for the demo."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pandas as pd

from app.db import imports, runs
from app.db.tables import Operation, Territory
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services import forecasting
from app.services.context import AppContext
from app.services.exports import serialize_table
from app.services.imports import import_file
from app.services.schemas import RunOptions
from app.services.task import ForecastTask

READING_INTERVAL = "15min"


@dataclass(frozen=True)
class DemoSeeder:
    context: AppContext
    territory: Territory

    @property
    def start_time(self) -> datetime:
        """The naive local time of the demo's first start, rounded down to `READING_INTERVAL`."""
        first_import = imports.list_imports(self.context.db, self.territory.id)[-1]
        time = first_import.created_at.astimezone(ZoneInfo(self.territory.timezone))
        return pd.Timestamp(time.replace(tzinfo=None)).floor(READING_INTERVAL).to_pydatetime()

    @property
    def today(self) -> date:
        return self.start_time.date()

    def import_if_missing(
        self, file_type_name: str, stem: str, build_table: Callable[[], pd.DataFrame]
    ) -> bool:
        """Import `build_table()` as `<stem>-simulated.csv`. Return False if it already exists."""
        file_name = f"{stem}-simulated.csv"
        records = imports.list_imports(self.context.db, self.territory.id)
        if any(record.file_name == file_name and not record.undone_at for record in records):
            return False
        print(f"Simulating {file_name}", file=sys.stderr)
        source = SourceFile(file_name, serialize_table(build_table(), "csv", simulated=True))
        file_type = self.context.get_file_type(file_type_name)
        import_file(self.context, self.territory, file_type, source, ImportOptions(yes=True))
        return True

    def ensure_forecast(
        self, task: ForecastTask, options: RunOptions, subject: str = "", *, force: bool = False
    ) -> None:
        """Forecast if `force` is set, or if `subject` has no forecast whose model still exists."""
        run = runs.find_latest_run(
            self.context.db, self.territory.id, task.name, Operation.PREDICT, subject
        )
        versions = self.context.get_model_store(self.territory, task).list_versions()
        if force or run is None or run.model_version not in versions:
            print(f"Forecasting: {task.label}", file=sys.stderr)
            forecasting.predict(self.context, self.territory, task, options)
