"""`CountState`: what the counts up to one time say about each segment."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.tasks.storms.counts.area_index import AreaIndex


def to_seconds(time: pd.Timestamp) -> float:
    """Return the naive `time` in seconds since 1970, which is how a state stores times."""
    return time.timestamp()


@dataclass
class CountState:
    """Arrays with one value per segment or per transformer, and NaN where there is none yet."""

    out_now: FloatArray
    counted_at: FloatArray
    peak: FloatArray
    peak_at: FloatArray
    out_so_far: FloatArray
    """The highest `customers_out_so_far` that a snapshot gave."""
    snapshot_at: FloatArray
    """Like `counted_at`, but without the counts that are sums of tickets."""
    transformer_out_now: FloatArray
    transformer_out_so_far: FloatArray

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, index: AreaIndex) -> Self:
        """Restore the result of `to_frame`. An empty frame gives the state before any count."""
        arrays = {}
        for name in (state_field.name for state_field in fields(cls)):
            is_by_transformer = name.startswith("transformer_")
            length = len(index.transformers if is_by_transformer else index.segment_customers)
            if name in frame:
                arrays[name] = frame[name].to_numpy(np.float64)[:length].copy()
            else:
                arrays[name] = np.full(length, np.nan)
        return cls(**arrays)

    def to_frame(self) -> pd.DataFrame:
        """Return a copy with a column for each array that has values, padded to one length."""
        columns = {name: pd.Series(values) for name, values in vars(self).items()}
        return pd.DataFrame({name: values for name, values in columns.items() if values.count()})

    def record_counts(self, time: float, counts: FloatArray) -> None:
        """Update the state with one count per segment, which is NaN if there is none."""
        is_counted = ~np.isnan(counts)
        np.copyto(self.out_now, counts, where=is_counted)
        np.copyto(self.counted_at, time, where=is_counted)
        is_new_peak = is_counted & ~(counts <= self.peak)
        np.copyto(self.peak, counts, where=is_new_peak)
        np.copyto(self.peak_at, time, where=is_new_peak)
