"""Runs the rules on a territory, and stores the changes to its alerts exactly once."""

import logging
from collections.abc import Sequence

from app.automation.alerts.conditions import AlertKey, Condition, Findings, Rule, RuleInput
from app.automation.alerts.lifecycle import reconcile_alerts
from app.automation.alerts.rules import feeds, jobs, line_loss, load, storms, wind
from app.automation.alerts.schemas import AlertType, Severity
from app.db import alerts, territories
from app.db.alert_tables import Alert
from app.db.database import DatabaseUnavailableError
from app.i18n import LazyText
from app.services.context import AppContext

logger = logging.getLogger(__name__)

RULES = (
    load.RULE,
    storms.LEVEL_RULE,
    storms.SITE_RULE,
    wind.RULE,
    line_loss.RULE,
    feeds.RULE,
    jobs.RULE,
)
"""The rules that workers evaluate. The server evaluates the one on workers."""
MAX_ATTEMPTS = 5
RULE_ERROR_QUALIFIER = "rule"


def evaluate_territory(
    context: AppContext, territory_id: int, rules: Sequence[Rule] = RULES
) -> None:
    """Bring the territory's alerts up to date. Any number of processes may call this at once.

    If another writer stores its changes first, the rules run again on the result.
    """
    db = context.db
    for _ in range(MAX_ATTEMPTS):
        revision = alerts.get_revision(db, territory_id)
        territory = territories.get_territory(db, territory_id)
        rule_input = RuleInput(context, territory, alerts.list_open_alerts(db, territory_id))
        changes = alerts.AlertChanges()
        for rule in rules:
            rule_alerts = [alert for alert in rule_input.open_alerts if _is_owner(rule, alert)]
            reconcile_alerts(territory_id, rule_alerts, _run_rule(rule, rule_input), changes)
        if not changes.alerts or alerts.store_changes(db, territory_id, revision, changes):
            return


def _get_error_key(rule: Rule) -> AlertKey:
    return AlertKey(AlertType.FAILED_JOB, rule.alert_types[0], RULE_ERROR_QUALIFIER)


def _is_owner(rule: Rule, alert: Alert) -> bool:
    key = AlertKey.from_alert(alert)
    if (key.alert_type, key.qualifier) == (AlertType.FAILED_JOB, RULE_ERROR_QUALIFIER):
        return key == _get_error_key(rule)
    return key.alert_type in rule.alert_types


def _run_rule(rule: Rule, rule_input: RuleInput) -> Findings:
    """Return the findings of `rule`. If it raises, that is an alert, and its alerts are stale."""
    try:
        return rule.find_conditions(rule_input)
    except DatabaseUnavailableError:
        raise
    except Exception:
        key = _get_error_key(rule)
        if key not in map(AlertKey.from_alert, rule_input.open_alerts):
            logger.exception(
                "The %s rule failed in territory %d", key.subject, rule_input.territory.id
            )
        text = LazyText(
            "The check for “{type}” alerts failed. The server's log has the details.",
            type=rule.alert_types[0].label,
        )
        condition = Condition(key, Severity.WARNING, text, rule_input.build_link("/"))
        return Findings([condition], is_stale=lambda _alert: True)
