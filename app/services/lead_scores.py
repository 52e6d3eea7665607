"""Finds the stored backtest that scores a method by lead."""

from dataclasses import dataclass

from app.core.types import JsonObject
from app.db import runs
from app.db.tables import Operation, Run
from app.services.model_registry import ModelRegistry
from app.services.snapshot import Snapshot

DEFAULT_LEAD = "24h"


@dataclass(frozen=True)
class LeadBacktest:
    run: Run
    leads: list[JsonObject]
    """One entry per lead, with `lead_h` and a key for each of the task's `lead_metrics`."""
    is_stale: bool
    """Whether the training data has changed since `run`."""


def find_lead_backtest(registry: ModelRegistry, method: str) -> LeadBacktest | None:
    """Return the newest backtest of `method` that has scores by lead."""
    db = registry.context.db
    task = registry.task
    for run in runs.list_runs(db, registry.territory.id, task.name, Operation.BACKTEST):
        if run.method == method and (leads := run.summary.get("leads")):
            snapshots = (
                Snapshot.load_for_run(db, run),
                Snapshot.load_current(db, registry.territory),
            )
            digests = {task.open_data(snapshot).compute_digest("") for snapshot in snapshots}
            return LeadBacktest(run, leads, is_stale=len(digests) > 1)
    return None
