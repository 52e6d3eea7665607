"""The Setup page's list of files, with each one's kind, and its question, error or report."""

from collections.abc import Sequence
from typing import Literal, TypedDict

import dash_mantine_components as dmc
from dash import html

from app.core.names import join_names
from app.db.tables import Import
from app.i18n import LazyText, select_translation, tr
from app.services.batch_imports import AUTO_FILE_TYPE
from app.services.context import AppContext
from app.services.import_failure import ImportFailure
from app.services.import_preview import read_report
from app.services.snapshot import Snapshot
from app.tasks.setup.staging import FileStatus, SetupFile
from app.tasks.storms.importers.tickets import is_outdated_note
from app.ui import widgets
from app.ui.navigation import Component

IMPORT_BUTTON_ID = "setup-import"
MAX_LISTED_PARTS = 5
MAX_ANSWER_BUTTONS = 4
SELF_NAMING_TYPES = ("track", "tickets", "crews")
"""The file types that find their storms without a name from the user."""
ATTENTION_STATUSES = (FileStatus.UNRECOGNIZED, FileStatus.NEEDS_ANSWER, FileStatus.FAILED)
STATUS_LABELS = {
    FileStatus.UNRECOGNIZED: LazyText("Not recognized"),
    FileStatus.READY: LazyText("Ready to import"),
    FileStatus.IMPORTING: LazyText("Importing"),
    FileStatus.NEEDS_CELLS: LazyText("Waiting for the transformers, meters or cells"),
    FileStatus.NEEDS_OUTAGES: LazyText("Waiting for the outage records"),
    FileStatus.NEEDS_ANSWER: LazyText("Needs your answer"),
    FileStatus.FAILED: LazyText("Not imported"),
    FileStatus.IMPORTED: LazyText("Import complete"),
    FileStatus.UNDONE: LazyText("Undone"),
}


class FieldId(TypedDict):
    """The pattern-matching id of an input of one file."""

    setup_field: Literal["kind", "answer", "subject"]
    upload_id: str
    initial_value: str
    """The value at render time. Dash also fires callbacks on render, with this value."""


class ButtonId(TypedDict):
    setup_button: Literal["answer", "preview", "remove"]
    upload_id: str
    answer: str


def build_card(context: AppContext, snapshot: Snapshot, files: Sequence[SetupFile]) -> Component:
    statuses = [file.status for file in files]
    ready_count = statuses.count(FileStatus.READY)
    can_retry = any(file.failure and file.staged.file_type and not file.record for file in files)
    attention_count = sum(status in ATTENTION_STATUSES for status in statuses)
    notice = html.Span(
        tr("Files that need your attention: {count:,}", count=attention_count),
        className="warning",
        hidden=not attention_count,
    )
    button = dmc.Button(
        tr("Import files ({count:,})", count=ready_count) if ready_count else tr("Try again"),
        id=IMPORT_BUTTON_ID,
        variant="filled" if ready_count else "default",
        size="xs",
        display=None if ready_count or can_retry else "none",
    )
    return widgets.build_card(
        tr("Your files"),
        _build_drop_zone(is_compact=bool(files)),
        html.Ul([_build_row(context, snapshot, file) for file in files], id="setup-files"),
        actions=[notice, button],
    )


def _build_drop_zone(is_compact: bool) -> Component:
    """Build the button that opens the file picker. static/web/upload.js handles it and drops."""
    formats = tr(
        "Tables, shapefiles, GeoPackages, GeoTIFF terrain, agencies' track files, GRIB2 and "
        "NetCDF, as they were exported. Each file's kind is recognized, and nothing is stored "
        "until you import."
    )
    children = [
        widgets.build_icon("upload"),
        html.Strong(tr("Drop your files here, or choose them")),
        None if is_compact else html.Span(formats, className="dimmed"),
    ]
    return html.Button(
        children,
        id="setup-drop-zone",
        className="compact" if is_compact else "",
        **{"data-upload": AUTO_FILE_TYPE},  # type: ignore[arg-type]
    )


def _build_row(context: AppContext, snapshot: Snapshot, file: SetupFile) -> Component:
    staged = file.staged
    status = file.status
    details = [str(STATUS_LABELS[status])]
    if file.layer_name:
        details.append(tr("Layer: {name}", name=file.layer_name))
    elif staged.part_names != [staged.file_name]:
        details.append(join_names(staged.part_names, MAX_LISTED_PARTS))
    name = [html.H3(staged.file_name), html.P(" · ".join(details), className="dimmed")]
    children = [html.Div(name, className="setup-name"), *_build_controls(context, file)]
    if status is FileStatus.IMPORTED and file.record:
        children.append(_build_notes(snapshot, file.record))
    elif status in ATTENTION_STATUSES and (failure := file.failure):
        children.append(_build_failure(staged.upload_id, failure))
    status_class = status.name.lower().replace("_", "-")
    return html.Li(children, id=f"setup-file-{staged.upload_id}", className=status_class)


def _build_controls(context: AppContext, file: SetupFile) -> list[Component]:
    """Build the cell of the file's settings, and that of its buttons."""
    staged = file.staged
    upload_id = staged.upload_id
    if file.record or file.status is FileStatus.IMPORTING:
        file_type_name = file.record.file_type if file.record else str(staged.file_type)
        action = None
        if file.record and file.status is FileStatus.IMPORTED:
            question = tr(
                "Undo the import of {file}? Existing forecasts are not changed.",
                file=staged.file_name,
            )
            action = widgets.build_confirm_button(tr("Undo"), question, {"undo": file.record.id})
        label = str(context.get_file_type(file_type_name).label)
        return [html.Div(label), html.Div(action, className="setup-actions")]

    labels = {file_type.name: file_type.label for file_type in context.file_types}
    fields = [
        _build_select(
            FieldId(setup_field="kind", upload_id=upload_id, initial_value=staged.file_type or ""),
            widgets.to_options(labels),
            tr("Kind of {file}", file=staged.file_name),
            tr("Choose its kind"),
        )
    ]
    buttons = []
    if staged.file_type:
        subject_label = context.get_file_type(staged.file_type).subject_label
        if subject_label and staged.file_type not in SELF_NAMING_TYPES:
            fields.append(_build_subject_input(file, str(subject_label)))
        buttons.append(_build_action_button("preview", upload_id, tr("Preview")))
    buttons.append(_build_action_button("remove", upload_id, tr("Remove")))
    return [
        html.Div(fields, className="setup-fields"),
        html.Div(buttons, className="setup-actions"),
    ]


def _build_select(
    field_id: FieldId, options: list[dict[str, str]], label: str, placeholder: str
) -> Component:
    select: Component = dmc.Select(
        id=field_id,
        data=options,
        value=field_id["initial_value"] or None,
        placeholder=placeholder,
        size="xs",
        allowDeselect=False,
        searchable=len(options) >= widgets.MIN_SEARCHABLE_OPTIONS,
        comboboxProps={"keepMounted": False},
        **{"aria-label": label},
    )
    return select


def _build_subject_input(file: SetupFile, label: str) -> Component:
    subject = file.options.subject or ""
    text_input: Component = dmc.TextInput(
        id=FieldId(setup_field="subject", upload_id=file.staged.upload_id, initial_value=subject),
        value=subject,
        placeholder=tr("{label} (optional)", label=label),
        size="xs",
        debounce=True,
        **{"aria-label": label},
    )
    return text_input


def _build_action_button(
    action: Literal["preview", "remove"], upload_id: str, label: str
) -> Component:
    button: Component = dmc.Button(
        label,
        id=ButtonId(setup_button=action, upload_id=upload_id, answer=""),
        variant="subtle",
        color="gray" if action == "remove" else None,
        size="compact-xs",
    )
    return button


def _build_notes(snapshot: Snapshot, record: Import) -> Component:
    notes: list[Component] = [
        html.P(select_translation(note))
        for note in read_report(record).notes
        if not is_outdated_note(snapshot, record.id, note)
    ]
    if len(notes) > 1:
        summary = html.Summary(tr("{count} more", count=len(notes) - 1))
        notes = [notes[0], html.Details([summary, *notes[1:]])]
    return html.Div(notes, className="setup-notes")


def _build_failure(upload_id: str, failure: ImportFailure) -> Component:
    """Build the message, and the answers to a question. The preview takes a free-text answer."""
    children: list[Component] = [
        html.P(line) for line in select_translation(failure.message).splitlines()
    ]
    labels = {answer: select_translation(text) for answer, text in (failure.choices or {}).items()}
    if len(labels) > MAX_ANSWER_BUTTONS:
        field_id = FieldId(setup_field="answer", upload_id=upload_id, initial_value="")
        options = widgets.to_options(labels)
        label = tr("Your answer")
        children.append(_build_select(field_id, options, label, label))
    elif labels:
        buttons = [
            dmc.Button(
                label,
                id=ButtonId(setup_button="answer", upload_id=upload_id, answer=answer),
                variant="default",
                size="xs",
            )
            for answer, label in labels.items()
        ]
        children.append(dmc.Group(buttons, gap="xs"))
    elif failure.choices is not None:
        children.append(html.P(tr("Press Preview to answer.")))
    return html.Div(children, className="setup-failure", role="status")
