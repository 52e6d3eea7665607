"""Translates the details of audit entries, which are stored as keys and users' text.

A pattern finds each key by its position, so a name that equals a key is not translated.
"""

import re
from collections.abc import Mapping

from app.accounts.roles import ALL_TERRITORIES, ROLE_LABELS, Role
from app.automation.alerts.schemas import AlertType, Severity
from app.automation.feeds.importer import AUTHOR_PREFIX
from app.dashboard.import_controls import OPTION_CHOICES, OPTION_LABELS
from app.db import users
from app.i18n import LazyText, tr
from app.services.context import AppContext
from app.tasks.line_loss.inspections.schemas import OUTCOME_LABELS
from app.tasks.restoration.crews.rates import RATE_LABELS
from app.ui import formatting

SEPARATOR = " · "
MODEL_PATTERN = r"(?P<task>\w+) (\S+)"
CREDENTIAL_PATTERNS = (
    r"(.+?) (?P<key>token|sign-in)(?: (.+))?",
    r"(?:(.+) )?(?P<key>pass|invitation)",
)
RECORD_PATTERN = r"(?P<key>\w+) (.+) (#\d+)"
ADJUSTMENT_PATTERN = r"(.+?) (?P<change>[+-]\S+) (?P<period>[\d :-]{16}/[\d :-]{16})(?: (.+))?"
INSPECTION_PATTERN = r"(#\d+) (?P<outcome>\w+) (.+)"
PATTERNS = {
    "credential": CREDENTIAL_PATTERNS,
    "revoke": CREDENTIAL_PATTERNS,
    "user": (
        r"(.+?): (?P<role>none|viewer|dispatcher|admin) in (?P<territory>.+)",
        r"(.+): (?P<key>removed|new password)",
    ),
    "setting": (r"(?P<key>\w+)(?: (?P<settings>.+))?",),
    "import": (r"(#\d+) (?P<file_type>\w+) (.+)",),
    "undo": (r"(#\d+) (.+)",),
    "train": (MODEL_PATTERN + r" \S+",),
    "activate": (MODEL_PATTERN + r"(?: (?P<key>pinned))?",),
    "delete_model": (MODEL_PATTERN,),
    "adjust": (ADJUSTMENT_PATTERN,),
    "withdraw": (ADJUSTMENT_PATTERN,),
    "issue": (RECORD_PATTERN,),
    "withdraw_record": (RECORD_PATTERN,),
    "close_inspection": (INSPECTION_PATTERN,),
    "correct_inspection": (INSPECTION_PATTERN,),
    "acknowledge": (r"(#\d+) (?P<alert_type>\w+)(?: (.+))? (?P<severity>\w+)",),
    "add_feed": (r"(.+?) (?P<file_type>\w+) (\w+|(?:[A-Za-z]:)?[/\\].*)",),
    "retry_file": (r"(.+?) (?P<answers>[a-z_]+=.*)",),
    "export": (
        r"(#\d+) (.+)",
        r"(?P<key>report) (.+)",
        r"(?P<task>\w+) (#\d+)(?: (.+))?",
        r"(?P<file_type>\w+)(?: (.+))?",
    ),
}
"""By action. The first that matches applies. An unnamed group is displayed as it is stored."""
KEY_LABELS = {
    users.SESSION: LazyText("Sign-in"),
    users.TOKEN: LazyText("API token"),
    users.INVITATION: LazyText("Password link"),
    users.LOGIN_LINK: LazyText("Sign-in link"),
    "removed": LazyText("User removed"),
    "new password": LazyText("Password set"),
    "pinned": LazyText("Active, pinned"),
    "report": LazyText("Situation report"),
    "estimate": LazyText("Published estimate of restoration"),
    "scenario": LazyText("Scenario"),
    "calendar": LazyText("Calendar"),
    "work_rates": LazyText("Work rates"),
    "response_levels": LazyText("Response level thresholds"),
    "loss_thresholds": LazyText("Line loss thresholds"),
}
SETTING_LABELS = {
    "holidays": LazyText("Additional days off"),
    "workdays": LazyText("Make-up workdays"),
    "from_pct": LazyText("Outage rate for levels I to IV (%)"),
    "low_pct": LazyText("Negative loss is under"),
    "high_pct": LazyText("High loss is over"),
    **RATE_LABELS,
}
ASSIGNMENT = re.compile(r"([a-z_]+)=(.*?)(?= [a-z_]+=|$)")


def format_author(author: str) -> str:
    if author.startswith(AUTHOR_PREFIX):
        return _format_pair(tr("Feed"), author.removeprefix(AUTHOR_PREFIX))
    return author


def format_detail(context: AppContext, action: str, detail: str) -> str:
    """Return the stored `detail` of an entry in the current language."""
    for pattern in PATTERNS.get(action, ()):
        if match := re.fullmatch(pattern, detail, re.DOTALL):
            names = {index: name for name, index in match.re.groupindex.items()}
            return SEPARATOR.join(
                _format_part(context, names.get(index, ""), text)
                for index, text in enumerate(match.groups(), start=1)
                if text
            )
    return detail


def _format_pair(label: object, value: object) -> str:
    return tr("{label}: {value}", label=label, value=value)


def _format_part(context: AppContext, group_name: str, text: str) -> str:
    match group_name:
        case "change":
            return text if text.endswith("%") else f"{text} MW"
        case "period":
            start, end = text.split("/")
            return formatting.format_range(start, end)
        case "settings":
            return SEPARATOR.join(_format_setting(*pair) for pair in ASSIGNMENT.findall(text))
        case "answers":
            return SEPARATOR.join(_format_answer(*pair) for pair in ASSIGNMENT.findall(text))
    return str(_get_labels(context, group_name).get(text, text))


def _format_setting(name: str, literal: str) -> str:
    """Format a setting whose value is a Python `literal`: a number, or a sequence of scalars."""
    value = re.sub(r"[][()']|\.0\b", "", literal)
    return _format_pair(SETTING_LABELS.get(name, name), value or formatting.BLANK)


def _format_answer(code: str, answer: str) -> str:
    if code not in OPTION_LABELS:
        return tr("Question answered")
    return _format_pair(OPTION_LABELS[code], OPTION_CHOICES.get(code, {}).get(answer, answer))


def _get_labels(context: AppContext, group_name: str) -> Mapping[str, LazyText]:
    match group_name:
        case "key":
            return KEY_LABELS
        case "role":
            labels = ROLE_LABELS | {Role.NONE: LazyText("No role")}
            return {str(role): label for role, label in labels.items()}
        case "territory":
            return {ALL_TERRITORIES: LazyText("All territories")}
        case "task":
            return {task.name: task.label for task in context.tasks}
        case "file_type":
            return {file_type.name: file_type.label for file_type in context.file_types}
        case "alert_type":
            return {alert_type.value: alert_type.label for alert_type in AlertType}
        case "outcome":
            return OUTCOME_LABELS
        case "severity":
            return {severity.value: severity.label for severity in Severity}
    return {}
