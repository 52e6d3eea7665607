"""The interactive map: the cells, overlaid with the sites, the track and its isotachs."""

from collections.abc import Mapping
from typing import Any

import dash_leaflet as leaflet
import dash_mantine_components as dmc
import numpy as np
import pandas as pd
from dash import html

from app.db.tables import Run
from app.i18n import tr
from app.services.snapshot import Snapshot
from app.tasks.outage.pages import map_marks
from app.tasks.outage.pages.routes import (
    build_line_tile_url,
    build_map_url,
    build_tile_url,
    describe_basemap,
)
from app.tasks.outage.presentation import layers, track_geometry
from app.tasks.outage.presentation.track_geometry import TrackOverlay
from app.tasks.outage.service import StormContext
from app.tasks.outage.storm_view import StormView
from app.ui import formatting, widgets
from app.ui.map import build_cell_map, to_leaflet_bounds
from app.ui.navigation import Component

MAX_SLIDER_MARKS = 5
RINGS_ID = "storm-wind-rings"
SELECTION_ID = "storm-selected-cell"


def build_map_pane(
    storm_context: StormContext, layer_name: str, selected_row: int | None, step: int | None
) -> Component:
    """Build the map with its controls. A `step` of None selects the closest approach."""
    view = storm_context.view
    if step is None:
        step = track_geometry.find_nearest_step(view)
    step = min(step, max(len(view.step_times) - 1, 0))
    overlays = [
        *build_overlays(storm_context, layer_name, step),
        leaflet.LayerGroup(build_selection(view, selected_row), id=SELECTION_ID),
    ]
    cell_map = build_cell_map("storm-map", describe_basemap(storm_context), overlays)
    layer_labels = {name: layer.label for name, layer in layers.get_layers(view).items()}
    layer_switch = build_layer_switch("storm-layer", layer_labels, layer_name)
    legend = html.Div(build_legend(view, layer_name), id="storm-legend", className="legend")
    data_attributes: dict[str, Any] = {"data-tooltip-url": build_map_url(view, "at")}
    frame = html.Div(
        [cell_map, layer_switch, legend, widgets.build_simulated_badge(view.summary.simulated)],
        className="map-frame scenario" if view.scenario else "map-frame",
        **data_attributes,
    )
    timeline = _build_timeline(view, step) if view.hazard else None
    overlay = TrackOverlay.from_forecast(storm_context)
    mark_legend = map_marks.build_mark_legend(overlay, storm_context.sites)
    return html.Div([frame, mark_legend, timeline], className="map-pane")


def build_layer_switch(switch_id: str, labels: Mapping[str, object], layer_name: str) -> Component:
    switch: Component = dmc.SegmentedControl(
        id=switch_id,
        data=widgets.to_options(labels),
        value=layer_name,
        size="xs",
        transitionDuration=0,
        className="layer-switch",
    )
    return switch


def build_line_overlay(run: Run, snapshot: Snapshot) -> list[Component]:
    """Build the layer of lines with its checkbox, or nothing if `snapshot` has no lines."""
    url = build_line_tile_url(run, snapshot)
    if url is None:
        return []
    tiles = leaflet.TileLayer(url=url, noWrap=True, zIndex=2, className="line-tiles")
    overlay = leaflet.Overlay(tiles, name=tr("Lines (cables in blue)"), checked=True)
    return [leaflet.LayersControl(overlay, position="topleft", collapsed=False)]


def build_legend(view: StormView, layer_name: str) -> list[Component]:
    if layer_name == layers.CAUSE_LAYER and view.causes is None:
        return [tr("Computing the main causes…")]
    return build_layer_legend(layers.get_layers(view)[layer_name])


def build_layer_legend(layer: layers.Layer) -> list[Component]:
    scale = layer.scale
    styles = scale.swatch_styles
    no_data_key = html.Div([html.Span(className="hatch"), tr("No data")], className="legend-key")
    header = html.Div([html.Strong(layer.legend_title), no_data_key], className="legend-header")
    if scale.is_categorical:
        keys = [
            html.Div(
                [html.Span(style=style, className="swatch"), str(label)], className="legend-key"
            )
            for style, label in zip(styles, scale.labels, strict=True)
        ]
        return [header, html.Div(keys, className="legend-categories")]
    steps = [
        html.Div(html.Span(str(label)), style=style, className="swatch")
        for style, label in zip(styles, ["", *scale.labels], strict=True)
    ]
    return [header, html.Div(steps, className="legend-steps")]


def build_selection(view: StormView, row: int | None) -> list[Component]:
    """Build the marker of the cell at `row`, if one is selected."""
    if row is None:
        return []
    cell = view.get_cell(row)
    return [map_marks.build_cell_marker(cell["lon"], cell["lat"])]


def build_overlays(storm_context: StormContext, layer_name: str, step: int) -> list[Component]:
    """Build a layer's tiles, the lines, the sites, and the track with its rings at `step`."""
    view = storm_context.view
    tiles = leaflet.TileLayer(
        id="storm-tiles",
        url=build_tile_url(view, layer_name, step),
        bounds=to_leaflet_bounds(view.footprints.extent),
        noWrap=True,
    )
    overlay = TrackOverlay.from_forecast(storm_context)
    rings = map_marks.build_wind_rings(overlay, view.step_times[step]) if view.hazard else []
    return [
        tiles,
        map_marks.build_sites(storm_context.sites),
        *map_marks.build_track(overlay),
        leaflet.LayerGroup(rings, id=RINGS_ID),
        *build_line_overlay(view.run, storm_context.repository.snapshot),
    ]


def _build_timeline(view: StormView, step: int) -> Component:
    times = pd.DatetimeIndex(view.step_times)
    midnight_steps = np.flatnonzero(times == times.normalize())
    stride = len(midnight_steps) // MAX_SLIDER_MARKS + 1
    marks = [
        {"value": index, "label": f"{times[index]:%m-%d}"}
        for index in midnight_steps[::stride].tolist()
    ]
    slider = dmc.Slider(
        id="storm-time",
        value=step,
        max=len(times) - 1,
        marks=marks,
        label=None,
        size="sm",
        flex=1,
        thumbLabel=tr("Time"),
    )
    children = [
        html.Strong(formatting.format_short_datetime(times[step]), id="storm-time-label"),
        slider,
        dmc.Button(tr("Whole track"), id="storm-zoom-toggle", variant="subtle", size="compact-sm"),
    ]
    return html.Div(children, className="timeline")
