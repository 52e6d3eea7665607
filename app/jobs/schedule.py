"""`Schedule`: a function that the workers run periodically, with no request from a user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Schedule:
    """`run` is called at most once per `interval`, in one worker, and never overlaps itself.

    It is repeated if its worker dies, so it must be idempotent. It runs as `SYSTEM_AUTHOR`. An
    exception is logged, and the next interval runs as usual.
    """

    name: str
    interval: timedelta
    """At least one second. Intervals are aligned to the Unix epoch, and missed ones are skipped."""
    run: Callable[[], object]
    is_due: Callable[[], bool] = lambda: True
    """A read-only check that every worker makes once per interval. False skips `run`."""


type ScheduleLister = Callable[[], Sequence[Schedule]]
"""Returns the current schedules. It is called every second."""
