"""Retention: deleting routine forecasts, unused automatic models and finished jobs.

Only a row that was marked as routine when it was stored can be deleted. Imported data, a person's
forecasts and models, storm forecasts and all that version 0.1.0 stored have no such mark.
"""

import logging
from datetime import timedelta
from uuid import uuid4

from app.core import scope
from app.core.clock import get_current_time
from app.db import active_models, jobs, retention, territories
from app.db.tables import Job, Operation, Run, Territory
from app.jobs.execution import convert_exception
from app.jobs.results import serialize_error
from app.services.compaction import compact_partitions
from app.services.context import AppContext
from app.services.model_registry import ACTIVATION_LOCK, ModelRegistry

logger = logging.getLogger(__name__)

MAINTENANCE_INTERVAL = timedelta(hours=1)
ROUTINE_RUN_LIFETIME = timedelta(hours=48)
ROUTINE_MODEL_LIFETIME = timedelta(days=7)
JOB_LIFETIME = timedelta(days=7)
RUN_BATCH_SIZE = 500


def _is_referenced(context: AppContext, run: Run) -> bool:
    """Return whether a storm record or a permanent run needs `run`."""
    dependent_ids = context.get_task(run.task).list_dependent_run_ids(context.db, run)
    routine_ids = retention.select_routine_ids(context.db, dependent_ids)
    return len(routine_ids) < len(dependent_ids) or retention.is_recorded(context.db, run.id)


def _prune_runs(context: AppContext, territory: Territory) -> None:
    db = context.db
    expiry_time = get_current_time() - ROUTINE_RUN_LIFETIME
    retention.mark_last_runs_permanent(db, territory.id, expiry_time)
    while expired_runs := retention.list_routine_runs(
        db, territory.id, expiry_time, RUN_BATCH_SIZE
    ):
        for run in expired_runs:
            if _is_referenced(context, run):
                retention.mark_runs_permanent(db, [run.id])
            else:
                retention.delete_routine_run(db, run.id)


def _prune_models(registry: ModelRegistry) -> None:
    """Delete the expired automatic versions that no run and no rollback needs."""
    db = registry.context.db
    key = (registry.territory.id, registry.task.name)
    expiry_time = get_current_time() - ROUTINE_MODEL_LIFETIME
    if not retention.list_routine_models(db, *key, expiry_time):
        return
    with registry.create_lock(ACTIVATION_LOCK):
        versions = set(retention.list_routine_models(db, *key, expiry_time))
        for record in active_models.list_active_models(db, *key):
            versions -= {record.version, record.previous_version}
        for version in sorted(versions):
            has_runs, has_permanent_runs = retention.check_model_runs(db, *key, version)
            if not has_runs and registry.store.has_version(version):
                active_models.delete_active_model(db, *key, version)
                registry.store.delete(version)
            if has_permanent_runs or not has_runs:
                retention.clear_model_mark(db, *key, version)


def apply_retention(context: AppContext, territory: Territory) -> None:
    _prune_runs(context, territory)
    for task in context.tasks:
        _prune_models(ModelRegistry(context, territory, task))
    retention.delete_finished_jobs(context.db, territory.id, get_current_time() - JOB_LIFETIME)


def _maintain_territory(context: AppContext, territory: Territory) -> None:
    """Record a failure as a job, which raises an alert, and also the success that clears it."""
    db = context.db
    job = Job(
        id=uuid4().hex,
        territory_id=territory.id,
        operation=Operation.MAINTAIN,
        arguments={},
        status="done",
        progress=1.0,
        message={},
    )
    with scope.use_scope(job_id=job.id):
        try:
            apply_retention(context, territory)
            compact_partitions(context, territory)
        except Exception as exception:  # noqa: BLE001
            error = convert_exception(job, exception)
            logger.warning("Maintenance of territory %d failed: %s", territory.id, error)
            job.status = "failed"
            job.message = error.text.get_translations()
            job.result = serialize_error(error)
    since = get_current_time() - JOB_LIFETIME
    last_jobs = jobs.list_recent_jobs(db, territory.id, Operation.MAINTAIN, since)[:1]
    if any(item.status == "failed" for item in (job, *last_jobs)):
        jobs.add_job(db, job)


def run_maintenance(context: AppContext) -> None:
    """Apply retention to every territory, and compact what an undo or an upgrade has left."""
    for territory in territories.list_territories(context.db):
        _maintain_territory(context, territory)
