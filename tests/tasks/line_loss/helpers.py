"""Helpers that build simulated transformer areas."""

import pandas as pd

from app.tasks.line_loss.simulate import Simulation

AREA_COUNT = 500


def create_simulation(area_count=AREA_COUNT) -> Simulation:
    return Simulation(area_count)


def build_monthly_periods():
    """Return eight months of 150 areas. The `name` of five says how their last months differ."""
    simulation = create_simulation(150)
    truth = simulation.ground_truth
    areas = simulation.build_single_period().assign(name=truth["transformer_id"])
    healthy_rows = truth.index[(truth["fault_pct"] == 0) & truth["technical_pct"].between(1, 4)]
    names = ["high", "negative", "no supply", "no supply twice", "load growth"]
    areas.loc[healthy_rows[: len(names)], "name"] = names
    months = pd.date_range("2025-01-01", periods=8, freq="MS")
    table = pd.concat(areas.assign(time=month) for month in months).set_index(["name", "time"])
    for name, sold_fraction in [("high", 0.55), ("negative", 1.3)]:
        key = (name, months[-1])
        table.loc[key, "sold_kwh"] = sold_fraction * table.loc[key, "supplied_kwh"]
    for key in [(names[2], months[-1]), (names[3], months[-1]), (names[3], months[-2])]:
        table.loc[key, "supplied_kwh"] = 0
    table.loc[("load growth", months[-1]), ["supplied_power_kw", "voltage_drop_pct"]] *= 1.3
    return table.reset_index()


def replace_energies_with_rates(areas):
    """Return `areas` with `loss_rate_pct` instead of `supplied_kwh` and `sold_kwh`."""
    rates = (100 * (1 - areas["sold_kwh"] / areas["supplied_kwh"])).round(6)
    return areas.drop(columns=["supplied_kwh", "sold_kwh"]).assign(loss_rate_pct=rates)
