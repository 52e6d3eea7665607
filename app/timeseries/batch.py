"""A batch of points to forecast, with the series that they belong to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import IntArray


@dataclass(frozen=True)
class ForecastBatch[Series]:
    series: Mapping[str, Series]
    """The series by id."""
    points: pd.DataFrame
    """One row per point: the integer columns that identify it, followed by `series_id`."""

    @classmethod
    def from_point_tables(
        cls, series: Mapping[str, Series], tables: Sequence[IntArray], columns: list[str]
    ) -> Self:
        """Build a batch from one (points, columns) table per series, in the order of `series`."""
        empty_table = np.empty((0, len(columns)), int)
        points = pd.DataFrame(np.vstack([empty_table, *tables]), columns=columns)
        codes = np.repeat(range(len(tables)), [len(table) for table in tables])
        points["series_id"] = pd.Categorical.from_codes(codes, pd.Index(list(series), dtype="str"))
        return cls(series, points)

    def __len__(self) -> int:
        return len(self.points)

    def take(self, indices: NDArray[np.intp]) -> Self:
        """Return a batch of the points at the positional `indices`, like `DataFrame.take`."""
        return replace(self, points=self.points.take(indices))

    def with_series(self, series: Mapping[str, Series]) -> Self:
        return replace(self, series=series)

    def iter_point_groups(self) -> Iterator[tuple[Series, NDArray[np.intp], IntArray]]:
        """Yield each series, its points' row indices, and their (columns, points) integers."""
        values = self.points.iloc[:, :-1].to_numpy()
        groups = self.points.groupby("series_id", observed=True)
        for series_id, row_indices in groups.indices.items():
            yield self.series[str(series_id)], np.asarray(row_indices), values[row_indices].T
