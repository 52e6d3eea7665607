"""The table of a task's model versions, with their actions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import dash_mantine_components as dmc
from dash import html

from app.db.tables import ActiveModel
from app.i18n import tr
from app.modeling.card import ModelCard
from app.services.context import AppContext
from app.services.model_registry import ModelRegistry, VersionStatus
from app.services.task import ForecastTask
from app.ui import formatting, widgets
from app.ui.navigation import Component

ACTIONS: Mapping[str, Callable[[ModelRegistry, str], object]] = {
    "activate": ModelRegistry.activate,
    "pin": lambda registry, version: registry.activate(version, pinned=True),
    "roll_back": ModelRegistry.roll_back,
    "delete": ModelRegistry.delete,
}
VERSIONS_PER_PAGE = 10


@dataclass(frozen=True)
class VersionPage:
    statuses: dict[str, VersionStatus]
    """Newest first."""
    next_before: str | None
    """The `before` parameter of the next page, or None if this is the last."""


def load_page(
    registry: ModelRegistry, before: str | None, requested_version: str | None
) -> VersionPage:
    """Check one page of the versions older than `before`.

    Every page also has the requested version, the active ones, and those that they replaced.
    """
    versions = registry.store.list_versions()
    older = [version for version in versions if not before or version < before]
    listed = {requested_version, *older[:VERSIONS_PER_PAGE]}
    for record in registry.get_active_records().values():
        listed |= {record.version, record.previous_version}
    return VersionPage(
        registry.check_versions(version for version in versions if version in listed),
        older[VERSIONS_PER_PAGE - 1] if len(older) > VERSIONS_PER_PAGE else None,
    )


def build_toolbar(
    context: AppContext, selected_task: ForecastTask, build_href: widgets.UrlBuilder
) -> Component:
    task_labels = {
        build_href(task=task.name, version=None, before=None): str(task.label)
        for task in context.tasks
    }
    estimators = selected_task.estimators
    children = [
        html.H1(tr("Models")),
        widgets.build_link_select(tr("Task"), task_labels, build_href(version=None, before=None)),
        widgets.build_spacer(),
        dmc.Select(
            id="model-method",
            data=widgets.to_options({name: estimators[name].label for name in estimators.names}),
            value=estimators.default,
            allowDeselect=False,
            w=500,
            maw="100%",
            className=widgets.DISPATCHER_ONLY_CLASS,
            **{"aria-label": tr("Method")},
        ),
        dmc.Button(tr("Train"), id="model-train", className=widgets.DISPATCHER_ONLY_CLASS),
    ]
    return html.Div(children, className="toolbar")


def build_version_table(
    registry: ModelRegistry,
    page: VersionPage,
    selected_version: str | None,
    build_href: widgets.UrlBuilder,
) -> Component:
    task = registry.task
    statuses = page.statuses
    active_records = registry.get_active_records()
    rows: list[list[Component]] = []
    for version, status in statuses.items():
        class_name = "link selected" if version == selected_version else "link"
        link = html.A(version, href=build_href(version=version), className=class_name)
        card_cells = _format_card_cells(registry, status.card) if status.card else [None] * 4
        record = active_records.get(version)
        previous_status = statuses.get(record.previous_version or "") if record else None
        can_roll_back = previous_status is not None and previous_status.error is None
        actions = _build_actions(task, version, status, record, can_roll_back=can_roll_back)
        rows.append([link, *card_cells, _build_status(status, record), actions])
    metric_label = str(task.metrics[0].label)
    headings = [
        tr("Version"),
        tr("Method"),
        tr("Trained"),
        tr("Data"),
        metric_label,
        tr("Status"),
        "",
    ]
    body: Component
    if rows:
        table = widgets.build_table(headings, rows, id="model-versions")
        method_text = tr(
            "Active method: {method}. One model is trained for each set of available inputs.",
            method=task.estimators[registry.load_selection().method].label,
        )
        children = [html.P(method_text, id="active-method"), html.Div(table, className="versions")]
        if page.next_before:
            href = build_href(before=page.next_before)
            children.append(html.A(tr("Older"), href=href, className="link"))
        body = html.Div(children)
    else:
        body = html.P(tr("There is no model yet. Import the history, then press Train."))
    return html.Section(body, className="card")


def _format_card_cells(registry: ModelRegistry, card: ModelCard) -> list[Component]:
    task = registry.task
    is_known_method = card.method in task.estimators.names
    data_text = tr(
        "Inputs: {inputs}. Rows: {rows:,}.", inputs=len(card.columns), rows=card.row_count
    )
    if card.held_out_subject:
        data_text += " " + tr("Without {subject}.", subject=card.held_out_subject)
    training_time = formatting.format_local_datetime(card.trained_at, registry.territory)
    return [
        str(task.estimators[card.method].label) if is_known_method else card.method,
        f"{training_time} · {card.author}",
        data_text,
        task.metrics[0].format_score(card.scores or {}),
    ]


def _build_status(status: VersionStatus, record: ActiveModel | None) -> Component:
    if status.error:
        return widgets.build_warning(status.error)
    if record:
        return html.Span(tr("Active, pinned") if record.pinned else tr("Active"), className="badge")
    return None


def _build_actions(
    task: ForecastTask,
    version: str,
    status: VersionStatus,
    record: ActiveModel | None,
    *,
    can_roll_back: bool,
) -> Component:
    labels = {}
    if not status.error:
        if record is None:
            labels["activate"] = tr("Make active")
        elif record.pinned:
            labels["activate"] = tr("Unpin")
        else:
            labels["pin"] = tr("Pin")
    if can_roll_back:
        labels["roll_back"] = tr("Roll back")
    model_id = {"task": task.name, "model": version}
    buttons = [
        dmc.Button(label, id={**model_id, "action": action}, variant="subtle", size="compact-xs")
        for action, label in labels.items()
    ]
    if record is None or status.error:
        question = tr(
            "Delete this model? Its forecasts keep their values, but can no longer be explained."
        )
        delete_id = {**model_id, "action": "delete"}
        buttons.append(widgets.build_confirm_button(tr("Delete"), question, delete_id))
    group: Component = dmc.Group(
        buttons, gap=0, justify="end", wrap="nowrap", className=widgets.ADMIN_ONLY_CLASS
    )
    return group
