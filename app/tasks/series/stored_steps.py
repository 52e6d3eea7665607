"""The interval and time label of the stored readings, for a file that does not reveal its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from app.core.names import normalize_name
from app.db import imports
from app.db.tables import DataPartition
from app.services.import_preview import read_report
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository, get_series_ids
from app.timeseries.day_arrays import infer_step_minutes

PARTITION_COUNT = 8
"""A recurring file may have only one reading of each series."""


def _find_series_id(partition_type: str, snapshot: Snapshot, names: Sequence[str]) -> str | None:
    stored_ids = SeriesRepository(snapshot).list_series_ids(partition_type)
    ids_by_name = {normalize_name(series_id): series_id for series_id in stored_ids}
    return next(filter(None, (ids_by_name.get(normalize_name(name)) for name in names)), None)


def read_stored_label(partition_type: str, snapshot: Snapshot, names: Sequence[str]) -> str | None:
    """Return the time label that the latest imports of the first stored of `names` recorded."""
    series_id = _find_series_id(partition_type, snapshot, names)
    if series_id is None:
        return None
    originals = _iter_originals(snapshot, snapshot.list_partitions(partition_type), series_id)
    for partition in islice(originals, PARTITION_COUNT):
        report = read_report(imports.get_import(snapshot.db, partition.import_id))
        if label := report.answers.get("time_label"):
            return label
    return None


def _iter_originals(
    snapshot: Snapshot, partitions: Sequence[DataPartition], series_id: str
) -> Iterator[DataPartition]:
    """Yield the imported partitions of `series_id` that `partitions` hold, newest first."""
    for partition in reversed(partitions):
        if series_id not in get_series_ids(partition):
            continue
        if partition.merge:
            sources = imports.list_partitions_by_id(snapshot.db, partition.merge.source_ids)
            yield from _iter_originals(snapshot, sources, series_id)
        else:
            yield partition


def read_stored_step(partition_type: str, snapshot: Snapshot, names: Sequence[str]) -> int | None:
    """Return the minutes between the latest readings of the first of `names` that is stored."""
    series_id = _find_series_id(partition_type, snapshot, names)
    if series_id is None:
        return None
    partitions = SeriesRepository(snapshot, series_id).list_partitions(partition_type)
    latest = replace(snapshot, partitions=partitions[-PARTITION_COUNT:])
    rows = SeriesRepository(latest, series_id).read_rows(partition_type)
    return infer_step_minutes(rows["time"].to_numpy()) if len(rows) else None
