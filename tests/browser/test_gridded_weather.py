"""A weather grid in the upload dialog."""

import pytest
from playwright.sync_api import expect

from app.tasks.storms.repository import StormRepository
from tests.browser.test_upload_preview import choose_file_of_type
from tests.support.browser import click_button, open_page
from tests.support.driver import make_small_territory
from tests.support.grids import create_storm_grib

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def test_preview_draws_peak_wind_and_names_run(browser, server, driver, tmp_path):
    cells = make_small_territory().cells
    driver.import_file("cells", cells)
    path = tmp_path / "Yagi.grib2"
    path.write_bytes(create_storm_grib((108, 18, 113, 23)))
    with open_page(browser, server, f"/data?territory={driver.territory.id}") as page:
        choose_file_of_type(page, "storm", path)
        expect(page.locator("#upload-weather")).to_contain_text("The peak in each cell")
        assert page.locator("#upload-weather img").evaluate("image => image.naturalWidth") > 0
        expect(page.locator(".notes")).to_contain_text("Model run: 2024-09-05 20:00.")
        expect(page.locator("#upload-columns")).to_contain_text("UGRD 10 m, VGRD 10 m")
        expect(page.locator("#upload-columns input")).to_have_count(0)
        click_button(page, "Import")
        expect(page.locator(".coverage-table")).to_contain_text("Yagi")
    assert StormRepository(driver.snapshot).find_storm("Yagi").weather[0].row_count == len(cells)
