"""Training data: forecasts from several origins in each past storm, at a sample of segments.

A row is a *point*: one segment, forecast from one origin, at one later count. Its ids are:

- `case_id`: the storm and the origin.
- `curve_id`: the case and the segment.
- `area_id`: the case and a group of segments. One small cell tends to be wholly on or off, so
  errors are measured on groups.
- `patch_id` and `total_id`: that group, and the whole case, at one time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.cyclone.ensemble import MEMBER_COUNT, generate_z_scores
from app.cyclone.track import HOUR, Track
from app.modeling.estimator import Dataset
from app.services.task_data import ValidationSplit
from app.tasks.restoration.columns import FEATURE_NAMES
from app.tasks.restoration.features import BACKGROUND_SHARE
from app.tasks.restoration.storm_state import DAY, StormTimeline

ORIGIN_OFFSETS_H = (-48, -36, -24, -12, 0, 12, 24, 48, 72, 120)
"""The origins of a past storm, in hours after its highest count."""
MAX_LEAD = 14 * DAY
MAX_TIMES_PER_CASE = 14
MIN_COUNT_TIMES = 3
MIN_GROUP_CUSTOMERS = 5_000
MAX_GROUP_SEGMENTS = 20
GROUPS_PER_CASE = 300
MAX_SEGMENTS_PER_CASE = 300
MIN_CASE_FRACTION = 0.2
"""A case's errors are divided by its counts, or by this fraction of its storm's largest case."""
MAX_FOLD_COUNT = 7
POSITION_ERROR_KM_PER_HOUR = 2.3
"""The standard deviation per axis of a simulated bulletin's position."""
INTENSITY_ERROR_AT_24H = 0.1
"""The standard deviation of the log of its wind. It grows with the square root of the lead."""
ID_COLUMNS = ("case_id", "curve_id", "area_id", "patch_id", "total_id")
ROW_COLUMNS = ("subject", "cell_id", "sample_weight", "loss_weight", "is_validated")


def has_repair_history(timeline: StormTimeline) -> bool:
    """Return whether the storm has enough counts over time to show the speed of repairs."""
    return len(timeline.counts.times) >= MIN_COUNT_TIMES


def _simulate_bulletin(track: Track, origin: pd.Timestamp, rng: np.random.Generator) -> Track:
    """Add a typical forecast error to the part of `track` that follows `origin`."""
    lead_h = np.maximum((track.time - origin.to_datetime64()) / HOUR, 0)
    east_z, north_z, intensity_z, _ = generate_z_scores()[rng.integers(MEMBER_COUNT)]
    position_std_km: FloatArray = POSITION_ERROR_KM_PER_HOUR * lead_h
    log_intensity_std: FloatArray = INTENSITY_ERROR_AT_24H * np.sqrt(lead_h / 24)
    return replace(track, lead_h=lead_h).perturb(
        east_z * position_std_km, north_z * position_std_km, np.exp(intensity_z * log_intensity_std)
    )


def _list_origins(timeline: StormTimeline) -> list[pd.Timestamp]:
    """Return the origins, each moved back to the last count if that is under a day old."""
    times = timeline.counts.times
    peak_time = timeline.peak_time
    origins = set()
    for offset_h in ORIGIN_OFFSETS_H:
        time = peak_time + pd.Timedelta(hours=offset_h)
        recent_times = times[(times <= time) & (times > time - DAY)]
        origins.add(recent_times[-1] if len(recent_times) else time)
    return sorted(origin for origin in origins if origin < times[-1])


def _sample_case(
    timeline: StormTimeline,
    features: pd.DataFrame,
    lead_h: FloatArray,
    actual: FloatArray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the points of one case. `actual` has shape (segments, `len(lead_h)`)."""
    customers = features["customers"].to_numpy()
    is_scored = ~np.isnan(actual).all(axis=1) & (customers > 0)
    actual_sums = np.nansum(actual, axis=1) * is_scored
    if not actual_sums.any():
        return pd.DataFrame()
    # Sample where outages occurred or were plausible. The weights undo this preference.
    plausible = (features["reference_out"].to_numpy() + BACKGROUND_SHARE * customers) * is_scored
    importance = 0.7 * actual_sums / actual_sums.sum() + 0.3 * plausible / plausible.sum()
    sizes = np.clip(customers / MIN_GROUP_CUSTOMERS, 1 / MAX_GROUP_SEGMENTS, 1)
    sample_size = min(GROUPS_PER_CASE / (importance @ sizes), MAX_SEGMENTS_PER_CASE)
    probabilities = np.minimum(sample_size * importance, 1)
    segments = np.flatnonzero(rng.random(len(customers)) < probabilities)
    groups = np.ceil(np.cumsum(sizes[segments]) - 1e-9)

    curves, times = np.nonzero(~np.isnan(actual[segments]))
    rows = segments[curves]
    return features.iloc[rows].assign(
        lead_h=lead_h[times],
        target=actual[rows, times],
        cell_id=timeline.repository.segments["cell_id"].array.take(rows),
        sample_weight=1 / probabilities[rows],
        case_total=actual_sums.sum(),
        curve_id=curves,
        area_id=groups[curves],
        patch_id=groups[curves] * len(lead_h) + times,
        total_id=times,
        is_fitted=True,
        is_validated=True,
    )


def sample_repair_history(timeline: StormTimeline) -> list[pd.DataFrame]:
    """Return the points of each origin of a past storm that has counts over time.

    The model is fitted with the final track, since track errors would flatten its fragility curve.
    It is scored, and its intervals are calibrated, on a second case with the bulletin of that time.
    If none is stored, an origin before the peak gets a simulated one.
    """
    rng = np.random.default_rng(0)
    cases = []
    for origin_index, origin in enumerate(_list_origins(timeline)):
        times = timeline.counts.times
        times = times[(times > origin) & (times <= origin + MAX_LEAD)]
        if len(times) > MAX_TIMES_PER_CASE:
            # The middle of each of equal parts, after one short lead.
            positions = (np.arange(MAX_TIMES_PER_CASE) + 0.5) * len(times) / MAX_TIMES_PER_CASE
            times = times[np.unique(np.append(positions[0] / 3, positions).astype(int))]
        clock = timeline.create_clock(origin)
        actual = timeline.counts.read_reported(times).T.astype(np.float64)
        final_track = timeline.latest_track
        known_track = timeline.read_issued_track(origin)
        if known_track is None and final_track and origin < timeline.peak_time:
            known_track = _simulate_bulletin(final_track, origin, rng)
        variants = [(final_track, True, True)]
        if known_track:
            variants = [(final_track, True, False), (known_track, False, True)]
        for track, is_fitted, is_validated in variants:
            features = timeline.build_features(clock, track)
            # Each case has its own generator, so that storing bulletins does not change the fit.
            case_rng = np.random.default_rng(origin_index)
            case = _sample_case(timeline, features, clock.to_work_hours(times), actual, case_rng)
            cases.append(case.assign(is_fitted=is_fitted, is_validated=is_validated))
    return cases


def sample_final_counts(timeline: StormTimeline) -> list[pd.DataFrame]:
    """Return the points of a past storm that has only a track and final counts."""
    track = timeline.latest_track
    assert track is not None
    repository = timeline.repository
    shares = repository.read_counts(timeline.storm.outcomes) / repository.locations["customers"]
    segment_shares = shares.clip(upper=1).to_numpy()[repository.segments["cell_row"]]
    features = timeline.build_features(timeline.create_clock(pd.Timestamp(track.time[0])), track)
    actual = (segment_shares * timeline.geometry.customers)[:, None]
    return [_sample_case(timeline, features, np.array([np.nan]), actual, np.random.default_rng(0))]


def build_dataset(cases_by_storm: Mapping[str, Sequence[pd.DataFrame]]) -> Dataset:
    """Join the cases of all storms. Without any, the dataset is empty."""
    cases: list[pd.DataFrame] = []
    for storm, storm_cases in cases_by_storm.items():
        largest_total = max(
            (case["case_total"].max() for case in storm_cases if len(case)), default=0
        )
        for case in filter(len, storm_cases):
            loss_weight = case["is_fitted"] / np.maximum(
                case["case_total"], MIN_CASE_FRACTION * largest_total
            )
            cases.append(case.assign(subject=storm, case_id=len(cases), loss_weight=loss_weight))
    if not cases:
        rows = pd.DataFrame(columns=[*ROW_COLUMNS, *ID_COLUMNS])
        return Dataset(pd.DataFrame(columns=FEATURE_NAMES, dtype=float), np.zeros(0), rows)
    points = pd.concat(cases, ignore_index=True)
    for name in ID_COLUMNS[1:]:
        points[name] = points.groupby(["case_id", name]).ngroup()
    rows = points[[*ROW_COLUMNS, *ID_COLUMNS]]
    features = points.drop(columns=[*rows.columns, "target", "case_total", "is_fitted"])
    return Dataset(features, points["target"].to_numpy(), rows)


def split_by_storm(dataset: Dataset) -> list[ValidationSplit[pd.DataFrame]]:
    """Hold out each storm in turn, or groups of storms if there are over `MAX_FOLD_COUNT`."""
    storm_indices, storms = pd.factorize(dataset.rows["subject"])
    if len(storms) < 2:
        return []
    folds = storm_indices % MAX_FOLD_COUNT
    is_validated = dataset.rows["is_validated"].to_numpy()
    return [
        ValidationSplit(
            partial(dataset.__getitem__, folds != fold),
            np.flatnonzero((folds == fold) & is_validated),
        )
        for fold in np.unique(folds)
    ]
