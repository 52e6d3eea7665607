"""The tables of the restoration view: the areas of one level, and the critical sites."""

from datetime import datetime

import dash_mantine_components as dmc
import pandas as pd
from dash import html

from app.core.parameters import AreaLevel
from app.db import territories
from app.i18n import LazyText, tr
from app.tasks.outage.pages.side_pane import build_site_prompt
from app.tasks.outage.presentation.tables import LEVEL_SEVERITIES, create_forecast_column
from app.tasks.restoration.crews.service import get_crews_by_area
from app.tasks.restoration.time_columns import mark_passed_times
from app.tasks.situation.live_view import SITE_OUT_RATE, LiveView
from app.tasks.situation.pages.headline import format_expected_time
from app.tasks.storms.areas import LEVEL_LABELS
from app.tasks.storms.response_levels import ResponseLevels
from app.ui import formatting, widgets
from app.ui.grid import GridData, build_grid
from app.ui.navigation import Children, Component
from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn
from app.ui.tabs import build_panel_tabs

AREA_GRID_ID = "live-areas"
SITE_GRID_ID = "live-sites"
GRID_CONTAINER_ID = "live-area-grid"
LEVEL_SWITCH_ID = "live-level"
SEARCH_ID = "live-search"
SEARCH_DEBOUNCE_MS = 300

TIME_LABEL = LazyText("90% restored")
OUT_NOW = GridColumn("customers_out_now", LazyText("Out now"), formatting.format_count, 6)
OUTAGE_RATE = GridColumn(
    "outage_rate",
    LazyText("Outage rate"),
    formatting.format_fraction,
    7,
    lambda area: LEVEL_SEVERITIES.get(area["response_level"]),
)
PEAK = GridColumn("counted_peak", LazyText("Peak"), formatting.format_count, 6)
RESTORED = GridColumn("restored_share", LazyText("Restored"), formatting.format_fraction, 6)
FORECAST_PEAK = create_forecast_column(
    "peak", LazyText("Forecast peak"), formatting.format_approximate, 6
)
LATE_TIME = create_forecast_column(
    "restored_90_late", LazyText("80% high"), format_expected_time, 7
)
CREWS = GridColumn("crews", LazyText("Crews"), formatting.format_count, 4)


def list_area_columns(live: LiveView, level: AreaLevel) -> list[GridColumn]:
    origin = live.restoration.summary.origin

    def format_time(time: datetime) -> str:
        if pd.notna(time) and time <= origin:
            return formatting.format_short_datetime(time)
        return f"≈ {format_expected_time(time)}" if pd.notna(time) else formatting.BLANK

    label = GridColumn("label", LEVEL_LABELS[level], width=12)
    time = mark_passed_times(GridColumn("restored_90_at", TIME_LABEL, format_time, 10), origin)
    if live.has_counts:
        return [label, OUT_NOW, OUTAGE_RATE, PEAK, RESTORED, time]
    return [label, FORECAST_PEAK, time, LATE_TIME]


def load_areas(live: LiveView, level: AreaLevel, search: str = "") -> GridData:
    """Return the areas whose label contains `search`, in any case."""
    table = live.get_sorted_areas(level)
    rates = table["customers_out_now"] / table["customers"].clip(lower=1)
    territory = territories.get_territory(live.context.db, live.restoration.run.territory_id)
    levels = ResponseLevels.from_territory(territory).get_levels(rates)
    table = table.assign(outage_rate=rates.clip(upper=1), response_level=levels)
    columns = list_area_columns(live, level)
    crews = get_crews_by_area(live.context, live.restoration, level)
    if crews is not None:
        table = table.assign(crews=crews.to_numpy()[table.index])
        columns.append(CREWS)
    if search:
        table = table[table["label"].str.contains(search.strip(), case=False, regex=False)]
    return table, columns


def load_sites(live: LiveView) -> GridData:
    sites = live.sites
    states = {True: tr("Probably out"), False: tr("Probably on")}
    state_labels = (
        sites["is_out"].map(states).where(sites["outage_rate"].notna(), tr("No count yet"))
    )
    columns = [GridColumn("name", LazyText("Site"), width=11)]
    if "priority" in sites:
        columns.append(GridColumn("priority", LazyText("Priority"), width=4))
    if live.has_counts:
        columns += [
            GridColumn(
                "state",
                LazyText("Supply"),
                width=7,
                get_severity=lambda site: SeverityLevel.CRITICAL if site["is_out"] else None,
            ),
            GridColumn(
                "outage_rate", LazyText("Cell's outage rate"), formatting.format_fraction, 6
            ),
        ]
    columns.append(create_forecast_column("restored_90_at", TIME_LABEL, format_expected_time, 7))
    return sites.assign(state=state_labels), columns


def build_area_grid(live: LiveView, level: AreaLevel, search: str = "") -> Component:
    table, columns = load_areas(live, level, search)
    empty_text = tr("No area's name contains “{text}”.", text=search)
    grid = build_grid(AREA_GRID_ID, columns, sorted_by=None, table=table, empty_text=empty_text)
    # A new key remounts the grid, which discards the rows that it has cached.
    return html.Div(grid, key=f"{level} {search}", className="area-grid")


def build_tables(live: LiveView, level: AreaLevel, search: str) -> Component:
    switch = dmc.SegmentedControl(
        id=LEVEL_SWITCH_ID,
        data=widgets.to_options({name: LEVEL_LABELS[name] for name in live.levels}),
        value=level,
        size="xs",
        transitionDuration=0,
    )
    search_input = dmc.TextInput(
        id=SEARCH_ID,
        value=search,
        placeholder=tr("Filter areas"),
        debounce=SEARCH_DEBOUNCE_MS,
        size="xs",
        flex=1,
        **{"aria-label": tr("Filter areas")},
    )
    controls = dmc.Group([switch, search_input], gap="xs", p=4, wrap="nowrap")
    grid = html.Div(build_area_grid(live, level, search), id=GRID_CONTAINER_ID)
    panels = {
        "areas": (tr("By area"), html.Div([controls, grid], className="area-tab")),
        "sites": _build_site_tab(live),
    }
    return build_panel_tabs("live-tabs", panels, keepMounted=False)


def _build_site_tab(live: LiveView) -> tuple[str, Children]:
    if live.sites.empty:
        return tr("Sites"), build_site_prompt()
    grid = build_grid(SITE_GRID_ID, load_sites(live)[1], sorted_by=None)
    if not live.has_counts:
        return tr("Sites"), grid
    caption = tr(
        "A site is probably out if the outage rate of its cell is {share} or more.",
        share=formatting.format_fraction(SITE_OUT_RATE),
    )
    content = [widgets.build_caption(caption), html.Div(grid, className="area-grid")]
    label = tr("Critical sites: {count:,} out", count=int(live.sites["is_out"].sum()))
    return label, html.Div(content, className="area-tab")
