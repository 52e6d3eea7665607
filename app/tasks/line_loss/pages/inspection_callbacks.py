"""The callbacks that select, assign and close inspections."""

from collections.abc import Callable
from datetime import date

from dash import ALL, Dash, Input, State, ctx, set_props

from app.accounts.roles import require_dispatcher
from app.core.errors import AppError
from app.core.types import JsonObject
from app.db import territories
from app.db.idempotency import claim_key
from app.db.inspection_tables import InspectionState
from app.i18n import LazyText, tr
from app.services.context import AppContext
from app.tasks.line_loss import service as loss_service
from app.tasks.line_loss.inspections import service
from app.tasks.line_loss.inspections.log import UNASSIGNED, InspectionLog
from app.tasks.line_loss.inspections.schemas import (
    AssignmentUpdate,
    InspectionCreate,
    InspectionFilters,
    InspectionRead,
    InspectionResult,
    Outcome,
)
from app.tasks.line_loss.pages import area_panel, inspections_tab, layout
from app.tasks.line_loss.pages.inspection_forms import (
    ASSIGN_ID,
    BATCH_ID,
    KEY_ID,
    RESULT_ID,
    SUBJECT_ID,
    Subject,
)
from app.tasks.line_loss.schemas import AreaFilters
from app.ui import forms, grid
from app.ui.navigation import TERRITORY, navigate, notify, update_url_query

PANEL_STATES = (State(SUBJECT_ID, "data"), State(KEY_ID, "data"), TERRITORY)


def register_callbacks(app: Dash, context: AppContext) -> None:
    _register_grid_callbacks(app, context)
    _register_assignment_callback(app, context)
    _register_batch_callback(app, context)
    _register_result_callback(app, context)
    _register_state_callback(app, context)


def _load_log(context: AppContext, territory_id: int) -> InspectionLog:
    return InspectionLog.load(context, territories.get_territory(context.db, territory_id))


def _show_inspection(context: AppContext, territory_id: int, inspection_id: int) -> None:
    """Show the inspection in the panel, and put it in the URL."""
    log = _load_log(context, territory_id)
    if item := log.items_by_id.get(inspection_id):
        run = loss_service.get_current_loss_forecast(context, log.territory).run
        view = loss_service.get_view(context, run.id) if run else None
        contents = area_panel.build_inspection_contents(view, log, item)
        set_props(area_panel.PANEL_ID, {"children": contents})
        update_url_query(area=item.transformer_id, number=item.id)


def _apply_once(
    context: AppContext, territory_id: int, form_key: str, change: Callable[[], InspectionRead]
) -> None:
    """Call `change` unless `form_key` has been used, and show the inspection that it returns.

    The page's own refresh then updates the grid, which keeps its order and scroll position.
    """
    with claim_key(context.db, form_key) as is_first:
        item = change() if is_first else None
    if item:
        _show_inspection(context, territory_id, item.id)
    else:
        navigate()


def _parse_due_date(text: str | None) -> date:
    try:
        return date.fromisoformat(text or "")
    except ValueError:
        raise service.create_due_date_error() from None


def _parse_energy(value: float | str | None) -> float | None:
    """Parse a number input, whose value is a string while it is empty or incomplete."""
    try:
        return None if value is None or value == "" else float(value)
    except ValueError:
        raise service.create_energy_error() from None


def _register_grid_callbacks(app: Dash, context: AppContext) -> None:
    def load_grid_data(filters: JsonObject, territory_id: int) -> grid.GridData:
        log = _load_log(context, territory_id)
        return inspections_tab.get_grid_data(log, InspectionFilters.model_validate(filters))

    def select_row(row_label: str, territory_id: int) -> None:
        _show_inspection(context, territory_id, int(row_label))

    states = [State(inspections_tab.FILTERS_ID, "data"), TERRITORY]
    grid.register_rows_callback(app, inspections_tab.GRID_ID, states, load_grid_data)
    grid.register_selection_callback(app, inspections_tab.GRID_ID, [TERRITORY], select_row)


def _register_assignment_callback(app: Dash, context: AppContext) -> None:
    @app.callback(
        Input(ASSIGN_ID, "n_clicks"),
        State(f"{ASSIGN_ID}-assignee", "value"),
        State(f"{ASSIGN_ID}-due", "value"),
        *PANEL_STATES,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def save_assignment(
        click_count: int | None,
        assignee: str,
        due_text: str | None,
        subject: Subject,
        form_key: str,
        territory_id: int,
    ) -> None:
        def save() -> InspectionRead:
            due_date = _parse_due_date(due_text)
            if subject["number"] and subject["state"] == InspectionState.OPEN:
                update = AssignmentUpdate(
                    assignee=assignee, due_date=due_date, revision=subject["revision"]
                )
                return service.reassign_inspection(context, subject["number"], update)
            territory = territories.get_territory(context.db, territory_id)
            request = InspectionCreate(
                areas=[subject["area"]], assignee=assignee, due_date=due_date
            )
            return service.assign_inspections(context, territory, request)[0]

        if click_count:
            _apply_once(context, territory_id, form_key, save)


def _register_batch_callback(app: Dash, context: AppContext) -> None:
    @app.callback(
        Input(BATCH_ID, "n_clicks"),
        *(State(f"{BATCH_ID}-{name}", "value") for name in ("count", "assignee", "due")),
        State(f"{BATCH_ID}-key", "data"),
        State(layout.VIEW_STATE_ID, "data"),
        TERRITORY,
        running=forms.disable_while_running(BATCH_ID),
        prevent_initial_call=True,
    )
    @require_dispatcher
    def assign_top_areas(
        click_count: int | None,
        count: int | str,
        assignee: str,
        due_text: str | None,
        form_key: str,
        view_state: layout.ViewState,
        territory_id: int,
    ) -> None:
        if not click_count:
            return
        with claim_key(context.db, form_key) as is_first:
            if is_first:
                view = loss_service.get_view(context, view_state["run"])
                areas = view.filter_areas(AreaFilters.model_validate(view_state["filters"]))
                area_ids = areas["transformer_id"][areas["inspection"] == UNASSIGNED].tolist()
                if not area_ids:
                    text = LazyText("Every area that matches the filters has an inspection.")
                    raise AppError("already_assigned", text)
                request = InspectionCreate(
                    areas=area_ids[: max(count, 0)] if isinstance(count, int) else [],
                    assignee=assignee,
                    due_date=_parse_due_date(due_text),
                )
                territory = territories.get_territory(context.db, territory_id)
                items = service.assign_inspections(context, territory, request)
                notify(tr("Areas assigned: {count:,}", count=len(items)), "green")
        navigate()


def _register_result_callback(app: Dash, context: AppContext) -> None:
    @app.callback(
        Input(RESULT_ID, "n_clicks"),
        *(State(f"{RESULT_ID}-{name}", "value") for name in ("outcome", "note", "energy")),
        *PANEL_STATES,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def save_result(
        click_count: int | None,
        outcome: str | None,
        note: str,
        energy: float | str | None,
        subject: Subject,
        form_key: str,
        territory_id: int,
    ) -> None:
        def save() -> InspectionRead:
            if not outcome:
                raise AppError("no_outcome", LazyText("Select the inspection's outcome."))
            result = InspectionResult(
                outcome=Outcome(outcome), note=note, recovered_kwh=_parse_energy(energy)
            )
            # A reassignment in the meantime does not make the outcome invalid.
            if subject["state"] == InspectionState.OPEN:
                return service.close_inspection(context, subject["number"] or 0, result)
            result.revision = subject["revision"]
            return service.correct_inspection(context, subject["number"] or 0, result)

        if click_count:
            _apply_once(context, territory_id, form_key, save)


def _register_state_callback(app: Dash, context: AppContext) -> None:
    @app.callback(
        Input({"loss_inspection": ALL}, "n_clicks"),
        State(SUBJECT_ID, "data", allow_optional=True),
        State(KEY_ID, "data", allow_optional=True),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def change_state(
        click_counts: list[int | None], subject: Subject, form_key: str, territory_id: int
    ) -> None:
        def save() -> InspectionRead:
            if ctx.triggered_id["loss_inspection"] == "cancel":
                return service.cancel_inspection(context, subject["number"] or 0)
            return service.reopen_inspection(context, subject["number"] or 0)

        if any(click_counts):
            _apply_once(context, territory_id, form_key, save)
