"""A dispatcher's morning on the Load page: overloads, adjustments and the curve to file."""

import re
from datetime import timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.core.clock import get_local_time
from app.tasks.load.issued_forecasts import list_adjustments
from tests.support.browser import click_button, download_file, open_page, select_option
from tests.tasks.load.helpers import create_adjustment, create_simulation, issue_forecasts

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

JOB_URL = "**/live/jobs/*"


@pytest.fixture
def today(driver):
    return pd.Timestamp(get_local_time(driver.territory.timezone).date())


@pytest.fixture
def load(today):
    """Return the readings of two buses, up to last midnight."""
    return create_simulation(today=today.date(), day_count=21, bus_count=2).generate_load(today)


def open_load_page(browser, server, driver):
    return open_page(browser, server, f"/load?territory={driver.territory.id}")


def test_page_lists_current_overload_and_dead_meter_and_files_tomorrow(
    browser, server, driver, today, load
):
    is_dead = (load["series_id"] == "B2") & (load["time"] >= today - timedelta(days=10))
    driver.import_file("load", load[~is_dead])
    limit_mw = load.query("series_id == 'B1'")["load_mw"].iloc[-1] / 1.06
    driver.import_file("buses", f"series_id,limit_mw\nB1,{limit_mw}\nB2,100\n")
    issue_forecasts(driver)
    with open_load_page(browser, server, driver) as page:
        rows = page.locator("#load-overload-risk .ag-row")
        expect(rows).to_have_text([re.compile("B1Over now.*106%"), re.compile("B2No recent data")])
        expect(rows.locator(".severity-critical")).to_have_text(["106%", ">99%"])
        expect(page.locator("#load-headline")).to_contain_text("1over the limit now")
        expect(page.locator("#load-headline")).to_contain_text(f"Data as of {today:%Y-%m-%d}")
        tomorrow = today + timedelta(days=1)
        click_button(page, "Export")
        download = download_file(page, f"{tomorrow:%m-%d %a}, for submission (CSV)")
        assert pd.read_csv(download.path())["date"].tolist() == [f"{tomorrow:%Y-%m-%d}"]


def test_form_stores_once_refuses_negative_load_and_ends_adjustment(
    browser, server, driver, today, load
):
    regional_load = load.query("series_id == 'B1'").eval("load_mw = 100 * load_mw")
    driver.import_file("load", regional_load.iloc[:-1])
    begun = create_adjustment(driver, today - timedelta(hours=1), today + timedelta(days=3), 7)
    driver.import_file("load", regional_load.tail(1))
    issue_forecasts(driver)
    with open_load_page(browser, server, driver) as page:
        page.get_by_role("tab", name="Adjust").click()
        change_input = page.get_by_label("Change (MW or %)")
        page.get_by_label("Reason", exact=True).fill("Trade fair")
        change_input.fill("-9,000")
        click_button(page, "Save")
        expect(page.get_by_text("That would take the load below zero")).to_be_visible()

        change_input.clear()
        change_input.press_sequentially("1,500")
        page.get_by_role("button", name="Save").dblclick()
        expect(page.locator("#load-adjustments")).to_contain_text("+1,500 MW")
        expect(change_input).to_have_value("")

        page.get_by_role("button", name="Withdraw").last.click()
        expect(page.get_by_text("This adjustment has begun")).to_be_visible()
        click_button(page, "Confirm")
        expect(page.locator("#load-adjustments")).not_to_contain_text(f"{begun.end:%m-%d}")
    ended, saved = list_adjustments(driver.snapshot)
    assert today <= ended.end <= get_local_time(driver.territory.timezone)
    assert saved.change == 1500


def test_form_stores_percentage_for_all_series_from_quarter_hour(
    browser, server, driver, today, load
):
    driver.import_file("load", load)
    issue_forecasts(driver)
    start = today + timedelta(days=1, minutes=45)
    with open_load_page(browser, server, driver) as page:
        page.get_by_role("tab", name="Adjust").click()
        select_option(page, "From", f"{start:%m-%d %H:%M}")
        select_option(page, "Also apply to", "All series")
        page.get_by_label("Change (MW or %)").fill("-10%")
        page.get_by_label("Reason", exact=True).fill("Shutdown")
        click_button(page, "Save")
        expect(page.locator("#load-adjustments")).to_contain_text("-10% · 2 series")
    stored = [(item.subject, item.start) for item in list_adjustments(driver.snapshot)]
    assert stored == [("B1", start), ("B2", start)]


def test_finished_forecast_keeps_form_values_series_and_focus(browser, server, driver, today, load):
    driver.import_file("load", load)
    driver.import_file("buses", "series_id,limit_mw\nB1,1\nB2,500\n")
    issue_forecasts(driver)
    with open_load_page(browser, server, driver) as page:
        page.route(JOB_URL, lambda route: route.fulfill(json={"status": "running"}))
        click_button(page, "Forecast again")
        page.get_by_role("tab", name="Adjust").click()
        expect(page).to_have_url(re.compile("series=B1"))
        start = f"{today + timedelta(days=1):%m-%d} 02:00"
        select_option(page, "From", start)
        page.get_by_label("Change (MW or %)").fill("12")
        reason_input = page.get_by_label("Reason", exact=True)
        reason_input.press_sequentially("Trade")

        driver.import_file("buses", "series_id,limit_mw\nB1,500\nB2,1\n")
        page.unroute(JOB_URL)
        expect(page.locator(".chart-load")).to_contain_text("Limit 500 MW")
        page.keyboard.type(" fair")
        expect(reason_input).to_have_value("Trade fair")
        expect(page.get_by_label("Change (MW or %)")).to_have_value("12")
        expect(page.get_by_role("combobox", name="From")).to_have_value(start)
        expect(page.locator("#load-panel h2").first).to_have_text("B1")
