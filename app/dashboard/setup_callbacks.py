"""The Setup page's callbacks, and the route to which static/web/upload.js posts several files."""

from typing import Annotated

from dash import ALL, Dash, Input, State, ctx
from fastapi import APIRouter, Depends, Query, UploadFile

from app.accounts.roles import require_dispatcher
from app.core.types import JsonObject
from app.dashboard import upload_dialog
from app.dashboard.setup_files import IMPORT_BUTTON_ID, ButtonId, FieldId
from app.db import staged_files, territories
from app.db.tables import MAX_ID, Territory
from app.ingest.prompts import ImportOptions
from app.services.context import AppContext
from app.services.uploads import wrap_stream
from app.tasks.setup import staging
from app.tasks.setup.staging import SetupFile
from app.ui import job_bar
from app.ui.navigation import TERRITORY, navigate
from app.web.dependencies import ContextDependency
from app.web.state import WebState

SUBJECT_FIELDS = {"setup_field": "subject", "upload_id": ALL, "initial_value": ALL}
KIND_FIELDS = SUBJECT_FIELDS | {"setup_field": "kind"}
ANSWER_FIELDS = SUBJECT_FIELDS | {"setup_field": "answer"}
BUTTONS = {"setup_button": ALL, "upload_id": ALL, "answer": ALL}

router = APIRouter(include_in_schema=False)


def get_territory(
    context: ContextDependency, territory_id: Annotated[int, Query(ge=1, le=MAX_ID)]
) -> Territory:
    return territories.get_territory(context.db, territory_id)


@router.post("/uploads/staged", status_code=204)
@require_dispatcher
def receive_files(
    context: ContextDependency,
    territory: Annotated[Territory, Depends(get_territory)],
    files: list[UploadFile],
) -> None:
    sources = [wrap_stream(file.filename, file.file) for file in files]
    staging.add_files(context, territory, sources)


def register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context

    def submit_files(territory_id: int, upload_ids: list[str] | None) -> None:
        if job := staging.submit_files(context, state.scheduler, territory_id, upload_ids):
            job_bar.watch_job(job)

    def submit_answer(territory_id: int, file: SetupFile, answer: str) -> None:
        if file.failure and file.staged.file_type:
            options = file.options
            options.answers[file.failure.code] = answer
            staging.update_settings(context, file.staged.upload_id, file.staged.file_type, options)
            submit_files(territory_id, [file.staged.upload_id])

    @app.callback(
        Input(KIND_FIELDS, "value"),
        Input(ANSWER_FIELDS, "value"),
        State(SUBJECT_FIELDS, "value"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def apply_selection(
        _kinds: list[str], _answers: list[str], _subjects: list[str], territory_id: int
    ) -> None:
        changes = _list_changes([*ctx.inputs_list[0], *ctx.inputs_list[1]])
        if not changes:
            return
        files = _save_subjects(context, territory_id)
        for field_id, value in changes:
            if file := files.get(field_id["upload_id"]):
                if field_id["setup_field"] == "answer":
                    submit_answer(territory_id, file, value)
                else:
                    staging.change_file_type(context, file, value)
        navigate()

    @app.callback(
        Input(BUTTONS, "n_clicks"),
        State(SUBJECT_FIELDS, "value"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def handle_button(
        _click_counts: list[int | None], _subjects: list[str], territory_id: int
    ) -> None:
        # Dash also fires this when the list gains or loses a button.
        if len(ctx.triggered) != 1 or not ctx.triggered[0]["value"]:
            return
        button_id: ButtonId = ctx.triggered_id
        if file := _save_subjects(context, territory_id).get(button_id["upload_id"]):
            match button_id["setup_button"]:
                case "answer":
                    submit_answer(territory_id, file, button_id["answer"])
                case "preview":
                    upload_dialog.open_staged_file(file)
                case "remove":
                    staged_files.remove_file(context.db, button_id["upload_id"])
        navigate()

    @app.callback(
        Input(IMPORT_BUTTON_ID, "n_clicks"),
        State(SUBJECT_FIELDS, "value"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def import_files(click_count: int | None, _subjects: list[str], territory_id: int) -> None:
        if click_count:
            _save_subjects(context, territory_id)
            submit_files(territory_id, None)
            navigate()


def _list_changes(fields: list[JsonObject]) -> list[tuple[FieldId, str]]:
    """Return the id and the value of each of `fields` that has changed since it was rendered."""
    values = [(field["id"], field.get("value") or "") for field in fields]
    return [(field_id, value) for field_id, value in values if value != field_id["initial_value"]]


def _save_subjects(context: AppContext, territory_id: int) -> dict[str, SetupFile]:
    """Store the typed names in the callback's first `State`, and return the pending files by id."""
    subjects = {
        field_id["upload_id"]: value for field_id, value in _list_changes(ctx.states_list[0])
    }
    for file in staging.list_files(context, territory_id):
        if file.staged.file_type and file.staged.upload_id in subjects:
            subject = subjects[file.staged.upload_id].strip() or None
            options = ImportOptions.model_validate(file.staged.options | {"subject": subject})
            staging.update_settings(context, file.staged.upload_id, file.staged.file_type, options)
    files = staging.list_files(context, territory_id)
    return {file.staged.upload_id: file for file in files if not file.record}
