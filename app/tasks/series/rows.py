"""Combining the stored rows of several imports, of which the newest takes precedence."""

from collections.abc import Sequence
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from app.core.run_lengths import find_run_starts
from app.core.types import IntArray
from app.tasks.series.columns import KEY_COLUMNS
from app.timeseries.day_arrays import to_seconds

TIME_KEY_BITS = 42
"""Holds twice the seconds of any date from year 1 to 9999, with a sign."""


def get_key_columns(columns: Sequence[str] | pd.Index) -> list[str]:
    return [name for name in KEY_COLUMNS if name in columns]


def slice_series(frame: pd.DataFrame) -> dict[str, slice]:
    """Return the positions of the rows of each series in `frame`, which is sorted by series."""
    ids = frame["series_id"].array
    starts = find_run_starts(ids)
    positions = starmap(slice, pairwise([*starts.tolist(), len(ids)]))
    return dict(zip(ids.take(starts).tolist(), positions, strict=True))


def concatenate_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `frames`, with `series_id` as a categorical that has sorted categories."""
    rows = pd.concat(frames, ignore_index=True)
    rows["series_id"] = rows["series_id"].astype("category")
    return rows


def combine_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return one row per key, sorted by key, with the last value of each column in `frames`."""
    rows = concatenate_frames(frames)
    key_columns = get_key_columns(rows.columns)
    if "time" not in rows or "issue_time" in rows:
        groups = rows.groupby(key_columns, observed=True, dropna=False)
        # A row without a time holds attributes and is taken as is, so that a blank removes a limit.
        return groups.last(skipna="time" in rows).reset_index()

    # A stable sort of one integer key merges sorted frames several times faster than `groupby`.
    keys = _encode_keys(rows)
    order = np.argsort(keys, kind="stable")
    is_boundary = np.diff(keys[order]) != 0
    is_first = np.append(True, is_boundary)[: len(rows)]
    is_last = np.append(is_boundary, True)[: len(rows)]
    combined = rows.take(order[is_last]).reset_index(drop=True)
    for name in rows.columns.drop(key_columns):
        if len(combined) < len(rows) and combined[name].hasnans:
            is_source = rows[name].notna().to_numpy()[order] | is_first
            sources = np.maximum.accumulate(np.where(is_source, np.arange(len(rows)), 0))
            combined[name] = rows[name].array.take(order[sources[is_last]])
    return combined


def _encode_keys(rows: pd.DataFrame) -> IntArray:
    """Return an integer for each row that sorts like its series, time and fold."""
    seconds = to_seconds(rows["time"].to_numpy())
    folds = rows["fold"].to_numpy(np.int64) if "fold" in rows else 0
    series_codes = rows["series_id"].cat.codes.to_numpy(np.int64)
    return np.asarray((series_codes << TIME_KEY_BITS) + 2 * seconds + folds)
