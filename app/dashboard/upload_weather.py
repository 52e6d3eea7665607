"""The import preview's map of the peak wind that a weather grid gives to each cell."""

from base64 import b64encode

import dash_mantine_components as dmc
from dash import html

from app.geo.land import clip_land
from app.i18n import tr
from app.services.file_type import ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.outage.pages.storm_map import build_layer_legend
from app.tasks.outage.presentation.layers import LAYERS
from app.tasks.storms.cell_repository import align_to_cells
from app.tasks.storms.columns import GUST, WIND
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import WeatherMetadata
from app.tasks.storms.storm import WEATHER
from app.ui.images import to_svg_data_url
from app.ui.navigation import Component
from app.ui.tiles import CellMap
from app.ui.viewport import Viewport
from app.web.templates import render_template

WIDTH = 460
HEIGHT = 220


def build_weather_map(plan: ImportPlan, snapshot: Snapshot) -> Component:
    """Return None unless `plan` stores a model's wind. Of several storms, the last is drawn."""
    frames = [
        partition.frame.filter(["cell_id", WIND.name, GUST.name])
        for partition in plan.partitions
        if partition.partition_type == WEATHER
        and isinstance(partition.metadata, WeatherMetadata)
        and partition.metadata.wind_origin == "model"
    ]
    if not frames or len(frames[-1].columns) < 2:
        return None
    repository = StormRepository(snapshot)
    wind = align_to_cells(frames[-1], repository.locations["cell_id"]).iloc[:, 0]
    layer = LAYERS[str(wind.name)]
    cell_map = CellMap(repository.footprints)
    viewport = Viewport.from_bounds(cell_map.footprints.extent, WIDTH, HEIGHT)
    png = cell_map.draw_window(viewport.window, wind.to_numpy(), layer.scale)
    svg = render_template(
        "upload_map.svg",
        viewport=viewport,
        land_path=viewport.format_polygons(clip_land(cell_map.get_pan_bounds())),
        png=b64encode(png).decode(),
        is_relief=False,
        stored_path="",
        line_path="",
        point_path="",
        point_size=0,
        labels=[],
    )
    caption = tr(
        "The peak in each cell: {lowest:.0f} to {highest:.0f} m/s.",
        lowest=wind.min(),
        highest=wind.max(),
    )
    image = html.Img(
        src=to_svg_data_url(svg),
        alt=caption,
        width=WIDTH,
        height=HEIGHT,
    )
    legend = html.Div([*build_layer_legend(layer), html.P(caption, className="dimmed")])
    group: Component = dmc.Group([image, legend], id="upload-weather", mt="sm", fz="sm")
    return group
