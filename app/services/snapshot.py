"""`Snapshot`: an immutable view of a territory's imported data."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from app.db import imports, partial_reads, territories
from app.db.blobs import RowFilter, to_frame
from app.db.database import Database
from app.db.tables import DataPartition, Run, Territory

SIMULATED = "simulated"
"""The name of the column that marks a file as simulated."""


@dataclass(frozen=True)
class Snapshot:
    db: Database
    territory: Territory
    partitions: Sequence[DataPartition]
    """In import order. Their rows are not loaded."""
    run: Run | None = None
    """The run that was computed from this data, or None for the current data."""

    @classmethod
    def load_current(cls, db: Database, territory: Territory) -> Snapshot:
        """Load the partitions of all imports that have not been undone."""
        return cls(db, territory, imports.list_current_partitions(db, territory.id))

    @classmethod
    def load_for_run(cls, db: Database, run: Run) -> Snapshot:
        """Load the partitions that `run` was computed from, even if they have been undone."""
        territory = territories.get_territory(db, run.territory_id)
        return cls(db, territory, imports.list_partitions_by_id(db, run.partition_ids), run)

    @property
    def simulated(self) -> bool:
        return any(partition.is_simulated for partition in self.partitions)

    def list_partitions(
        self, partition_type: str, subject: str | None = None
    ) -> list[DataPartition]:
        """Return the partitions of one type: those of `subject`, or all if it is None."""
        return [
            partition
            for partition in self.partitions
            if partition.partition_type == partition_type and subject in (None, partition.subject)
        ]

    def read_frame(
        self,
        partition: DataPartition,
        row_filter: RowFilter | None = None,
        columns: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        return imports.read_partition(self.db, partition, row_filter, columns)

    def read_frames(
        self, requests: Sequence[tuple[DataPartition, RowFilter]]
    ) -> list[pd.DataFrame]:
        """Read the matching rows of several partitions, fetching only their row groups."""
        id_requests = [(partition.id, row_filter) for partition, row_filter in requests]
        tables = partial_reads.read_tables(self.db, DataPartition.parquet, id_requests)
        return list(map(to_frame, tables))
