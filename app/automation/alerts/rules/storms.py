"""A storm's response level changes, or a critical site is out."""

from datetime import timedelta

import pandas as pd

from app.automation.alerts.conditions import AlertKey, Condition, Findings, Rule, RuleInput
from app.automation.alerts.schemas import AlertType, Severity
from app.db.alert_tables import Alert
from app.i18n import LazyText
from app.tasks.outage.task import OUTAGE
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.counted_sites import read_counted_sites
from app.tasks.situation.live_view import SITE_OUT_RATE
from app.tasks.situation.phase import Phase
from app.tasks.situation.status import StormStatus
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import SITES, StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.storm import Storm
from app.ui import formatting

MAX_STORM_DATA_AGE = timedelta(hours=24)
MAX_COUNT_AGE = timedelta(hours=6)
MARGINAL_FRACTION = 0.8
"""The deadband of an outage rate begins at this fraction of its threshold."""
CRITICAL_LEVELS = ("I", "II")


def _has_recent_data(rule_input: RuleInput, storm: Storm) -> bool:
    """Return whether the newest count or bulletin of `storm` is dated near the current time."""
    times = storm.issue_times
    if storm.count_summary:
        times.append(storm.count_summary.last_time)
    if not times:  # The weather states no issue time.
        territory = rule_input.territory
        times = [formatting.to_local_time(item.import_time, territory) for item in storm.weather]
    return bool(times) and abs(rule_input.now - max(times)) <= MAX_STORM_DATA_AGE


def _list_open_storms(rule_input: RuleInput, alert_type: AlertType) -> list[StormStatus]:
    """Return the storms that are not closed, and have recent data or an open `alert_type`."""
    repository = StormRepository(rule_input.snapshot)
    if not repository.has_cells:
        return []
    subjects = {alert.subject for alert in rule_input.list_open_alerts(alert_type)}
    statuses = [
        StormStatus(rule_input.context, repository, storm)
        for storm in repository.storms
        if storm.name in subjects or _has_recent_data(rule_input, storm)
    ]
    return [status for status in statuses if status.phase is not Phase.CLOSED]


def find_response_levels(rule_input: RuleInput) -> Findings:
    levels = ResponseLevels.from_territory(rule_input.territory)
    active = []
    marginal = []
    stale_storms = set()
    for status in _list_open_storms(rule_input, AlertType.RESPONSE_LEVEL):
        is_recent = _has_recent_data(rule_input, status.storm)
        if not is_recent or _is_awaiting_forecast(status):
            stale_storms.add(status.storm.name)
        if not is_recent:
            continue
        share = status.response_share
        values = {"storm": status.storm.name, "rate": formatting.format_percentage(100 * share)}
        if level := status.response_level:
            text = LazyText(
                "{storm}: the suggested response level is {level}, "
                "at a peak outage rate of {rate}.",
                level=level,
                **values,
            )
            active.append(_create_level_condition(rule_input, status, level, text))
        if level := levels.get_level(share / MARGINAL_FRACTION):
            text = LazyText(
                "{storm}: the peak outage rate of {rate} is just under response level {level}.",
                level=level,
                **values,
            )
            marginal.append(_create_level_condition(rule_input, status, level, text))
    return Findings(active, marginal, lambda alert: alert.subject in stale_storms)


def _is_awaiting_forecast(status: StormStatus) -> bool:
    """Return whether the forecast behind the storm's response level is missing or stale."""
    if status.is_live:
        return status.phase is Phase.UNDER_WAY and status.restoration.needs_refresh
    return bool(status.storm.bulletins) and status.outage.needs_refresh


def _create_level_condition(
    rule_input: RuleInput, status: StormStatus, level: str, message: LazyText
) -> Condition:
    return Condition(
        AlertKey(AlertType.RESPONSE_LEVEL, status.storm.name),
        Severity.CRITICAL if level in CRITICAL_LEVELS else Severity.WARNING,
        message,
        rule_input.build_link("/storms", storm=status.storm.name),
        rank=ResponseLevels.NAMES[::-1].index(level),
        is_simulated=rule_input.is_simulated,
    )


def find_sites_out(rule_input: RuleInput) -> Findings:
    """Find the sites that are out by the latest counts, without waiting for a forecast."""
    if not rule_input.snapshot.list_partitions(SITES):
        return Findings()
    active: list[Condition] = []
    marginal: list[Condition] = []
    stale_keys = set()
    for status in _list_open_storms(rule_input, AlertType.SITE_OUT):
        if not status.totals:
            continue
        storm = status.storm.name
        for site in _read_site_rates(status).to_dict("records"):
            key = AlertKey(AlertType.SITE_OUT, storm, site["name"])
            if not site["counted_at"] >= rule_input.now - MAX_COUNT_AGE:  # NaT compares as False.
                stale_keys.add(key)
            elif site["outage_rate"] >= MARGINAL_FRACTION * SITE_OUT_RATE:
                text = LazyText(
                    "{site} is probably without power: {rate} of the customers in its cell were "
                    "out at {time} ({storm}).",
                    site=site["name"],
                    rate=formatting.format_fraction(site["outage_rate"]),
                    time=formatting.format_short_datetime(site["counted_at"]),
                    storm=storm,
                )
                link = rule_input.build_link("/storms", storm=storm)
                conditions = active if site["outage_rate"] >= SITE_OUT_RATE else marginal
                conditions.append(
                    Condition(key, Severity.CRITICAL, text, link, 0, rule_input.is_simulated)
                )

    def is_stale(alert: Alert) -> bool:
        return AlertKey.from_alert(alert) in stale_keys

    return Findings(active, marginal, is_stale)


def _read_site_rates(status: StormStatus) -> pd.DataFrame:
    """Return the cached result of `read_counted_sites`."""
    repository = status.repository
    partitions = (
        *repository.territory_partitions,
        *repository.snapshot.list_partitions(SITES),
        *status.storm.live_counts,
    )
    key = ("site alerts", status.storm.name, *(partition.id for partition in partitions))
    return status.context.caches.small.get(
        key, lambda: read_counted_sites(LiveCounts(repository, status.storm))
    )


LEVEL_RULE = Rule(
    (AlertType.RESPONSE_LEVEL,), find_response_levels, (OUTAGE.name, RESTORATION.name)
)
SITE_RULE = Rule((AlertType.SITE_OUT,), find_sites_out, (RESTORATION.name,))
