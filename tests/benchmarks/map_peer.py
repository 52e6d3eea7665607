"""The peer of the storm map: pandas, a 100-tree random forest, and Plotly's Choroplethmap."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image
from sklearn.ensemble import RandomForestRegressor

from tests.benchmarks.measurement import Measurement, measure_block
from tests.support.browser import VIEWPORT

MAX_TRAINING_ROWS = 20_000
HALF_WIDTH_DEG = 0.0048
HALF_HEIGHT_DEG = 0.0045
RING_OFFSETS = ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
IS_MAP_RENDERED = """() => {
    const map = document.querySelector(".js-plotly-plot")?._fullLayout?.map?._subplot?.map;
    return map && map.getStyle()?.layers.some(layer => layer.type === "fill") && map.loaded();
}"""


@dataclass(frozen=True)
class PeerResult:
    file_to_map: Measurement
    page_load: Measurement
    page_megabytes: float


def select_features(table):
    return table.select_dtypes("number").drop(columns="customers_out", errors="ignore")


def compute_outage_rate(table):
    return (table["customers_out"] / table["customers"]).fillna(0)


def build_cell_geojson(cells):
    """Return a FeatureCollection with one square for each cell."""
    features = []
    for cell_id, lon, lat in zip(cells["cell_id"], cells["lon"], cells["lat"], strict=True):
        ring = [
            [round(lon + x * HALF_WIDTH_DEG, 4), round(lat + y * HALF_HEIGHT_DEG, 4)]
            for x, y in RING_OFFSETS
        ]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "id": cell_id, "geometry": geometry})
    return {"type": "FeatureCollection", "features": features}


def build_figure(storm, outage_rates):
    trace = go.Choroplethmap(
        geojson=build_cell_geojson(storm),
        locations=storm["cell_id"],
        z=outage_rates,
        marker_line_width=0,
    )
    center = {"lon": storm["lon"].mean(), "lat": storm["lat"].mean()}
    zoom = 9 if len(storm) < 10_000 else 5.8
    return go.Figure(trace, {"map": {"style": "white-bg", "center": center, "zoom": zoom}})


def read_table(path):
    return pd.read_csv(path, dtype={"cell_id": str})


def measure_peer(browser, directory):
    """Measure the time from `directory/Yagi.csv` to a rendered map.

    As for Galegrid, the cells are read and the model is trained before the measurement starts.
    """
    cells = read_table(directory / "cells.csv")
    history = read_table(directory / "past.csv")
    history = history.sample(min(len(history), MAX_TRAINING_ROWS), random_state=0)
    history = history.merge(cells, on="cell_id")
    forest = RandomForestRegressor(100, n_jobs=-1, random_state=0)
    forest.fit(select_features(history), compute_outage_rate(history))
    html_path = directory / "peer.html"
    page = browser.new_page(viewport=VIEWPORT)

    with measure_block() as file_to_map:
        storm = read_table(directory / "Yagi.csv").merge(cells, on="cell_id")
        figure = build_figure(storm, forest.predict(select_features(storm)))
        figure.write_html(html_path, include_plotlyjs=True)
        with measure_block() as page_load:
            page.goto(html_path.as_uri(), timeout=900_000)
            page.wait_for_function(IS_MAP_RENDERED, timeout=900_000)

    screenshot = Image.open(io.BytesIO(page.screenshot(timeout=300_000)))
    saturation = np.asarray(screenshot.convert("HSV"))[..., 1]
    colored_fraction = (saturation > 100).mean()
    assert colored_fraction > 0.05, f"only {colored_fraction:.1%} of the peer's page is colored"
    page.close()
    return PeerResult(file_to_map, page_load, html_path.stat().st_size / 1e6)
