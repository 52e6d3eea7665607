"""The names, borders and search results that the basemap's routes return."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from app.i18n import use_language
from app.tasks.outage.pages.routes import create_basemap
from app.tasks.situation.basemap.area_map import AreaMap
from app.tasks.situation.basemap.names import list_names
from app.tasks.situation.basemap.search import search_territory
from app.tasks.storms.repository import StormRepository
from app.ui.tiles import project_mercator
from tests.support.driver import create_driver
from tests.support.mbtiles import encode_png, write_mbtiles
from tests.support.web_client import ORIGIN, open_api_client


def build_cells():
    """Build a 20 by 20 grid over Haikou, with two counties that each have a “North” district."""
    columns, rows = (indices.ravel() for indices in np.indices((20, 20)))
    return pd.DataFrame(
        {
            "cell_id": [f"C{index}" for index in range(400)],
            "lon": 110.205 + columns / 100,
            "lat": 19.905 + rows / 100,
            "customers": 10 + columns,
            "county": np.where(columns < 10, "西县", "海口市"),
            "district": np.where(rows < 10, "South", "North"),
            "feeder": np.where(columns < 3, "F(1)", "F2"),
        }
    )


def load_area_map(driver):
    return AreaMap(driver.context, StormRepository(driver.snapshot))


def read_opacity(draw_tile, zoom, lon, lat):
    """Return the highest alpha of the 5 by 5 pixels around `lon`, `lat`."""
    x, y = np.array(project_mercator(lon, lat)) * 2**zoom
    image = Image.open(io.BytesIO(draw_tile((zoom, int(x), int(y))))).convert("RGBA")
    column = int(x % 1 * 256)
    row = int(y % 1 * 256)
    return np.asarray(image)[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3, 3].max()


@pytest.fixture(scope="module")
def territory_driver(tmp_path_factory):
    driver = create_driver(tmp_path_factory.mktemp("basemap"))
    driver.import_file("cells", build_cells(), yes=True)
    driver.import_file("sites", "name,lon,lat\nNorth Hospital,110.25,20.05", yes=True)
    buses = "series_id,name,county,lon,lat\nB1,East bus,,110.38,19.92\nB2,West bus,西县,,\nB3,,,,"
    driver.import_file("buses", buses, yes=True)
    return driver


def test_list_names_puts_own_names_before_places(territory_driver):
    area_map = load_area_map(territory_driver)
    names = list_names(area_map)
    with use_language("zh"):
        chinese_texts = [name.text for name in list_names(area_map)]

    by_text = {name.text: name for name in names}
    assert [name.text for name in names[:2]] == ["海口市", "西县"]
    assert sorted(name.text for name in names[2:6]) == ["North", "North", "South", "South"]
    assert by_text["西县"].lon == pytest.approx(110.25, abs=0.01)
    assert by_text["西县"].min_zoom < by_text["North"].min_zoom
    assert by_text["Guangzhou"].min_zoom < by_text["Zhanjiang"].min_zoom
    assert by_text["Zhanjiang"].lat == pytest.approx(21.2, abs=0.1)
    assert "Haikou" not in by_text
    assert "湛江" in chinese_texts


def test_draw_border_tile_traces_cells_and_thins_by_zoom(territory_driver):
    draw_tile = load_area_map(territory_driver).draw_border_tile

    county_opacity = read_opacity(draw_tile, 11, 110.3, 19.95)
    district_opacity = read_opacity(draw_tile, 11, 110.25, 20.0)
    assert county_opacity > district_opacity > 50
    assert read_opacity(draw_tile, 11, 110.25, 19.95) == 0
    assert read_opacity(draw_tile, 6, 110.3, 20.0) == 0


def test_draw_border_tile_prefers_imported_boundaries(driver):
    driver.import_file("cells", build_cells().drop(columns="county"), yes=True)
    assert read_opacity(load_area_map(driver).draw_border_tile, 11, 110.25, 20.0) > 50
    geometry = json.loads(shapely.to_geojson(shapely.box(110.1, 19.8, 110.333, 20.2)))
    feature = {"type": "Feature", "properties": {"name": "West"}, "geometry": geometry}
    content = json.dumps({"type": "FeatureCollection", "features": [feature]})
    driver.import_file("boundaries", content, "areas.geojson", yes=True)
    area_map = load_area_map(driver)

    assert read_opacity(area_map.draw_border_tile, 11, 110.333, 19.95) > 50
    assert read_opacity(area_map.draw_border_tile, 11, 110.25, 20.0) == 0
    assert read_opacity(area_map.draw_border_tile, 11, 110.38, 20.0) > 50
    assert area_map.border_bounds[:2] == pytest.approx((110.1, 19.8))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ｎorth ", ["district North 海口市", "district North 西县", "site North Hospital"]),
        ("西县 south", ["district South 西县"]),
        ("口市n", ["district North 海口市"]),
        ("f(", ["feeder F(1) 西县"]),
        ("bus", ["bus East bus", "bus West bus"]),
        ("b2", ["bus West bus"]),
        ("c399", ["cell C399 海口市 North"]),
        (".*", []),
        ("\t", []),
    ],
)
def test_search_territory_matches_plain_text(territory_driver, query, expected):
    results = search_territory(load_area_map(territory_driver), query)

    assert [f"{item.type} {item.name} {item.parent}".strip() for item in results] == expected


def test_search_territory_ranks_exact_match_first_and_locates_results(territory_driver):
    area_map = load_area_map(territory_driver)
    cells = search_territory(area_map, "c3")
    east_bus, west_bus = search_territory(area_map, "bus")

    assert [cell.name for cell in cells[:2]] == ["C3", "C30"]
    assert len(cells) == 10
    assert (cells[0].lon, cells[0].lat) == pytest.approx((110.205, 19.935))
    assert (east_bus.lon, east_bus.lat) == pytest.approx((110.38, 19.92))
    assert west_bus.bounds == pytest.approx((110.195, 19.895, 110.305, 20.105), abs=0.001)


def test_basemap_routes_serve_outline_of_result_and_raster(territory_driver, tmp_path):
    content = encode_png(Image.new("RGB", (256, 256)))
    path = write_mbtiles(tmp_path / "map.mbtiles", {(1, 1, 1): content}, attribution="Survey")
    settings = territory_driver.context.settings.model_copy(update={"basemap": path})
    driver = replace(territory_driver, context=replace(territory_driver.context, settings=settings))
    area_map = load_area_map(driver)

    def describe_basemap():
        cell_map = area_map.cell_map
        bounds = cell_map.footprints.extent
        return create_basemap(
            driver.context, area_map.repository, cell_map, bounds, "", has_track=False
        )

    basemap = describe_basemap()
    with open_api_client(driver) as client:
        client.params = {}

        def fetch_tile(url, tile):
            return client.get(ORIGIN + url.format(**dict(zip("zxy", tile, strict=True))))

        (feeder,) = client.get(f"{ORIGIN}{basemap.search_url}&query=f(1)").json()

        def draw_outline(tile):
            return fetch_tile(feeder["outline_url"], tile).content

        assert feeder["description"] == "Feeder · 西县"
        assert read_opacity(draw_outline, 11, 110.23, 19.95) > 200
        assert read_opacity(draw_outline, 11, 110.3, 19.95) == 0
        assert basemap.attribution == "Survey"
        assert fetch_tile(basemap.raster_url, (1, 1, 0)).content == content
        assert fetch_tile(basemap.raster_url, (1, 0, 0)).status_code == 204

    path.write_text("truncated")
    assert describe_basemap().raster_url is None
    assert "“map.mbtiles” is damaged" in describe_basemap().attribution
