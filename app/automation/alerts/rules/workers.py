"""A worker's heartbeat has stopped (warning), or no worker is running (critical)."""

from datetime import datetime, timedelta
from functools import partial

from app.automation.alerts.conditions import AlertKey, Condition, Findings, Rule, RuleInput
from app.automation.alerts.schemas import AlertType, Severity
from app.core.clock import get_current_time
from app.db import workers
from app.i18n import LazyText

DEAD_WORKER_TIMEOUT = workers.HEARTBEAT_TIMEOUT + timedelta(seconds=10)
"""The margin lets the server restart its own worker without an alert."""
ALL_WORKERS = "all"


def find_dead_workers(
    watched_since: datetime, required_at: datetime, rule_input: RuleInput
) -> Findings:
    """Find the workers whose heartbeat has stopped since `watched_since`.

    A worker that stopped earlier belongs to a previous deployment, unless it has an open alert.
    Until `required_at`, the absence of all workers is taken to be a start or a restart.
    """
    watch_duration = get_current_time() - watched_since
    ages = workers.read_heartbeat_ages(rule_input.context.db)
    dead_names = [name for name, age in ages.items() if age > DEAD_WORKER_TIMEOUT]
    open_subjects = {alert.subject for alert in rule_input.list_open_alerts(AlertType.DEAD_WORKER)}

    def create_condition(subject: str, severity: Severity, text: LazyText) -> Condition:
        key = AlertKey(AlertType.DEAD_WORKER, subject)
        return Condition(key, severity, text, rule_input.build_link("/"))

    def create_worker_condition(name: str) -> Condition:
        text = LazyText(
            "The worker {name} has stopped. The other workers take its jobs.", name=name
        )
        return create_condition(name, Severity.WARNING, text)

    has_live_worker = len(dead_names) < len(ages)
    conditions = [
        create_worker_condition(name)
        for name in dead_names
        if name in open_subjects or (has_live_worker and ages[name] < watch_duration)
    ]
    is_starting = get_current_time() < required_at and ALL_WORKERS not in open_subjects
    if not has_live_worker and not is_starting:
        text = LazyText(
            "No worker is running, so no feed is imported, no forecast is made, "
            "and no other alert is raised or cleared."
        )
        conditions.append(create_condition(ALL_WORKERS, Severity.CRITICAL, text))
    return Findings(conditions)


def create_rule(watched_since: datetime, required_at: datetime) -> Rule:
    return Rule((AlertType.DEAD_WORKER,), partial(find_dead_workers, watched_since, required_at))
