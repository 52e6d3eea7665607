"""A bus is over its limit at its latest reading (critical), or is likely to be (warning)."""

from collections.abc import Mapping
from dataclasses import dataclass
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
from app.i18n import JoinedText, LazyText
from app.tasks.load import overload_risk
from app.tasks.load.overload_risk import LIKELY_THRESHOLD, MAX_READING_AGE
from app.tasks.load.repository import BUSES, LOAD_READINGS, LoadRepository
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.load.task import LOAD, PEAK
from app.ui import formatting

MARGINAL_LOADING = 0.95
MARGINAL_PROBABILITY = 0.3
MAX_FORECAST_DATA_AGE = timedelta(days=2)
"""A series' forecast raises nothing once its readings are older than this."""

type Row = Mapping[Any, Any]
"""A row of `overload_risk.compare_with_limits`."""


@dataclass(frozen=True)
class ForecastRisks:
    rows: pd.DataFrame
    """The forecast rows with at least `MARGINAL_PROBABILITY`, with the `end` of their period."""
    data_times: pd.Series[pd.Timestamp]
    """The time at which each series' data ends."""


def find_overloads(rule_input: RuleInput) -> Findings:
    repository = LoadRepository(rule_input.snapshot)
    if not repository.list_partitions(BUSES):
        return Findings()
    buses = repository.buses.dropna(subset=["limit_mw", "reverse_limit_mw"], how="all")
    if buses.empty:
        return Findings()
    now = pd.Timestamp(rule_input.now)
    readings = repository.read_last_readings()
    overloads = overload_risk.find_current_overloads(readings, buses, now)
    flows = overload_risk.compare_with_both_limits(
        readings.assign(forecast=readings["load_mw"], high=readings["load_mw"]), buses
    )
    flows = flows[flows["time"] >= now - MAX_READING_AGE]
    is_marginal = flows["over_mw"].between((MARGINAL_LOADING - 1) * flows["limit_mw"].abs(), 0)
    # A reading over its limit that is no overload is a spike, and says nothing about the load.
    measured_ids = set(flows["series_id"]) - set(flows["series_id"][flows["over_mw"] > 0])

    forecasts = LatestLoadForecasts.load(rule_input.context, rule_input.territory)
    risks, forecast_ids = _find_upcoming_risks(forecasts, buses, now)
    is_forecast_current = not (forecasts.curve.stale_reason or forecasts.peak.stale_reason)
    names = buses["name"].to_dict()
    reading_times = readings.set_index("series_id")["time"].to_dict()
    ids_with_readings = set(repository.list_series_ids(LOAD_READINGS))

    def create_conditions(rows: pd.DataFrame, severity: Severity) -> list[Condition]:
        describe = _describe_reading if severity is Severity.CRITICAL else _describe_forecast
        return [
            Condition(
                AlertKey(AlertType.OVERLOAD, row["series_id"]),
                severity,
                describe(_label_bus(names[row["series_id"]], row), row),
                rule_input.build_link("/load", series=row["series_id"]),
                is_simulated=rule_input.is_simulated,
            )
            for row in rows.to_dict("records")
        ]

    def is_stale(alert: Alert) -> bool:
        series_id = alert.subject
        if series_id not in names:  # Its limit or its data has been removed.
            return False
        if alert.severity != Severity.CRITICAL:
            return not is_forecast_current or series_id not in forecast_ids
        # The reading behind the alert was at most `MAX_READING_AGE` old, unless it was undone.
        raised_at = formatting.to_local_time(alert.raised_at, rule_input.territory)
        is_undone = reading_times.get(series_id, now) < raised_at - MAX_READING_AGE
        return series_id in ids_with_readings and series_id not in measured_ids and not is_undone

    risks = risks[~risks["series_id"].isin(overloads["series_id"])]
    is_likely = risks["chance"] >= LIKELY_THRESHOLD
    return Findings(
        active=create_conditions(overloads, Severity.CRITICAL)
        + create_conditions(risks[is_likely], Severity.WARNING),
        marginal=create_conditions(flows[is_marginal], Severity.CRITICAL)
        + create_conditions(risks[~is_likely], Severity.WARNING),
        is_stale=is_stale,
    )


def _find_upcoming_risks(
    forecasts: LatestLoadForecasts, buses: pd.DataFrame, now: pd.Timestamp
) -> tuple[pd.DataFrame, set[str]]:
    """Return one row for each series at risk after `now`, and the series with a recent forecast.

    The row is the series' first likely overload or, if it has none, its highest risk.
    """
    if not forecasts.current_runs:
        return pd.DataFrame(columns=["series_id", "chance"]), set()
    snapshot = forecasts.snapshot
    key = (
        "overload alerts",
        tuple(run.id for run in forecasts.current_runs),
        tuple(partition.id for partition in snapshot.list_partitions(BUSES)),
        tuple((adjustment.id, adjustment.end) for adjustment in forecasts.issued.adjustments),
    )
    risks = forecasts.context.caches.small.get(key, lambda: _read_risks(forecasts, buses))
    recent_ids = set(risks.data_times.index[risks.data_times >= now - MAX_FORECAST_DATA_AGE])
    rows = risks.rows
    rows = rows[(rows["end"] > now) & rows["series_id"].isin(recent_ids & set(buses.index))]
    rows = rows.assign(capped_chance=rows["chance"].clip(upper=LIKELY_THRESHOLD))
    rows = rows.sort_values(["capped_chance", "end"], ascending=[False, True])
    return rows.drop_duplicates("series_id"), recent_ids


def _read_risks(forecasts: LatestLoadForecasts, buses: pd.DataFrame) -> ForecastRisks:
    tables = [forecasts.issued.read_table(run) for run in forecasts.current_runs]
    curves = tables[0] if forecasts.curve.run else tables[0].head(0)
    peaks = tables[-1] if forecasts.peak.run else tables[0].head(0)
    # A flow that is further from its limit than its interval's half-width has a chance under 10%.
    reach_mw = curves["forecast"].abs() + curves["high"] - curves["forecast"]
    min_limits = buses[["limit_mw", "reverse_limit_mw"]].abs().min(axis=1)
    is_near = reach_mw >= min_limits.reindex(curves["series_id"]).to_numpy()
    curve_rows = overload_risk.compare_with_both_limits(curves[is_near], buses)
    peak_rows = overload_risk.compare_with_limits(peaks, buses["limit_mw"], reverse=False)
    rows = pd.concat(
        [
            curve_rows.assign(end=curve_rows["time"], is_daily=False),
            peak_rows.assign(end=peak_rows["time"] + timedelta(days=1), is_daily=True),
        ],
        ignore_index=True,
    )
    rows = rows[~rows["elapsed"] & (rows["chance"] >= MARGINAL_PROBABILITY)]
    columns = [*overload_risk.RISK_COLUMNS, "end", "is_daily"]
    return ForecastRisks(rows[columns], overload_risk.find_data_times(peaks, curves))


def _label_bus(name: str, row: Row) -> LazyText | str:
    label = format_label(name, row["series_id"])
    return JoinedText([label, LazyText("(reverse)")]) if row["reverse"] else label


def _describe_reading(bus: LazyText | str, row: Row) -> LazyText:
    values = {
        "bus": bus,
        "load": formatting.format_amount(abs(row["forecast"])),
        "limit": formatting.format_amount(abs(row["limit_mw"])),
        "time": formatting.format_short_datetime(row["time"]),
    }
    if row["over_mw"] > 0:
        return LazyText("{bus} is over its limit of {limit} MW: {load} MW at {time}.", **values)
    return LazyText("{bus} is still near its limit of {limit} MW: {load} MW at {time}.", **values)


def _describe_forecast(bus: LazyText | str, row: Row) -> LazyText:
    time = row["time"]
    values = {
        "bus": bus,
        "load": formatting.format_amount(abs(row["forecast"])),
        "limit": formatting.format_amount(abs(row["limit_mw"])),
        "time": f"{time:%m-%d}" if row["is_daily"] else formatting.format_short_datetime(time),
    }
    if row["chance"] >= LIKELY_THRESHOLD:
        return LazyText(
            "{bus} is likely to exceed its limit of {limit} MW on {time} (forecast: {load} MW).",
            **values,
        )
    return LazyText(
        "{bus} may still exceed its limit of {limit} MW on {time} (forecast: {load} MW).", **values
    )


RULE = Rule((AlertType.OVERLOAD,), find_overloads, (LOAD.name, PEAK.name))
