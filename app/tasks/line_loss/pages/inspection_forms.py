"""The forms that assign and close inspections, and the area panel's section that holds them."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import TypedDict

import dash_mantine_components as dmc
from dash import html

from app.core.clock import get_local_time
from app.db.inspection_tables import InspectionState
from app.i18n import tr
from app.tasks.line_loss.inspections import service
from app.tasks.line_loss.inspections.log import InspectionLog
from app.tasks.line_loss.inspections.schemas import OUTCOME_LABELS, STATE_LABELS, InspectionRead
from app.tasks.line_loss.pages.common import INSPECTION_SEVERITIES, PATH
from app.ui import formatting, forms, widgets
from app.ui.components import Store
from app.ui.navigation import Component, build_url

SUBJECT_ID = "loss-inspection-subject"
KEY_ID = "loss-inspection-key"
ASSIGN_ID = "loss-assign"
BATCH_ID = "loss-batch"
RESULT_ID = "loss-result"
DEFAULT_DUE_PERIOD = timedelta(days=7)
DEFAULT_BATCH_SIZE = 10
MAX_SUGGESTED_ASSIGNEES = 200
MAX_LISTED_INSPECTIONS = 12
INPUT_WIDTH = 240


class Subject(TypedDict):
    """The contents of the `SUBJECT_ID` store: what the displayed forms apply to."""

    area: str
    number: int | None
    revision: int | None
    state: str | None
    """With `number` and `revision`, of the displayed inspection, if there is one."""


def build_section(
    log: InspectionLog, area_id: str, item: InspectionRead | None, *, is_listed: bool
) -> Component:
    """Build the inspection `item` of an area with its actions, and the area's other inspections.

    An area can be assigned only if it `is_listed` in the current inspection list.
    """
    subject = Subject(
        area=area_id,
        number=item.id if item else None,
        revision=item.revision if item else None,
        state=item.state if item else None,
    )
    actions = _list_actions(log, item)
    if is_listed and area_id not in log.open_items:
        inputs = _list_assignment_inputs(log, ASSIGN_ID)
        actions.append(_build_form(tr("Assign"), inputs, ASSIGN_ID))
    children: list[Component] = [
        *(_describe_inspection(log, item) if item else [html.H3(tr("No current inspection"))]),
        html.Div(actions, className="inspection-actions"),
        _build_history(log, [other for other in log.list_history(area_id) if other is not item]),
        Store(id=SUBJECT_ID, data=dict(subject)),
        forms.build_key_store(KEY_ID),
    ]
    # With `key`, a refresh never moves a form that is in use to another area or revision.
    return html.Div(children, className="inspection", key=str(subject))


def _list_actions(log: InspectionLog, item: InspectionRead | None) -> list[Component]:
    if item is None:
        return []
    if item.state == InspectionState.OPEN:
        question = tr("Cancel this inspection? It will not count in the hit rate.")
        return [
            _build_form(tr("Close inspection"), _list_result_inputs(item), RESULT_ID),
            _build_form(tr("Reassign"), _list_assignment_inputs(log, ASSIGN_ID, item), ASSIGN_ID),
            widgets.build_confirm_button(tr("Cancel"), question, {"loss_inspection": "cancel"}),
        ]
    actions = []
    if item.state == InspectionState.CLOSED:
        actions.append(_build_form(tr("Correct"), _list_result_inputs(item), RESULT_ID))
    if item.transformer_id not in log.open_items:
        question = tr("Reopen this inspection, and discard any outcome?")
        actions.append(
            widgets.build_confirm_button(tr("Reopen"), question, {"loss_inspection": "reopen"})
        )
    return actions


def _build_form(label: str, inputs: Sequence[Component], submit_id: str) -> Component:
    return widgets.build_popover_form(
        label, inputs, tr("Save"), submit_id, widgets.DISPATCHER_ONLY_CLASS
    )


def _list_assignment_inputs(
    log: InspectionLog, form_id: str, item: InspectionRead | None = None
) -> list[Component]:
    today = get_local_time(log.territory.timezone).date()
    due_date: date = item.due_date if item else today + DEFAULT_DUE_PERIOD
    assignees = list(dict.fromkeys(other.assignee for other in log.items))
    return [
        dmc.TextInput(
            id=f"{form_id}-assignee",
            label=tr("Person or team"),
            value=item.assignee if item else "",
            inputProps={"list": f"{form_id}-assignees"},
            size="xs",
            w=INPUT_WIDTH,
        ),
        html.Datalist(
            [html.Option(value=name) for name in assignees[:MAX_SUGGESTED_ASSIGNEES]],
            id=f"{form_id}-assignees",
        ),
        dmc.TextInput(
            id=f"{form_id}-due",
            label=tr("Due date"),
            value=due_date.isoformat(),
            inputProps={"type": "date"},
            size="xs",
        ),
    ]


def _list_result_inputs(item: InspectionRead) -> list[Component]:
    options = [
        dmc.Radio(str(label), value=name, size="xs") for name, label in OUTCOME_LABELS.items()
    ]
    return [
        dmc.RadioGroup(
            dmc.Stack(options, gap=6, my=6),
            id=f"{RESULT_ID}-outcome",
            label=tr("Outcome"),
            value=item.outcome,
            size="xs",
        ),
        dmc.Textarea(
            id=f"{RESULT_ID}-note",
            label=tr("Note"),
            value=item.note or "",
            size="xs",
            w=INPUT_WIDTH,
        ),
        dmc.NumberInput(
            id=f"{RESULT_ID}-energy",
            label=tr("Recovered energy (kWh, optional)"),
            value="" if item.recovered_kwh is None else item.recovered_kwh,
            thousandSeparator=",",
            allowedDecimalSeparators=["."],
            hideControls=True,
            size="xs",
        ),
    ]


def build_batch_form(log: InspectionLog) -> Component:
    """Build the form that assigns the top-ranked unassigned areas of the filtered list."""
    count_input = dmc.NumberInput(
        id=f"{BATCH_ID}-count",
        label=tr("Number of areas"),
        description=tr("The top-ranked unassigned areas that match the filters"),
        value=DEFAULT_BATCH_SIZE,
        min=1,
        max=service.MAX_ASSIGNED_AREAS,
        allowDecimal=False,
        size="xs",
        w=INPUT_WIDTH,
    )
    inputs = [count_input, *_list_assignment_inputs(log, BATCH_ID)]
    form = _build_form(tr("Assign several"), inputs, BATCH_ID)
    return html.Div([form, forms.build_key_store(f"{BATCH_ID}-key")], className="batch-form")


def _build_state_badge(item: InspectionRead, *, is_muted: bool = False) -> Component:
    text = str(OUTCOME_LABELS[item.outcome] if item.outcome else STATE_LABELS[item.display_state])
    if level := INSPECTION_SEVERITIES.get(item.display_state):
        return widgets.build_severity_badge(level, text, is_muted=is_muted)
    return html.Span(text, className="dimmed")


def _describe_inspection(log: InspectionLog, item: InspectionRead) -> list[Component]:
    assignment = tr(
        "{assignee}, due {date}", assignee=item.assignee, date=item.due_date.isoformat()
    )
    lines: list[Component] = [
        html.H3([tr("Inspection {id}", id=item.id), " ", _build_state_badge(item)]),
        html.P(assignment),
    ]
    if item.note:
        lines.append(html.P(item.note, className="inspection-note"))
    if item.recovered_kwh is not None:
        lines.append(html.P(tr("Recovered: {energy:,.10g} kWh", energy=item.recovered_kwh)))
    if item.closed_at:
        time = formatting.format_local_datetime(item.closed_at, log.territory)
        caption = tr("Closed by {user}, {time}", user=item.closed_by, time=time)
    else:
        time = formatting.format_local_datetime(item.created_at, log.territory)
        caption = tr("Assigned by {user}, {time}", user=item.author, time=time)
    return [*lines, widgets.build_caption(caption)]


def _build_history(log: InspectionLog, items: Sequence[InspectionRead]) -> Component:
    if not items:
        return None
    rows: list[list[Component]] = []
    for item in items[:MAX_LISTED_INSPECTIONS]:
        href = build_url(PATH, territory=log.territory.id, view="inspections", number=item.id)
        day = formatting.to_local_time(item.created_at, log.territory).date().isoformat()
        link = html.A(day, href=href, className="link")
        rows.append([link, item.assignee, _build_state_badge(item, is_muted=True)])
    headings = [tr("Other inspections"), tr("Assignee"), tr("Outcome")]
    return widgets.build_table(headings, rows, id="loss-inspection-history")
