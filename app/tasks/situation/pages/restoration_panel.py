"""The restoration view: the headline, the map, the curve, the tables and an area's reasons."""

from collections.abc import Sequence
from typing import TypedDict

from dash import html

from app.core.errors import NotFoundError
from app.core.parameters import AreaLevel
from app.i18n import tr
from app.tasks.outage.pages import map_marks, side_pane
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import (
    area_panel,
    headline,
    live_map,
    live_marks,
    live_tables,
    notices,
)
from app.tasks.situation.status import StormStatus
from app.tasks.storms.areas import LEVEL_LABELS, TOTAL_NAME
from app.ui.components import Store
from app.ui.explanation_panel import build_explanation_card
from app.ui.forecast_controls import (
    TABLE_FORMATS,
    build_export_menu,
    build_run_export_urls,
    build_warning_list,
)
from app.ui.navigation import Component, PageUrl

STATE_ID = "live-state"
CURVE_ID = "live-curve"
CURVE_TITLE_ID = "live-curve-title"
REASONS_ID = "live-reasons"
EXPORT_ID = "live-export"


class LiveState(TypedDict):
    """The contents of the store that tells callbacks what the view displays."""

    run: int
    outage_run: int | None
    level: AreaLevel
    search: str


def build_restoration_panel(
    status: StormStatus, live: LiveView | None, url: PageUrl, job_notices: Sequence[Component]
) -> Component:
    """Build the view. Until there is a forecast (`live`), it shows only the counts."""
    count_age = html.Div(notices.build_count_age(status), id=notices.COUNT_AGE_ID)
    warnings = notices.list_restoration_warnings(status)
    children = [
        headline.build_headline(status, live.sites if live else None),
        build_warning_list(warnings, [*job_notices, count_age]),
    ]
    if live is None:
        text = tr("The map and the times appear here when the restoration forecast is done.")
        children.append(html.P(text, className="empty-state"))
        return html.Div(children, className="forecast-panel")

    outage_run = status.outage.run
    state = LiveState(
        run=live.restoration.run.id,
        outage_run=outage_run.id if outage_run else None,
        level=live.resolve_level(url.query.get("level")),
        search=url.query.get("search", ""),
    )
    level, area = _parse_selection(live, url)
    selection = build_selection_content(live, level, area)
    curve_header = html.Header(
        [
            html.H2(selection[CURVE_TITLE_ID], id=CURVE_TITLE_ID),
            area_panel.build_show_total_button(level),
        ]
    )
    curve = html.Div(selection[CURVE_ID], id=CURVE_ID)
    layer_name = url.query.get("layer")
    map_children = [
        live_map.build_map(live, outage_run, layer_name, selection[live_map.SELECTION_ID]),
        live_marks.build_legend(live, outage_run),
        html.Section([curve_header, curve], className="card curve-card"),
    ]
    side_children = [
        live_tables.build_tables(live, state["level"], state["search"]),
        build_explanation_card(REASONS_ID, selection[REASONS_ID]),
        None if live.sites.empty else side_pane.build_site_card(*live_tables.load_sites(live)),
    ]
    panes = [
        html.Div(map_children, className="map-pane"),
        html.Div(side_children, className="pane"),
    ]
    children += [
        html.Div(panes, className="split storm-split"),
        Store(id=STATE_ID, data=dict(state)),
    ]
    return html.Div(children, className="forecast-panel")


def build_selection_content(
    live: LiveView, level: AreaLevel, area: str
) -> dict[str, list[Component]]:
    """Return the children of each container that describes the selected area, by its id."""
    row = live.restoration.describe_area(level, area)
    title = area_panel.format_area_title(live, level, area)
    markers = []
    if level == "cell":
        cell = live.cells[live.cells["cell_id"] == area].iloc[0]
        markers.append(map_marks.build_cell_marker(cell["lon"], cell["lat"]))
    return {
        live_map.SELECTION_ID: markers,
        CURVE_TITLE_ID: [html.Span(title, title=title)],
        CURVE_ID: [area_panel.build_curve(live.restoration, level, row)],
        REASONS_ID: [area_panel.build_reasons(live, level, row)],
    }


def _parse_selection(live: LiveView, url: PageUrl) -> tuple[AreaLevel, str]:
    """Return the level and the name of the area that `url` selects, by default the total."""
    area = url.query.get("area")
    if area is None:
        return "total", TOTAL_NAME
    level = live.resolve_level(url.query.get("area_level"))
    try:
        live.restoration.find_segments(level, area)
    except NotFoundError:
        return "total", TOTAL_NAME
    return level, area


def build_export_control(live: LiveView, level: AreaLevel) -> Component:
    """Build the menu that exports the table and the curves of the areas of `level`."""
    run_id = live.restoration.run.id
    level_name = str(LEVEL_LABELS[level]).lower()
    urls: dict[str, str] = {}
    for label, file_format in TABLE_FORMATS.items():
        text = tr("By {level} ({format})", level=level_name, format=label)
        urls |= build_run_export_urls(run_id, {text: file_format}, level=level)
    for label, file_format in TABLE_FORMATS.items():
        text = tr("Hourly curves by {level} ({format})", level=level_name, format=label)
        urls |= build_run_export_urls(run_id, {text: file_format}, level=level, shape="curves")
    return build_export_menu(urls | build_run_export_urls(run_id, {"GeoJSON": "geojson"}))
