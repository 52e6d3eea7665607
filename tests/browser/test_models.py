"""The Models page, with the outage task."""

import pytest
from playwright.sync_api import expect

from app.tasks.outage.task import OUTAGE
from tests.support.browser import click_button, click_link, open_page, select_option
from tests.support.driver import make_small_territory
from tests.tasks.outage.helpers import import_past_bulletins, import_track_history

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

PAPER_LABEL = "Published method: reduced random forest"


def train_default_model(driver):
    driver.import_history(make_small_territory()).train()


@pytest.fixture(scope="module")
def paper_model_path(module_driver):
    """Train the published method once, for read-only tests, and return its page's path."""
    model = module_driver.import_history(make_small_territory()).train(method="paper")
    return f"/models?territory={module_driver.territory.id}&version={model.version}"


@pytest.fixture
def page(browser, server, paper_model_path):
    with open_page(browser, server, paper_model_path) as page:
        yield page


def test_lead_tab_scores_past_bulletins_and_notices_new_history(browser, server, driver):
    import_past_bulletins(import_track_history(driver))
    driver.train(method="wind_curve", inputs="track")
    with open_page(browser, server, f"/models?territory={driver.territory.id}") as page:
        click_link(page, "Error by lead")
        click_button(page, "Score past bulletins")
        expect(page.locator("#model-leads tbody tr")).to_contain_text(["24 h before landfall"])
        expect(page.locator("#model-leads thead")).to_contain_text("Interval coverage")
        driver.import_file("storm", make_small_territory().generate_past_storm("Yagi"), yes=True)
        page.reload()
        expect(page.get_by_text("Past storm data has changed since this backtest.")).to_be_visible()


def test_train_button_adds_version_and_compares_methods(browser, server, driver):
    train_default_model(driver)
    with open_page(browser, server, f"/models?territory={driver.territory.id}") as page:
        select_option(page, "Method", "Galegrid: wind curve and boosted trees")
        click_button(page, "Train")
        expect(page.locator("#model-versions tbody tr")).to_have_count(2)

        select_option(page, "Method", PAPER_LABEL)
        click_button(page, "Train")
        expect(page.locator(".tabs h2")).to_contain_text(PAPER_LABEL)
        for label in ("Galegrid", PAPER_LABEL, "every feature", "Wind-only", "No-model", "Zero"):
            expect(page.locator("#model-comparison")).to_contain_text(label)
        expect(page.locator("#model-verdict")).to_contain_text("the plain baselines")
        expect(page.locator(".chart-scatter .point").first).to_be_attached()


def test_version_can_be_activated_and_rolled_back(browser, server, driver):
    train_default_model(driver)
    model = driver.train(method="wind_curve")
    path = f"/models?territory={driver.territory.id}&version={model.version}"
    with open_page(browser, server, path) as page:
        label = str(OUTAGE.estimators["wind_curve"].label)
        row = page.locator("#model-versions tr", has_text=label)
        row.get_by_role("button", name="Make active").click()
        expect(row.locator(".badge")).to_have_text("Active")
        expect(page.locator(".badge")).to_have_count(1)

        click_button(page, "Roll back")
        expect(row.locator(".badge")).to_have_count(0)


def test_shap_tab_shows_charts_and_selects_feature(page):
    click_link(page, "Explanation (SHAP)")
    for chart_name in ("ranking", "beeswarm", "dependence", "waterfall"):
        expect(page.locator(f".chart-{chart_name} .point").first).to_be_attached()
    select_option(page, "Input", "Gust")
    expect(page.locator(".chart-dependence .xtitle")).to_have_text("Gust (m/s)")


def test_diagnostics_tab_shows_feature_reduction(page):
    click_link(page, "Diagnostics")
    for chart_name in ("correlations", "radar", "against-share", "one-feature", "two-features"):
        expect(page.locator(f".chart-{chart_name} .main-svg").first).to_be_visible()
    expect(page.locator("#paper-reduction")).to_contain_text("Dropped")
    expect(page.locator("#paper-errors tbody tr")).to_have_count(11)


def test_card_tab_names_method(page):
    click_link(page, "Model card")
    expect(page.get_by_role("row", name="Method Published method: reduced")).to_be_visible()
