"""A wind farm's forecast has a large ramp, or a risk of high-wind cut-out."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from app.automation.alerts.conditions import AlertKey, Condition, Findings, Rule, RuleInput
from app.automation.alerts.schemas import AlertType, Severity
from app.db.alert_tables import Alert
from app.i18n import LazyText
from app.services.current_forecast import get_current_forecast
from app.tasks.wind import events
from app.tasks.wind.batch import StepHorizons
from app.tasks.wind.events import CutOutRisk, Ramp
from app.tasks.wind.service import MAX_DATA_AGE, FarmView, get_fleet_view
from app.tasks.wind.task import WIND
from app.timeseries.wind_constants import DEFAULT_CUT_OUT_MS
from app.ui import formatting

MARGINAL_RAMP_FRACTION = 0.8
"""The deadband of a ramp begins at this fraction of its threshold."""
MARGINAL_WIND_MS = 2
SEVERE_RAMP_FRACTION = 2 * events.RAMP_FRACTION
MAX_RAMP_DELAY = timedelta(minutes=events.RAMP_MINUTES)
"""A ramp is the same event as an open alert until this long after the end that it first had."""


@dataclass(frozen=True)
class FarmConditions:
    """Converts one farm's events to conditions."""

    rule_input: RuleInput
    view: FarmView
    label: str

    @property
    def cut_out_ms(self) -> float:
        return float(np.nan_to_num(self.view.farm.cut_out_ms, nan=DEFAULT_CUT_OUT_MS))

    def list_active(self) -> list[Condition]:
        return [
            *(self._convert_ramp(ramp, 1) for ramp in self.view.list_upcoming_ramps()),
            *(self._convert_risk(risk, 0) for risk in self.view.list_upcoming_cut_out_risks()),
        ]

    def list_marginal(self, horizons: StepHorizons) -> list[Condition]:
        """Return the conditions that hold at the lower ends of the deadbands."""
        farm = self.view.farm
        relaxed_farm = replace(
            farm,
            capacity_kw=MARGINAL_RAMP_FRACTION * farm.capacity_kw,
            cut_out_ms=self.cut_out_ms - MARGINAL_WIND_MS,
        )
        table = self.view.table
        is_upcoming = (table["time"] >= self.rule_input.now).to_numpy()
        power_kw = table["forecast"].to_numpy()[is_upcoming]
        ramps = events.find_ramps(relaxed_farm, horizons.target[is_upcoming], power_kw)
        risks = events.find_cut_out_risks(relaxed_farm, horizons)
        return [
            *(self._convert_ramp(ramp, MARGINAL_RAMP_FRACTION) for ramp in ramps),
            *(
                self._convert_risk(risk, MARGINAL_WIND_MS)
                for risk in events.drop_ended_events(risks, self.rule_input.now)
            ),
        ]

    def _convert_ramp(self, ramp: Ramp, threshold_factor: float) -> Condition:
        fraction = abs(ramp.change_kw) / self.view.farm.capacity_kw
        values = {
            **self._format_event(ramp),
            "power": formatting.format_amount(abs(ramp.change_kw) / 1000),
            "fraction": formatting.format_fraction(fraction),
        }
        if ramp.change_kw > 0:
            text = LazyText(
                "{farm}: output is forecast to rise by {power} MW ({fraction} of capacity) "
                "from {start} to {end}.",
                **values,
            )
        else:
            text = LazyText(
                "{farm}: output is forecast to fall by {power} MW ({fraction} of capacity) "
                "from {start} to {end}.",
                **values,
            )
        rank = int(fraction >= threshold_factor * SEVERE_RAMP_FRACTION)
        return self._create_condition(self._get_ramp_key(ramp), Severity.WARNING, text, rank)

    def _get_ramp_key(self, ramp: Ramp) -> AlertKey:
        """Return the key of the open alert on the same ramp, whose times change between runs."""
        direction = "rise" if ramp.change_kw > 0 else "fall"
        for alert in self.rule_input.list_open_alerts(AlertType.RAMP):
            alert_direction, _, end = alert.qualifier.partition(" ")
            is_ongoing = self.rule_input.now <= datetime.fromisoformat(end) + MAX_RAMP_DELAY
            if (alert.subject, alert_direction) == (ramp.series_id, direction) and is_ongoing:
                return AlertKey.from_alert(alert)
        return AlertKey(AlertType.RAMP, ramp.series_id, f"{direction} {ramp.end}")

    def _convert_risk(self, risk: CutOutRisk, margin_ms: float) -> Condition:
        text = LazyText(
            "{farm} may cut out from {start} to {end}: the wind is forecast to reach "
            "{wind:g} m/s, and the cut-out speed is {cut_out:g} m/s.",
            wind=risk.wind_ms,
            cut_out=self.cut_out_ms,
            **self._format_event(risk),
        )
        is_expected = risk.wind_ms + margin_ms >= self.cut_out_ms
        severity = Severity.CRITICAL if is_expected else Severity.WARNING
        return self._create_condition(AlertKey(AlertType.CUT_OUT, risk.series_id), severity, text)

    def _format_event(self, event: events.FarmEvent) -> dict[str, str]:
        return {
            "farm": self.label,
            "start": formatting.format_short_datetime(datetime.fromisoformat(event.start)),
            "end": formatting.format_short_datetime(datetime.fromisoformat(event.end)),
        }

    def _create_condition(
        self, key: AlertKey, severity: Severity, message: LazyText, rank: int = 0
    ) -> Condition:
        link = self.rule_input.build_link("/wind", series=key.subject)
        return Condition(key, severity, message, link, rank, self.rule_input.is_simulated)


def find_wind_events(rule_input: RuleInput) -> Findings:
    forecast = get_current_forecast(rule_input.context, rule_input.snapshot, WIND)
    if forecast.run is None:
        return Findings(is_stale=lambda _alert: forecast.has_inputs)
    fleet = get_fleet_view(rule_input.context, forecast.run)
    active = []
    marginal = []
    stale_ids = set(fleet.loaded_run.summary.skipped_series)
    for farm, _, horizons in fleet.loaded_run.forecast_input.dataset.features.iter_farms():
        if rule_input.now - farm.last_time > MAX_DATA_AGE:
            stale_ids.add(farm.name)
            continue
        view = FarmView(fleet.loaded_run, farm, rule_input.territory)
        conditions = FarmConditions(rule_input, view, fleet.labels[farm.name])
        active += conditions.list_active()
        marginal += conditions.list_marginal(horizons)

    def is_stale(alert: Alert) -> bool:
        return forecast.needs_refresh or alert.subject in stale_ids

    return Findings(active, marginal, is_stale)


RULE = Rule((AlertType.RAMP, AlertType.CUT_OUT), find_wind_events, (WIND.name,))
