"""Progress reporting and cancellation for long-running operations."""

from collections.abc import Callable

from app.i18n import LazyText

type Progress = Callable[[float, LazyText], None]
"""A callback for the completed fraction and a status text. It may raise `JobCancelledError`."""


class JobCancelledError(Exception):
    """The user cancelled the job, or another worker claimed it."""


def discard_progress(_fraction: float, _text: LazyText) -> None:
    """Ignore a progress report."""


def scale_progress(
    progress: Progress, start: float, end: float, label: LazyText | None = None
) -> Progress:
    """Return a callback that maps a step's fraction onto the range `start` to `end` of `progress`.

    `label`, if given, replaces the step's status text.
    """
    return lambda fraction, text: progress(start + fraction * (end - start), label or text)
