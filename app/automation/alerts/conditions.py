"""What a rule receives and returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

from app.automation.alerts.schemas import AlertType, Severity
from app.core.clock import get_local_time
from app.db.alert_tables import Alert
from app.db.tables import Territory
from app.i18n import LazyText, select_translation
from app.services.context import AppContext
from app.services.snapshot import Snapshot


class AlertKey(NamedTuple):
    """A territory has at most one open alert with each key."""

    alert_type: str
    subject: str
    qualifier: str = ""

    @classmethod
    def from_alert(cls, alert: Alert) -> AlertKey:
        return cls(alert.alert_type, alert.subject, alert.qualifier)


class StoredText(LazyText):
    """A stored result of `LazyText.get_translations`."""

    def __init__(self, translations: Mapping[str, str]) -> None:
        self.translations = translations

    def __str__(self) -> str:
        return select_translation(self.translations)


@dataclass(frozen=True)
class Condition:
    key: AlertKey
    severity: Severity
    message: LazyText
    link: str
    rank: int = 0
    """Orders the conditions of one key and severity. A higher rank is worse."""
    is_simulated: bool = False


@dataclass(frozen=True)
class Findings:
    """Where a list has several conditions with one key, the worst applies."""

    active: Sequence[Condition] = ()
    """The conditions that hold."""
    marginal: Sequence[Condition] = ()
    """Conditions inside the deadband below their threshold, which keep an alert but raise none."""
    is_stale: Callable[[Alert], bool] = field(default=lambda _alert: False)
    """Returns whether the data is too old or incomplete to clear or downgrade an open alert."""


@dataclass(frozen=True)
class RuleInput:
    context: AppContext
    territory: Territory
    open_alerts: Sequence[Alert]

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.load_current(self.context.db, self.territory)

    @cached_property
    def is_simulated(self) -> bool:
        return self.snapshot.simulated

    @cached_property
    def now(self) -> datetime:
        """The naive local time of the territory."""
        return get_local_time(self.territory.timezone)

    def list_open_alerts(self, alert_type: AlertType) -> list[Alert]:
        return [alert for alert in self.open_alerts if alert.alert_type == alert_type]

    def build_link(self, path: str, **query: str) -> str:
        return f"{path}?{urlencode({'territory': self.territory.id, **query})}"


@dataclass(frozen=True)
class Rule:
    alert_types: tuple[AlertType, ...]
    """The rule clears the open alerts of these types that it no longer finds."""
    find_conditions: Callable[[RuleInput], Findings]
    tasks: tuple[str, ...] = ()
    """The tasks whose data and forecasts it reads. With none, it is cheap enough to be polled."""


def format_label(name: str, subject: str) -> str:
    """Return a subject's display `name`, followed by its id if that differs."""
    return subject if name == subject else f"{name} ({subject})"
