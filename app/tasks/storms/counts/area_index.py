"""Converts counts by area into counts by segment."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.tasks.storms.areas import group_segments, list_levels
from app.tasks.storms.cell_repository import find_indices
from app.tasks.storms.counts.schemas import CountLevel
from app.tasks.storms.network import SUPPLY_POINTS, read_replaced_transformers
from app.tasks.storms.repository import StormRepository


@dataclass(frozen=True)
class LevelIndex:
    """The areas of one level."""

    names: pd.Series[str]
    area_rows: NDArray[np.intp]
    """Each segment's position in `names`."""
    segment_customers: FloatArray

    @cached_property
    def customers(self) -> FloatArray:
        return self.sum(self.segment_customers)

    @cached_property
    def _customer_shares(self) -> FloatArray:
        """Each segment's share of its area. An area without customers is divided equally."""
        weights = np.where(self.customers[self.area_rows] > 0, self.segment_customers, 1)
        return np.asarray(weights / self.sum(weights)[self.area_rows])

    @cached_property
    def largest_segments(self) -> NDArray[np.intp]:
        """The position of each area's segment with the most customers."""
        by_size = np.argsort(self.segment_customers, kind="stable")
        segment_rows = np.zeros(len(self.names), np.intp)
        segment_rows[self.area_rows[by_size]] = by_size
        return segment_rows

    def sum(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self.area_rows, values, len(self.names)), np.float64)

    def distribute(self, counts: FloatArray, previous: FloatArray | None = None) -> FloatArray:
        """Divide one count per area among its segments, so that they sum to it. NaN stays NaN.

        Without the segments' `previous` counts, the division is by customers. With them, a decrease
        scales those counts, and an increase goes to the customers who still had power.
        """
        if len(self.names) == len(self.area_rows):
            return counts[self.area_rows]
        if previous is None:
            return counts[self.area_rows] * self._customer_shares
        previous = np.nan_to_num(previous)
        previous_sums = self.sum(previous)
        scale = np.minimum(counts / np.where(previous_sums > 0, previous_sums, 1), 1)
        supplied = np.maximum(self.segment_customers - previous, 0)
        supplied_sums = self.sum(supplied)
        increase = np.maximum(counts - previous_sums, 0)
        supplied_scale = np.minimum(increase / np.where(supplied_sums > 0, supplied_sums, 1), 1)
        excess = np.maximum(increase - supplied_sums, 0)
        return (
            previous * scale[self.area_rows]
            + supplied * supplied_scale[self.area_rows]
            + self._customer_shares * excess[self.area_rows]
        )


@dataclass(frozen=True)
class AreaIndex:
    """A territory's areas at every `CountLevel`. Each level is built on first use."""

    repository: StormRepository
    _level_indexes: dict[CountLevel, LevelIndex] = field(default_factory=dict)

    @cached_property
    def segment_customers(self) -> FloatArray:
        return self.repository.segments["customers"].to_numpy(np.float64)

    @cached_property
    def _segment_levels(self) -> set[str]:
        return set(list_levels(self.repository.segments))

    @cached_property
    def transformers(self) -> pd.DataFrame:
        """The current transformers, followed by the replaced ones, which stored counts may name."""
        repository = self.repository
        current = repository.network.transformers

        def locate_replaced() -> pd.DataFrame:
            replaced = read_replaced_transformers(repository.snapshot, current)
            cell_rows = self.find_areas("cell", replaced["cell_id"])
            return replaced.assign(segment_row=self.get_level("cell").largest_segments[cell_rows])

        if len(repository.snapshot.list_partitions(SUPPLY_POINTS)) < 2:
            return current
        key = ("replaced transformers", repository.territory_digest)
        return pd.concat([current, repository.get_derived(key, locate_replaced)], ignore_index=True)

    def has_level(self, level: CountLevel) -> bool:
        if level == "transformer":
            return len(self.transformers) > 0
        return level in self._segment_levels

    def get_level(self, level: CountLevel) -> LevelIndex:
        """Return the areas of `level`, which must be above the transformer."""
        assert level != "transformer", "a transformer is part of a segment, not a set of segments"
        if level not in self._level_indexes:
            segments = self.repository.segments
            if level == "cell":
                names = self.repository.locations["cell_id"]
                area_rows = segments["cell_row"].to_numpy(np.intp)
            else:
                areas = group_segments(segments, level)
                names = pd.Series(areas.names, dtype="str")
                area_rows = areas.indices
            self._level_indexes[level] = LevelIndex(names, area_rows, self.segment_customers)
        return self._level_indexes[level]

    def get_names(self, level: CountLevel) -> pd.Series[str]:
        if level == "transformer":
            return self.transformers["transformer_id"]
        return self.get_level(level).names

    def get_customers(self, level: CountLevel) -> FloatArray:
        if level == "transformer":
            return self.transformers["customers"].to_numpy(np.float64)
        return self.get_level(level).customers

    def find_areas(self, level: CountLevel, names: pd.Series[str]) -> NDArray[np.intp]:
        """Return the position of each of `names` among the areas of `level`, or -1."""
        if not self.has_level(level):
            return np.full(len(names), -1, np.intp)
        known_names = self.get_names(level)
        if pd.Index(names).equals(pd.Index(known_names)):
            return np.arange(len(names))
        return find_indices(names, known_names)

    def get_anchor_cells(self, level: CountLevel) -> pd.Series[str]:
        """Return the `cell_id` of each area's largest segment, for `find_renamed_areas`."""
        segment_rows = self.get_level(level).largest_segments
        return self.repository.segments["cell_id"].iloc[segment_rows].reset_index(drop=True)

    def find_renamed_areas(self, level: CountLevel, rows: pd.DataFrame) -> NDArray[np.intp]:
        """Return the position of the area that now serves each row's `anchor_cell_id`, or -1.

        Of several areas in that cell, prefer the one whose name is most like the stored `area`.
        """
        if not self.has_level(level):
            return np.full(len(rows), -1, np.intp)
        areas = self.get_level(level)
        segments = self.repository.segments[["cell_id", "customers"]]
        pairs = (
            rows[["area", "anchor_cell_id"]]
            .drop_duplicates()
            .merge(
                segments.assign(area_row=areas.area_rows),
                left_on="anchor_cell_id",
                right_on="cell_id",
            )
        )
        pairs["shared_word_count"] = [
            len(set(stored_name.split()) & set(current_name.split()))
            for stored_name, current_name in zip(
                pairs["area"], areas.names.iloc[pairs["area_row"]], strict=True
            )
        ]
        keys = ["area", "anchor_cell_id"]
        best = pairs.sort_values(["shared_word_count", "customers"]).drop_duplicates(
            keys, keep="last"
        )
        return rows[keys].merge(best, "left", keys)["area_row"].fillna(-1).to_numpy(np.intp)

    def sum_transformers(self, counts: FloatArray) -> FloatArray:
        """Sum one count per transformer by segment. NaN counts as zero."""
        segment_rows = self.transformers["segment_row"].to_numpy()
        sums = np.bincount(segment_rows, np.nan_to_num(counts), len(self.segment_customers))
        return np.asarray(sums, np.float64)
