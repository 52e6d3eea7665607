"""Open pages follow new data in place, and report a lost server."""

import re
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.accounts import credentials
from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.db import users
from app.services.model_registry import ModelRegistry
from app.tasks.load import adjustments
from app.tasks.load.schemas import AdjustmentCreate
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.load.task import LOAD, PEAK
from app.tasks.storms.simulate import PAST_STORMS
from app.ui.formatting import format_customers
from tests.support.browser import (
    click_button,
    click_chart,
    create_page,
    open_page,
    wait_for_map,
)
from tests.tasks.load.helpers import TODAY, create_simulation
from tests.tasks.outage import helpers as outage
from tests.tasks.situation import storm_replay

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

BUSES = "series_id,limit_mw\nB1,5\n"
CHANGES_URL = "**/live/changes*"
COUNT_REDRAWS = """() => {
    const setProps = dash_clientside.set_props;
    window.redrawCount = 0;
    dash_clientside.set_props = (id, props) => {
        if (id === "page") window.redrawCount += 1;
        setProps(id, props);
    };
}"""


def poll_now(page):
    """Make the page poll without waiting for its timer, and wait for the response."""
    with page.expect_response(CHANGES_URL):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def wait_for_callbacks(page):
    expect(page.locator("._dash-loading-callback")).to_have_count(0)


def list_tile_positions(page):
    """Return the `zoom/x/y` and the position on the screen of each tile."""
    positions = page.locator(".leaflet-tile-pane img").evaluate_all(
        """tiles => tiles.map(tile => {
            const { x, y } = tile.getBoundingClientRect();
            return [tile.src.match(/\\d+\\/\\d+\\/\\d+\\.png/)[0], Math.round(x), Math.round(y)];
        })"""
    )
    return set(map(tuple, positions))


def test_colleagues_bulletin_appears_and_view_is_kept(browser, server, driver):
    outage.import_track_history(driver, PAST_STORMS[:1])
    driver.import_file("track", outage.generate_agency_bulletin(0))
    outage.refresh_forecasts(driver)
    with open_page(
        browser, server, f"/storms?territory={driver.territory.id}", follows_changes=True
    ) as page:
        wait_for_map(page)
        page.get_by_role("button", name="Zoom in").click()
        page.locator(".layer-switch").get_by_text("Peak wind").click()
        expect(page).to_have_url(re.compile("layer="))
        page.get_by_role("tab", name="Cells").click()
        page.locator("#storm-cells .ag-header-cell").first.click()
        page.locator("#storm-cells .ag-row[row-index='1']").click()
        expect(page).to_have_url(re.compile("cell="))
        page.mouse.wheel(0, 2000)
        expect(page.locator("#storm-cells .ag-row[row-index='73']")).to_contain_text("%")
        click_button(page, "Add a track")
        page.locator("#pasted-text").press_sequentially("2024年")
        wait_for_callbacks(page)
        page.wait_for_function("!document.querySelector('.leaflet-pan-anim, .leaflet-zoom-anim')")
        url = page.url
        tile_positions = list_tile_positions(page)
        old_row = page.locator("#storm-cells .ag-row[row-index='73']").text_content()
        page.evaluate(COUNT_REDRAWS)

        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        driver.import_file("buses", BUSES)
        poll_now(page)
        poll_now(page)
        assert not any("/live/page" in requested_url for requested_url in requested_urls)

        # The page learns of the bulletin and its forecast in one poll, even on a slow machine.
        old_changes = page.request.get(requested_urls[-1]).json()
        page.route(CHANGES_URL, lambda route: route.fulfill(json=old_changes))
        driver.import_file("track", outage.generate_agency_bulletin(3, strength=0.8))
        forecast = outage.refresh_forecasts(driver)
        page.unroute(CHANGES_URL)
        poll_now(page)
        total = forecast.bulletin_totals["customers_out"].iloc[-1]
        expect(page.locator("#storm-headline strong").first).to_have_text(format_customers(total))
        expect(
            page.locator(f"img.leaflet-tile[src*='/map/{forecast.view.run.id}/']").first
        ).to_be_visible()
        expect(page.locator("#storm-cells .ag-row[row-index='73']")).not_to_have_text(old_row)
        page.keyboard.type("9月")
        poll_now(page)
        wait_for_callbacks(page)

        expect(page.locator("#pasted-text")).to_have_value("2024年9月")
        expect(page.locator("#storm-cells .ag-header-cell").first).to_have_attribute(
            "aria-sort", "ascending"
        )
        expect(page.locator("#storm-layer input:checked + label")).to_have_text("Peak wind")
        assert page.url == url
        assert set() < list_tile_positions(page) <= tile_positions
        assert page.evaluate("redrawCount") == 1


def test_new_counts_keep_search_and_edited_estimate(browser, server, driver):
    storm_replay.import_simulated(driver, "cells", storm_replay.SIMULATION.cells)
    storm_replay.import_counts(driver, -12, 12)
    storm_replay.forecast_restoration(driver)
    office = storm_replay.SIMULATION.cells["office"].iloc[0]
    path = f"/storms?territory={driver.territory.id}&level=office"
    with open_page(browser, server, path, follows_changes=True) as page:
        page.get_by_label("Filter areas").fill(office)
        rows = page.locator("#live-areas .ag-row[row-id]")
        expect(rows).to_have_count(1)
        rows.click()
        expect(page.locator("#live-curve-title")).to_have_text(office)

        # No forecast is made here, so the page must request one.
        counts = storm_replay.select_counts(24, 24).merge(storm_replay.SIMULATION.cells)
        storm_replay.import_counts(driver, 18, 24)
        poll_now(page)
        out_now = counts.loc[counts["office"] == office, "customers_out_now"].sum()
        expect(page.locator("#live-reasons")).to_contain_text(f"Out now: {out_now:,} of")
        expect(rows).to_have_text([re.compile(f"^{re.escape(office)}{out_now:,}")])
        expect(page.get_by_label("Filter areas")).to_have_value(office)

        page.get_by_role("link", name="Estimates").click()
        total_time = page.get_by_label("Total", exact=True)
        total_time.fill("2030-01-01 08:00")
        old_text = page.locator("#estimate-times").text_content()
        storm_replay.import_counts(driver, 30, 36)
        storm_replay.forecast_restoration(driver)
        with page.expect_response("**/live/page*"):
            poll_now(page)
        click_button(page, "Publish estimate")
        expect(page.locator("#estimate-question")).to_be_visible()
        expect(page.locator("#estimate-times")).to_have_text(old_text)
        expect(total_time).to_have_value("2030-01-01 08:00")


def test_colleagues_adjustment_keeps_series_zoom_and_typed_text(browser, server, driver):
    simulation = create_simulation(step_minutes=60)
    driver.import_file("load", simulation.generate_load(pd.Timestamp(TODAY)))
    for task in (LOAD, PEAK):
        model = driver.train(task, method="last_week")  # A baseline is quick to train.
        ModelRegistry(driver.context, driver.territory, task).activate(model.version)
        driver.run_task(task=task)
    with open_page(
        browser, server, f"/load?territory={driver.territory.id}", follows_changes=True
    ) as page:
        page.locator("#load-overload-risk .ag-row", has_text="B2").click()
        expect(page.locator("#load-panel h2").first).to_have_text("B2")
        click_chart(page, ".chart-load", 0.8, 0.4)
        expect(page).to_have_url(re.compile("time="))
        selected_time = page.locator("#load-explanation h2").inner_text().rpartition(":")[0]
        box = page.locator(".chart-load").bounding_box()
        page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 0.4 * box["height"])
        page.mouse.down()
        page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 0.4 * box["height"], steps=3)
        page.mouse.up()
        plot = page.locator(".chart-load .js-plotly-plot")
        page.wait_for_function("plot => !plot.layout.xaxis.autorange", arg=plot.element_handle())
        zoomed_range = plot.evaluate("plot => plot.layout.xaxis.range")
        page.get_by_role("tab", name="Adjustments (0)").click()
        page.get_by_label("Reason").press_sequentially("Fctory")
        for _ in "ctory":
            page.keyboard.press("ArrowLeft")

        forecasts = LatestLoadForecasts.load(driver.context, driver.territory)
        start = forecasts.get_series_view("B2", LOAD.name).first_adjustable_time
        request = AdjustmentCreate(
            series="B2", start=start, end=start + timedelta(days=7), change_mw=5, reason="Match"
        )
        adjustments.submit_adjustment(forecasts, request, f"key {driver.territory.id}")
        poll_now(page)
        expect(page.locator("#load-adjustments")).to_contain_text("Match")
        page.keyboard.type("a")
        expect(page.get_by_label("Reason")).to_have_value("Factory")
        expect(page.locator("#load-explanation h2")).to_contain_text(selected_time)
        assert plot.evaluate("plot => plot.layout.xaxis.range") == zoomed_range


def test_update_that_would_remove_open_form_waits_for_it(browser, server, driver):
    driver.import_file("buses", BUSES, name="first.csv")
    with open_page(
        browser, server, f"/data?territory={driver.territory.id}&view=imports", follows_changes=True
    ) as page:
        click_button(page, "Undo")
        driver.import_file("buses", BUSES.replace("B1", "B2"), name="second.csv")
        poll_now(page)
        expect(page.locator("#update-notice")).to_be_visible()
        expect(page.get_by_text("Undo the import of first.csv?")).to_be_visible()
        page.keyboard.press("Escape")
        poll_now(page)
        expect(page.get_by_role("link", name="second.csv")).to_be_visible()
        expect(page.locator("#update-notice")).to_be_hidden()


def test_banner_reports_lost_server_and_session_until_they_return(browser, server, driver):
    db = driver.context.db
    user = grant_role(db, build_user(db, "wall"), Role.VIEWER, driver.territory)
    (cookie_name,) = server.cookies
    cookies = {cookie_name: credentials.issue_credential(db, user, users.SESSION)}
    page = create_page(browser, replace(server, cookies=cookies))
    banner = page.locator("#connection-banner")

    def advance_clock(seconds):
        for _ in range(seconds):
            page.clock.run_for(1000)

    def wait_for_recovery():
        with page.expect_response(lambda response: "/live/page" in response.url):
            advance_clock(13)
        expect(banner).to_be_hidden()

    with page.context:
        page.clock.install()
        page.goto(f"{server.url}/data?view=imports")
        expect(page.get_by_text("No file has been imported yet")).to_be_visible()
        # A route that is never answered hangs, and one that is aborted is refused.
        for handle_route in (lambda _route: None, lambda route: route.abort()):
            page.route(CHANGES_URL, handle_route)
            advance_clock(28)
            assert "The server has not answered since" in banner.inner_text()
            assert banner.is_visible()
            page.unroute(CHANGES_URL)
            wait_for_recovery()

        users.revoke_credentials(db, user, users.list_credentials(db, user))
        advance_clock(5)
        expect(banner).to_contain_text("You are signed out")
        driver.import_file("buses", BUSES, name="limits.csv")
        session = credentials.issue_credential(db, user, users.SESSION)
        page.context.add_cookies([{"name": cookie_name, "value": session, "url": server.url}])
        wait_for_recovery()
        expect(page.get_by_role("link", name="limits.csv")).to_be_visible()
