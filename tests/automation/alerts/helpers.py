"""Helpers of the alert tests."""

from datetime import timedelta

import pandas as pd

from app.automation.alerts import channels, delivery, service
from app.automation.alerts.conditions import AlertKey, Condition, Findings, Rule
from app.automation.alerts.evaluation import RULES, evaluate_territory
from app.automation.alerts.schemas import AlertType, ChannelCreate, Severity
from app.core.clock import get_current_time, get_local_time, use_fixed_time
from app.db import channels as channel_queries
from app.i18n import LazyText

UNSET_VARIABLE = "GALEGRID_TEST_UNSET_URL"


def evaluate(driver, *rules):
    """Evaluate `rules`, by default all, and return the open alerts as the API lists them."""
    evaluate_territory(driver.context, driver.territory.id, rules or RULES)
    return list_alerts(driver)


def list_alerts(driver, *, cleared=False):
    records = service.list_alerts(driver.context.db, driver.territory.id, cleared=cleared)
    return list(map(service.describe_alert, records))


def get_severities(alerts):
    return {alert.subject: alert.severity for alert in alerts}


def create_condition(subject="B1", severity=Severity.WARNING, **fields):
    message = LazyText("Remove {name}?", name=subject)
    return Condition(AlertKey(AlertType.OVERLOAD, subject), severity, message, "/load", **fields)


def apply_findings(driver, *active, **fields):
    """Evaluate a rule that finds the `active` conditions."""
    return evaluate(driver, Rule((AlertType.OVERLOAD,), lambda _input: Findings(active, **fields)))


def add_channel(driver, name="Mail", url_variable=UNSET_VARIABLE, **fields):
    request = ChannelCreate(name=name, url_variable=url_variable, **fields)
    return channels.add_channel(driver.context, driver.territory, request)


def list_events(driver, channel):
    """Return the `(subject, event)` of each outbox entry of `channel`."""
    events = channel_queries.list_pending_events(driver.context.db, channel.id)
    return [(alert.subject, entry.event) for entry, alert in events]


def deliver(driver):
    """Attempt each due delivery, and return the number of attempts."""
    threads = delivery.start_deliveries(driver.context)
    for thread in threads:
        thread.join()
    return len(threads)


def advance_clock(**duration):
    return use_fixed_time(get_current_time() + timedelta(**duration))


def import_limits(driver, **limits_mw):
    driver.import_file("buses", pd.DataFrame(limits_mw.items(), columns=["series_id", "limit_mw"]))


def build_readings(territory, age=timedelta(), **loads_mw):
    """Return four 15-minute readings of each series, the last of them `age` before now."""
    end = pd.Timestamp(get_local_time(territory.timezone) - age).floor("15min")
    rows = [
        (series_id, time, load_mw)
        for series_id, load_mw in loads_mw.items()
        for time in pd.date_range(end=end, periods=4, freq="15min")
    ]
    return pd.DataFrame(rows, columns=["series_id", "time", "load_mw"])


def import_readings(driver, age=timedelta(), **loads_mw):
    return driver.import_file("load", build_readings(driver.territory, age, **loads_mw), yes=True)
