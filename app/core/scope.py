"""The current author and the territories that they may access, held in a context variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from getpass import getuser
from typing import TypedDict, Unpack

SYSTEM_AUTHOR = "Galegrid"
"""The author of automatic forecasts, for which no user is waiting."""


@dataclass(frozen=True)
class Scope:
    author: str | None = None
    """None for the operating-system user who runs a command."""
    territories: frozenset[int] | None = None
    """The territory ids that every query is restricted to. None for no restriction."""
    request_id: str | None = None
    job_id: str | None = None


class ScopeChanges(TypedDict, total=False):
    author: str
    territories: frozenset[int] | None
    request_id: str
    job_id: str


UNRESTRICTED = Scope()
_scope: ContextVar[Scope] = ContextVar("scope", default=UNRESTRICTED)


def get_scope() -> Scope:
    return _scope.get()


def get_author() -> str:
    return get_scope().author or getuser()


@contextmanager
def use_scope(**changes: Unpack[ScopeChanges]) -> Iterator[None]:
    """Override fields of the current scope until the block ends."""
    with _scope.set(replace(get_scope(), **changes)):
        yield
