"""The partitions that hold live counts, and their metadata. Times are local."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from app.core.schema import Schema

# Partition types, as stored in the database.
PROVISIONAL_COUNTS = "storm count so far"
"""Written by release 0.1.0. Such a partition is a snapshot at the time of its import."""
OUTAGES = "storm outages"
TICKETS = "storm tickets"
STATE_CHECKPOINT = "storm count state"
SUMS_CHECKPOINT = "storm count sums"

type CountLevel = Literal["county", "district", "office", "feeder", "cell", "transformer"]
COUNT_LEVELS: tuple[CountLevel, ...] = get_args(CountLevel.__value__)
"""What a count can be reported by, from coarse to fine. Partitions store positions in this."""
RENAMEABLE_LEVELS: tuple[CountLevel, ...] = ("county", "district", "office", "feeder")
"""A later import of cells, meters or boundaries can change the names of these areas."""


class CountSummary(Schema):
    """What is known of a storm's live counts without reading their rows."""

    digest: str
    """Identifies the partitions that the summary was computed from."""
    outcome_digest: str
    """A hash of each cell's customers interrupted."""
    last_time: datetime
    last_total: float
    peak_at: datetime
    peak_total: float
    customer_count: float
    """The customers of the territory."""


class SourceMetadata(Schema):
    """The metadata that snapshot and ticket partitions share."""

    summaries: dict[str, CountSummary] = Field(default_factory=dict)
    """By storm name, as of this import. Each applies only while its `digest` is current."""


class OutagesMetadata(SourceMetadata):
    times: list[datetime]
    """In ascending order."""
    is_unlisted_zero: bool
    """Whether an area that a snapshot omits has no customers out, rather than an unknown count."""
    is_zero_stated: bool = False
    """Whether the user chose `is_unlisted_zero`, so that a region's zero is a restoration."""


class TicketsMetadata(SourceMetadata):
    first_time_off: datetime
    last_time_off: datetime
    """With `first_time_off`, the range of these tickets and of the stored ones that they update."""
    known_at: datetime
    """The time until which the open tickets are known to be open."""
    last_hour: datetime
    """The last whole hour at which the tickets can be summed."""


class CheckpointMetadata(Schema):
    time: datetime
    digest: str
    """Identifies the cells, and the counts up to `time`, that the checkpoint was computed from."""
