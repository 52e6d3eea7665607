"""The Models page, which is the same for every task."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypedDict

from dash import ALL, Dash, Input, State, ctx, html

from app.accounts.roles import require_admin, require_dispatcher
from app.core.errors import AppError
from app.core.parameters import BacktestParameters
from app.dashboard.models_page import card_tab, comparison_tab, lead_tab, version_list
from app.db import territories
from app.db.tables import Operation, Territory
from app.i18n import LazyText, tr
from app.modeling.diagnostics import ShapSample
from app.services.lead_scores import DEFAULT_LEAD
from app.services.model_registry import ModelRegistry, VersionStatus
from app.services.task import ForecastTask
from app.ui import job_bar, shap_views, tabs, widgets
from app.ui.components import Store
from app.ui.navigation import TERRITORY, Component, DiagnosticsView, Page, PageUrl, navigate
from app.web.state import WebState

PATH = "/models"
TOPICS = ("runs", "active_models", "imports", "audit/train", "audit/delete_model")
SELECTION = State("model-view-state", "data")


class ModelSelection(TypedDict):
    task: str
    version: str


def create_models_page(task_pages: Sequence[Page]) -> Page:
    """Create the page, with the diagnostics views that `task_pages` define."""
    diagnostics_views = {
        task_name: view for page in task_pages for task_name, view in page.diagnostics_views.items()
    }
    build_layout = partial(_build_layout, diagnostics_views)
    return Page(
        PATH, LazyText("Models"), "models", build_layout, _register_callbacks, topics=TOPICS
    )


def _select_version(
    registry: ModelRegistry, statuses: Mapping[str, VersionStatus], requested_version: str | None
) -> str | None:
    """Return the requested version, else the newest active one, else the newest valid one."""
    if requested_version in statuses:
        return requested_version
    valid_versions = [version for version, status in statuses.items() if not status.error]
    active_records = registry.get_active_records()
    active_versions = [version for version in valid_versions if version in active_records]
    return next(iter(active_versions or valid_versions), None)


def _build_layout(
    diagnostics_views: Mapping[str, DiagnosticsView],
    state: WebState,
    territory: Territory,
    url: PageUrl,
) -> Component:
    context = state.context
    task = context.get_task(url.query.get("task", context.tasks[0].name))
    registry = ModelRegistry(context, territory, task)
    page = version_list.load_page(registry, url.query.get("before"), url.query.get("version"))
    statuses = page.statuses
    version = _select_version(registry, statuses, url.query.get("version"))
    build_href = widgets.make_url_builder(
        PATH,
        territory=territory.id,
        task=task.name,
        version=version,
        view=url.query.get("view"),
        before=url.query.get("before"),
    )
    children = [
        version_list.build_toolbar(context, task, build_href),
        version_list.build_version_table(registry, page, version, build_href),
    ]
    if version and statuses[version].card:
        try:
            children.append(_build_details(registry, version, diagnostics_views, url, build_href))
        except AppError as error:
            children.append(widgets.build_warning(error))
    selection = Store(id="model-view-state", data={"task": task.name, "version": version})
    return html.Div([*children, selection], className="column")


def _build_details(
    registry: ModelRegistry,
    version: str,
    diagnostics_views: Mapping[str, DiagnosticsView],
    url: PageUrl,
    build_href: widgets.UrlBuilder,
) -> Component:
    task = registry.task
    card = registry.store.read_card(version)
    diagnostics = registry.store.read_diagnostics(version)
    labels = {"scoreboard": tr("Comparison")}
    if task.lead_metrics:
        labels["lead"] = tr("Error by lead")
    if diagnostics.shap.rows:  # A model with default parameters has no training rows.
        labels["shap"] = tr("Explanation (SHAP)")
    if diagnostics.estimator_diagnostics:
        labels["workings"] = tr("Diagnostics")
    labels["card"] = tr("Model card")
    selected_tab = tabs.get_selected_tab(url, labels)
    body: Sequence[Component]
    match selected_tab:
        case "scoreboard":
            body = comparison_tab.build_layout(registry, version, diagnostics)
        case "lead":
            body = lead_tab.build_layout(registry, card.method)
        case "shap":
            body = shap_views.build_layout("shap", task, diagnostics.shap)
        case "workings":
            body = diagnostics_views[task.name](task, card, diagnostics)
        case _:
            body = card_tab.build_layout(registry, version, card)
    subtitle = f"{task.estimators[card.method].label} · {version}"
    header = tabs.build_link_tabs(labels, selected_tab, build_href, subtitle=subtitle)
    return html.Div([header, *body], className="stack")


def _register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context

    def get_registry(territory_id: int, task_name: str) -> ModelRegistry:
        territory = territories.get_territory(context.db, territory_id)
        return ModelRegistry(context, territory, context.get_task(task_name))

    @app.callback(
        Input("model-train", "n_clicks"),
        State("model-method", "value"),
        TERRITORY,
        SELECTION,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def train_model(
        click_count: int | None, method: str, territory_id: int, selection: ModelSelection
    ) -> None:
        if click_count:
            task = context.get_task(selection["task"])
            options = task.options_class(method=method)
            job = state.scheduler.submit_task(territory_id, Operation.TRAIN, task, options)
            job_bar.watch_job(job)

    @app.callback(
        Input(lead_tab.BUTTON_ID, "n_clicks"), TERRITORY, SELECTION, prevent_initial_call=True
    )
    @require_dispatcher
    def score_bulletins(
        click_count: int | None, territory_id: int, selection: ModelSelection
    ) -> None:
        if click_count:
            registry = get_registry(territory_id, selection["task"])
            method = registry.store.read_card(selection["version"]).method
            task = registry.task
            options = task.parse_options(BacktestParameters(method=method, lead=DEFAULT_LEAD))
            job = state.scheduler.submit_task(territory_id, Operation.BACKTEST, task, options)
            job_bar.watch_job(job)

    @app.callback(
        Input({"task": ALL, "model": ALL, "action": ALL}, "n_clicks"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_admin
    def apply_version_action(_click_counts: list[int | None], territory_id: int) -> None:
        button_id = ctx.triggered_id
        if button_id and ctx.triggered[0]["value"]:
            registry = get_registry(territory_id, button_id["task"])
            version_list.ACTIONS[button_id["action"]](registry, button_id["model"])
            navigate()

    def load_shap_sample(
        territory_id: int, selection: ModelSelection
    ) -> tuple[ForecastTask, ShapSample]:
        registry = get_registry(territory_id, selection["task"])
        return registry.task, registry.store.read_diagnostics(selection["version"]).shap

    shap_views.register_callbacks(app, "shap", [TERRITORY, SELECTION], load_shap_sample)
