"""The upload dialog, which previews a file, collects corrections and submits the import job.

static/web/upload.js posts the file to `/uploads`, and puts an `UploadState` in the `upload` store.
"""

import dash_mantine_components as dmc
from dash import (
    ALL,
    ClientsideFunction,
    Dash,
    Input,
    Output,
    State,
    ctx,
    html,
    no_update,
    set_props,
)
from fastapi import APIRouter, UploadFile

from app.accounts.roles import require_dispatcher
from app.core.errors import AppError
from app.core.types import JsonObject
from app.dashboard import upload_preview
from app.dashboard.upload_state import ControlId, UploadState
from app.db import blobs, territories, uploads
from app.db.tables import Territory
from app.i18n import tr
from app.ingest.errors import WrongFileTypeError
from app.ingest.source import MAX_STREAMED_BYTES, create_too_large_error
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.services.uploads import open_upload, preview_upload, stage_upload
from app.tasks.outage.outcome_upload import is_unnamed_outcome
from app.tasks.setup import staging
from app.tasks.setup.detection import Detection, detect_file_types
from app.ui import job_bar, widgets
from app.ui.components import Store
from app.ui.navigation import TERRITORY, Children, Component, navigate
from app.web.dependencies import ContextDependency
from app.web.state import WebState

MAX_PLACEHOLDER_SUBJECTS = 8
STORE_IDS = (
    "upload",
    "upload-default-subject",
    "upload-correction",
    "upload-submitted-id",
    "upload-canceled",
)

router = APIRouter(include_in_schema=False)
PREVIEW_CONTROLS = {"upload_control": ALL, "key": ALL, "initial_value": ALL, "column_index": ALL}


def build_layout(state: WebState) -> Component:
    file_type_labels = {file_type.name: file_type.label for file_type in state.context.file_types}
    controls = [
        dmc.Select(
            id="upload-file-type",
            label=tr("Kind of file"),
            data=widgets.to_options(file_type_labels),
            allowDeselect=False,
        ),
        dmc.TextInput(id="upload-subject", debounce=400, flex=1),
    ]
    buttons = [
        dmc.Button(tr("Cancel"), id="upload-cancel", variant="default"),
        dmc.Button(tr("Import"), id="upload-submit", disabled=True),
    ]
    dialog = dmc.Modal(
        [
            dmc.Group(controls, align="end"),
            html.Div(id="upload-preview", **{"data-loading-message": tr("Reading the file…")}),  # type: ignore[arg-type]
            dmc.Group(buttons, justify="end", className="dialog-buttons"),
        ],
        id="upload-dialog",
        size=860,
        yOffset="3dvh",
        closeOnClickOutside=False,
        closeButtonProps={"aria-label": tr("Close")},
        transitionProps={"duration": 0},
        keepMounted=True,
        lockScroll=False,  # The lock restyles the whole page twice.
    )
    attributes = {
        "data-max-bytes": MAX_STREAMED_BYTES,
        "data-hint": tr("Drop the files to upload them"),
        "data-viewer-message": tr(
            "Viewers cannot import files. Ask an admin for the dispatcher role."
        ),
        "data-no-territory-message": tr(
            "Files are imported into a territory. Open or create one first."
        ),
        "data-sending-message": tr("Sending the files: {percent}", percent="{percent}"),
        "data-reading-message": tr("Recognizing the files…"),
        "data-failure-message": tr(
            "The files could not be sent. Check the connection, and choose files, not folders."
        ),
    }
    children = [dialog, *(Store(id=store_id) for store_id in STORE_IDS)]
    return html.Div(children, id="uploader", **attributes)  # type: ignore[arg-type]


@router.post("/uploads")
@require_dispatcher
def receive_upload(context: ContextDependency, file: UploadFile) -> dict[str, str]:
    return {"id": stage_upload(context, file.filename or "upload", file.file)}


def register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context
    # These filter out the events that need no request: controls rendering, and the dialog opening.
    app.clientside_callback(  # type: ignore[no-untyped-call]
        ClientsideFunction("upload", "publishCorrection"),
        Input(PREVIEW_CONTROLS, "value"),
        prevent_initial_call=True,
    )
    app.clientside_callback(  # type: ignore[no-untyped-call]
        ClientsideFunction("upload", "handleToggle"),
        Input("upload-dialog", "opened"),
        State("upload", "data"),
        State("upload-submitted-id", "data"),
        prevent_initial_call=True,
    )

    @app.callback(
        Output("upload-preview", "children"),
        Output("upload-submit", "disabled"),
        Input("upload", "data"),
        Input("upload-file-type", "value"),
        Input("upload-subject", "value"),
        State("upload-dialog", "opened"),
        TERRITORY,
        running=[(Output("upload-submit", "loading"), True, False)],
        prevent_initial_call=True,
    )
    @require_dispatcher
    def update_preview(
        store: JsonObject | None,
        file_type_name: str | None,
        subject: str,
        is_open: bool,
        territory_id: int,
    ) -> tuple[Children, bool]:
        # The dialog opens after the first request for a file has been sent.
        if not store or not (is_open or "upload.data" in ctx.triggered_prop_ids):
            return None, True
        upload = UploadState.model_validate(store)
        result = _render_preview(context, territory_id, upload, file_type_name, subject)
        blobs.release_memory()
        return result

    @app.callback(
        Output("upload", "data"),
        Input("upload-correction", "data"),
        State("upload", "data"),
        prevent_initial_call=True,
    )
    @require_dispatcher
    def apply_correction(control: JsonObject | None, store: JsonObject | None) -> object:
        if not control or not store:
            return no_update
        return _apply_changed_control(UploadState.model_validate(store), [control]).to_json()

    @app.callback(
        Input("upload-submit", "n_clicks"),
        State("upload", "data"),
        State("upload-file-type", "value"),
        State("upload-subject", "value"),
        State("upload-default-subject", "data"),
        State(PREVIEW_CONTROLS, "value"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def submit_import(
        _click_count: int,
        store: JsonObject | None,
        file_type_name: str,
        subject: str,
        default_subject: str | None,
        _values: list[str],
        territory_id: int,
    ) -> None:
        if not store:
            return
        # A text field commits when this click blurs it, which is too late to be in `store`.
        controls = next(item for item in ctx.states_list if isinstance(item, list))
        upload = _apply_changed_control(UploadState.model_validate(store), controls)
        assert upload.upload_id, "the Import button is disabled until upload_id is set"
        options = upload.to_import_options(subject or default_subject)
        upload_id = upload.upload_id
        if upload.is_staged:
            staging.update_settings(context, upload_id, file_type_name, options)
            job = staging.submit_files(context, state.scheduler, territory_id, [upload_id])
            navigate()
        else:
            job = state.scheduler.submit_import(territory_id, file_type_name, upload_id, options)
        if job:
            job_bar.watch_job(job)
        set_props("upload-submitted-id", {"data": upload_id})
        set_props("upload-dialog", {"opened": False})

    @app.callback(Input("upload-canceled", "data"), prevent_initial_call=True)
    @require_dispatcher
    def discard_upload(upload_id: str | None) -> None:
        uploads.discard_upload(context.db, upload_id or "")


def open_staged_file(file: staging.SetupFile) -> None:
    """Open the dialog on a file of the Setup page. Call this inside a callback."""
    options = file.options
    upload = UploadState(
        file_name=file.staged.file_name,
        upload_id=file.staged.upload_id,
        is_staged=True,
        columns=options.columns,
        answers=options.answers,
    )
    set_props("upload", {"data": upload.to_json()})
    set_props("upload-file-type", {"value": file.staged.file_type})
    set_props("upload-subject", {"value": options.subject or "", "placeholder": ""})
    set_props("upload-dialog", {"opened": True, "title": upload.file_name})


def _apply_changed_control(upload: UploadState, controls: list[JsonObject]) -> UploadState:
    """Apply the first of `controls` whose value has changed since the preview was rendered."""
    for control in controls:
        control_id: ControlId = control["id"]
        value = control.get("value") or ""
        if value != control_id["initial_value"]:
            return upload.apply_control_change(control_id, value)
    return upload


def _render_preview(
    context: AppContext,
    territory_id: int,
    upload: UploadState,
    file_type_name: str | None,
    subject: str,
) -> tuple[Children, bool]:
    """Update the subject input, and return `(preview, is_import_disabled)`.

    `file_type_name` is None for a dropped file, until its type is detected or chosen.
    """
    file_type = context.get_file_type(file_type_name) if file_type_name else None
    has_subject = file_type and file_type.subject_label
    set_props("upload-subject", {"display": None if has_subject else "none"})
    if upload.size_bytes > (file_type.max_bytes if file_type else MAX_STREAMED_BYTES):
        return upload_preview.build_error_alert(create_too_large_error(upload.file_name)), True
    if upload.upload_id is None:
        message = tr("The file could not be sent. Check the connection and choose it again.")
        return upload_preview.build_error_alert(message), True
    territory = territories.get_territory(context.db, territory_id)
    if file_type is None:
        return _detect_file_type(context, territory, upload, upload.upload_id), True
    snapshot = Snapshot.load_current(context.db, territory)
    try:
        default_subject = None
        source = open_upload(context, upload.upload_id)
        if upload.displayed_storm and not subject:
            options = upload.to_import_options(None)
            if is_unnamed_outcome(context, snapshot, source, options, file_type):
                default_subject = upload.displayed_storm
        options = upload.to_import_options(subject or default_subject)
        preview = preview_upload(context, territory, file_type, upload.upload_id, options, source)
    except AppError as error:
        return upload_preview.build_error_alert(error), True
    # The default is shown as the placeholder. A debounced input ignores a new `value` that equals
    # its previous one until the debounce timer expires, and then overwrites it.
    set_props("upload-default-subject", {"data": default_subject})
    if isinstance(preview.error, WrongFileTypeError):
        detected_name = preview.error.file_type_name
        set_props("upload-file-type", {"value": detected_name})
        return _render_preview(context, territory_id, upload, detected_name, subject)
    subject_props = {
        "label": str(file_type.subject_label or ""),
        "placeholder": ", ".join(preview.plan.subjects[:MAX_PLACEHOLDER_SUBJECTS]),
    }
    set_props("upload-subject", subject_props)
    return upload_preview.build_layout(preview, file_type, snapshot), preview.error is not None


def _detect_file_type(
    context: AppContext, territory: Territory, upload: UploadState, upload_id: str
) -> Component:
    """Select the type of a dropped file, which triggers its preview, or else return the reason."""
    source = open_upload(context, upload_id)
    options = upload.to_import_options(None)
    try:
        detections = detect_file_types(context, territory, source, options, upload.page_file_types)
    except AppError as error:
        if upload.fallback_file_type is None:
            return upload_preview.build_error_alert(error)
        detections = [Detection(upload.fallback_file_type)]
    set_props("upload-file-type", {"value": detections[0].file_type_name})
    return None
