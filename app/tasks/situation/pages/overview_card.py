"""The storms' card on the Overview page, which follows the phase of the open storms."""

from dash import html

from app.core.names import join_names
from app.db.tables import Territory
from app.i18n import tr
from app.services.snapshot import Snapshot
from app.tasks.outage.pages.overview_card import build_card_map, build_forecast_card
from app.tasks.outage.pages.routes import PATH
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import (
    area_panel,
    header,
    headline,
    live_map,
    live_marks,
    live_tables,
    notices,
    routes,
)
from app.tasks.situation.status import StormStatus, list_open_storms
from app.tasks.storms.repository import StormRepository
from app.ui import formatting, widgets
from app.ui.forecast_controls import list_stale_notices, refresh_card_forecast
from app.ui.navigation import Component, OverviewCard, build_url
from app.web.state import WebState

MAX_OTHER_STORMS = 3
MAX_NAMED_SITES = 5
MAX_AREA_COUNT = 3


def build_overview_card(state: WebState, territory: Territory) -> OverviewCard | None:
    """Build the card of the storm that was updated last, and a line for each other open storm."""
    repository = StormRepository(Snapshot.load_current(state.context.db, territory))
    if not repository.has_cells:
        return None
    open_storms = list_open_storms(state.context, repository)
    if not open_storms:
        return OverviewCard([html.P(tr("No storm is on its way."), className="empty-state")])
    status, *other_storms = open_storms
    if status.is_live:
        card = _build_live_card(state, status)
    else:
        card = build_forecast_card(state, status.storm, status.outage)
    # Of the storms without counts, older ones are usually those that missed the territory.
    listed_storms = [
        other for other in other_storms if other.is_live or other.storm is repository.upcoming_storm
    ]
    title = [html.H3(status.storm.name), *header.build_badges(status)]
    children = [
        html.Div([*title, header.build_identity(status)], className="storm-line"),
        *card.children,
        *map(_build_storm_line, listed_storms[:MAX_OTHER_STORMS]),
    ]
    return OverviewCard(children, card.data_time, card.max_age)


def _build_storm_line(status: StormStatus) -> Component:
    href = build_url(PATH, territory=status.territory.id, storm=status.storm.name)
    children = [
        html.A(status.storm.name, href=href, className="link"),
        *header.build_badges(status),
    ]
    if status.totals and status.is_live:
        text = tr(
            "{count} out at {time}",
            count=formatting.format_count(status.totals.out_now),
            time=formatting.format_short_datetime(status.totals.counted_at),
        )
        children.append(text)
    return html.Div(children, className="storm-line")


def _build_live_card(state: WebState, status: StormStatus) -> OverviewCard:
    """Build the counts, and submit the restoration forecast if it is missing or stale."""
    assert status.totals
    current = status.restoration
    children = [headline.build_headline(status), *list_stale_notices(current)]
    if current.needs_refresh:
        options = RestorationOptions(storm=status.storm.name)
        children += refresh_card_forecast(state, status.territory.id, RESTORATION, options)
    children += map(widgets.build_warning, notices.list_restoration_warnings(status))
    if current.run:
        live = LiveView.load(state.context, current.run.id)
        view = live.restoration
        areas, columns = live_tables.load_areas(live, live.resolve_level(None))
        children += [
            _build_site_line(live),
            _build_live_map(live, status),
            area_panel.build_curve(view, "total", view.summary.total),
            widgets.build_column_table(areas[:MAX_AREA_COUNT], columns),
        ]
    return OverviewCard(children, status.totals.counted_at, headline.MAX_COUNT_AGE)


def _build_live_map(live: LiveView, status: StormStatus) -> Component:
    outage_run = status.outage.run
    tiled = next(iter(live_map.list_layers(live, None).values()))
    return build_card_map(
        live_map.describe_basemap(live, status.repository),
        live_map.build_overlays(live, outage_run, status.repository, tiled.url),
        layer=tiled.layer,
        mark_legend=live_marks.build_legend(live, outage_run),
        tooltip_url=routes.build_map_url(live, "at"),
        cell_href_prefix=build_url(
            PATH, territory=status.territory.id, storm=status.storm.name, area_level="cell", area=""
        ),
    )


def _build_site_line(live: LiveView) -> Component:
    if live.sites.empty or not live.sites["is_out"].any():
        return None
    names = live.sites.loc[live.sites["is_out"], "name"]
    label = tr("Critical sites: {count:,} out", count=len(names))
    return html.P([html.Strong(label), " · ", join_names(list(names), MAX_NAMED_SITES)])
