"""The basemap, the level switch of the area table, and saved scenarios."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.storms.simulate import Simulation
from tests.browser import basemap_checks
from tests.support.browser import (
    MARKUP,
    click_button,
    click_link,
    download_file,
    get_outage_total,
    open_page,
    wait_for_map,
)
from tests.support.storm_layout import assert_map_view_is_readable
from tests.tasks.outage.helpers import (
    generate_agency_bulletin,
    import_track_history,
    refresh_forecasts,
)

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def test_area_level_and_saved_scenarios(browser, server, driver):
    cells = Simulation(300, has_network=True).cells
    cells.loc[7, "name"] = MARKUP
    driver.import_file("cells", cells)
    import_track_history(driver).import_file("track", generate_agency_bulletin(0))
    refresh_forecasts(driver)
    with open_page(browser, server, f"/storms?territory={driver.territory.id}") as page:
        wait_for_map(page)
        expect(page.locator("#storm-headline")).to_contain_text(re.compile(r"(\S+\s\S+% · ){4}No"))
        expect(page.locator(".storm-identity")).to_contain_text(re.compile(r"typhoon, \d+ m/s"))
        expect(page.locator("path.cone")).to_be_attached()
        cone_width = page.locator("path.cone-fill").evaluate("path => path.getBBox().width")
        assert cone_width > 2 * page.locator(".map").bounding_box()["width"]  # It is not clipped.
        expect(page.locator(".key-ring")).to_have_text(["Force 7", "Force 10", "Force 12"])
        assert page.evaluate("'Plotly' in window") is False
        issued_total = get_outage_total(page).inner_text()
        basemap_checks.check_names_and_fit(page)
        basemap_checks.check_dark_theme(page)
        check_feeder_level(page, cells)
        basemap_checks.check_search(page, cells["cell_id"][7])
        check_scenarios(page, issued_total)


def check_feeder_level(page, cells):
    page.locator("#storm-area-level").get_by_text("Feeder").click()
    first_name = page.locator('#storm-districts [row-index="0"] [col-id="label"]')
    expect(first_name).to_contain_text(" F")
    assert_map_view_is_readable(page)
    click_button(page, "Export")
    table = pd.read_csv(download_file(page, "By feeder (CSV)").path())
    assert set(table["area"]) == set(cells["feeder"])
    expect(first_name).to_have_text(table["area"][0])

    scale = page.locator(".leaflet-control-scale-line").first
    initial_scale = scale.inner_text()
    page.locator('#storm-districts [row-index="2"]').click()
    expect(scale).not_to_have_text(initial_scale)
    cell_id = page.wait_for_function(
        "new URLSearchParams(location.search).get('cell')"
    ).json_value()
    assert cells.set_index("cell_id")["feeder"][cell_id] == table["area"][2]


def check_scenarios(page, issued_total):
    issued_count = issued_total.split()[0]
    click_button(page, "Scenario")
    page.get_by_label("Percent stronger").fill("-20")
    click_button(page, "Run scenario")
    page.get_by_label("Scenario name").fill(MARKUP)
    scenario_total = get_outage_total(page).inner_text()
    page.get_by_role("button", name="Save scenario").dblclick()
    expect(page.locator(".scenario-banner")).to_contain_text(f"Saved as “{MARKUP}”")
    comparison = page.locator("#storm-scenario-comparison")
    expect(comparison.locator("strong")).to_have_text([issued_count, scenario_total.split()[0]])
    expect(comparison).to_contain_text(" F")

    click_link(page, "Back to the forecast")
    expect(get_outage_total(page)).to_have_text(issued_total)
    page.get_by_role("tab", name="Scenarios").click()
    page.get_by_role("checkbox").uncheck()
    expect(comparison.locator("strong")).to_have_text([issued_count])
    click_link(page, MARKUP)
    expect(get_outage_total(page)).to_have_text(scenario_total)
    page.get_by_role("tab", name="Scenarios").click()
    click_button(page, "Delete")
    click_button(page, "Confirm")
    expect(page.locator("#storm-scenarios")).to_contain_text("No scenario is saved")
    expect(page.get_by_label("Scenario name")).to_be_visible()
