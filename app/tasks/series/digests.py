"""Digests of a task's partitions, and the rule that decides when a model needs retraining.

A digest is `<count>-<hash>`, where `count` is the number of imported partitions. It therefore
identifies a prefix of later data, and compaction does not change it. Above `MAX_LISTED_ORIGINALS`,
`count` is replaced by the count of each partition type, joined by dots.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from app.db import partitions as stored_partitions
from app.db.partitions import combine_digests, count_originals, get_original_digests
from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.series import future_readings
from app.tasks.series.repository import get_series_ids
from app.tasks.series.schemas import PeriodMetadata, SeriesMetadata

RETRAINING_INTERVAL_DAYS = 7

type PartitionsByType = Sequence[Sequence[DataPartition]]


@dataclass(frozen=True)
class SeriesHistory:
    """The partitions from which a task's models are trained."""

    snapshot: Snapshot
    target_types: Sequence[str]
    """The partition types of the forecast quantity."""
    covariate_types: Sequence[str]
    settings: str
    """Identifies the territory's settings that affect the forecasts."""

    @cached_property
    def _groups(self) -> PartitionsByType:
        partition_types = (*self.target_types, *self.covariate_types)
        return [self.snapshot.list_partitions(name) for name in partition_types]

    @cached_property
    def digest(self) -> str:
        return self._compute_digest(self._groups)

    def _compute_digest(self, groups: PartitionsByType) -> str:
        partitions = [partition for group in groups for partition in group]
        if count_originals(partitions) <= stored_partitions.MAX_LISTED_ORIGINALS:
            counts = [count_originals(partitions)]
            content = "".join(get_original_digests(partitions).values())
        else:
            counts = list(map(count_originals, groups))
            content = "".join(map(combine_digests, groups))
        content_hash = sha256((self.settings + content).encode()).hexdigest()[:16]
        return f"{'.'.join(map(str, counts))}-{content_hash}"

    def _count_by_type(self, digest: str) -> list[int] | None:
        """Return the number of partitions of each type in `digest`, or None if that is unknown."""
        counts = list(map(int, digest.partition("-")[0].split(".")))
        if len(counts) == len(self._groups):
            return counts
        total_count = counts[0]
        if len(counts) > 1 or total_count > stored_partitions.MAX_LISTED_ORIGINALS:
            return None
        id_groups = [
            get_original_digests(self._split(group, total_count)[0]).keys()
            for group in self._groups
        ]
        first_ids = sorted(set().union(*id_groups))[:total_count]
        return [len(ids & first_ids) for ids in id_groups]

    def _split(
        self, group: Sequence[DataPartition], count: int
    ) -> tuple[list[DataPartition], list[DataPartition]]:
        return stored_partitions.split_partitions(self.snapshot.db, group, count)

    def is_current(self, digest: str) -> bool:
        """Return whether a model that was trained on the data with `digest` is still valid.

        It is, if the later imports only repeat stored rows, or extend the same series by less than
        `RETRAINING_INTERVAL_DAYS`.
        """
        if digest == self.digest:
            return True
        counts = self._count_by_type(digest)
        if counts is None:
            return False
        splits = list(map(self._split, self._groups, counts, strict=True))
        if self._compute_digest([trained for trained, _ in splits]) != digest:
            return False
        targets = [item for trained, _ in splits[: len(self.target_types)] for item in trained]
        rule = _ExtensionRule(
            self.target_types,
            last_day=max(map(future_readings.get_last_day, targets)),
            series_ids=set().union(*map(get_series_ids, targets)),
        )
        return all(
            self._check_extensions(rule, trained, later) for trained, later in splits if later
        )

    def _check_extensions(
        self, rule: _ExtensionRule, trained: list[DataPartition], later: list[DataPartition]
    ) -> bool:
        undone = stored_partitions.list_undone_partitions(
            self.snapshot.db,
            self.snapshot.territory.id,
            later[0].partition_type,
            after_id=trained[-1].position if trained else 0,
        )
        # Rows that repeated an import are a change once that import is undone.
        ignores_repeats = all(rule.is_extension(item, ignores_repeats=True) for item in undone)
        return all(rule.is_extension(item, ignores_repeats=ignores_repeats) for item in later)


@dataclass(frozen=True)
class _ExtensionRule:
    """Decides whether a partition that was imported after a training leaves its model valid."""

    target_types: Sequence[str]
    last_day: int
    series_ids: set[str]
    """With `last_day`, the extent of the training data."""

    def is_extension(self, partition: DataPartition, *, ignores_repeats: bool) -> bool:
        is_repeat = ignores_repeats and partition.get_metadata(SeriesMetadata).is_repeat
        if "time" not in partition.columns:
            return is_repeat
        metadata = partition.get_metadata(PeriodMetadata)
        first_day = metadata.get_first_changed_day() if ignores_repeats else metadata.first_day
        if not is_repeat and first_day <= self.last_day - RETRAINING_INTERVAL_DAYS:
            return False
        if partition.partition_type not in self.target_types:
            return True
        is_recent = metadata.last_day < self.last_day + RETRAINING_INTERVAL_DAYS
        return is_recent and self.series_ids.issuperset(metadata.series_ids)
