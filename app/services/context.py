"""`AppContext`: the settings, database, tasks and caches that every service uses."""

import re
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from app.core.cache import Cache
from app.core.errors import AppError
from app.core.names import find_by_name
from app.core.settings import Settings
from app.db.database import REVISION, Database
from app.db.tables import Territory
from app.i18n import LazyText
from app.ingest.encodings import EncodingDetector
from app.services import backups

if TYPE_CHECKING:  # These modules import pandas, which a backup or a restore does not need.
    from app.modeling.model_store import ModelStore
    from app.services.file_type import FileType
    from app.services.task import ForecastTask

MAX_CACHED_PAGE_CHARACTERS = 5_000_000
MAX_CACHED_ROWS = 1_000_000
MIN_ROWS_PER_ENTRY = MAX_CACHED_ROWS // 30


def _count_rows(entry: Any) -> int:
    return max(len(entry.table), MIN_ROWS_PER_ENTRY)


class Caches:
    """In-memory caches that all users share.

    A cache does no authorization. Fetch the run or territory from the database first, since that
    query is restricted to the user's territories.
    """

    def __init__(self) -> None:
        self.runs = Cache(MAX_CACHED_ROWS, _count_rows)
        """`LoadedRun` objects."""
        self.tables = Cache(MAX_CACHED_ROWS, _count_rows)
        """Objects that are derived from a run's `table` alone."""
        self.views = Cache(MAX_CACHED_ROWS, lambda view: _count_rows(view.loaded_run))
        """Objects that are derived from a run, and hold it as `loaded_run`."""
        self.maps = Cache(6)
        """Spatial indexes and tile rasters: one entry of each for a set of cells."""
        self.pages = Cache(MAX_CACHED_PAGE_CHARACTERS, lambda render: len(render.document))
        """`PageRender` objects."""
        self.small = Cache(40)
        """Values of at most a few megabytes."""


@dataclass(frozen=True)
class AppContext:
    settings: Settings
    db: Database
    tasks: tuple[ForecastTask, ...]
    caches: Caches = field(default_factory=Caches)

    @classmethod
    def open(cls, settings: Settings, tasks: tuple[ForecastTask, ...]) -> AppContext:
        """Connect to the database and migrate it, after a backup if it has an older schema."""
        if not re.fullmatch(r"(https?://[^/]+/?)?", settings.url):
            text = LazyText("Write GALEGRID_URL as https://galegrid.example, with no path.")
            raise AppError("bad_url", text)
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = Database(settings.database_url)
        with FileLock(settings.home / "migrate.lock"):
            revision = db.get_revision()
            if revision != REVISION:
                if revision:
                    backups.prepare_upgrade(settings, db, revision)
                db.migrate()
        return cls(settings, db, tasks)

    @property
    def file_types(self) -> list[FileType]:
        """The file types of all tasks, without duplicates."""
        file_types = (file_type for task in self.tasks for file_type in task.file_types)
        return list({file_type.name: file_type for file_type in file_types}.values())

    def get_task(self, name: str) -> ForecastTask:
        return find_by_name(self.tasks, name, "unknown_task", LazyText("task"))

    def get_file_type(self, name: str) -> FileType:
        return find_by_name(self.file_types, name, "unknown_kind", LazyText("kind of file"))

    def get_model_store(self, territory: Territory, task: ForecastTask) -> ModelStore:
        from app.modeling.model_store import ModelStore

        return ModelStore(self.settings.model_dir / str(territory.id) / task.name, task.estimators)

    def warm_up(self) -> None:
        """Load what the first import and the first forecast would otherwise wait for."""
        for task in self.tasks:
            task.estimators[task.estimators.default]
        for module_name in ("scipy.ndimage", "scipy.optimize", "scipy.spatial"):
            import_module(module_name)
        EncodingDetector().detect(b"text")  # The first call loads chardet's tables.
