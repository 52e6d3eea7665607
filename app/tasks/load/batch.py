"""The batch of points that a load estimator predicts, and the estimators' base class."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.modeling.estimator import Estimator
from app.modeling.explanation import Explanation
from app.tasks.load.feature_groups import compute_group_values
from app.tasks.load.series import LoadSeries
from app.tasks.load.series_stack import SeriesStack, get_stack_key
from app.timeseries.batch import ForecastBatch
from app.timeseries.day_arrays import DAY_MINUTES

POINT_COLUMNS = ["origin", "lead", "known", "slot"]
MAX_STACK_VALUE_COUNT = 400_000
"""Limits the size of a `SeriesStack`, so that its arrays fit in the processor's cache."""

type StackPoints = tuple[list[LoadSeries], NDArray[np.intp], IntArray]
"""Series, their (points, series) row indices, and their common (columns, points) integers."""


@dataclass(frozen=True)
class DayHorizons:
    """Days to forecast for one series, as parallel arrays.

    An estimator must not read load later than `known_minutes` into the day after `origin`.
    """

    origin: IntArray
    """The day index of the last complete observed day."""
    lead: IntArray
    """Days from the origin to the target."""
    known_minutes: IntArray
    """Minutes of readings that are available on the day after the origin."""

    @property
    def target(self) -> IntArray:
        return self.origin + self.lead

    @property
    def same_weekday(self) -> IntArray:
        """The index of the last observed day that has the target's weekday."""
        week_count = np.ceil(self.lead / 7).astype(np.int64)
        return np.asarray(np.maximum(self.target - 7 * week_count, 0))

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, key: IntArray | NDArray[np.bool_]) -> DayHorizons:
        return DayHorizons(self.origin[key], self.lead[key], self.known_minutes[key])

    def deduplicate(self) -> tuple[DayHorizons, IntArray]:
        """Return the distinct horizons, and the index of each horizon among them."""
        keys = (self.origin * 100 + self.lead) * DAY_MINUTES + self.known_minutes
        _, unique_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return self[unique_rows], inverse


class LoadBatch(ForecastBatch[LoadSeries]):
    """Points with `POINT_COLUMNS`: the fields of `DayHorizons`, and the slot within the day."""

    @classmethod
    def from_horizons(
        cls,
        requests: Sequence[tuple[LoadSeries, DayHorizons]],
        points_per_day: int = DAY_MINUTES,
    ) -> Self:
        """Build a batch of about `points_per_day` evenly spaced slots a day, by default all."""
        tables = []
        for series, horizons in requests:
            rows, slots = np.divmod(np.arange(len(horizons) * series.slot_count), series.slot_count)
            stride = max(series.slot_count // points_per_day, 1)
            # The offset varies with the origin, so that different days sample different slots.
            is_sampled = (slots + 5 * horizons.origin[rows]) % stride == 0
            sampled = horizons[rows[is_sampled]]
            columns = [sampled.origin, sampled.lead, sampled.known_minutes, slots[is_sampled]]
            tables.append(np.column_stack(columns))
        series_by_name = {series.name: series for series, _ in requests}
        return cls.from_point_tables(series_by_name, tables, POINT_COLUMNS)

    def iter_series(self) -> Iterator[tuple[LoadSeries, NDArray[np.intp], DayHorizons, IntArray]]:
        """Yield each series with its points' row indices, horizons and slots."""
        for series, row_indices, (origin, lead, known_minutes, slots) in self.iter_point_groups():
            yield series, row_indices, DayHorizons(origin, lead, known_minutes), slots

    @cached_property
    def _stack_points(self) -> list[StackPoints]:
        groups: dict[Hashable, list[tuple[LoadSeries, NDArray[np.intp], IntArray]]] = {}
        for series, row_indices, points in self.iter_point_groups():
            key = (get_stack_key(series), points.tobytes("A"))
            groups.setdefault(key, []).append((series, row_indices, points))
        stack_points = []
        for group in groups.values():
            first_series, _, points = group[0]
            max_count = max(MAX_STACK_VALUE_COUNT // first_series.values.size, 1)
            for members in batched(group, max_count, strict=False):
                series_list, index_arrays, _ = zip(*members, strict=True)
                stack_points.append((list(series_list), np.column_stack(index_arrays), points))
        return stack_points

    def iter_stacks(self) -> Iterator[tuple[SeriesStack, NDArray[np.intp], DayHorizons, IntArray]]:
        """Like `iter_series`, for stacks of series that have the same points.

        The row indices have the shape (points, series).
        """
        for series, row_indices, (origin, lead, known_minutes, slots) in self._stack_points:
            horizons = DayHorizons(origin, lead, known_minutes)
            yield SeriesStack.from_series(series), row_indices, horizons, slots

    def to_frame(self, columns: Sequence[str]) -> pd.DataFrame:
        """Return the value of each feature group in `columns` at each point."""
        tables = []
        for series, row_indices, horizons, _ in self.iter_series():
            values = compute_group_values(
                series, horizons.origin, horizons.target, horizons.known_minutes, columns
            )
            tables.append(pd.DataFrame(values, index=row_indices))
        return pd.concat(tables).sort_index() if tables else pd.DataFrame(columns=list(columns))


class DayEstimator(Estimator[LoadBatch]):
    """An estimator that forecasts complete days."""

    @abstractmethod
    def forecast_days(self, series: LoadSeries, horizons: DayHorizons) -> FloatArray:
        """Return the load in MW, of shape (horizons, slots)."""

    @abstractmethod
    def explain_days(
        self, series: LoadSeries, horizons: DayHorizons, slots: IntArray
    ) -> Explanation:
        """Explain, in MW, the forecast of `slots[i]` for each horizon `i`."""

    def forecast_stack(self, stack: SeriesStack, horizons: DayHorizons) -> FloatArray:
        """Return `forecast_days` of each series, of shape (horizons, series, slots)."""
        return np.stack([self.forecast_days(series, horizons) for series in stack.series], axis=1)

    def predict(self, features: LoadBatch) -> FloatArray:
        predictions = np.empty(len(features))
        for stack, row_indices, horizons, slots in features.iter_stacks():
            # Points that share a horizon share one forecast of the day.
            days, inverse = horizons.deduplicate()
            predictions[row_indices] = self.forecast_stack(stack, days)[inverse, :, slots]
        return predictions

    def explain(self, features: LoadBatch) -> Explanation:
        return Explanation.from_row_groups(
            [
                (row_indices, self.explain_days(series, horizons, slots))
                for series, row_indices, horizons, slots in features.iter_series()
            ]
        )
