"""The tooltip and the explanation panel of one cell. `row` is a position in `StormView.cells`."""

from dataclasses import replace

import pandas as pd
from dash import html

from app.i18n import tr
from app.tasks.outage.features import WINDS
from app.tasks.outage.pages.side_pane import build_collapsible
from app.tasks.outage.presentation.headline import format_approximate_range
from app.tasks.outage.presentation.layers import get_layers
from app.tasks.outage.storm_view import StormView
from app.tasks.outage.task import OUTAGE
from app.ui import formatting, widgets
from app.ui.contribution_bars import NumberFormat, build_contribution_bars
from app.ui.explanation_panel import build_explanation, list_contributions
from app.ui.navigation import Component

WIDE_INTERVAL_SHARE = 0.9
"""An interval that spans this fraction of a cell's customers gets an explanatory note."""


def build_cell_panel(view: StormView, row: int) -> Component:
    return build_collapsible(_format_title(view, row), _list_sections(view, row), key=str(row))


def _list_sections(view: StormView, row: int) -> list[Component]:
    cell = view.get_cell(row)
    summary = html.P(_format_forecast(view, row), className="forecast-summary forecast-value")
    header: list[Component] = [summary]
    details: list[Component] = [
        html.P(_format_track_wind(view, row), className="dimmed"),
        html.P(_format_district(view, row), className="dimmed"),
    ]
    if pd.isna(cell["share"]):
        return [*header, *details]
    if pd.notna(cell["low"]) and cell["customers"]:
        interval = _format_interval(cell["low"], cell["high"], cell["customers"])
        header.append(html.P(interval, className="dimmed"))
    header.append(html.P(_format_outcome(view, row)))
    return build_explanation(header, lambda: [*_build_contributions(view, row), *details])


def list_tooltip_lines(view: StormView, row: int) -> list[str]:
    cell = view.get_cell(row).dropna()
    weather = [
        f"{layer.label} {formatting.format_measurement(cell[name], OUTAGE.find_column(name))}"
        for name, layer in get_layers(view).items()
        if name in view.forecast_input.weather_features and name in cell
    ]
    lines = [
        _format_title(view, row),
        _format_forecast(view, row),
        _format_outcome(view, row),
        " · ".join(weather),
        _format_track_wind(view, row),
    ]
    # Cause group 0 is for cells with little or no outage.
    if view.causes is not None and cell.get("cause", 0) != 0:
        cause = view.source_columns.get(view.causes[row], view.causes[row])
        lines.append(tr("Main cause: {cause}", cause=OUTAGE.get_feature_label(cause)))
    return [line for line in lines if line]


def _build_contributions(view: StormView, row: int) -> list[Component]:
    explanation = view.loaded_run.explain([row])
    domains = view.loaded_run.model.card.columns
    values = view.forecast_input.dataset.features.iloc[[row]].to_dict("records")[0]
    children: list[Component] = []
    if any(values[name] > (domains[name].maximum or 0) for name in WINDS if name in domains):
        text = tr("This cell's wind is stronger than any in the training data.")
        children.append(widgets.build_warning(text))
    # A converted wind is shown as the bulletin supplies it.
    contributions = explanation.contributions.rename(columns=view.source_columns)
    explanation = replace(explanation, contributions=contributions)
    values |= view.forecast_input.weather.iloc[row].to_dict()
    bars = build_contribution_bars(
        (tr("A typical cell in past storms"), 100 * explanation.baselines[0]),
        list_contributions(OUTAGE, explanation, values, scale=100),
        (tr("Forecast"), 100 * view.get_cell(row)["share"]),
        NumberFormat(0, "%"),
    )
    return [*children, html.H3(tr("Contributions to the outage rate (percentage points)")), bars]


def _format_title(view: StormView, row: int) -> str:
    cell = view.get_cell(row)
    name = cell.get("name")
    title = name if isinstance(name, str) else tr("Cell {id}", id=cell["cell_id"])
    district_names = (cell.get("county"), cell.get("district"))
    district = " ".join(value for value in district_names if isinstance(value, str))
    return f"{title} · {district}" if district else title


def _format_forecast(view: StormView, row: int) -> str:
    cell = view.get_cell(row)
    customers = formatting.format_count(cell["customers"])
    if pd.notna(cell.get("rank")):
        return tr(
            "Ranked {rank:,.0f} of {cells:,} cells, with {customers} customers",
            rank=cell["rank"],
            cells=len(view.cells),
            customers=customers,
        )
    if pd.isna(cell["share"]):
        return tr("No data for this cell ({customers} customers).", customers=customers)
    return tr(
        "Forecast: {out} of {customers} customers out ({share})",
        out=formatting.format_count(cell["customers_out"]),
        customers=customers,
        share=formatting.format_fraction(cell["share"]),
    )


def _format_interval(low: float, high: float, customers: float) -> str:
    counts = formatting.format_range(formatting.format_count(low), formatting.format_count(high))
    shares = formatting.format_range(
        formatting.format_fraction(low / customers), formatting.format_fraction(high / customers)
    )
    interval = f"{counts} ({shares})"
    text = tr("80% range: {range}", range=interval)
    if high - low >= WIDE_INTERVAL_SHARE * customers:
        text += " · " + tr("similar cells range from no outage to a total outage")
    return text


def _format_outcome(view: StormView, row: int) -> str | None:
    cell = view.get_cell(row)
    if pd.isna(cell.get("actual")):
        return None
    return tr(
        "Actually out: {out} ({share})",
        out=formatting.format_count(cell["actual"]),
        share=formatting.format_fraction(cell["actual_share"]),
    )


def _format_track_wind(view: StormView, row: int) -> str | None:
    if view.hazard is None:
        return None
    cell = view.get_cell(row)
    text = tr(
        "Peak wind from the track: {wind:.0f} m/s from {bearing:.0f}°",
        wind=cell["peak_wind_ms"],
        bearing=cell["peak_wind_dir_deg"],
    )
    if pd.notna(cell["gale_from"]):
        span = formatting.format_range(
            formatting.format_short_datetime(cell["gale_from"]),
            formatting.format_short_datetime(cell["gale_until"]),
        )
        text += " · " + tr("gale {span}", span=span)
    return text


def _format_district(view: StormView, row: int) -> str | None:
    district = view.find_district(row)
    if district is None or len(view.districts) == 1 or pd.isna(district["low"]):
        return None
    return tr(
        "Forecast for {area}: {out} ({range}). Probability of a severe outage: {probability}",
        area=district["label"],
        out=formatting.format_customers(district["customers_out"]),
        range=format_approximate_range(district["low"], district["high"]),
        probability=formatting.format_probability(district["chance_severe"]),
    )
