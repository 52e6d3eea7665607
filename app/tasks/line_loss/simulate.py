"""Simulated transformer areas, for the demo, tests and benchmarks. All values are synthetic."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.types import FloatArray

COUNTY_AREA_COUNT = 1446
OFFICES = (
    "徐城 Xucheng",
    "海安 Hai'an",
    "迈陈 Maichen",
    "曲界 Qujie",
    "龙塘 Longtang",
    "前山 Qianshan",
)
FAULT_PROBABILITY = 0.04
UNREAD_PROBABILITY = 0.005
AREAS_PER_FEEDER = 30


@dataclass(frozen=True)
class Simulation:
    """Rural and urban areas whose loss follows from their lines and load, a few with a fault."""

    area_count: int = COUNTY_AREA_COUNT
    seed: int = 0

    @cached_property
    def ground_truth(self) -> pd.DataFrame:
        """Each area's features, its `technical_pct` loss and the `fault_pct` added to it."""
        rng = np.random.default_rng(self.seed)
        area_count = self.area_count

        def sample_lognormal(median: FloatArray | float, sigma: float) -> FloatArray:
            return np.asarray(median * rng.lognormal(0, sigma, area_count))

        is_rural = rng.random(area_count) < 0.55
        meter_count = sample_lognormal(np.where(is_rural, 55.0, 150.0), 0.5).round().clip(5)
        power_kw = meter_count * sample_lognormal(np.where(is_rural, 0.45, 0.8), 0.3)
        radius_km = sample_lognormal(np.where(is_rural, 0.55, 0.22), 0.35)
        section_mm2 = np.where(
            is_rural,
            rng.choice([35, 50, 70, 95], area_count),
            rng.choice([95, 150, 185, 240], area_count),
        )
        line_count = np.clip(np.round(power_kw / 35), 1, 4)
        power_factor = rng.uniform(0.86, 0.99, area_count)
        imbalance_pct = rng.beta(2, 5, area_count) * 100
        voltage_drop_pct = sample_lognormal(
            11 * power_kw / line_count * radius_km / section_mm2 / power_factor, 0.15
        )
        conductor_loss_pct = sample_lognormal(
            0.85 * voltage_drop_pct / power_factor * (1 + (imbalance_pct / 100) ** 2), 0.1
        )
        fault_pct = rng.uniform(4, 14, area_count) * rng.choice([1, 1, -1], area_count)
        has_fault = rng.random(area_count) < FAULT_PROBABILITY
        feeder_indices = np.arange(area_count) // AREAS_PER_FEEDER
        id_width = len(str(area_count))
        columns = {
            "transformer_id": [f"T{index + 1:0{id_width}}" for index in range(area_count)],
            "office": np.take(OFFICES, feeder_indices, mode="wrap"),
            "feeder": [f"F{index + 1:02}" for index in feeder_indices],
            "power_factor": power_factor,
            "meter_count": meter_count,
            "line_length_km": radius_km * line_count * sample_lognormal(2.4, 0.25),
            "mean_load_rate_pct": sample_lognormal(22 * (power_kw / 45) ** 0.15, 0.3),
            "main_section_mm2": section_mm2,
            "supplied_power_kw": power_kw,
            "feeder_count": line_count,
            "supply_radius_km": radius_km,
            "phase_imbalance_pct": imbalance_pct,
            "voltage_drop_pct": voltage_drop_pct,
            "technical_pct": 0.15 * meter_count / power_kw + conductor_loss_pct,
            "fault_pct": np.where(has_fault, fault_pct, 0),
        }
        return pd.DataFrame(columns).round(3)

    def build_single_period(self) -> pd.DataFrame:
        """Return the contents of a `losses` file with one undated row per area."""
        return self._add_energies(self.ground_truth, stream=1)

    def build_daily_periods(self, last_day: date, day_count: int) -> pd.DataFrame:
        """Return the contents of a `losses` file with `day_count` daily rows per area.

        Each fault starts on a random day. A few areas also have a single abnormal day, or no
        reading in the last four days.
        """
        rng = np.random.default_rng([self.seed, 2])
        areas = self.ground_truth
        rows = areas.loc[areas.index.repeat(day_count)].reset_index(drop=True)
        day_index = np.tile(np.arange(day_count), self.area_count)
        onset = rng.integers(-day_count // 2, day_count - 3, self.area_count).repeat(day_count)
        rows.loc[day_index < onset, "fault_pct"] = 0
        rows.loc[rng.random(len(rows)) < 0.002, "fault_pct"] += 15
        age = (day_count - 1 - day_index) * np.timedelta64(1, "D")
        rows.insert(1, "time", np.datetime64(last_day) - age)
        rows = self._add_energies(rows, stream=3)
        is_unread = (rng.random(self.area_count) < UNREAD_PROBABILITY).repeat(day_count)
        return rows.assign(sold_kwh=rows["sold_kwh"].mask(is_unread & (day_index >= day_count - 4)))

    def _add_energies(self, rows: pd.DataFrame, stream: int) -> pd.DataFrame:
        """Replace the true loss rates with noisy daily energies, from random number `stream`."""
        rng = np.random.default_rng([self.seed, stream])
        supplied_kwh = 24 * rows["supplied_power_kw"] * rng.lognormal(0, 0.04, len(rows))
        rate_pct = rows["technical_pct"] * rng.lognormal(0, 0.04, len(rows)) + rows["fault_pct"]
        return rows.drop(columns=["technical_pct", "fault_pct"]).assign(
            supplied_kwh=supplied_kwh.round(1),
            sold_kwh=(supplied_kwh * (1 - rate_pct / 100)).round(1),
        )
