"""The application's only source of the current time."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_fixed_time: ContextVar[datetime | None] = ContextVar("fixed_time", default=None)


def get_current_time() -> datetime:
    """Return the current time in UTC."""
    return _fixed_time.get() or datetime.now(UTC)


def get_local_time(timezone: str) -> datetime:
    """Return the current time as a naive datetime in the IANA `timezone`, like stored readings."""
    return get_current_time().astimezone(ZoneInfo(timezone)).replace(tzinfo=None)


@contextmanager
def use_fixed_time(time: datetime) -> Iterator[None]:
    """Make the aware datetime `time` the current time until the block ends."""
    with _fixed_time.set(time.astimezone(UTC)):
        yield


@cache
def list_timezones() -> tuple[str, ...]:
    """Return the sorted names. `available_timezones` opens every file of the database."""
    return tuple(sorted(available_timezones()))
