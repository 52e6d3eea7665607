"""The layers of the storm map, and the renderer of its cells."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
import shapely

from app.core.types import FloatArray
from app.i18n import LazyText
from app.services.context import AppContext
from app.tasks.outage.cause_groups import CAUSE_GROUPS
from app.tasks.outage.features import SUPPLIED_WINDS
from app.tasks.outage.intervals import SEVERE_SHARE
from app.tasks.outage.service import StormContext
from app.tasks.outage.storm_view import StormView
from app.tasks.storms.cell_layers import LINES, CellLayers
from app.tasks.storms.columns import GUST, PEAK_WIND, RAINFALL, WIND
from app.tasks.storms.repository import StormRepository
from app.ui.line_tiles import LineMap
from app.ui.scales import DARK_NEUTRAL, ColorScale
from app.ui.tiles import CellMap

CAUSE_LAYER = "cause"
INSTANT_WIND_LAYER = "now"
"""The wind at one time step. Every other layer is a column of `StormView.cells`."""

SHARE_SCALE = ColorScale.from_breaks(
    "YlOrRd", (0.01, 0.05, 0.1, 0.2, 0.35, SEVERE_SHARE, 0.75), "{:.0%}"
)
# The breaks are the lower limits of wind forces 6, 8, 10, 12, 14, 16 and above 17.
WIND_SCALE = ColorScale.from_breaks(
    "Viridis_r", (10.8, 17.2, 24.5, 32.7, 41.5, 51, 61.3), "{:.0f}", dark_name="Viridis"
)
CAUSE_COLORS = (
    (238, 238, 232),
    (213, 94, 0),
    (86, 180, 233),
    (204, 121, 167),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (130, 130, 130),
)
"""One for each of `CAUSE_GROUPS`, from the palette of Okabe and Ito."""
ERROR_SCALE = replace(
    ColorScale.from_breaks("RdBu", (-0.5, -0.25, -0.1, 0.1, 0.25, 0.5), "{:+.0%}"),
    dark_colors=(
        (255, 175, 145),
        (220, 95, 80),
        (135, 62, 62),
        DARK_NEUTRAL,
        (50, 88, 135),
        (70, 140, 215),
        (165, 212, 255),
    ),
)


@dataclass(frozen=True)
class Layer:
    label: LazyText
    scale: ColorScale
    description: LazyText | None = None

    @property
    def legend_title(self) -> str:
        return str(self.description or self.label)


LAYERS = {
    "standing": Layer(
        LazyText("Ranking"),
        ColorScale.from_breaks("YlOrRd", (0.5, 0.7, 0.8, 0.9, 0.95, 0.99), "{:.0%}"),
        LazyText("Worse than this share of the cells"),
    ),
    "share": Layer(LazyText("Outage rate"), SHARE_SCALE, LazyText("Outage rate (forecast)")),
    "customers_out": Layer(
        LazyText("Customers out"),
        ColorScale.from_breaks(
            "RdPu", (1, 10, 30, 100, 300, 1000, 3000), start=0.05, dark_name="Magma"
        ),
        LazyText("Customers out (forecast)"),
    ),
    "chance_severe": Layer(
        LazyText("Probability"),
        ColorScale.from_breaks(
            "PuRd", (0.05, 0.1, 0.25, 0.5, 0.75, 0.9), "{:.0%}", dark_name="Magma"
        ),
        LazyText("Probability that half or more are out"),
    ),
    PEAK_WIND.name: Layer(PEAK_WIND.label, WIND_SCALE, LazyText("Peak sustained wind (m/s)")),
    INSTANT_WIND_LAYER: Layer(
        LazyText("By the hour"), WIND_SCALE, LazyText("Sustained wind at that time (m/s)")
    ),
    WIND.name: Layer(LazyText("Wind"), WIND_SCALE, LazyText("Sustained wind (m/s)")),
    GUST.name: Layer(GUST.label, WIND_SCALE, LazyText("Gust (m/s)")),
    RAINFALL.name: Layer(
        RAINFALL.label,
        ColorScale.from_breaks("YlGnBu", (10, 25, 50, 100, 250, 400, 600), dark_name="ice"),
        LazyText("Rain (mm)"),
    ),
    CAUSE_LAYER: Layer(
        LazyText("Main cause"),
        ColorScale.from_categories(dict(zip(CAUSE_GROUPS, CAUSE_COLORS, strict=True))),
    ),
    "actual_share": Layer(LazyText("Actual"), SHARE_SCALE, LazyText("Actual outage rate")),
    "error": Layer(
        LazyText("Error"),
        ERROR_SCALE,
        LazyText("Forecast minus actual outage rate"),
    ),
}
"""By the value of the `layer` URL parameter."""


def list_drawable_layers(view: StormView) -> set[str]:
    names = set(view.populated_columns).intersection(LAYERS)
    if CAUSE_LAYER in view.cells:  # Selecting this layer starts the job that fills the column.
        names.add(CAUSE_LAYER)
    if view.hazard:
        names.add(INSTANT_WIND_LAYER)
    return names


def get_layers(view: StormView) -> dict[str, Layer]:
    """Return the entries of `LAYERS` that `view` offers."""
    names = list_drawable_layers(view)
    if not names.isdisjoint(SUPPLIED_WINDS):
        names.discard(PEAK_WIND.name)
    return {name: layer for name, layer in LAYERS.items() if name in names}


def get_default_layer_name(view: StormView) -> str:
    return next(iter(get_layers(view)))


def get_layer_values(storm_context: StormContext, name: str, step: int = 0) -> FloatArray:
    """Return each cell's value in a layer. `step` is an index into `StormView.step_times`."""
    view = storm_context.view
    hazard = view.hazard
    if name != INSTANT_WIND_LAYER or hazard is None:
        return view.cells[name].to_numpy()
    time = view.step_times[min(step, len(view.step_times) - 1)]
    return storm_context.context.caches.small.get(
        (INSTANT_WIND_LAYER, view.run.id, view.scenario, step),
        lambda: hazard.terrain.sampler.sample_at_time(hazard.track, time),
    )


def get_cell_map(storm_context: StormContext) -> CellMap:
    """Return the renderer, and so the tile rasters, that forecasts of the same cells share."""
    view = storm_context.view
    return storm_context.context.caches.maps.get(
        ("cell map", view.forecast_input.cell_partition_ids), lambda: CellMap(view.footprints)
    )


def get_territory_cell_map(context: AppContext, repository: StormRepository) -> CellMap:
    """Return the result of `get_cell_map` for the cells in `repository`."""
    partition_ids = tuple(partition.id for partition in repository.cell_partitions)
    return context.caches.maps.get(
        ("cell map", partition_ids), lambda: CellMap(repository.footprints)
    )


class CellView(Protocol):
    """The cells that a map shows."""

    @property
    def cells(self) -> pd.DataFrame: ...

    def find_row_at(self, lon: float, lat: float) -> int | None: ...


def find_clicked_row(click: Mapping[str, Any], view: CellView) -> int | None:
    """Return the row of the cell in a map's `clickData`, which the search gives by its id."""
    if "cell_id" not in click:
        return view.find_row_at(click["latlng"]["lng"], click["latlng"]["lat"])
    rows = np.flatnonzero(view.cells["cell_id"] == click["cell_id"])
    return int(rows[0]) if len(rows) else None


def get_line_map(context: AppContext, cell_layers: CellLayers) -> LineMap:
    """Return the renderer of the lines in `cell_layers`."""

    def build_line_map() -> LineMap:
        lines = cell_layers.read_lines()
        geometries = shapely.from_wkb(lines["geometry"].to_numpy())
        return LineMap(geometries, lines["is_cable"].to_numpy(bool))

    partition_ids = [partition.id for partition in cell_layers.list_partitions(LINES)]
    return context.caches.maps.get(("line map", *partition_ids), build_line_map)
