"""Small components that several pages use."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import dash_mantine_components as dmc
import pandas as pd
from dash import html

from app.db.tables import Territory
from app.i18n import get_language, tr
from app.ingest.columns import ColumnSpec
from app.services.file_type import FileType
from app.ui import formatting, forms
from app.ui.navigation import Children, Component, build_url
from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn, format_table

type UrlBuilder = Callable[..., str]
"""Returns a page's URL, with its keyword arguments overriding the query parameters."""

MIN_SEARCHABLE_OPTIONS = 20
MAX_INTERVAL_LENGTH = timedelta(hours=1)
"""The interval of the latest reading may end this long after the current time."""
CRITICAL_AGE_RATIO = 6
"""Stale data is critical from this multiple of its maximum age."""
JOB_FAILURE_ID = "job-failure"
"""The element of a job placeholder that the job bar fills with the reason of a failure."""
# These CSS classes hide a control from users without the role. The server enforces the role.
DISPATCHER_ONLY_CLASS = "dispatcher-only"
ADMIN_ONLY_CLASS = "admin-only"


class Statistic(NamedTuple):
    """One number in a headline."""

    value: str
    label: str
    detail: str
    severity: SeverityLevel | None = None
    is_forecast: bool = False


def make_url_builder(path: str, **defaults: object) -> UrlBuilder:
    """Return a `UrlBuilder` for `path` with the query `defaults`. None removes a parameter."""
    return lambda **overrides: build_url(path, **(defaults | overrides))


def to_options(labels: Mapping[str, object]) -> list[dict[str, str]]:
    """Convert labels by value to the `data` of a Mantine select or segmented control."""
    return [{"value": value, "label": str(label)} for value, label in labels.items()]


def build_icon(name: str) -> Component:
    """Build the icon `name`, as defined in static/web/icons.css."""
    return html.Span(className=f"icon icon-{name}")


def build_spacer() -> Component:
    """Build a gap that pushes the following items of a toolbar to the right."""
    return html.Span(className="spacer")


def build_caption(text: str) -> Component:
    return html.P(text, className="dimmed small")


def build_two_columns(*cards: Component) -> Component:
    return html.Div(list(cards), className="side-by-side two-columns")


def build_upload_button(file_type_name: str, label: str, variant: str = "filled") -> Component:
    """Build a button for which static/web/upload.js opens the file picker."""
    button: Component = dmc.Button(
        label,
        leftSection=build_icon("upload"),
        variant=variant,
        className=DISPATCHER_ONLY_CLASS,
        **{"data-upload": file_type_name},
    )
    return button


def build_template_link(file_type_name: str) -> Component:
    href = build_url(f"/api/v1/templates/{file_type_name}", language=get_language())
    return html.A(tr("Download a template"), href=href, download="", className="link")


def build_file_description(file_type: FileType) -> Component:
    """Build a paragraph that describes `file_type` and links to any template."""
    link = build_template_link(file_type.name) if file_type.example else None
    return html.P([str(file_type.description), " ", link])


def build_download_menu(label: str, urls_by_label: Mapping[str, str]) -> Component:
    links = [
        html.A(link_label, href=href, download="", className="menu-link")
        for link_label, href in urls_by_label.items()
    ]
    dropdown = dmc.PopoverDropdown(links, p=4)
    return build_popover([build_icon("download"), label], "", dropdown, position="bottom-end")


def build_link_select(
    label: str,
    labels_by_url: Mapping[str, str],
    current_url: str | None,
    width: int = 210,
    size: str = "sm",
) -> Component:
    """Build a select that navigates to the selected URL.

    Its id holds the initial value, so that static/web/url.js can tell a change from a render.
    """
    select: Component = dmc.Select(
        id={"link_select": label, "initial_value": current_url or ""},
        data=to_options(labels_by_url),
        value=current_url,
        placeholder=label,
        allowDeselect=False,
        searchable=len(labels_by_url) >= MIN_SEARCHABLE_OPTIONS,
        size=size,
        w=width,
        **{"aria-label": label},
    )
    return select


def build_confirm_button(
    label: str,
    question: str,
    button_id: Mapping[str, object],
    role_class: str = DISPATCHER_ONLY_CLASS,
) -> Component:
    """Build a button that asks `question` in a popover, whose confirm button has `button_id`."""
    confirm = dmc.Button(tr("Confirm"), id=dict(button_id), color="red", size="xs", mt="xs")
    dropdown = dmc.PopoverDropdown([dmc.Text(question, size="sm"), confirm])
    return build_popover(label, f"subtle compact {role_class}", dropdown, width=280)


def build_popover_form(
    label: str,
    controls: Sequence[Component],
    submit_label: str,
    submit_id: str,
    role_class: str = "",
) -> Component:
    """Build a button that opens a popover with `controls` and a submit button."""
    submit = dmc.Button(submit_label, id=submit_id, size="xs", mt="xs")
    dropdown = dmc.PopoverDropdown([*forms.debounce_inputs(controls), submit])
    return build_popover(label, f"subtle {role_class}", dropdown)


def build_popover(label: Children, class_name: str, dropdown: Component, **props: Any) -> Component:
    """Build a button of the CSS classes `class_name` that opens `dropdown`."""
    # The target's wrapper gets `aria-expanded`, so it has to be the button itself.
    wrapper = {"component": "button", "type": "button", "className": f"button {class_name}"}
    target = dmc.PopoverTarget(html.Span(label), boxWrapperProps=wrapper)
    popover: Component = dmc.Popover([target, dropdown], shadow="md", trapFocus=True, **props)
    return popover


def build_simulated_badge(is_simulated: bool, **props: Any) -> Component:
    return html.Span(tr("Simulated data"), className="simulated", hidden=not is_simulated, **props)


def build_pending_notice() -> Component:
    return html.P(tr("The forecast appears here when it is done."), className="empty-state")


def build_warning(message: object, *actions: Component, is_critical: bool = False) -> Component:
    """Build a warning of `str(message)`, followed by the links or buttons in `actions`."""
    children = [build_icon("critical" if is_critical else "warning"), str(message), *actions]
    class_name = "warning critical" if is_critical else "warning"
    return html.Div(children, className=class_name, role="status")


def build_job_placeholder(text: str) -> Component:
    """Build a placeholder for a job's output. CSS swaps `text` for an error if the job stops."""
    failure_message = html.P(
        tr("The job failed or was cancelled. The notification gives the reason."), id=JOB_FAILURE_ID
    )
    return html.Div([html.P(text), failure_message], className="job-placeholder")


def build_feature_label(label: str, value: object, column: ColumnSpec | None) -> Children:
    """Build a feature's `label`, followed by its `value` in the unit of `column`."""
    return [label, " ", html.Span(formatting.format_measurement(value, column), className="dimmed")]


def build_severity_badge(level: SeverityLevel, text: str, *, is_muted: bool = False) -> Component:
    """Build `text` in the color and with the shape of `level`. A muted badge is an outline."""
    class_name = f"severity {level.class_name}"
    return html.Span(text, className=f"{class_name} muted" if is_muted else class_name)


def get_value_class(severity: SeverityLevel | None, is_forecast: bool = False) -> str:
    """Return the CSS classes that mark a value with its `severity`, and as a forecast."""
    class_names = ["severity-mark", severity.class_name] if severity else []
    return " ".join([*class_names, "forecast-value"] if is_forecast else class_names)


def build_statistic(
    value: str,
    label: str,
    detail: str,
    severity: SeverityLevel | None = None,
    is_forecast: bool = False,
) -> Component:
    number = html.Strong(value, className=get_value_class(severity, is_forecast))
    lines = [html.Div(label), html.Div(detail, className="dimmed")]
    return html.Div([number, html.Div(lines)], className="statistic")


def build_headline(statistics: Sequence[Statistic], *extras: Component, **props: Any) -> Component:
    """Build a row of `statistics`, followed by `extras`."""
    children = [build_statistic(*statistic) for statistic in statistics]
    return html.Div([*children, *extras], className="headline", **props)


def get_age_severity(age: timedelta, max_age: timedelta) -> SeverityLevel | None:
    if age / CRITICAL_AGE_RATIO > max_age:
        return SeverityLevel.CRITICAL
    return SeverityLevel.WARNING if age > max_age else None


def build_data_age(
    data_time: datetime | None, max_age: timedelta, territory: Territory
) -> Component:
    """Show the age of `data_time` (naive, local to `territory`), as a warning above `max_age`."""
    if data_time is None:
        return None
    age = formatting.get_age(data_time, territory)
    if -age > MAX_INTERVAL_LENGTH:
        text = tr("Data is dated {time:%Y-%m-%d %H:%M}, which is in the future", time=data_time)
        return build_warning(text)
    if age < timedelta():
        return html.Span(tr("Data as of {time:%Y-%m-%d %H:%M}", time=data_time), className="dimmed")
    text = tr(
        "Data as of {time:%Y-%m-%d %H:%M}, {ago}", time=data_time, ago=formatting.format_age(age)
    )
    if severity := get_age_severity(age, max_age):
        return build_warning(text, is_critical=severity is SeverityLevel.CRITICAL)
    return html.Span(text, className="dimmed")


def build_issue_time(
    issued_at: datetime, data_time: datetime, max_age: timedelta, territory: Territory
) -> Component:
    """Show a forecast's timezone-aware `issued_at` above `build_data_age`, to end a headline."""
    text = tr("Issued {time}", time=formatting.format_local_datetime(issued_at, territory))
    data_age = build_data_age(data_time, max_age, territory)
    return html.Div([html.Span(text), data_age], className="issue-time dimmed")


def build_card(
    title: Children, *children: Component, actions: Sequence[Component] = ()
) -> Component:
    """Build a card whose header has `title` on the left and `actions` on the right."""
    header = html.Header([html.H2(title), dmc.Group(list(actions), gap="xs")])
    return html.Section([header, *children], className="card")


def build_upload_card(title: str, introduction: str, file_types: Sequence[FileType]) -> Component:
    """Build a card with an upload button for each of `file_types`, emphasizing the first."""
    items = []
    for index, file_type in enumerate(file_types):
        description = html.Div([html.H3(str(file_type.label)), build_file_description(file_type)])
        variant = "filled" if index == 0 else "default"
        button = build_upload_button(file_type.name, tr("Upload"), variant)
        items.append(html.Li([description, button]))
    return build_card(title, html.P(introduction), html.Ul(items, className="steps unnumbered"))


def build_table(
    headings: Sequence[Children], rows: Sequence[Sequence[Children]], **props: Any
) -> Component:
    """Build a static HTML table. Use `app.ui.grid` for a long or sortable one."""
    header = html.Thead(html.Tr([html.Th(heading) for heading in headings]))
    body = html.Tbody([html.Tr([html.Td(cell) for cell in row]) for row in rows])
    props.setdefault("className", "data-table")
    return html.Table([header, body], **props)


def build_numeric_table(
    headings: Sequence[Children], rows: Sequence[Sequence[Children]], **props: Any
) -> Component:
    """Build a static table in which all columns but the first are right-aligned."""
    return build_table(headings, rows, className="data-table numeric", **props)


def build_column_table(table: pd.DataFrame, columns: Sequence[GridColumn]) -> Component:
    """Build a static table of `columns`, whose cells are marked as in a grid."""
    headings, texts = format_table(table, columns)
    severities = [column.list_severities(table) for column in columns]
    rows = [
        [
            html.Span(text, className=get_value_class(levels[row_index], column.is_forecast))
            for text, column, levels in zip(row, columns, severities, strict=True)
        ]
        for row_index, row in enumerate(texts)
    ]
    return build_numeric_table(headings, rows)


def build_secret_display(secret: str) -> Component:
    """Show a token or sign-in link that cannot be retrieved again."""
    hint = html.P(tr("Copy it now: it is shown only this once."))
    return html.Div([hint, html.Code(secret, className="secret")], className="question highlighted")
