"""The table of a fleet's farms, and the descriptions of their cut-out risks and ramps."""

from datetime import datetime

import numpy as np
import pandas as pd
from dash import html

from app.i18n import tr
from app.tasks.wind.events import CutOutRisk, FarmEvent, Ramp
from app.tasks.wind.service import MAX_DATA_AGE, FarmView, FleetView
from app.ui import charts, formatting, widgets
from app.ui.images import to_svg_data_url
from app.ui.navigation import Children, Component
from app.ui.severity import SeverityLevel

MAX_LISTED_FARMS = 50
SPARKLINE_WIDTH = 200
SPARKLINE_HEIGHT = 24


def get_cut_out_severity(view: FarmView) -> SeverityLevel | None:
    """Return CRITICAL if the forecast wind reaches the cut-out speed, and WARNING if it may."""
    wind_speeds_ms = [risk.wind_ms for risk in view.list_upcoming_cut_out_risks()]
    if not wind_speeds_ms:
        return None
    is_expected = max(wind_speeds_ms) >= view.farm.cut_out_speed_ms
    return SeverityLevel.CRITICAL if is_expected else SeverityLevel.WARNING


def format_capacity(view: FarmView) -> str:
    capacity_kw = view.farm.capacity_kw
    text = formatting.select_power_unit(capacity_kw).format_power(capacity_kw)
    return tr("{capacity} (estimated)", capacity=text) if view.farm.is_capacity_estimated else text


def _format_period(event: FarmEvent) -> str:
    start = datetime.fromisoformat(event.start)
    end = datetime.fromisoformat(event.end)
    end_text = f"{end:%H:%M}" if end.date() == start.date() else f"{end:%m-%d %H:%M}"
    return formatting.format_range(f"{start:%m-%d %H:%M}", end_text)


def build_cut_out_lines(view: FarmView) -> list[Component]:
    def describe(risk: CutOutRisk) -> str:
        return f"{_format_period(risk)} · {risk.wind_ms:.0f} m/s"

    class_name = widgets.get_value_class(get_cut_out_severity(view), is_forecast=True)
    risks = view.list_upcoming_cut_out_risks()
    return [html.Div(describe(risk), className=class_name) for risk in risks]


def build_ramp_lines(view: FarmView) -> list[Component]:
    def describe(ramp: Ramp) -> str:
        sign = "+" if ramp.change_kw > 0 else ""
        return f"{_format_period(ramp)} · {sign}{unit.format_power(ramp.change_kw)}"

    unit = formatting.select_power_unit(view.farm.capacity_kw)
    class_name = widgets.get_value_class(SeverityLevel.WARNING, is_forecast=True)
    ramps = sorted(view.list_upcoming_ramps(), key=lambda ramp: ramp.start)
    return [html.Div(describe(ramp), className=class_name) for ramp in ramps]


def _build_sparkline(view: FarmView) -> Component:
    """Draw the recent and the forecast power as an SVG image, which costs far less than a chart."""
    measured = view.recent_power.dropna()
    forecast = view.table.set_index("time")["forecast"]
    start = view.recent_power.index[0]
    duration = forecast.index[-1] - start

    def draw_line(power_kw: pd.Series[float], style: str) -> str:
        x = np.asarray((power_kw.index - start) / duration) * SPARKLINE_WIDTH
        fraction = power_kw.to_numpy() / view.farm.capacity_kw
        y = 1 + (SPARKLINE_HEIGHT - 2) * (1 - fraction.clip(0, 1))
        points = " ".join(map("{:.1f},{:.0f}".format, x, y, strict=True))
        return f'<polyline points="{points}" fill="none" stroke-width="1.5" {style}/>'

    lines = draw_line(measured, f'stroke="{charts.NEUTRAL_COLOR}"') + draw_line(
        forecast, f'stroke="{charts.NEGATIVE_COLOR}" stroke-dasharray="3 1.5"'
    )
    size = f'width="{SPARKLINE_WIDTH}" height="{SPARKLINE_HEIGHT}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{lines}</svg>'
    source = to_svg_data_url(svg)
    return html.Img(src=source, alt="", className="sparkline")


def _build_last_reading(view: FarmView) -> Children:
    """Build the last reading's power and age, which has a severity above `MAX_DATA_AGE`."""
    unit = formatting.select_power_unit(view.farm.capacity_kw)
    age = formatting.get_age(view.farm.last_time, view.territory)
    severity = widgets.get_age_severity(age, MAX_DATA_AGE)
    age_class = widgets.get_value_class(severity) or "dimmed"
    age_label = html.Span(formatting.format_age(age), className=age_class)
    return [unit.format_power(view.recent_power.iloc[-1]), " ", age_label]


def build_farm_table(view: FleetView, build_href: widgets.UrlBuilder) -> Component:
    """Build a card with a row per farm. Farms with events come first."""
    ramps = sorted(view.list_upcoming_ramps(), key=lambda ramp: -abs(ramp.change_kw))
    event_ids = [event.series_id for event in [*view.list_upcoming_cut_out_risks(), *ramps]]
    ordered_ids = list(dict.fromkeys([*event_ids, *view.farms]))
    rows: list[list[Children]] = []
    for series_id in ordered_ids[:MAX_LISTED_FARMS]:
        farm_view = view.get_farm_view(series_id)
        href = build_href(series=series_id)
        row: list[Children] = [
            html.A(view.labels[series_id], href=href, className="link wrap-text"),
            format_capacity(farm_view),
            _build_last_reading(farm_view),
            _build_sparkline(farm_view),
            build_cut_out_lines(farm_view) or formatting.BLANK,
            build_ramp_lines(farm_view) or formatting.BLANK,
        ]
        rows.append(row)
    headings = [
        tr("Farm or turbine"),
        tr("Capacity"),
        tr("Last reading"),
        tr("Measured and forecast output"),
        tr("Cut-out risk"),
        tr("Large ramps"),
    ]
    children = [widgets.build_table(headings, rows, id="wind-farms")]
    if len(ordered_ids) > MAX_LISTED_FARMS:
        hint = tr("The first {count} are listed. Select any other at the top.", count=len(rows))
        children.append(widgets.build_caption(hint))
    return html.Section(children, className="card farm-list")
