"""The import preview in the upload dialog: errors, questions, a drawing, notes and columns."""

import json
from uuid import uuid4

import dash_mantine_components as dmc
from dash import html

from app.dashboard.import_controls import OPTION_EXAMPLES, OPTION_LABELS
from app.dashboard.upload_chart import build_charts
from app.dashboard.upload_map import build_map
from app.dashboard.upload_state import ControlId
from app.dashboard.upload_weather import build_weather_map
from app.i18n import tr
from app.ingest.columns import FEATURE, IGNORE, ColumnMapping
from app.ingest.encodings import ENCODING_LABELS, ENCODING_QUESTION
from app.ingest.prompts import InputRequiredError
from app.ingest.source import truncate_text
from app.services.file_type import FileType
from app.services.import_parsing import SIMULATED_COLUMN
from app.services.import_preview import ImportPreview
from app.services.snapshot import Snapshot
from app.tasks.series.comparison import compare_with_stored
from app.ui import widgets
from app.ui.navigation import Component

MAX_NOTES = 8
MAX_RADIO_BUTTONS = 8
MAX_COLUMNS = 60
MAX_TIME_SLOT_COLUMNS = 2
SETTING_CODES = ("timezone", "time_label", "step", "unit", "duplicates", "crs", ENCODING_QUESTION)
"""Once answered, these questions are shown as compact controls."""


def build_error_alert(message: object) -> Component:
    paragraphs = [html.P(line) for line in str(message).splitlines()]
    alert: Component = dmc.Alert(
        paragraphs,
        title=tr("This file cannot be imported"),
        color="red",
        my="sm",
        id="upload-error",
    )
    return alert


def build_layout(
    preview: ImportPreview, file_type: FileType, snapshot: Snapshot
) -> list[Component]:
    children = []
    if preview.error and not isinstance(preview.error, InputRequiredError):
        children.append(build_error_alert(preview.error))
    settings = []
    for question, answer in (*preview.prompts.questions.values(), *_list_encoding(preview)):
        if answer and question.code in SETTING_CODES:
            settings.append(_build_setting(question, answer))
        else:
            children.append(_build_question(question, answer))
    if settings:
        children.append(html.Div(settings, id="upload-settings"))
    if comparison := compare_with_stored(preview.plan, file_type, snapshot):
        children.append(build_charts(comparison))
    else:
        children.append(build_weather_map(preview.plan, snapshot) or build_map(preview, snapshot))
    if preview.plan.notes:
        items = [html.Li(str(note)) for note in preview.plan.notes[:MAX_NOTES]]
        if len(preview.plan.notes) > MAX_NOTES:
            items.append(html.Li("…"))
        children.append(html.Ul(items, className="notes"))
    if preview.mappings and preview.is_binary:
        children.append(_build_variable_table(preview))
    elif preview.mappings:
        children.append(_build_mapping_table(preview, file_type))
    return children


def _list_encoding(preview: ImportPreview) -> list[tuple[InputRequiredError, str]]:
    """Return the encoding as an answered question, if it can matter to the file."""
    encoding = preview.detector.encoding
    if not encoding and not (preview.error and preview.error.code == "unreadable"):
        return []
    answer = (encoding or "utf-8").removesuffix("-sig")
    choices = {answer: answer} | ENCODING_LABELS
    text = OPTION_LABELS[ENCODING_QUESTION]
    return [(InputRequiredError(ENCODING_QUESTION, text, choices, answer), answer)]


def _create_answer_id(question: InputRequiredError, answer: str | None) -> ControlId:
    return ControlId(
        upload_control="answer", key=question.code, initial_value=answer or "", column_index=0
    )


def _build_setting(question: InputRequiredError, answer: str) -> Component:
    """Build a compact control for a convention with which the file was read."""
    control_id = _create_answer_id(question, answer)
    label = str(OPTION_LABELS[question.code])
    if question.choices:
        options = widgets.to_options({answer: answer, **question.choices})
        return html.Label([label, _build_native_select(control_id, options, label)])
    text_input: Component = dmc.TextInput(
        id=control_id,
        label=label,
        value=answer,
        description=OPTION_EXAMPLES.get(question.code),
        inputWrapperOrder=["label", "input", "description"],
        size="xs",
        debounce=True,
    )
    return text_input


def _build_question(question: InputRequiredError, answer: str | None) -> Component:
    options = widgets.to_options(question.choices)
    props = {"id": _create_answer_id(question, answer), "label": str(question), "value": answer}
    if not options:
        control = dmc.TextInput(debounce=True, w=220, **(props | {"value": answer or ""}))
    elif len(options) > MAX_RADIO_BUTTONS:
        control = dmc.Select(data=options, searchable=True, allowDeselect=False, **props)
    else:
        buttons = [dmc.Radio(**option) for option in options]
        control = dmc.RadioGroup(dmc.Group(buttons, mt=6), **props)
    return html.Div(control, className="question" if answer else "question highlighted")


def _build_variable_table(preview: ImportPreview) -> Component:
    rows: list[list[Component]] = [
        [
            *_describe_source(mapping, samples),
            str(mapping.column.label) if mapping.column else None,
            str(mapping.unit.label) if mapping.unit else None,
        ]
        for mapping, samples in zip(preview.mappings, preview.samples, strict=True)
    ]
    headings = [tr("Variable in the file"), tr("First values"), tr("Read as"), tr("Unit")]
    return widgets.build_table(headings, rows, id="upload-columns")


def _describe_source(mapping: ColumnMapping, samples: list[str]) -> list[Component]:
    return [
        html.Strong(truncate_text(mapping.header)),
        html.Span(truncate_text(", ".join(filter(None, samples))), className="dimmed"),
    ]


def _build_mapping_table(preview: ImportPreview, file_type: FileType) -> Component:
    rows = []
    time_slot_count = 0
    for index, (mapping, samples) in enumerate(
        zip(preview.mappings, preview.samples, strict=False)
    ):
        # A wide file's 96 time slots are all mapped alike, so list only the first few. Columns
        # that are named after buses are all listed, because any of them may be misidentified.
        if isinstance(mapping.wide_key, int):
            time_slot_count += 1
            if time_slot_count > MAX_TIME_SLOT_COLUMNS:
                continue
        rows.append(_build_mapping_row(index, mapping, samples, file_type))
    headings = [tr("Column in the file"), tr("First values"), tr("Read as"), tr("Unit")]
    return widgets.build_table(headings, rows[:MAX_COLUMNS], id="upload-columns")


def _build_mapping_row(
    column_index: int, mapping: ColumnMapping, samples: list[str], file_type: FileType
) -> list[Component]:
    return [
        *_describe_source(mapping, samples),
        _build_column_select(column_index, mapping, file_type),
        _build_unit_cell(column_index, mapping),
    ]


def _build_column_select(
    column_index: int, mapping: ColumnMapping, file_type: FileType
) -> Component:
    options = [
        *({"value": column.name, "label": str(column.label)} for column in file_type.columns),
        {"value": SIMULATED_COLUMN.name, "label": tr("Mark of simulated data")},
        {"value": FEATURE, "label": tr("Custom feature")},
        {"value": IGNORE, "label": tr("Not used")},
    ]
    if mapping.column:
        value = mapping.column.name
    elif mapping.name and not mapping.needs_opt_in:
        value = FEATURE
    else:
        value = IGNORE
    control_id = ControlId(
        upload_control="column", key=mapping.header, initial_value=value, column_index=column_index
    )
    return _build_native_select(control_id, options, tr("Read {header} as", header=mapping.header))


def _build_unit_cell(column_index: int, mapping: ColumnMapping) -> Component:
    """Build a select if the column's unit can be changed, and otherwise the unit's label."""
    column = mapping.column
    unit_label = str(mapping.unit.label) if mapping.unit else None
    if mapping.wide_key is not None or not column or not column.units:
        return unit_label
    if mapping.unit and len(column.units) == 1:
        return unit_label
    options = [
        {"value": f"{column.name}:{unit.name}", "label": str(unit.label) or tr("count")}
        for unit in dict.fromkeys(filter(None, [*column.units, mapping.unit]))
    ]
    value = f"{column.name}:{mapping.unit.name}" if mapping.unit else ""
    control_id = ControlId(
        upload_control="unit", key=mapping.header, initial_value=value, column_index=column_index
    )
    return _build_native_select(control_id, options, tr("Unit of {header}", header=mapping.header))


def _build_native_select(
    control_id: ControlId, options: list[dict[str, str]], label: str
) -> Component:
    """Build a select whose options and changes static/web/upload.js handles.

    A dozen Mantine selects, or their options as components, would delay the preview noticeably.
    """
    attributes = {
        "aria-label": label,
        "data-control": json.dumps(control_id),
        "data-options": json.dumps(options),
    }
    # A new key makes React replace the element, instead of keeping the previous options.
    return html.Select(key=uuid4().hex, **attributes)  # type: ignore[arg-type]
