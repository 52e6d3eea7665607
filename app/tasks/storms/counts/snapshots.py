"""Reads stored snapshots, and converts the rows of one time into counts by segment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.db.tables import DataPartition
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.schemas import (
    COUNT_LEVELS,
    PROVISIONAL_COUNTS,
    RENAMEABLE_LEVELS,
    CountLevel,
    OutagesMetadata,
)
from app.tasks.storms.counts.state import CountState
from app.tasks.storms.repository import StormRepository


@dataclass(frozen=True)
class Listing:
    """The rows that one file has for one time. Only areas that the territory has are included."""

    levels: NDArray[np.int8]
    """Positions in `COUNT_LEVELS`."""
    area_rows: NDArray[np.intp]
    out_now: FloatArray
    """NaN for a blank count, which is unknown even if `is_unlisted_zero`."""
    out_so_far: FloatArray
    is_unlisted_zero: bool
    is_zero_stated: bool
    is_repeated_hour: bool
    """Whether the time is the second occurrence of its hour, at the end of daylight saving time."""

    @property
    def area_keys(self) -> NDArray[np.intp]:
        return encode_areas(self.levels, self.area_rows)


def encode_areas(levels: NDArray[np.int8], area_rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return one integer per area that is unique across levels."""
    return area_rows * len(COUNT_LEVELS) + levels


def _read_metadata(repository: StormRepository, partition: DataPartition) -> OutagesMetadata:
    if partition.partition_type != PROVISIONAL_COUNTS:
        return partition.get_metadata(OutagesMetadata)
    local_time = partition.import_time.astimezone(ZoneInfo(repository.snapshot.territory.timezone))
    return OutagesMetadata(times=[local_time.replace(tzinfo=None)], is_unlisted_zero=False)


@dataclass(frozen=True)
class SnapshotSource:
    """A storm's snapshot partitions, in import order."""

    index: AreaIndex
    partitions: Sequence[DataPartition]

    @cached_property
    def metadata(self) -> list[OutagesMetadata]:
        return [_read_metadata(self.index.repository, partition) for partition in self.partitions]

    @cached_property
    def positions_by_time(self) -> dict[datetime, list[int]]:
        """The positions in `partitions` of those that have rows at each time."""
        positions = defaultdict(list)
        for position, metadata in enumerate(self.metadata):
            for time in metadata.times:
                positions[time].append(position)
        return dict(positions)

    def iter_listings(self, times: Iterable[datetime]) -> Iterator[list[Listing]]:
        """Yield the listings that no correction replaces, for each of the ascending `times`.

        Only the partitions that span the current time are in memory.
        """
        readers: dict[int, Callable[[datetime], Listing]] = {}
        for time in times:
            positions = self.positions_by_time.get(time, [])
            readers |= {
                position: self._open_partition(position)
                for position in positions
                if position not in readers
            }
            yield _drop_replaced([readers[position](time) for position in positions])
            readers = {
                position: reader
                for position, reader in readers.items()
                if self.metadata[position].times[-1] > time
            }

    def _open_partition(self, position: int) -> Callable[[datetime], Listing]:
        """Read a partition, and return a function that selects its listing for a time."""
        partition = self.partitions[position]
        metadata = self.metadata[position]
        frame = self.index.repository.snapshot.read_frame(partition)
        if partition.partition_type == PROVISIONAL_COUNTS:
            frame = frame.rename(columns={"cell_id": "area", "customers_out": "out_now"})
            frame = frame.assign(level=COUNT_LEVELS.index("cell"), time=metadata.times[0])
        frame = _merge_renamed_areas(frame.assign(area_row=find_area_rows(self.index, frame)))
        times = frame["time"].to_numpy("datetime64[us]")
        levels = frame["level"].to_numpy(np.int8)
        area_rows = frame["area_row"].to_numpy()
        out_now = frame["out_now"].to_numpy(np.float64)
        out_so_far = np.asarray(frame.get("out_so_far", np.full(len(frame), np.nan)))
        is_repeated_hour = np.asarray(frame.get("is_repeated_hour", np.zeros(len(frame), bool)))

        def select_listing(time: datetime) -> Listing:
            start = times.searchsorted(np.datetime64(time))  # The rows are sorted by time.
            end = times.searchsorted(np.datetime64(time), side="right")
            rows = start + np.flatnonzero(area_rows[start:end] >= 0)
            return Listing(
                levels[rows],
                area_rows[rows],
                out_now[rows],
                out_so_far[rows],
                metadata.is_unlisted_zero,
                metadata.is_zero_stated,
                bool(is_repeated_hour[start]),
            )

        return select_listing


def list_levels_in(levels: NDArray[np.int8]) -> list[tuple[CountLevel, NDArray[np.bool_]]]:
    """Return each level that occurs in the positions `levels`, with the mask of its rows."""
    masks = ((level, levels == position) for position, level in enumerate(COUNT_LEVELS))
    return [(level, mask) for level, mask in masks if mask.any()]


def find_area_rows(index: AreaIndex, rows: pd.DataFrame) -> NDArray[np.intp]:
    """Return the position of each stored row's `area` among the areas of its `level`, or -1."""
    names = rows["area"]
    area_rows = np.full(len(names), -1, np.intp)
    for level, mask in list_levels_in(rows["level"].to_numpy(np.int8)):
        area_rows[mask] = index.find_areas(level, names if mask.all() else names[mask])
        is_renamed = mask & (area_rows < 0)
        if level in RENAMEABLE_LEVELS and is_renamed.any():
            area_rows[is_renamed] = index.find_renamed_areas(level, rows[is_renamed])
    return area_rows


def _merge_renamed_areas(rows: pd.DataFrame) -> pd.DataFrame:
    """Sum the counts of areas that have become one. The result is sorted by time."""
    keys = list(rows.filter(["time", "is_repeated_hour", "level", "area_row"]))
    if "anchor_cell_id" not in rows or not rows.duplicated(keys).any():
        return rows
    count_columns = list(rows.filter(["out_now", "out_so_far"]))
    return rows.groupby(keys)[count_columns].sum(min_count=1).reset_index()


def _drop_replaced(listings: list[Listing]) -> list[Listing]:
    """Drop each listing that shares an area with a later, complete one.

    Listings with no area in common are parts of one snapshot, such as two counties' files.
    """
    kept: list[Listing] = []
    for listing in sorted(listings, key=lambda listing: listing.is_repeated_hour):
        if listing.is_unlisted_zero:
            kept = [
                earlier
                for earlier in kept
                if earlier.is_repeated_hour == listing.is_repeated_hour
                and not np.isin(earlier.area_keys, listing.area_keys).any()
            ]
        kept.append(listing)
    return kept


def distribute_listings(
    index: AreaIndex, state: CountState, listings: Sequence[Listing]
) -> tuple[FloatArray, FloatArray]:
    """Return `(out_now, out_so_far)` by segment, and update the transformers of `state`.

    A count for a finer level overrides one for a coarser level, and a later listing an earlier one.
    """
    is_unlisted_zero = any(listing.is_unlisted_zero for listing in listings)
    out_now = np.full(len(state.out_now), 0.0 if is_unlisted_zero else np.nan)
    out_so_far = np.full(len(state.out_now), np.nan)
    levels, area_rows, row_out_now, row_out_so_far = (
        np.concatenate([getattr(listing, name) for listing in listings])
        for name in ("levels", "area_rows", "out_now", "out_so_far")
    )
    for level, mask in list_levels_in(levels):
        area_count = len(index.get_names(level))
        # With repeated indices, NumPy assigns the last value.
        last_rows = np.full(area_count, -1)
        last_rows[area_rows[mask]] = np.flatnonzero(mask)
        is_listed = last_rows >= 0
        area_out_now = np.where(is_listed, row_out_now[last_rows], np.nan)
        area_out_so_far = np.where(is_listed, row_out_so_far[last_rows], np.nan)
        has_out_so_far = not np.isnan(area_out_so_far).all()
        if level == "transformer":
            if is_unlisted_zero:
                state.transformer_out_now[~is_listed] = 0
            is_counted = ~np.isnan(area_out_now)
            np.copyto(state.transformer_out_now, area_out_now, where=is_counted)
            sums = index.sum_transformers(state.transformer_out_now)
            sums[index.sum_transformers(is_counted.astype(float)) == 0] = np.nan
            np.copyto(out_now, sums, where=index.sum_transformers(is_listed.astype(float)) > 0)
            if has_out_so_far:
                so_far = np.fmax(state.transformer_out_so_far, area_out_so_far)
                state.transformer_out_so_far = so_far
                has_value = index.sum_transformers(np.isfinite(so_far).astype(float)) > 0
                np.copyto(out_so_far, index.sum_transformers(so_far), where=has_value)
            continue
        areas = index.get_level(level)
        is_covered = is_listed[areas.area_rows]
        np.copyto(out_now, areas.distribute(area_out_now, state.out_now), where=is_covered)
        if has_out_so_far:
            distributed = areas.distribute(area_out_so_far, np.fmax(state.peak, out_now))
            np.copyto(out_so_far, distributed, where=is_covered)
    return out_now, out_so_far
