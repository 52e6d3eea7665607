"""Publishing an estimate and issuing a report on the Storms page."""

import docx
import pytest
from playwright.sync_api import expect

from tests.support.browser import click_button, click_link, download_file, open_page, select_option
from tests.tasks.situation.storm_replay import (
    SIMULATION,
    STORM,
    forecast_restoration,
    import_counts,
    import_simulated,
)

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


@pytest.fixture(scope="module")
def storm_driver(module_driver):
    import_simulated(module_driver, "cells", SIMULATION.cells)
    import_counts(module_driver, -12, 24)
    forecast_restoration(module_driver)
    return module_driver


def open_tab(browser, server, driver, view):
    path = f"/storms?territory={driver.territory.id}&storm={STORM}&view={view}"
    return open_page(browser, server, path)


def test_adjusted_estimate_is_questioned_and_published_once(browser, server, storm_driver):
    with open_tab(browser, server, storm_driver, "estimates") as page:
        select_option(page, "Totals by", "Office")
        expect(page.locator("#estimate-times")).to_contain_text("供电所")
        page.get_by_label("Total", exact=True).fill("tomorrow")
        click_button(page, "Publish estimate")
        expect(page.get_by_text("“tomorrow” is not a time")).to_be_visible()

        page.get_by_label("Total", exact=True).fill("2024/9/12 18:00")
        page.get_by_label("Note").fill("<b>Roads</b> are closed")
        import_counts(storm_driver, 30, 30)
        click_button(page, "Publish estimate")
        page.get_by_label("Publish from the earlier forecast").check()
        page.get_by_role("button", name="Publish estimate").dblclick()
        history = page.locator("#estimate-history")
        expect(history).to_contain_text("<b>Roads</b> are closed")
        expect(history).to_contain_text("already been superseded")
        expect(history.get_by_role("row", name="Total")).to_contain_text("09-12 18:00")
        expect(history.locator("details")).to_have_count(1)
        expect(page.get_by_label("Note")).to_have_value("")

        expect(page.get_by_label("Total", exact=True)).to_have_value("2024-09-12 18:00")
        page.get_by_label("Publish from the earlier forecast").check()
        click_button(page, "Publish estimate")
        expect(page.get_by_text("Estimate No. 1 already has these times.")).to_be_visible()

        forecast_restoration(storm_driver)
        click_button(page, "Use the current forecast")
        expect(page.locator("#estimate-tab")).to_contain_text("data up to 09-08 02:00")
        expect(page.locator("#estimate-question")).to_be_hidden()


def test_report_is_previewed_issued_and_downloaded(browser, server, storm_driver):
    with open_tab(browser, server, storm_driver, "reports") as page:
        expect(page.locator("#report-preview")).to_contain_text("customers are without supply")
        with page.context.expect_page() as page_info:
            click_link(page, "Preview the draft")
        expect(page_info.value.locator(".serial")).to_have_text("Draft, not issued")
        page_info.value.close()

        page.get_by_label("Issuing unit").fill("Dispatch centre")
        page.get_by_label("Measures taken").fill("Crews sent\nGenerators sent")
        page.get_by_label("Approved by").fill("Li")
        page.get_by_role("button", name="Issue report").dblclick()
        expect(page.locator("#report-list a")).to_have_text(["Issue No. 1", "Word"])
        expect(page.get_by_label("Approved by")).to_have_value("")
        expect(page.get_by_label("Measures taken")).to_have_value("Crews sent\nGenerators sent")

        click_button(page, "Issue report")
        expect(page.get_by_text("just issued report No. 1").first).to_be_visible()
        expect(page.locator("#report-list a")).to_have_count(2)

        with download_file(page, "Word").path().open("rb") as file:
            document = docx.Document(file)
        assert "Generators sent" in [paragraph.text for paragraph in document.paragraphs]
        assert document.tables[0].cell(0, 0).text == "Dispatch centre"
