"""Compaction: merging small partitions, so that reads do not slow down with each import."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from app.db import partitions
from app.db.locks import lock_territory
from app.db.tables import DataPartition, Territory
from app.services.context import AppContext
from app.services.file_type import FileType
from app.services.snapshot import Snapshot
from app.services.task_data import PartitionMerger

logger = logging.getLogger(__name__)

MIN_SOURCE_COUNT = 8
MAX_SOURCE_COUNT = 128


def _is_balanced(sources: Sequence[DataPartition]) -> bool:
    """Return whether no source has over half of the rows, or of the imports.

    A row is then rewritten a logarithmic number of times, and an undo reverts as many merges.
    """
    row_counts = [source.row_count for source in sources]
    import_counts = [source.original_count for source in sources]
    return all(2 * max(counts) <= sum(counts) for counts in (row_counts, import_counts))


def select_sources(group: Sequence[DataPartition], merger: PartitionMerger) -> list[DataPartition]:
    """Return the oldest consecutive partitions of `group` that are worth merging, if any."""
    for start in range(len(group) - MIN_SOURCE_COUNT + 1):
        candidates = group[start : start + MAX_SOURCE_COUNT]
        max_count = sum(takewhile(bool, merger.iter_size_checks(candidates)))
        for count in range(max_count, MIN_SOURCE_COUNT - 1, -1):
            if _is_balanced(candidates[:count]):
                return list(candidates[:count])
    return []


def _find_sources(
    snapshot: Snapshot, mergers: Mapping[str, PartitionMerger]
) -> list[DataPartition]:
    candidates = (
        select_sources(snapshot.list_partitions(partition_type), merger)
        for partition_type, merger in mergers.items()
    )
    return next(filter(None, candidates), [])


class _TerritoryBusyError(Exception):
    """Another process holds the territory's lock."""


def _stop_waiting() -> None:
    raise _TerritoryBusyError


def compact_partitions(context: AppContext, territory: Territory) -> None:
    """Merge the territory's small partitions. No reader's rows or digests change.

    While an import holds the territory's lock, the remaining merges are left to that import.
    """
    db = context.db
    mergers = {
        name: merger for task in context.tasks for name, merger in task.partition_mergers.items()
    }
    with suppress(_TerritoryBusyError):
        while _find_sources(Snapshot.load_current(db, territory), mergers):
            with lock_territory(db, territory.id, _stop_waiting) as session:
                snapshot = Snapshot.load_current(db, territory)
                if sources := _find_sources(snapshot, mergers):
                    merged = mergers[sources[0].partition_type].merge(snapshot, sources)
                    partitions.add_merged_partition(
                        session, territory.id, sources, merged.frame, merged.metadata
                    )


def compact_after_import(context: AppContext, territory: Territory, file_type: FileType) -> None:
    """Compact if `file_type` has mergeable partitions. The import stands even if this fails."""
    if any(task.partition_mergers and file_type in task.file_types for task in context.tasks):
        try:
            compact_partitions(context, territory)
        except Exception:
            logger.exception("Compaction failed; the next import will retry it")
