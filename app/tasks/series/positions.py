"""The positions of buses and wind farms, at which gridded weather is sampled."""

from collections.abc import Collection

import pandas as pd

from app.core.names import join_names, resolve_name
from app.i18n import LazyText
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository

MAX_LISTED_SERIES = 5


def read_positions(
    snapshot: Snapshot, partition_type: str, subject: str | None, other_ids: Collection[str] = ()
) -> pd.DataFrame:
    """Return `lon` and `lat`, which may be NaN, by series id: of `subject`, or else of all series.

    The series are those in the attribute partitions of `partition_type`, and `other_ids`.
    """
    repository = SeriesRepository(snapshot)
    series_ids = sorted({*repository.list_series_ids(partition_type), *other_ids})
    if subject and series_ids:
        series_ids = [resolve_name(series_ids, subject, "unknown_series", LazyText("series"))]
    return repository.read_attributes(partition_type, series_ids, ["lon", "lat"])[["lon", "lat"]]


def describe_unlocated_series(positions: pd.DataFrame) -> list[LazyText]:
    series_ids = positions.index[positions.isna().any(axis="columns")]
    if series_ids.empty:
        return []
    names = join_names(list(series_ids), MAX_LISTED_SERIES)
    return [LazyText("These have no lon and lat: {names}.", names=names)]
