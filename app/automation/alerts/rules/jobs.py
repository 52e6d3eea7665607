"""A job or a scheduled backup has failed, and no later one with the same purpose has succeeded."""

from datetime import timedelta

from app.automation.alerts.conditions import (
    AlertKey,
    Condition,
    Findings,
    Rule,
    RuleInput,
    StoredText,
)
from app.automation.alerts.schemas import AlertType, Severity
from app.automation.backups import find_backup_failure
from app.core.clock import get_current_time
from app.core.scope import SYSTEM_AUTHOR
from app.db.job_outcomes import list_jobs_by_status
from app.db.tables import Job, Operation
from app.i18n import JoinedText, LazyText
from app.services.job_handlers import ImportArguments, TaskArguments

FAILURE_LIFETIME = timedelta(days=3)
"""A failure that has not recurred for this long is cleared."""
SYSTEM_ERROR_CODES = frozenset({"disk", "internal", "interrupted", "no_database"})
MISSING_DATA_CODES = frozenset(
    {"little_history", "no_areas", "no_history", "no_load", "no_outages", "no_wind"}
)
"""The errors of a territory that does not have enough data for a forecast yet."""
OPERATION_LABELS: dict[str, LazyText] = {
    Operation.IMPORT: LazyText("Import"),
    Operation.TRAIN: LazyText("Training"),
    Operation.PREDICT: LazyText("Forecast"),
    Operation.BACKTEST: LazyText("Backtest"),
    Operation.EXPLAIN: LazyText("Explanation"),
    Operation.MAINTAIN: LazyText("Retention and compaction"),
}
OPERATIONS_WITHOUT_TASK = (Operation.EXPLAIN, Operation.MAINTAIN)


def find_failures(rule_input: RuleInput) -> Findings:
    conditions = _list_failed_jobs(rule_input)
    if failure := find_backup_failure(rule_input.context.db):
        key = AlertKey(AlertType.FAILED_JOB, "backup")
        link = rule_input.build_link("/")
        conditions.append(Condition(key, Severity.WARNING, StoredText(failure.message), link))
    return Findings(conditions)


def _list_failed_jobs(rule_input: RuleInput) -> list[Condition]:
    db = rule_input.context.db
    territory_id = rule_input.territory.id
    failures = list_jobs_by_status(
        db, territory_id, "failed", get_current_time() - FAILURE_LIFETIME
    )
    if not failures:
        return []
    successes = list_jobs_by_status(db, territory_id, "done", failures[0].created_at)
    success_times = {_get_key(job): job.created_at for job in successes}
    return [
        _create_condition(rule_input, job)
        for job in failures
        if job.created_at >= success_times.get(_get_key(job), job.created_at)
    ]


def _get_key(job: Job) -> AlertKey:
    """Return a key whose subject is the task or the kind of file."""
    if job.operation in OPERATIONS_WITHOUT_TASK:
        return AlertKey(AlertType.FAILED_JOB, job.operation)
    if job.operation == Operation.IMPORT:
        file_type = ImportArguments.model_validate(job.arguments).file_type
        return AlertKey(AlertType.FAILED_JOB, file_type, job.operation)
    arguments = TaskArguments.model_validate(job.arguments)
    options = (arguments.options.get(name) or "" for name in ("method", "subject"))
    return AlertKey(AlertType.FAILED_JOB, arguments.task, " ".join([job.operation, *options]))


def _get_severity(job: Job) -> Severity:
    """Return a warning for a failure that no user has seen, or that no user's input caused."""
    code = (job.result or {}).get("code")
    is_unattended = job.author == SYSTEM_AUTHOR and code not in MISSING_DATA_CODES
    return Severity.WARNING if is_unattended or code in SYSTEM_ERROR_CODES else Severity.INFO


def _create_condition(rule_input: RuleInput, job: Job) -> Condition:
    context = rule_input.context
    key = _get_key(job)
    labels: list[LazyText | str] = [OPERATION_LABELS[job.operation]]
    link = rule_input.build_link("/")
    if job.operation == Operation.IMPORT:
        # A batch of files has no single type.
        labels += [item.label for item in context.file_types if item.name == key.subject]
        link = rule_input.build_link("/data")
    elif job.operation not in OPERATIONS_WITHOUT_TASK:
        labels.append(context.get_task(key.subject).label)
        if subject := TaskArguments.model_validate(job.arguments).options.get("subject"):
            labels.append(subject)
        if job.operation != Operation.PREDICT:
            link = rule_input.build_link("/models", task=key.subject)
    text = LazyText(
        "A job failed ({job}). {reason}",
        job=JoinedText(labels, " · "),
        reason=StoredText(job.message),
    )
    return Condition(key, _get_severity(job), text, link)


RULE = Rule((AlertType.FAILED_JOB,), find_failures)
