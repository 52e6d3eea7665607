"""The content of a situation report, its stored form and its API models."""

from datetime import datetime
from typing import Literal

from app.core.schema import RequestSchema, Schema
from app.i18n import tr
from app.tasks.situation.levels import ReportLevel
from app.tasks.situation.phase import Phase
from app.ui.document import Section, Text

ReportFormat = Literal["html", "docx"]

MASTHEAD_COLOR = "C00000"
HEADING_COLOR = "E8E8E8"


class ReportForm(RequestSchema):
    """What a dispatcher writes. A blank name leaves room for a signature."""

    level: ReportLevel | None = None
    issuing_unit: Text | None = None
    """Null for that of the territory's last report."""
    measures: Text | None = None
    """Null for those of the storm's last report."""
    drafted_by: Text = ""
    checked_by: Text = ""
    approved_by: Text = ""


class Report(Schema):
    """A report in one language. Every format is rendered from this alone."""

    title: Text
    serial_number: int | None = None
    """None for a draft."""
    issuing_unit: Text
    issue_time: Text
    badges: list[Text]
    """Printed on every sheet."""
    summary: Text
    sections: list[Section]
    sign_off: list[Text]
    footer: Text

    @property
    def serial_label(self) -> str:
        if self.serial_number is None:
            return tr("Draft, not issued")
        return tr("Issue No. {number}", number=self.serial_number)

    @property
    def running_title(self) -> str:
        return f"{self.title} · {self.serial_label}"


class ReportDetails(Schema):
    storm: str
    phase: Phase
    simulated: bool
    counted_at: datetime | None
    """The local time of the newest count."""
    form: ReportForm
    """With its defaults filled in."""


class ReportContent(ReportDetails):
    """An issued report is stored as its finished text, so that no later change can alter it."""

    translations: dict[str, Report]
    """By language code."""


class ReportRead(ReportDetails):
    id: int
    serial_number: int
    author: str
    issued_at: datetime
