"""The callbacks that save, compare and delete scenarios."""

from contextlib import suppress

from dash import ALL, Dash, Input, State, ctx, set_props

from app.accounts.roles import require_dispatcher, require_viewer
from app.core.errors import NotFoundError
from app.db.idempotency import claim_key
from app.tasks.outage import scenarios
from app.tasks.outage.pages import scenarios_tab
from app.tasks.outage.pages.layout import VIEW_STATE_ID, ViewState, load_storm_context
from app.tasks.outage.service import StormContext
from app.ui import forms
from app.web.state import WebState


def _show_scenarios(storm_context: StormContext) -> None:
    """Display the current saved scenarios. Call this inside a callback."""
    content = scenarios_tab.build_scenarios_tab(storm_context)
    set_props(scenarios_tab.CONTENT_ID, {"children": content})
    if storm_context.view.scenario:
        banner = scenarios_tab.build_banner_content(storm_context)
        set_props(scenarios_tab.BANNER_ID, {"children": banner})


def register_scenario_callbacks(app: Dash, state: WebState) -> None:
    db = state.context.db
    view_state_store = State(VIEW_STATE_ID, "data")

    @app.callback(
        Input(scenarios_tab.SAVE_BUTTON_ID, "n_clicks"),
        State(scenarios_tab.NAME_INPUT_ID, "value"),
        State(scenarios_tab.FORM_KEY_ID, "data"),
        view_state_store,
        running=forms.disable_while_running(scenarios_tab.SAVE_BUTTON_ID),
        prevent_initial_call=True,
    )
    @require_dispatcher
    def save_scenario(
        click_count: int | None, name: str, form_key: str, view_state: ViewState
    ) -> None:
        if not click_count:
            return
        storm_context = load_storm_context(state, view_state)
        view = storm_context.view
        with claim_key(db, form_key) as is_first:
            if is_first:
                body = scenarios.ScenarioCreate(name=name, scenario=view.scenario)
                scenarios.save_scenario(state.context, view.run.id, body)
        _show_scenarios(storm_context)
        set_props("storm-tabs", {"value": scenarios_tab.TAB_NAME})

    @app.callback(
        Input(scenarios_tab.SELECTION_ID, "value"), view_state_store, prevent_initial_call=True
    )
    @require_viewer
    def compare_scenarios(selected_ids: list[str], view_state: ViewState) -> None:
        storm_context = load_storm_context(state, view_state)
        # The saved scenarios give the order, and omit any that another user has deleted.
        record_ids = [
            saved.record_id
            for saved in reversed(scenarios_tab.list_saved_scenarios(storm_context))
            if str(saved.record_id) in selected_ids
        ]
        comparison = scenarios_tab.build_comparison(storm_context, record_ids)
        set_props(scenarios_tab.COMPARISON_ID, {"children": comparison})

    @app.callback(
        Input({scenarios_tab.DELETE_KEY: ALL}, "n_clicks"),
        State(VIEW_STATE_ID, "data", allow_optional=True),
        prevent_initial_call=True,
    )
    @require_dispatcher
    def delete_scenario(click_counts: list[int | None], view_state: ViewState) -> None:
        if any(click_counts):
            with suppress(NotFoundError):  # Another user, or another click, has deleted it.
                scenarios.delete_scenario(db, ctx.triggered_id[scenarios_tab.DELETE_KEY])
            _show_scenarios(load_storm_context(state, view_state))
