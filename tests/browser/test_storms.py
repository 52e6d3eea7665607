"""A stored outage forecast: its causes, its review, and undoing its import."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    click_button,
    click_link,
    import_file,
    open_page,
    wait_for_map,
)
from tests.support.driver import make_small_territory

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


@pytest.fixture
def page(browser, server, driver):
    simulation = make_small_territory()
    driver.import_history(simulation).forecast_storm(simulation.generate_weather("Yagi"))
    with open_page(browser, server, f"/storms?territory={driver.territory.id}") as page:
        wait_for_map(page)
        yield page


def test_main_cause_layer_is_computed_on_request(page):
    page.get_by_text("Main cause", exact=True).click()
    expect(page.locator("#storm-legend")).to_contain_text("Lines and poles")
    wait_for_map(page, "cause")


def test_outcome_import_adds_review_and_keeps_issued_forecast(page, tmp_path):
    past_storm = make_small_territory().generate_past_storm("Yagi")
    outcome = past_storm[["storm", "cell_id", "customers_out"]]
    outcome.to_csv(tmp_path / "outcome.csv", index=False)
    issued_headline = page.locator("#storm-headline").inner_text()

    import_file(page, "Upload storm data", tmp_path / "outcome.csv")
    review = page.locator("#storm-review")
    expect(review).to_contain_text("as issued")
    expect(review).to_contain_text(f"{outcome['customers_out'].sum():,.0f} customers")
    assert page.locator("#storm-headline").inner_text() == issued_headline
    expect(page.locator("#storm-districts")).to_contain_text("Actual")
    for label, layer in (("Actual", "actual_share"), ("Error", "error")):
        page.locator(".layer-switch").get_by_text(label, exact=True).click()
        wait_for_map(page, layer)


def test_undo_import_removes_storm_and_is_audited(page):
    click_link(page, "Data")
    click_link(page, "Imports")
    click_button(page, "Undo")
    click_button(page, "Confirm")
    expect(page.get_by_text("Undone")).to_have_count(1)

    click_link(page, "Admin", exact=True)
    expect(page.locator("#audit tr").nth(1)).to_contain_text("Undid an import")
    click_link(page, "Overview")
    expect(page.locator("#overview")).to_contain_text("No storm is on its way")
