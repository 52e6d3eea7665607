"""The enumerations and API models of alerts and channels."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from app.core.schema import RequestSchema, Schema
from app.i18n import Language, LazyText


class Severity(StrEnum):
    """In ascending order."""

    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def order(self) -> int:
        return list(Severity).index(self)

    @property
    def label(self) -> LazyText:
        return _SEVERITY_LABELS[self]

    def list_up_to(self) -> list[Severity]:
        """Return this severity and the lower ones."""
        return list(Severity)[: self.order + 1]


_SEVERITY_LABELS = {
    Severity.INFO: LazyText("Information"),
    Severity.WARNING: LazyText("Warning"),
    Severity.CRITICAL: LazyText("Critical"),
}


class AlertType(StrEnum):
    """Alerts of one severity are listed in this order."""

    DEAD_WORKER = "dead_worker"
    RESPONSE_LEVEL = "response_level"
    OVERLOAD = "overload"
    SITE_OUT = "site_out"
    CUT_OUT = "cut_out"
    SILENT_FEED = "silent_feed"
    FAILED_FEED = "failed_feed"
    FAILED_JOB = "failed_job"
    RAMP = "ramp"
    LOSS_ANOMALY = "loss_anomaly"

    @property
    def label(self) -> LazyText:
        return _TYPE_LABELS[self]


_TYPE_LABELS = {
    AlertType.OVERLOAD: LazyText("Bus overload"),
    AlertType.RESPONSE_LEVEL: LazyText("Response level"),
    AlertType.SITE_OUT: LazyText("Critical site out"),
    AlertType.RAMP: LazyText("Wind ramp"),
    AlertType.CUT_OUT: LazyText("Wind cut-out"),
    AlertType.LOSS_ANOMALY: LazyText("Line loss anomaly"),
    AlertType.SILENT_FEED: LazyText("Silent feed"),
    AlertType.FAILED_FEED: LazyText("Feed error"),
    AlertType.FAILED_JOB: LazyText("Failed job"),
    AlertType.DEAD_WORKER: LazyText("Dead worker"),
}


class AlertEvent(StrEnum):
    """A change to an alert of which channels are notified."""

    RAISED = "raised"
    ESCALATED = "escalated"
    DOWNGRADED = "downgraded"
    CLEARED = "cleared"


class AlertRead(Schema):
    """Times are in ISO 8601, with a UTC offset."""

    alert_id: Annotated[int, Field(alias="alert")]
    """The number that acknowledges it."""
    alert_type: Annotated[AlertType, Field(alias="type")]
    subject: str
    """The series id, storm, transformer id, feed, task or worker."""
    severity: Severity
    raised_at: str
    message: str
    link: str
    """The path and query of the page that shows the subject."""
    simulated: bool
    stale: bool
    """Whether the data that would confirm or clear the alert is missing or too old."""
    acknowledged_at: str | None
    acknowledged_by: str | None
    cleared_at: str | None


class ChannelCreate(RequestSchema):
    name: str
    url_variable: Annotated[str, Field(alias="url_env")]
    """The name of the environment variable that holds the Apprise URL."""
    language: Language = "en"
    min_severity: Severity = Severity.WARNING


class ChannelRead(Schema):
    name: str
    territory: str
    url_variable: Annotated[str, Field(alias="url_env")]
    language: str
    min_severity: Severity
    pending_count: Annotated[int, Field(alias="pending")]
    """The number of alerts that are waiting to be sent."""
    last_sent_at: str | None
    error: str | None
    """Why the last attempt failed, or null if it succeeded."""
