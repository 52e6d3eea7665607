"""Large ramps and high-wind cut-out, the forecast events that a dispatcher is warned of."""

from datetime import datetime

import numpy as np

from app.core.schema import Schema
from app.core.types import FloatArray, IntArray
from app.tasks.wind.batch import StepHorizons
from app.tasks.wind.farm import Farm
from app.timeseries.day_arrays import DAY_MINUTES

# A large ramp changes the power by this fraction of capacity within this time.
RAMP_FRACTION = 0.3
RAMP_MINUTES = 240
RAMP_LEAD_MINUTES = DAY_MINUTES
"""A later ramp is too uncertain to report, and could hide an earlier one."""
CUT_OUT_RANGE_MS = 4
"""A farm's turbines stop one by one over this range of forecast wind above the cut-out speed."""
WIND_UNCERTAINTY_MS = 4
"""The assumed error of a wind speed forecast near cut-out."""


class FarmEvent(Schema):
    """A period at one farm. `start` and `end` are local times, as `YYYY-MM-DD HH:MM:SS`."""

    series_id: str
    start: str
    end: str


class Ramp(FarmEvent):
    change_kw: float
    """Negative for a fall."""


class CutOutRisk(FarmEvent):
    wind_ms: float
    """The highest forecast wind speed in the period."""


def compute_operating_fraction(
    farm: Farm, horizons: StepHorizons, wind_offset_ms: float = 0
) -> FloatArray:
    """Return the fraction of `farm` not cut out at the forecast wind plus `wind_offset_ms`.

    This is a fixed rule, so it applies even if the history contains no cut-out.
    """
    if farm.wind_forecast is None:
        return np.ones(len(horizons))
    cut_out_ms = farm.cut_out_speed_ms
    wind_ms = np.nan_to_num(farm.wind_forecast.lookup(horizons.target, horizons.origin))
    wind_ms = np.where(horizons.withheld, 0, wind_ms) + wind_offset_ms
    return np.asarray(np.interp(wind_ms, (cut_out_ms, cut_out_ms + CUT_OUT_RANGE_MS), (1, 0)))


def drop_ended_events[Event: FarmEvent](events: list[Event], time: datetime) -> list[Event]:
    """Return the `events` that have not ended before the local `time`."""
    return [event for event in events if datetime.fromisoformat(event.end) >= time]


def find_ramps(farm: Farm, steps: IntArray, power_kw: FloatArray) -> list[Ramp]:
    """Return the largest rise and the largest fall of `power_kw` at `steps`, if they are large."""
    step_count = np.count_nonzero(steps <= farm.last_step + farm.count_steps(RAMP_LEAD_MINUTES))
    starts, ends = np.triu_indices(int(step_count), 1)
    is_in_window = steps[ends] - steps[starts] <= farm.count_steps(RAMP_MINUTES)
    starts = starts[is_in_window]
    ends = ends[is_in_window]
    ramps = []
    for sign in (1, -1):
        changes = sign * (power_kw[ends] - power_kw[starts])
        if changes.max(initial=0) >= RAMP_FRACTION * farm.capacity_kw:
            # Take the shortest period with 95% of the change, to exclude a flat start or end.
            best = np.where(changes >= 0.95 * changes.max(), ends - starts, len(steps)).argmin()
            ramp = Ramp(
                series_id=farm.name,
                start=_format_step(farm, steps[starts[best]]),
                end=_format_step(farm, steps[ends[best]]),
                change_kw=round(sign * changes[best], 1),
            )
            ramps.append(ramp)
    return sorted(ramps, key=lambda ramp: ramp.start)


def find_cut_out_risks(farm: Farm, horizons: StepHorizons) -> list[CutOutRisk]:
    """Return the period, if any, in which the wind may exceed the cut-out speed."""
    wind_ms = np.zeros(len(horizons))
    is_stopped = np.zeros(len(horizons), bool)
    if farm.storm_wind:
        wind_ms, is_stopped = farm.storm_wind.lookup(horizons.target, horizons.origin)
    if farm.wind_forecast:
        weather_ms = farm.wind_forecast.lookup(horizons.target, horizons.origin)
        wind_ms = np.fmax(wind_ms, weather_ms)
    at_risk = horizons[is_stopped | (wind_ms + WIND_UNCERTAINTY_MS > farm.cut_out_speed_ms)]
    if not len(at_risk):
        return []
    risk = CutOutRisk(
        series_id=farm.name,
        start=_format_step(farm, at_risk.target[0]),
        end=_format_step(farm, at_risk.target[-1]),
        wind_ms=round(wind_ms.max(), 1),
    )
    return [risk]


def _format_step(farm: Farm, step: int) -> str:
    return str(farm.to_times(step)).replace("T", " ")
