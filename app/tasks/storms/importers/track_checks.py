"""Validation of one bulletin's fixes, and prompts for implausible ones."""

from datetime import timedelta

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.sphere import KM_PER_DEGREE
from app.cyclone.profile import compute_ten_minute_factor, estimate_wind_from_pressure
from app.cyclone.track import Track, wrap_longitude
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import MAX_STORM_DURATION, Storm

INTENSITY_COLUMNS = ("max_wind_ms", "pressure_hpa")
MAX_ISSUE_TIME_GAP = timedelta(days=5)
MAX_TRANSLATION_SPEED_KM_H = 150
MAX_PLAUSIBLE_WIND_MS = 95
MAX_TRACK_DISTANCE_KM = 2500
MAX_WIND_ESTIMATE_RATIO = 1.6
"""The limit on wind over its estimate from pressure. Knots read as m/s give a ratio of about 2."""
MAX_INFORMATIVE_PRESSURE_HPA = 995
"""At a higher pressure, the estimate of the wind is only used as an upper bound."""


def has_intensity(fixes: pd.DataFrame) -> bool:
    return bool(fixes.filter(INTENSITY_COLUMNS).notna().any(axis=None))


def check_motion(table: ParsedTable, fixes: pd.DataFrame, prompts: ImportPrompts) -> None:
    """Reject a track that is too long or incomplete, and prompt if it moves implausibly fast."""
    if fixes["time"].max() - fixes["time"].min() > MAX_STORM_DURATION:
        text = LazyText(
            "This track lasts over 60 days. Check the dates, or give each storm its name."
        )
        raise AppError("bad_track", table.prefix_location(text, fixes["time"].idxmax(), "time"))
    for _, cyclone in fixes.groupby(fixes.get("cyclone", np.zeros(len(fixes))), dropna=False):
        if len(cyclone) < 2 or not has_intensity(cyclone):
            text = LazyText("A track needs two fixes or more, and a wind or a pressure.")
            raise AppError("bad_track", table.prefix_location(text, cyclone.index[0], "time"))
        east_deg = wrap_longitude(cyclone["lon"].diff()) * np.cos(np.radians(cyclone["lat"]))
        distance_km = pd.Series(np.hypot(east_deg, cyclone["lat"].diff())) * KM_PER_DEGREE
        speed_km_h = distance_km / (cyclone["time"].diff().dt.total_seconds() / 3600).clip(lower=1)
        if speed_km_h.max() > MAX_TRANSLATION_SPEED_KM_H:
            text = LazyText(
                "The storm would move at {speed:,.0f} km/h to get here. "
                "Check the time and position.",
                speed=speed_km_h.max(),
            )
            prompts.confirm("jump", table.prefix_location(text, speed_km_h.idxmax(), "lon"))


def check_intensity(table: ParsedTable, fixes: pd.DataFrame, prompts: ImportPrompts) -> None:
    intensity = fixes.reindex(columns=list(INTENSITY_COLUMNS))
    wind = intensity["max_wind_ms"]
    pressure = intensity["pressure_hpa"]
    capped_pressure = pressure.clip(upper=MAX_INFORMATIVE_PRESSURE_HPA)
    averaging_min = fixes.reindex(columns=["wind_averaging_min"]).fillna(10).to_numpy(float)[:, 0]
    ten_minute_wind = wind * compute_ten_minute_factor(averaging_min)
    ratios = (ten_minute_wind / estimate_wind_from_pressure(capped_pressure.to_numpy())).dropna()
    deep_ratios = ratios[pressure < MAX_INFORMATIVE_PRESSURE_HPA]
    ratio = 0.0
    if len(deep_ratios):
        ratio = deep_ratios.median()
    elif len(ratios) and table.is_unit_assumed("max_wind_ms"):
        ratio = ratios.max()
    if wind.max() > MAX_PLAUSIBLE_WIND_MS or ratio > MAX_WIND_ESTIMATE_RATIO:
        text = LazyText(
            "{value:.0f} m/s is too strong for this storm. Is it in knots or km/h?",
            value=wind.max(),
        )
        prompts.confirm("strong_track", table.prefix_location(text, wind.idxmax(), "max_wind_ms"))


def check_issue_time(table: ParsedTable, fixes: pd.DataFrame, prompts: ImportPrompts) -> None:
    """Prompt if the issue time is far from every fix, which would misorder the bulletins."""
    if "issue_time" not in fixes:
        return
    if (fixes["time"] - fixes["issue_time"]).abs().min() > MAX_ISSUE_TIME_GAP:
        text = LazyText(
            "The issue time, {time:%Y-%m-%d %H:%M}, is days away from every fix. Check its date.",
            time=fixes["issue_time"].iloc[0],
        )
        prompts.confirm("far_issue_time", table.prefix_location(text))


def check_reused_name(
    table: ParsedTable, storm: Storm, fixes: pd.DataFrame, prompts: ImportPrompts
) -> None:
    if not storm.tracks:
        return
    stored_start = pd.Timestamp(storm.tracks[-1].get_metadata(TrackMetadata).start_time)
    if abs(stored_start - fixes["time"].min()) > MAX_STORM_DURATION:
        text = LazyText(
            "{storm} already has a track here, from another season. "
            "If this is a new storm, add the year to its name.",
            storm=storm.name,
        )
        prompts.confirm("reused_name", table.prefix_location(text))


def check_distance(
    table: ParsedTable, fixes: pd.DataFrame, cells: pd.DataFrame, prompts: ImportPrompts
) -> None:
    track = Track.from_fixes(fixes)
    nearest_km = track.compute_distance_km(cells["lon"].median(), cells["lat"].median()).min()
    if nearest_km > MAX_TRACK_DISTANCE_KM:
        text = LazyText(
            "This track stays {km:,.0f} km from the territory. Check its position.", km=nearest_km
        )
        prompts.confirm("far_track", table.prefix_location(text, fixes.index[0], "lon"))
