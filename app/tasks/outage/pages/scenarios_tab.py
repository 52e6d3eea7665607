"""The banner that saves the displayed scenario, and the tab that lists and compares saved ones."""

from collections.abc import Collection, Sequence

import dash_mantine_components as dmc
from dash import html

from app.core.errors import AppError
from app.i18n import LazyText, tr
from app.tasks.outage import scenarios
from app.tasks.outage.pages.routes import PATH
from app.tasks.outage.presentation import headline, tables
from app.tasks.outage.scenarios import SavedScenario, ScenarioResult
from app.tasks.outage.service import StormContext
from app.ui import formatting, forms, widgets
from app.ui.navigation import Children, Component, build_url

TAB_NAME = "scenarios"
CONTENT_ID = "storm-scenarios"
COMPARISON_ID = "storm-scenario-comparison"
SELECTION_ID = "storm-compared-scenarios"
BANNER_ID = "storm-scenario-banner"
NAME_INPUT_ID = "storm-scenario-name"
SAVE_BUTTON_ID = "storm-save-scenario"
FORM_KEY_ID = "storm-scenario-key"
DELETE_KEY = "delete_scenario"
BULLETIN_STATUS_LABELS = {
    "latest": LazyText("latest bulletin"),
    "superseded": LazyText("earlier bulletin"),
    "undone": LazyText("undone bulletin"),
}


def list_saved_scenarios(storm_context: StormContext) -> list[SavedScenario]:
    territory_id = storm_context.view.run.territory_id
    return scenarios.list_scenarios(storm_context.context.db, territory_id, storm_context.storm)


def _build_forecast_url(storm_context: StormContext, run_id: int | None, **query: float) -> str:
    run = storm_context.view.run
    level = storm_context.level
    return build_url(
        PATH, territory=run.territory_id, storm=run.subject, forecast=run_id, level=level, **query
    )


def build_banner_content(storm_context: StormContext) -> list[Component]:
    """Describe the displayed scenario, with its saved name or else the form that saves it."""
    view = storm_context.view
    link = html.A(tr("Back to the forecast"), href=_build_forecast_url(storm_context, view.run.id))
    children: list[Component] = [headline.describe_scenario(view.scenario), link]
    for saved in list_saved_scenarios(storm_context):
        if saved.scenario == view.scenario:
            return [*children, html.Span(tr("Saved as “{name}”", name=saved.name))]
    label = tr("Scenario name")
    controls = [
        dmc.TextInput(
            id=NAME_INPUT_ID, placeholder=label, value="", size="xs", **{"aria-label": label}
        ),
        forms.build_key_store(FORM_KEY_ID),
        dmc.Button(tr("Save scenario"), id=SAVE_BUTTON_ID, size="xs", variant="default"),
    ]
    form = html.Div(forms.build_form(controls, gap=6), className=widgets.DISPATCHER_ONLY_CLASS)
    return [*children, form]


def build_scenarios_tab(
    storm_context: StormContext, compared_ids: Collection[str] | None = None
) -> list[Component]:
    """Build the tab. If `compared_ids` is None, the newest scenarios are compared."""
    saved_scenarios = list_saved_scenarios(storm_context)[::-1]
    if not saved_scenarios:
        text = tr("No scenario is saved for this storm. Run one from the toolbar, then save it.")
        return [html.P(text, className="dimmed")]
    record_ids = [saved.record_id for saved in saved_scenarios]
    if compared_ids is None:
        selected_ids = record_ids[: scenarios.MAX_COMPARED_COUNT]
    else:
        selected_ids = [record_id for record_id in record_ids if str(record_id) in compared_ids]
    table = widgets.build_table(
        [tr("Compare"), tr("Scenario"), tr("When saved"), ""],
        [_build_saved_row(storm_context, saved) for saved in saved_scenarios],
        id="storm-saved-scenarios",
    )
    return [
        html.Div(build_comparison(storm_context, selected_ids), id=COMPARISON_ID),
        dmc.CheckboxGroup(table, id=SELECTION_ID, value=list(map(str, selected_ids))),
    ]


def _build_saved_row(storm_context: StormContext, saved: SavedScenario) -> list[Children]:
    """Build a row whose name opens the scenario, and whose total opens it as it was saved."""
    view = storm_context.view
    changes = saved.scenario.changes
    saved_url = _build_forecast_url(storm_context, saved.run_id, **changes)
    url = saved_url
    if view.summary.wind_source == "track":
        url = _build_forecast_url(storm_context, view.run.id, **changes)
    scenario = [
        html.A(saved.name, href=url, className="link"),
        html.Div(headline.describe_changes(saved.scenario), className="dimmed"),
    ]
    time = formatting.to_local_time(saved.saved_at, storm_context.territory)
    total = (
        f"{_format_total(saved.customers_out)} · {BULLETIN_STATUS_LABELS[saved.bulletin_status]}"
    )
    origin = [
        html.A(total, href=saved_url, className="link"),
        html.Div(f"{saved.author} · {formatting.format_short_datetime(time)}", className="dimmed"),
    ]
    checkbox = dmc.Checkbox(value=str(saved.record_id), size="xs", **{"aria-label": saved.name})
    question = tr("Delete the scenario “{name}” for all users?", name=saved.name)
    button = widgets.build_confirm_button(tr("Delete"), question, {DELETE_KEY: saved.record_id})
    return [checkbox, scenario, origin, button]


def build_comparison(storm_context: StormContext, record_ids: Sequence[int]) -> list[Component]:
    """Build a table with a column for the forecast and for each scenario, or the reason why not."""
    try:
        results = scenarios.compare_scenarios(storm_context, record_ids)
    except AppError as error:
        return [widgets.build_warning(error)]
    labels = [
        tr("Forecast outages"),
        tr("80% range"),
        tr("Outage rate"),
        tr("Response level"),
        tr("Probability of that level or higher"),
        tr("Worst affected areas"),
    ]
    columns = [labels, *map(_format_result, results)]
    headings = [tr("On this bulletin"), *(result.name or tr("Forecast") for result in results)]
    return [widgets.build_numeric_table(headings, list(zip(*columns, strict=True)))]


def _format_total(customers_out: float | None) -> str:
    if customers_out is None:
        return formatting.BLANK
    return formatting.format_compact(customers_out)


def _format_result(result: ScenarioResult) -> list[Children]:
    interval = formatting.BLANK
    if result.low is not None and result.high is not None:
        interval = headline.format_approximate_range(result.low, result.high)
    probability = formatting.BLANK
    if result.level_probabilities and result.response_level:
        exceedance = result.level_probabilities.get_exceedance(result.response_level)
        probability = formatting.format_probability(exceedance)
    areas = [
        html.Div(
            area.area or formatting.BLANK,
            title=f"{area.area} {_format_total(area.customers_out)}",
            className="worst-area",
        )
        for area in result.worst_areas
    ]
    level = result.response_level
    severity = tables.LEVEL_SEVERITIES.get(level or "")
    return [
        html.Strong(_format_total(result.customers_out), className="forecast-value"),
        interval,
        formatting.format_fraction(result.share),
        html.Span(level or formatting.BLANK, className=widgets.get_value_class(severity)),
        probability,
        areas,
    ]
