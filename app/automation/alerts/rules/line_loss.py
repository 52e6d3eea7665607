"""A transformer area's loss rate has become abnormal."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import pandas as pd

from app.automation.alerts.conditions import (
    AlertKey,
    Condition,
    Findings,
    Rule,
    RuleInput,
    format_label,
)
from app.automation.alerts.schemas import AlertType, Severity
from app.db.alert_tables import Alert
from app.i18n import LazyText
from app.services.current_forecast import get_current_forecast
from app.tasks.line_loss import service
from app.tasks.line_loss.task import LOSS
from app.ui import formatting

MAX_REPORTING_DELAY = timedelta(days=7)
"""A period is recent until this long after the period that follows it has ended."""


def find_anomalies(rule_input: RuleInput) -> Findings:
    """Find the new anomalies. An alert stays open while its anomaly persists."""
    forecast = get_current_forecast(rule_input.context, rule_input.snapshot, LOSS)
    if forecast.run is None:
        return Findings(is_stale=lambda _alert: forecast.has_inputs)
    view = service.get_view(rule_input.context, forecast.run.id)
    areas = view.areas
    # Version 0.1.0 stored no `period`.
    periods = areas.get("period", pd.Series(pd.NaT, areas.index, "datetime64[s]"))
    cutoff = rule_input.now - 2 * _get_period_length(view) - MAX_REPORTING_DELAY
    open_ids = {alert.subject for alert in rule_input.list_open_alerts(AlertType.LOSS_ANOMALY)}
    is_open = areas["transformer_id"].isin(open_ids)
    # A file with several new periods can hold the start of an anomaly and its persistence.
    has_just_begun = (areas["since"] >= cutoff) & ~areas["from_the_start"]
    is_persistent = (areas["flagged"] == 1) & (is_open | has_just_begun)
    is_recent = periods >= cutoff
    anomalies = areas[is_recent & ((areas["finding"] == "new_anomaly") | is_persistent)]
    stale_ids = set(
        areas["transformer_id"][is_open & ~(is_recent & areas["loss_rate_pct"].notna())]
    )

    def is_stale(alert: Alert) -> bool:
        return forecast.needs_refresh or alert.subject in stale_ids

    conditions = [
        Condition(
            AlertKey(AlertType.LOSS_ANOMALY, area["transformer_id"]),
            Severity.WARNING,
            _describe_anomaly(area),
            rule_input.build_link("/loss", area=area["transformer_id"]),
            is_simulated=rule_input.is_simulated,
        )
        for area in anomalies.to_dict("records")
    ]
    return Findings(conditions, is_stale=is_stale)


def _get_period_length(view: service.LossView) -> timedelta:
    """Return the median time between periods, or one day if there is only one."""
    times = view.loaded_run.forecast_input.periods.rows["time"].dropna().drop_duplicates()
    if len(times) < 2:
        return timedelta(days=1)
    length: timedelta = times.sort_values().diff().median()
    return length


def _describe_anomaly(area: Mapping[Any, Any]) -> LazyText:
    label = format_label(area["label"], area["transformer_id"])
    if pd.isna(area["loss_rate_pct"]):
        return LazyText(
            "{area} has no loss rate for {day:%Y-%m-%d}: "
            "the supply is zero or a reading is missing.",
            area=label,
            day=area["period"],
        )
    return LazyText(
        "{area} has a loss rate of {rate} for {day:%Y-%m-%d}, where {expected} is expected.",
        area=label,
        rate=formatting.format_percentage(area["loss_rate_pct"]),
        expected=formatting.format_percentage(area["expected_loss_pct"]),
        day=area["period"],
    )


RULE = Rule((AlertType.LOSS_ANOMALY,), find_anomalies, (LOSS.name,))
