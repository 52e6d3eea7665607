"""The body of the Storms page for one forecast: headline, map, tables and cell panel."""

from collections.abc import Sequence

from dash import html

from app.i18n import tr
from app.tasks.outage.pages import area_tab, cell_panel, scenarios_tab, side_pane, storm_map
from app.tasks.outage.presentation import headline, review_text, tables
from app.tasks.outage.schemas import Review
from app.tasks.outage.service import StormContext
from app.tasks.outage.task import OUTAGE
from app.ui import widgets
from app.ui.explanation_panel import build_explanation_card
from app.ui.forecast_controls import build_warning_list
from app.ui.navigation import Children, Component, PageUrl, get_refill_props
from app.ui.tabs import build_panel_tabs


def build_forecast_panel(
    storm_context: StormContext, layer_name: str, url: PageUrl, notices: Sequence[Component]
) -> Component:
    view = storm_context.view
    row = view.loaded_run.find_row(url.query["cell"]) if "cell" in url.query else None
    explanation = [] if row is None else [cell_panel.build_cell_panel(view, row)]
    source = " · ".join(headline.describe_source(storm_context))
    side_children = [
        build_tabs(storm_context),
        build_explanation_card("storm-cell", explanation),
        side_pane.build_site_card(storm_context.sites, tables.list_columns(storm_context, "sites")),
        html.P(source, id="storm-forecast-source", className="dimmed"),
    ]
    panes = [
        storm_map.build_map_pane(storm_context, layer_name, row, url.get_int("step")),
        html.Div(side_children, className="pane"),
    ]
    children = [
        build_headline(storm_context),
        _build_review(storm_context.review) if storm_context.review else None,
        build_warning_list(OUTAGE.list_warnings(view.summary), notices),
        html.Div(panes, className="split storm-split"),
    ]
    return html.Div(children, className="forecast-panel")


def build_headline(storm_context: StormContext) -> Component:
    """Build the forecast's statistics, with the probability of each response level."""
    statistics = [
        widgets.Statistic(*item, is_forecast=True)
        for item in headline.list_statistics(storm_context)
    ]
    level = statistics[-1]._replace(
        severity=tables.LEVEL_SEVERITIES.get(storm_context.response_level or "")
    )
    if probabilities := storm_context.level_probabilities:
        label = tr("{label} ({detail})", label=level.label, detail=level.detail)
        text = headline.format_level_probabilities(probabilities)
        level = level._replace(label=label, detail=tr("Probability: {levels}", levels=text))
    return widgets.build_headline([*statistics[:-1], level], id="storm-headline")


def _build_review(review: Review) -> Component:
    title, *sentences = review_text.describe_review(review)
    children = [html.Strong(title), *map(html.Span, sentences)]
    return html.Div(children, id="storm-review", className="review")


def build_tabs(storm_context: StormContext) -> Component:
    panels: dict[str, tuple[str, Children]] = {}
    for name, title in tables.TITLES.items():
        if storm_context.get_table(name).empty:
            continue
        if name == "districts":
            panels[name] = area_tab.build_area_tab(storm_context)
        else:
            grid = area_tab.build_table_grid(storm_context, name, is_open=not panels)
            panels[name] = (str(title), grid)
    if storm_context.sites.empty:
        panels["sites"] = (str(tables.TITLES["sites"]), side_pane.build_site_prompt())
    # A callback fills each of these tabs when it is opened.
    refill_props = get_refill_props("storm-tabs", "value")
    panels["bulletins"] = (tr("Bulletins"), html.Div(id="storm-bulletins", **refill_props))
    has_track_wind = storm_context.view.summary.wind_source == "track"
    if has_track_wind or scenarios_tab.list_saved_scenarios(storm_context):
        content = html.Div(id=scenarios_tab.CONTENT_ID, **refill_props)
        panels[scenarios_tab.TAB_NAME] = (tr("Scenarios"), content)
    return build_panel_tabs("storm-tabs", panels, keepMounted=False)
