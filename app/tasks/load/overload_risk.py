"""When, for how long and with what probability each bus exceeds its limit."""

from datetime import timedelta

import numpy as np
import pandas as pd

from app.tasks.load.intervals import compute_exceedance_probability
from app.tasks.load.schemas import OverloadStatus
from app.tasks.load.series import MAX_LAG_DAYS
from app.timeseries.cleaning import MAX_READING_RATIO

LIKELY_THRESHOLD = 0.5
POSSIBLE_THRESHOLD = 0.1
MAX_READING_AGE = timedelta(hours=2)
"""A series' last reading is current if it is at most this much older than the newest of all."""
RISK_COLUMNS = ["series_id", "time", "forecast", "limit_mw", "over_mw", "chance", "reverse"]


def compare_with_limits(
    table: pd.DataFrame, limits: pd.Series[float], *, reverse: bool
) -> pd.DataFrame:
    """Add `limit_mw`, the excess `over_mw` and its probability `chance` to a forecast `table`.

    `limits` is in MW by series id. With `reverse`, they limit the magnitude of negative flow.
    """
    sign = -1 if reverse else 1
    limit_mw = np.asarray(table["series_id"].map(limits.abs()), np.float64)
    flow_mw = sign * table["forecast"]
    half_width = table["high"] - table["forecast"]
    return table.assign(
        limit_mw=sign * limit_mw,
        over_mw=flow_mw - limit_mw,
        chance=compute_exceedance_probability(limit_mw, flow_mw.to_numpy(), half_width.to_numpy()),
        reverse=reverse,
    )


def compare_with_both_limits(table: pd.DataFrame, buses: pd.DataFrame) -> pd.DataFrame:
    """Return a forward row for each row of `table`, and a reverse row if it has that limit."""
    reverse_limits = buses["reverse_limit_mw"].dropna()
    reverse_rows = table[table["series_id"].isin(reverse_limits.index)]
    tables = [
        compare_with_limits(table, buses["limit_mw"], reverse=False),
        compare_with_limits(reverse_rows, reverse_limits, reverse=True),
    ]
    return pd.concat(tables, ignore_index=True)


def find_current_overloads(
    last_readings: pd.DataFrame, buses: pd.DataFrame, data_time: pd.Timestamp
) -> pd.DataFrame:
    """Return the current readings that exceed a limit, as rows with a probability of 1.

    Spike detection is not used, because it cannot tell a last reading's spike from a sudden
    overload. Only a reading over `MAX_READING_RATIO` times the limit is ignored.
    """
    rows = last_readings.assign(forecast=last_readings["load_mw"], high=last_readings["load_mw"])
    rows = compare_with_both_limits(rows, buses)
    is_current = rows["time"] >= max(data_time, rows["time"].max()) - MAX_READING_AGE
    is_spike = (rows["limit_mw"] != 0) & (rows["forecast"] / rows["limit_mw"] > MAX_READING_RATIO)
    return rows[is_current & (rows["over_mw"] > 0) & ~is_spike].assign(chance=1.0)


def find_data_times(peaks: pd.DataFrame, curves: pd.DataFrame) -> pd.Series[pd.Timestamp]:
    """Return the time at which each series' data ends, by series id."""
    tables = (peaks, curves[~curves["elapsed"]])
    start_times = pd.concat([table.groupby("series_id")["time"].min() for table in tables])
    data_times: pd.Series[pd.Timestamp] = start_times.groupby(level=0).max()
    return data_times


def _select_candidates(peak_rows: pd.DataFrame, curve_rows: pd.DataFrame) -> pd.DataFrame:
    """Return `peak_rows`, and the `curve_rows` that the peak of their day does not represent."""
    day_keys = pd.MultiIndex.from_arrays(
        [curve_rows["series_id"], curve_rows["time"].dt.normalize()]
    )
    peak_mw = peak_rows.set_index(["series_id", "time"])["forecast"].reindex(day_keys).to_numpy()
    is_represented = (curve_rows["forecast"] <= peak_mw) & ~curve_rows["reverse"]
    return pd.concat([peak_rows, curve_rows[~is_represented]], ignore_index=True)


def _find_first_crossings(
    peak_rows: pd.DataFrame, curve_rows: pd.DataFrame, overloads: pd.DataFrame
) -> pd.DataFrame:
    """Return the `first_crossing` and `duration_hours` of each series that exceeds a limit.

    If only a daily peak exceeds the limit on the first such day, the time is the start of that day
    and the duration is NaN.
    """
    columns = ["series_id", "time", "over_mw"]
    rows = pd.concat([overloads[columns], curve_rows[columns]], ignore_index=True)
    reading_times = overloads.set_index("series_id")["time"].reindex(rows["series_id"])
    rows = rows[~(rows["time"] < reading_times.to_numpy())]
    rows = rows.groupby(["series_id", "time"], as_index=False).max()
    starts = rows[rows["over_mw"] > 0].groupby("series_id")["time"].min()
    later_rows = rows[rows["time"] > starts.reindex(rows["series_id"]).to_numpy()]
    ends = later_rows[later_rows["over_mw"] <= 0].groupby("series_id")["time"].min()
    horizon_ends = rows.groupby("series_id")["time"].max().dt.normalize() + timedelta(days=1)
    duration = ends.combine_first(horizon_ends).reindex(starts.index) - starts
    timed = pd.DataFrame(
        {"first_crossing": starts, "duration_hours": duration.dt.total_seconds() / 3600}
    )
    peak_days = peak_rows[peak_rows["over_mw"] > 0].groupby("series_id")["time"].min()
    crossings = pd.concat([timed, peak_days.to_frame("first_crossing")])
    order = np.argsort(crossings["first_crossing"].dt.normalize().to_numpy(), kind="stable")
    crossings = crossings.iloc[order]
    return crossings[~crossings.index.duplicated()]


def _drop_past_peaks(peaks: pd.DataFrame, curves: pd.DataFrame, now: pd.Timestamp) -> pd.DataFrame:
    """Drop each peak of the day of `now` whose curve has its maximum before `now`."""
    today = now.normalize()
    rows = curves[curves["time"].dt.normalize() == today]
    maxima = rows.loc[rows.groupby("series_id")["forecast"].idxmax()]
    past_ids = maxima["series_id"][maxima["time"] < now]
    return peaks[~((peaks["time"] == today) & peaks["series_id"].isin(past_ids))]


def rank_overload_risks(
    peaks: pd.DataFrame | None,
    curves: pd.DataFrame | None,
    last_readings: pd.DataFrame,
    buses: pd.DataFrame,
    now: pd.Timestamp | None = None,
) -> pd.DataFrame:
    """Return one row per series, with the keys of `OverloadRiskRow`.

    Current overloads come first, then forecast crossings from the soonest, then the other series
    by probability. `last_readings` has the `series_id`, `time` and `load_mw` of each last reading.
    Forecast times before `now`, by default the start of the data's last day, have no risk.
    """
    primary = curves if peaks is None else peaks
    if primary is None:
        raise ValueError("peaks and curves are both None")
    peaks = primary.head(0) if peaks is None else peaks
    curves = primary.head(0) if curves is None else curves
    data_times = find_data_times(peaks, curves)
    today = data_times.max().normalize()
    now = max(now or today, today)
    overloads = find_current_overloads(last_readings, buses, data_times.max())
    overloads = overloads[overloads["series_id"].isin(data_times.index)]

    def clear_past_risks(rows: pd.DataFrame, start: pd.Timestamp) -> pd.DataFrame:
        # The duration of a current overload counts from its reading.
        is_past = (rows["time"] < start) & ~rows["series_id"].isin(overloads["series_id"])
        return rows.assign(**{name: rows[name].mask(is_past) for name in ("over_mw", "chance")})

    peak_rows = _drop_past_peaks(peaks[~peaks["elapsed"]], curves, now)
    peak_rows = compare_with_limits(peak_rows, buses["limit_mw"], reverse=False)
    peak_rows = clear_past_risks(peak_rows, now.normalize())
    curve_rows = clear_past_risks(compare_with_both_limits(curves[~curves["elapsed"]], buses), now)

    candidates = _select_candidates(peak_rows, curve_rows)
    candidates = candidates.sort_values(["chance", "over_mw", "forecast"], ascending=False)
    risks = pd.concat([overloads[RISK_COLUMNS], candidates[RISK_COLUMNS]], ignore_index=True)
    risks = risks.drop_duplicates("series_id")
    risks = risks.join(_find_first_crossings(peak_rows, curve_rows, overloads), on="series_id")
    is_over_now = risks["series_id"].isin(overloads["series_id"])
    conditions = {
        OverloadStatus.OVER_NOW: is_over_now,
        OverloadStatus.LIKELY: risks["chance"] >= LIKELY_THRESHOLD,
        OverloadStatus.POSSIBLE: risks["chance"] >= POSSIBLE_THRESHOLD,
        OverloadStatus.UNLIKELY: risks["chance"].notna(),
    }
    has_loading = risks["chance"].notna() & (risks["limit_mw"] != 0)
    risks = risks.assign(
        name=risks["series_id"].map(buses["name"]),
        status=np.select(list(conditions.values()), list(conditions), OverloadStatus.UNKNOWN),
        loading_pct=(100 * risks["forecast"] / risks["limit_mw"]).where(has_loading),
        data_time=data_times[risks["series_id"]].to_numpy(),
    )
    risks["lagging"] = risks["data_time"] < today - timedelta(days=MAX_LAG_DAYS)
    risks = risks.assign(is_over_now=is_over_now).sort_values(
        ["is_over_now", "first_crossing", "chance", "forecast"],
        ascending=[False, True, False, False],
    )
    return risks.drop(columns="is_over_now").reset_index(drop=True)
