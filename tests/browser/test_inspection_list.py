"""The Line loss page's list, headline and export, with several months of data."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.line_loss.task import LOSS
from tests.support.browser import click_button, download_file, open_page
from tests.tasks.line_loss.helpers import build_monthly_periods

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


@pytest.fixture(scope="module")
def path(module_driver):
    """Rank eight months of losses, and return the page's path."""
    module_driver.import_file("losses", build_monthly_periods())
    module_driver.run_task(task=LOSS)
    return f"/loss?territory={module_driver.territory.id}"


def get_cell(page, row_index, column):
    return page.locator(f"#loss-list .ag-row[row-index='{row_index}'] [col-id='{column}']")


def test_list_opens_on_new_anomalies_and_export_follows_sort(browser, server, path):
    with open_page(browser, server, path) as page:
        expect(page.get_by_role("link", name="New anomaly").locator("strong")).to_have_text("3")
        for row_index in range(3):
            expect(get_cell(page, row_index, "finding")).to_have_text("New anomaly")

        page.get_by_role("columnheader", name="Loss rate", exact=True).click()
        expect(get_cell(page, 0, "loss_rate_pct")).to_have_text("45.0%")
        expect(get_cell(page, 0, "status")).to_have_text("High loss")
        click_button(page, "Export")
        link = page.get_by_role("link", name="CSV", exact=True)
        expect(link).to_have_attribute("href", re.compile("sort=loss_rate_pct&order=desc"))
        export = pd.read_csv(download_file(page, "CSV").path())
        assert export["loss_rate_pct"].dropna().is_monotonic_decreasing


def test_headline_follows_filter_and_empty_filter_shows_message(browser, server, path):
    with open_page(browser, server, f"{path}&view=clusters&status=not_computable") as page:
        counts = page.locator(".loss-toolbar .statistic strong")
        expect(counts).to_have_text(["1", "0", "0", "0"])

        page.get_by_role("link", name="High and unexplained").click()
        expect(page.get_by_text("No transformer area matches these filters.")).to_be_visible()
        expect(counts).to_have_text(["0"] * 4)
        expect(page.locator(".chart")).to_have_count(0)
