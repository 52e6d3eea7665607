"""One area's curve of measured against forecast customers out, and the reasons for its time."""

from collections.abc import Sequence

import dash_mantine_components as dmc
import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.core.parameters import AreaLevel
from app.i18n import tr
from app.tasks.outage.pages.side_pane import build_collapsible
from app.tasks.restoration.dataset import MAX_LEAD
from app.tasks.restoration.schemas import AreaRow
from app.tasks.restoration.service import RestorationView, explain_restoration
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import headline
from app.tasks.storms.areas import TOTAL_NAME
from app.ui import charts, formatting, widgets
from app.ui.contribution_bars import NumberFormat, build_contribution_bars
from app.ui.count_chart import build_count_figure
from app.ui.explanation_panel import build_explanation
from app.ui.navigation import Component
from app.ui.time_axis import TimeAxis

SHOW_TOTAL_ID = "live-show-total"
SHOW_TOTAL_CONTAINER_ID = "live-show-total-container"
MIN_LEAD = pd.Timedelta(days=1)
MAX_MARKED_COUNTS = 60
CHART_MARGIN = {**charts.TIME_CHART_MARGIN, "l": 84, "b": 22}


def build_measured_trace(counts: pd.Series[float]) -> go.Scatter:
    table = counts.round().rename("count").rename_axis("time").reset_index()
    trace = charts.build_measured_trace(table, "count", tr("Counted"))
    return trace.update(mode="lines+markers" if len(table) <= MAX_MARKED_COUNTS else "lines")


def build_curve_graph(
    traces: Sequence[go.Scatter], time_axis: TimeAxis, area: str = TOTAL_NAME
) -> Component:
    """Build the graph, which keeps its zoom for as long as it shows `area`."""
    x_axis = {**charts.TIME_AXIS, "type": "date", "tickangle": 0}
    figure = build_count_figure(traces, uirevision=area, xaxis=x_axis, margin=CHART_MARGIN)
    time_axis.apply_to(figure)
    return charts.build_graph(figure, "100%", "restoration")


def build_curve(view: RestorationView, level: AreaLevel, row: AreaRow) -> Component:
    """Build the counts as a solid line, and the forecast as a dashed line in its interval."""
    end_time = row.restored_99_at or row.restored_90_late
    lead = pd.Timedelta(end_time - view.summary.origin) if end_time else MIN_LEAD
    curve = view.build_area_curve(level, row.area, min(max(lead, MIN_LEAD), MAX_LEAD))
    forecast = charts.build_forecast_trace(curve, "forecast", tr("Forecast"))
    traces = [*charts.build_interval_traces(curve), forecast]
    start_time = view.summary.origin
    if row.customers_out_now is not None:
        counts = view.read_area_counts(level, row.area)
        traces.append(build_measured_trace(counts))
        start_time = counts.index[0]
    territory = view.repository.snapshot.territory
    time_axis = TimeAxis.create(territory, start_time, curve["time"].iloc[-1])
    return build_curve_graph(traces, time_axis, row.area)


def format_area_title(live: LiveView, level: AreaLevel, area: str) -> str:
    if level == "total":
        return tr("Whole territory")
    label = live.label_areas(level, pd.Series([area], dtype="str")).iloc[0]
    return tr("Cell {id}", id=area) if level == "cell" and label == area else label


def build_reasons(live: LiveView, level: AreaLevel, row: AreaRow) -> Component:
    """Build the explanation of an area's time. That of the total starts collapsed."""
    title = format_area_title(live, level, row.area)
    sections = _list_sections(live, level, row)
    return build_collapsible(title, sections, f"{level} {row.area}", is_open=level != "total")


def _list_sections(live: LiveView, level: AreaLevel, row: AreaRow) -> list[Component]:
    """Build an area's counts and time, followed by the SHAP values of the hours until then."""
    view = live.restoration
    header: list[Component] = []
    if row.customers_out_now is not None:
        text = tr(
            "Out now: {out} of {customers} customers",
            out=formatting.format_count(row.customers_out_now),
            customers=formatting.format_count(row.customers),
        )
        header.append(html.P(text))
    time = row.restored_90_at
    if time is None and row.peak < 1:
        return [*header, html.P(tr("No outage is expected in this area."))]
    if time and time <= view.summary.origin:
        text = tr("90% was restored by {time}.", time=formatting.format_short_datetime(time))
        return [*header, html.P(text, className="forecast-summary")]
    expected = headline.describe_expected_time(row, 90)
    text = tr(
        "90% restored by {time} (forecast)", time=expected.value if time else tr("over 90 days")
    )
    header += [
        html.P(text, className="forecast-value"),
        html.P(expected.detail, className="dimmed"),
    ]

    def build_bars() -> list[Component]:
        explanation = explain_restoration(live.context, view, level, row.area)
        contributions = [
            (
                widgets.build_feature_label(
                    RESTORATION.get_feature_label(item.feature),
                    item.value,
                    RESTORATION.find_column(item.feature),
                ),
                item.contribution,
            )
            for item in explanation.contributions
        ]
        origin = formatting.format_short_datetime(view.summary.origin)
        bars = build_contribution_bars(
            (tr("At the typical speed of repair"), explanation.baseline),
            contributions,
            (tr("Hours after {time}", time=origin), explanation.hours),
            NumberFormat(0, " h"),
        )
        return [bars]

    return build_explanation(header, build_bars)


def build_show_total_button(level: AreaLevel) -> Component:
    """Build the button, in a container that is hidden while `level` is the total."""
    label = tr("Whole territory")
    button = dmc.ActionIcon(
        "✕", id=SHOW_TOTAL_ID, variant="subtle", size="sm", **{"aria-label": label}
    )
    return html.Div(button, id=SHOW_TOTAL_CONTAINER_ID, hidden=level == "total", title=label)
