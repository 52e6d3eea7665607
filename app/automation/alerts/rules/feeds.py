"""A feed is silent, cannot read its source, or holds files that need a person."""

from collections.abc import Iterator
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
from app.automation.feeds.health import FeedHealth, list_feed_health
from app.core.clock import get_current_time
from app.i18n import LazyText
from app.ui.formatting import format_local_datetime

MIN_FAILURE_DURATION = timedelta(seconds=30)
"""A source that recovers within this time raises no alert."""


def find_feed_problems(rule_input: RuleInput) -> Findings:
    all_health = list_feed_health(rule_input.context, rule_input.territory.id)
    return Findings([item for health in all_health for item in _check_feed(rule_input, health)])


def _check_feed(rule_input: RuleInput, health: FeedHealth) -> Iterator[Condition]:
    name = health.feed.name
    link = rule_input.build_link("/data", view="feeds")
    failing_since = health.failing_since
    if (
        health.error
        and failing_since
        and get_current_time() - failing_since >= MIN_FAILURE_DURATION
    ):
        text = LazyText(
            "The feed “{name}” cannot read its source. {reason}",
            name=name,
            reason=StoredText(health.error),
        )
        yield Condition(AlertKey(AlertType.FAILED_FEED, name), Severity.WARNING, text, link)
    if health.held_count:
        text = LazyText(
            "The feed “{name}” holds files that could not be imported: {count:,}.",
            name=name,
            count=health.held_count,
        )
        key = AlertKey(AlertType.FAILED_FEED, name, "held")
        # The alert escalates when the count doubles, and not with every file.
        yield Condition(key, Severity.WARNING, text, link, rank=health.held_count.bit_length())
    if health.is_silent:
        since = health.last_data_at or health.feed.created_at
        text = LazyText(
            "The feed “{name}” has imported no data since {time}.",
            name=name,
            time=format_local_datetime(since, rule_input.territory),
        )
        yield Condition(AlertKey(AlertType.SILENT_FEED, name), Severity.WARNING, text, link)


RULE = Rule((AlertType.SILENT_FEED, AlertType.FAILED_FEED), find_feed_problems)
