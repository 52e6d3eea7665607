"""The rule that decides which forecast is current, and why it is stale."""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from app.core.errors import AppError
from app.db.tables import Run
from app.i18n import LazyText
from app.services.context import AppContext
from app.services.model_registry import ModelRegistry
from app.services.snapshot import Snapshot
from app.services.task import ForecastTask


class StaleReason(Enum):
    DATA_CHANGED = auto()
    MODEL_DELETED = auto()
    MODEL_REPLACED = auto()

    def describe(self, task: ForecastTask) -> LazyText:
        match self:
            case StaleReason.DATA_CHANGED:
                return task.data_changed_text
            case StaleReason.MODEL_DELETED:
                return LazyText("Its model has been deleted since this forecast.")
            case StaleReason.MODEL_REPLACED:
                return LazyText("Another model has been made active since this forecast.")


@dataclass(frozen=True)
class CurrentForecast:
    task: ForecastTask
    snapshot: Snapshot
    has_inputs: bool
    """False if the territory has no data for the task. `run` is then None."""
    run: Run | None = None
    stale_reason: StaleReason | None = None

    @property
    def needs_refresh(self) -> bool:
        """Whether a forecast is possible, and is missing or stale."""
        return self.has_inputs and (self.run is None or self.stale_reason is not None)


def get_current_forecast(
    context: AppContext, snapshot: Snapshot, task: ForecastTask, subject: str = ""
) -> CurrentForecast:
    """Return the forecast that pages, routes and reports show for the current `snapshot`.

    `subject` is the storm, or an empty string for a forecast of all series or areas.
    """
    if not task.open_data(snapshot).has_inputs:
        return CurrentForecast(task, snapshot, has_inputs=False)
    run = task.find_current_run(snapshot, subject)
    stale_reason = find_stale_reason(context, snapshot, task, run) if run else None
    return CurrentForecast(task, snapshot, has_inputs=True, run=run, stale_reason=stale_reason)


def find_stale_reason(
    context: AppContext, snapshot: Snapshot, task: ForecastTask, run: Run
) -> StaleReason | None:
    """Return why repeating `run` on the current `snapshot` could give another result."""
    if task.is_final(snapshot, run):
        return None
    digest = task.open_data(snapshot).compute_digest(run.subject)
    if digest != task.read_summary(run).history_digest or task.has_newer_inputs(snapshot, run):
        return StaleReason.DATA_CHANGED
    registry = ModelRegistry(context, snapshot.territory, task)
    if run.model_version and not registry.store.has_version(run.model_version):
        return StaleReason.MODEL_DELETED
    return StaleReason.MODEL_REPLACED if _is_model_replaced(registry, run) else None


def _is_model_replaced(registry: ModelRegistry, run: Run) -> bool:
    """Return whether another method, or a later version for its columns, now serves `run`."""
    selection = registry.load_selection()
    if run.method != selection.method and not run.options.get("method"):
        return True
    serving = selection.latest
    if run.model_version:
        with suppress(AppError):  # A damaged card does not state its columns.
            serving = selection.find_for_card(registry.store.read_card(run.model_version))
    if serving is None or serving.record.version == run.model_version:
        return False
    times = (serving.record.selected_at, serving.card.trained_at)
    return any(time is not None and time > run.created_at for time in times)
