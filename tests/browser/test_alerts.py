"""The alert indicator and the Alerts page."""

import pytest
from playwright.sync_api import expect

from app.automation.alerts.evaluation import evaluate_territory
from tests.automation.alerts.helpers import UNSET_VARIABLE, import_readings
from tests.support.browser import MARKUP, click_button, click_link, open_page

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def test_alerts_are_shown_acknowledged_and_given_a_channel(browser, server, driver):
    limits = f"series_id,name,limit_mw\nB1,North,100\nB2,South,100\nB3,{MARKUP},100\n"
    driver.import_file("buses", limits)
    import_readings(driver, B1=120, B2=120, B3=120)
    evaluate_territory(driver.context, driver.territory.id)
    with open_page(
        browser, server, f"/data?territory={driver.territory.id}", follows_changes=True
    ) as page:
        summary = page.locator(".alert-summary")
        expect(summary.locator(".severity-critical")).to_have_text("Critical 3")
        expect(summary).to_contain_text(f"{MARKUP} (B3) is over its limit")
        summary.click()
        expected_link = f"/load?territory={driver.territory.id}&series=B3"
        expect(page.locator("#alert-list a").first).to_have_attribute("href", expected_link)
        click_button(page, "Acknowledge")
        expect(page.locator("#alert-list tr").last).to_contain_text("Acknowledged by admin")
        click_button(page, "Acknowledge all 2")
        expect(summary).to_contain_text("All acknowledged")

        import_readings(driver, B1=50)  # The worker clears it, and the open page follows.
        expect(page.locator("#alert-list tbody tr")).to_have_count(2)
        expect(summary.locator(".severity-critical")).to_have_text("Critical 2")

        click_link(page, "Channels")
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_label("Environment variable").fill(UNSET_VARIABLE)
        click_button(page, "Add channel")
        expect(page.locator("#channel-list td").first).to_have_text(MARKUP)
        click_button(page, "Send a test")
        expect(page.get_by_text(f"{UNSET_VARIABLE} is not set.")).to_be_visible()
        click_button(page, "Remove")
        click_button(page, "Confirm")
        expect(page.get_by_text("There is no channel, so nothing is sent.")).to_be_visible()
