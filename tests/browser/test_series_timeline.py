"""The Wind page with farms of different ages, and the Data page's calendar."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.core.clock import get_local_time
from app.tasks.wind.task import WIND
from app.ui.formatting import format_amount
from tests.support.browser import click_button, click_link, download_file, open_page
from tests.tasks.wind.helpers import create_simulation

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def test_wind_page_shows_upcoming_events_ages_and_one_total(browser, server, driver):
    now = pd.Timestamp(get_local_time(driver.territory.timezone)).floor("1h")
    ages = {"live": "0h", "late": "2h", "lagging": "6h", "dead": "21D"}
    farms = [
        create_simulation(now - pd.Timedelta(age), 3, step_minutes=60, gale_in_hours=12)
        .build_readings()
        .assign(series_id=name)
        for name, age in ages.items()
    ]
    driver.import_file("wind", pd.concat(farms))
    driver.run_task(task=WIND, lead="24h")
    with server.create_client(params={"territory": driver.territory.name}) as client:
        total = pd.DataFrame(client.get("/wind/fleet").json())

    with open_page(browser, server, f"/wind?territory={driver.territory.id}") as page:
        statistics = page.locator("#wind-headline .statistic")
        expect(statistics.nth(1).locator("strong")).to_have_text("3")
        expect(statistics.nth(1).locator(".severity-critical")).to_be_visible()
        farm_rows = page.locator("#wind-farms tbody tr")
        expect(farm_rows.filter(has_text="live").locator(".severity-critical")).to_contain_text(
            "m/s"
        )
        expect(
            farm_rows.filter(has_text="lagging").locator("span.severity-warning")
        ).to_be_visible()
        dead_marks = farm_rows.filter(has_text="dead").locator(".severity-critical")
        expect(dead_marks).to_have_text(["3 weeks ago"])

        point = total.iloc[3]
        expect(statistics.first).to_contain_text(f"{format_amount(point['forecast'] / 1000)} MW")
        expect(statistics.first).to_contain_text(f"{pd.Timestamp(point['time']):%m-%d %H:%M}")
        expect(page.locator(".chart-fleet .js-line").first).to_be_attached()
        plotted = page.locator(".chart-fleet .js-plotly-plot").evaluate(
            "plot => Array.from(plot._fullData.find(trace => trace.name === 'Forecast').y)"
        )
        assert plotted == pytest.approx((total["forecast"] / 1000).tolist(), abs=0.001)
        click_button(page, "Today")
        expect(page.get_by_role("button", name="Today")).to_have_attribute("aria-pressed", "true")
        page.wait_for_function(
            "day => document.querySelector('.js-plotly-plot').layout.xaxis.range[0] === day",
            arg=f"{get_local_time(driver.territory.timezone):%Y-%m-%d}T00:00:00",
        )
        expect(page.locator(".chart-fleet")).to_contain_text("Now")
        click_button(page, "Export")
        exported = pd.read_csv(download_file(page, "Fleet total (CSV)").path())
        assert exported["forecast"].tolist() == total["forecast"].tolist()
        rows = pd.read_csv(download_file(page, "CSV").path())
        sums = rows[rows["series_id"].isin(["live", "late"])].groupby("time")["forecast"].sum()
        assert sums[exported["time"]].tolist() == pytest.approx(total["forecast"].tolist())

        page.keyboard.press("Escape")
        click_link(page, "dead", exact=True)
        expect(page.locator("#wind-farm-age .critical")).to_contain_text("3 weeks ago")
        expect(page.locator("#wind-alerts")).to_contain_text("The forecast has expired.")


def test_calendar_form_rejects_invalid_date_and_saves_valid_ones(browser, server, driver):
    with open_page(browser, server, f"/data?territory={driver.territory.id}") as page:
        click_link(page, "Calendar")
        page.get_by_label("Make-up workdays").fill("2028-02-30")
        click_button(page, "Save")
        expect(page.get_by_text("“2028-02-30” is not a date")).to_be_visible()

        page.get_by_label("Make-up workdays").fill("2028-02-05，2028-01-23")
        click_button(page, "Save")
        expect(page.locator("#calendar-dates")).to_contain_text("2028-01-23, 2028-02-05")
