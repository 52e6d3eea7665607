"""What the parts of the Line loss page share: its path, severities and filter selects."""

from collections.abc import Mapping

from app.ui import widgets
from app.ui.navigation import Component
from app.ui.severity import SeverityLevel

PATH = "/loss"
MAX_FILTER_OPTIONS = 500
STATUS_SEVERITIES = {
    "pass": SeverityLevel.NORMAL,
    "high": SeverityLevel.MAJOR,
    "negative": SeverityLevel.WARNING,
    "not_computable": SeverityLevel.INFO,
}
FINDING_SEVERITIES = {
    "new_anomaly": SeverityLevel.WARNING,
    "unexplained": SeverityLevel.MAJOR,
    "too_low": SeverityLevel.WARNING,
    "expected": SeverityLevel.INFO,
}
INSPECTION_SEVERITIES = {
    "open": SeverityLevel.INFO,
    "overdue": SeverityLevel.WARNING,
    "closed": SeverityLevel.NORMAL,
}


def build_filter_select[Value](
    name: str,
    label: str,
    unfiltered_label: str,
    options: Mapping[Value, object],
    width: int,
    build_href: widgets.UrlBuilder,
) -> Component:
    """Build a select that sets the query parameter `name`."""
    labels_by_url = {build_href(**{name: None}): unfiltered_label}
    for value, option_label in options.items():
        labels_by_url[build_href(**{name: value})] = str(option_label)
    return widgets.build_link_select(label, labels_by_url, build_href(), width, "xs")
