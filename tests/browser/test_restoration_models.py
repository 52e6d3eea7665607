"""The Models page of the restoration task."""

import pytest
from playwright.sync_api import expect

from app.tasks.restoration.task import RESTORATION
from tests.support.browser import click_link, open_page
from tests.tasks.restoration.helpers import TERRITORY, import_repair_history

pytestmark = pytest.mark.shared_server


def test_models_page_shows_default_rates_and_then_a_trained_model(browser, server, driver):
    driver.import_file("cells", TERRITORY.cells)
    driver.train(RESTORATION)
    path = f"/models?territory={driver.territory.id}&task=restoration"
    with open_page(browser, server, path) as page:
        expect(page.get_by_text("this model is untested")).to_be_visible()
        click_link(page, "Model card")
        expect(page.get_by_text("Outage rate in the surrounding region")).to_be_visible()

        scores = import_repair_history(driver).train(RESTORATION).scores
        page.goto(server.url + path)
        scoreboard = page.locator("#model-comparison")
        expect(scoreboard).to_contain_text(f"{scores['area_wape']:.0%}")
        expect(scoreboard).to_contain_text("One decay rate")
        expect(page.get_by_text("The published paper's metrics")).to_have_count(0)
        click_link(page, "Explanation (SHAP)")
        expect(page.get_by_text("Time until the wind has passed").first).to_be_visible()
