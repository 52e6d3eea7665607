"""Digests of the loss partitions, and the rule that decides when a model needs retraining."""

from collections.abc import Sequence
from hashlib import sha256

from app.db import partitions as stored_partitions
from app.db.partitions import combine_digests, count_originals, get_original_digests
from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.line_loss.repository import LOSSES, LossMetadata


def _hash_digests(digests: Sequence[str]) -> str:
    return sha256("".join(digests).encode()).hexdigest()[:16]


def compute_digest(partitions: Sequence[DataPartition]) -> str:
    """Return a hash that compaction does not change, after the count if there are many imports."""
    count = count_originals(partitions)
    if count <= stored_partitions.MAX_LISTED_ORIGINALS:
        return _hash_digests(list(get_original_digests(partitions).values()))
    return f"{count}-{_hash_digests([combine_digests(partitions)])}"


def _find_count(snapshot: Snapshot, digest: str) -> int | None:
    """Return the number of imports from which `digest` may have been computed."""
    if "-" in digest:
        return int(digest.partition("-")[0])
    first_partitions, _ = stored_partitions.split_partitions(
        snapshot.db, snapshot.list_partitions(LOSSES), stored_partitions.MAX_LISTED_ORIGINALS
    )
    digests = list(get_original_digests(first_partitions).values())
    counts = range(1, len(digests) + 1)
    return next((count for count in counts if _hash_digests(digests[:count]) == digest), None)


def is_digest_current(snapshot: Snapshot, digest: str) -> bool:
    """Return whether the imports after those of `digest` only repeat stored rows."""
    partitions = snapshot.list_partitions(LOSSES)
    if compute_digest(partitions) == digest:
        return True
    count = _find_count(snapshot, digest)
    if not count:
        return False
    trained, later = stored_partitions.split_partitions(snapshot.db, partitions, count)
    if compute_digest(trained) != digest:
        return False
    # Rows that repeated an import are a change once that import is undone.
    undone = stored_partitions.list_undone_partitions(
        snapshot.db, snapshot.territory.id, LOSSES, after_id=trained[-1].position
    )
    return all(partition.get_metadata(LossMetadata).is_repeat for partition in (*later, *undone))
