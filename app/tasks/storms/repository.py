"""Reads a territory's storms from its stored partitions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.names import find_by_name, is_same_name
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.tasks.storms.cell_repository import CellRepository, align_to_cells
from app.tasks.storms.counts.schemas import (
    OUTAGES,
    PROVISIONAL_COUNTS,
    STATE_CHECKPOINT,
    SUMS_CHECKPOINT,
    TICKETS,
)
from app.tasks.storms.counts.sources import (
    CountSources,
    compute_training_digest,
    select_ticket_sources,
)
from app.tasks.storms.members import MEMBER_COLUMN, split_members
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import (
    LIVE_OUTCOME,
    OUTCOME,
    TRACK,
    WEATHER,
    WIND_STEPS,
    Storm,
    sort_by_recency,
)

# Partition types, as stored in the database.
STATIONS = "storm stations"
SITES = "sites"


@dataclass(frozen=True)
class StormRepository(CellRepository):
    """Read access to the cells and the storms in one snapshot."""

    @cached_property
    def _partitions_by_storm(self) -> dict[str, list[DataPartition]]:
        """The partitions of each storm, in the order of the storms' first imports."""
        storm_types = (WEATHER, WIND_STEPS, TRACK, OUTCOME, PROVISIONAL_COUNTS, OUTAGES, TICKETS)
        partitions = defaultdict(list)
        for partition in self.snapshot.partitions:
            if partition.subject and partition.partition_type in storm_types:
                partitions[partition.subject].append(partition)
        return dict(partitions)

    def _select_partitions(self, storm_name: str, *partition_types: str) -> list[DataPartition]:
        partitions = self._partitions_by_storm.get(storm_name, [])
        return [item for item in partitions if item.partition_type in partition_types]

    @property
    def storm_names(self) -> list[str]:
        return list(self._partitions_by_storm)

    @cached_property
    def tracks_by_storm(self) -> dict[str, list[DataPartition]]:
        """The track partitions of each storm that has any."""
        tracks = {name: self._select_partitions(name, TRACK) for name in self.storm_names}
        return {name: partitions for name, partitions in tracks.items() if partitions}

    @cached_property
    def _shared_count_partitions(self) -> tuple[list[DataPartition], list[DataPartition]]:
        """`(tickets, checkpoints)` of all storms."""
        list_partitions = self.snapshot.list_partitions
        checkpoints = [*list_partitions(STATE_CHECKPOINT), *list_partitions(SUMS_CHECKPOINT)]
        return list_partitions(TICKETS), checkpoints

    def find_count_sources(self, storm_name: str) -> CountSources:
        all_tickets, checkpoints = self._shared_count_partitions
        tickets, tracks = select_ticket_sources(storm_name, all_tickets, self.tracks_by_storm)
        return CountSources(
            snapshots=self._select_partitions(storm_name, PROVISIONAL_COUNTS, OUTAGES),
            tickets=tickets,
            tracks=tracks,
            checkpoints=[partition for partition in checkpoints if partition.subject == storm_name],
        )

    @cached_property
    def storms(self) -> list[Storm]:
        """All storms, in the order of their first import."""
        return [self._build_storm(name) for name in self.storm_names]

    def _build_storm(self, name: str) -> Storm:
        storm = Storm(
            name,
            weather=self._select_partitions(name, WEATHER),
            tracks=self._select_partitions(name, TRACK),
            outcomes=self._select_partitions(name, OUTCOME),
            wind_steps=self._select_partitions(name, WIND_STEPS),
        )
        sources = self.find_count_sources(name)
        if not sources.counts or not self.cell_partitions:
            return storm
        from app.tasks.storms.counts import summary  # It imports this module.

        return summary.attach_counts(self, storm, sources)

    @property
    def past_storms(self) -> list[Storm]:
        return [storm for storm in self.storms if storm.is_past]

    @property
    def upcoming_storm(self) -> Storm | None:
        """The most recent storm that has a bulletin and no outcome."""
        storms = [storm for storm in self.storms if storm.bulletins and not storm.outcomes]
        return next(iter(sort_by_recency(storms)), None)

    def find_storm(self, name: str) -> Storm:
        """Return the storm whose name or agency number is `name`. A name takes precedence."""
        names_by_number = {
            number: partition.subject
            for partition in self.snapshot.list_partitions(TRACK)
            for number in partition.get_metadata(TrackMetadata).agency_numbers
        }
        if not any(is_same_name(storm.name, name) for storm in self.storms):
            name = names_by_number.get(name.upper(), name)
        return find_by_name(self.storms, name, "unknown_storm", LazyText("storm"))

    def get_storm_or_empty(self, name: str) -> Storm:
        """Return the storm with exactly this `name`, or an empty one if its imports were undone."""
        return self._build_storm(name)

    def compute_history_digest(self, excluded_storm: str | None) -> str:
        """Return a hash of the cells and of every past storm except `excluded_storm`."""
        partitions = [*self.cell_partitions, *self.layers.partitions]
        for storm in self.past_storms:
            if storm.name != excluded_storm:
                bulletins = storm.training_bulletins
                earlier_tracks = storm.list_track_sources(bulletins)[:-1]
                partitions += [*earlier_tracks, *bulletins, *storm.paired_weather, *storm.outcomes]
        return compute_training_digest(partitions)

    def read_counts(self, partitions: Sequence[DataPartition]) -> pd.Series[float]:
        """Return the reported customers out, aligned with `cells`, with NaN where unknown."""
        if not partitions:
            return pd.Series(np.nan, index=self.locations.index)
        if partitions[0].partition_type == LIVE_OUTCOME:
            from app.tasks.storms.counts.fold import CountFold  # It imports this module.

            name = partitions[0].subject
            counts = CountFold(self, name, self.find_count_sources(name)).compute_outcome()
            return pd.Series(counts, self.locations.index, name="customers_out")
        return align_to_cells(self.read_latest_rows(partitions), self.locations["cell_id"])[
            "customers_out"
        ]

    def read_weather(self, bulletin: DataPartition) -> pd.DataFrame:
        """Return the weather of `bulletin`, aligned with `cells`, with NaN where it has none."""
        columns = [name for name in bulletin.columns if not MEMBER_COLUMN.fullmatch(name)]
        frame = self.snapshot.read_frame(bulletin, columns=columns)
        return align_to_cells(frame, self.locations["cell_id"])

    def read_sites(self) -> pd.DataFrame:
        """Return the latest row of each critical site."""
        return self.read_latest_by_name(SITES, "name")

    def read_members(self, bulletin: DataPartition, cell_ids: pd.Series[str]) -> list[pd.DataFrame]:
        """Return the weather of each ensemble member of `bulletin`, aligned with `cell_ids`."""
        return split_members(align_to_cells(self.snapshot.read_frame(bulletin), cell_ids))
