"""Cell polygons, lines and terrain, from their previews to both maps."""

import io
from base64 import b64decode

import numpy as np
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from app.tasks.storms.simulate import generate_bulletin
from tests.support.browser import click_at, click_button, open_page, wait_for_map
from tests.support.gis import create_geotiff, create_shapefile

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

BOUNDS = (110.0, 20.3, 110.3, 20.6)
CORE = shapely.box(110.17, 20.42, 110.22, 20.48)
# The middle of the map is in the outer cell, but nearer to the center of the inner one.
POLYGONS = [shapely.box(*BOUNDS) - CORE - shapely.box(110, 20.3, 110.1, 20.4), CORE]
CELLS = {"网格编号": ["外环", "中心"], "用户数": [100, 900]}
LINES = shapely.linestrings([[(110.02, 20.58), (110.28, 20.33)], [(110.1, 20.5), (110.2, 20.55)]])


def choose_upload(page, file_type_name, name, content):
    with page.expect_file_chooser() as chooser_info:
        page.locator(f'[data-upload="{file_type_name}"]').click()
    chooser_info.value.set_files({"name": name, "mimeType": "", "buffer": content})


def accept_preview(page, note):
    """Check that the preview draws the file, and import it."""
    expect(page.locator("#upload-preview .notes")).to_contain_text(note)
    svg = b64decode(page.locator("#upload-map img").get_attribute("src").split(",")[1]).decode()
    png = b64decode(svg.split("image/png;base64,")[1].split('"')[0])
    assert np.asarray(Image.open(io.BytesIO(png)))[..., 3].any()
    click_button(page, "Import")
    expect(page.get_by_role("cell", name=note).first).to_be_visible()


def assert_lines_toggle(page):
    tiles = page.locator(".line-tiles img.leaflet-tile-loaded")
    expect(tiles.first).to_be_attached()
    page.get_by_label("Lines (cables in blue)").uncheck()
    expect(tiles).to_have_count(0)


def test_gis_files_reach_both_maps(browser, server, driver):
    query = f"?territory={driver.territory.id}"
    with open_page(browser, server, f"/data{query}") as page:
        choose_upload(page, "cells", "cells.zip", create_shapefile(CELLS, POLYGONS, omit=(".prj",)))
        question = page.get_by_label("The file states no projection")
        question.fill("EPSG:4547")
        question.press("Enter")
        accept_preview(page, "Cells: 2, with 1,000 customers")
        choose_upload(
            page, "lines", "线路.zip", create_shapefile({"类型": ["架空", "电缆"]}, LINES)
        )
        accept_preview(page, "11.8 km of cable")
        terrain = create_geotiff(BOUNDS, lambda lon, lat: 300 * np.hypot(lon - 110, lat - 20))
        choose_upload(page, "terrain", "dem.tif", terrain)
        accept_preview(page, "slope and aspect: 2 of 2")

        driver.import_file("track", generate_bulletin("Yagi", 0), yes=True)
        page.goto(f"{server.url}/storms{query}")
        wait_for_map(page, "standing")
        page.locator("#storm-map").hover()
        expect(page.locator(".map-tooltip")).to_contain_text("外环")
        click_at(page, "#storm-map")
        expect(page.get_by_role("heading", name="Cell 外环")).to_be_visible()
        assert_lines_toggle(page)

        counts = "cell_id,time,customers_out_now\n外环,2024-09-06 23:00,40"
        driver.import_file("outages", counts, subject="Yagi", yes=True)
        page.goto(f"{server.url}/storms{query}")
        expect(page.locator("#live-map")).to_be_visible()
        assert_lines_toggle(page)
