"""The severity levels that pages display. This module does not import Dash."""

from enum import StrEnum


class SeverityLevel(StrEnum):
    """In ascending order. static/web/severity.css gives each level a color and a shape.

    The value of an alert's `Severity` is also that of its level.
    """

    NORMAL = "normal"
    """A green check mark."""
    INFO = "info"
    """A blue circle."""
    WARNING = "warning"
    """A yellow triangle."""
    MAJOR = "major"
    """An orange diamond."""
    CRITICAL = "critical"
    """A red square."""

    @property
    def class_name(self) -> str:
        return f"severity-{self}"
