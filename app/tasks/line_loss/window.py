"""Loading each area's latest periods, without holding or combining the whole history."""

from collections.abc import Sequence

import pandas as pd

from app.core.membership import is_in
from app.services.snapshot import Snapshot
from app.tasks.line_loss.columns import FEATURES, LABEL_COLUMNS
from app.tasks.line_loss.repository import LOSSES, combine_frames

MAX_PERIOD_COUNT = 120
RECENT_PERIOD_COUNT = 150
"""The periods that are loaded for every area. The margin allows for an area's missing periods."""
ZERO_ALLOWED_FEATURES = ("phase_imbalance_pct", "end_energy_share_pct", "voltage_drop_pct")
"""In any other standard feature, zero is a placeholder for a missing value."""


def mask_invalid_values(features: pd.DataFrame) -> pd.DataFrame:
    """Replace negative values and placeholder zeros with NaN. Custom features are unchanged."""
    features = features.copy()
    for column in FEATURES:
        if column.name in features:
            values = features[column.name]
            is_valid = values >= 0 if column.name in ZERO_ALLOWED_FEATURES else values > 0
            features[column.name] = values.where(is_valid)
    return features


def _find_known_values(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Return, by area, whether each column has a value by the first of its latest periods.

    An area with fewer than `MAX_PERIOD_COUNT` periods in the sorted `rows` is omitted.
    """
    lags = rows.groupby("transformer_id").cumcount(ascending=False)
    early_rows = rows[lags >= MAX_PERIOD_COUNT - 1]
    values = mask_invalid_values(early_rows.reindex(columns=list(columns)))
    return values.notna().groupby(early_rows["transformer_id"]).any()


def load_recent_rows(snapshot: Snapshot, feature_names: Sequence[str]) -> pd.DataFrame:
    """Return the result of `load_rows`, without old rows that cannot affect the latest periods.

    An old row is needed if its area has too few later periods, or may inherit a value from it.
    """
    partitions = snapshot.list_partitions(LOSSES)
    older = list(partitions)
    frames: list[pd.DataFrame] = []
    times: set[pd.Timestamp] = set()
    while older and len(times) < RECENT_PERIOD_COUNT:
        frames.insert(0, snapshot.read_frame(older.pop()))
        if "time" in frames[0]:
            times.update(frames[0]["time"].dropna().unique())
    if older:
        cutoff = sorted(times)[-RECENT_PERIOD_COUNT]
        recent = combine_frames(partitions[len(older) :], frames)
        inherited = [*feature_names, *(column.name for column in LABEL_COLUMNS)]
        is_known = _find_known_values(recent[recent["time"] >= cutoff], inherited)
        for partition in reversed(older):
            frame = snapshot.read_frame(partition)
            if "time" in frame:
                complete_ids = is_known.index[is_known.filter(frame.columns).all(axis=1)]
                is_complete = is_in(frame["transformer_id"], complete_ids)
                frame = frame[~((frame["time"] < cutoff) & is_complete)]
            frames.insert(0, frame)
    return combine_frames(partitions, frames)
