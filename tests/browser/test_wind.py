"""The Wind page."""

import io
import re
from decimal import Decimal

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.db import runs
from app.tasks.wind.task import WIND
from tests.support.browser import (
    MARKUP,
    click_button,
    click_chart,
    click_link,
    download_file,
    import_file,
    open_page,
    select_option,
)
from tests.tasks.wind.helpers import create_simulation

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def build_tables():
    """Return the tables of one farm by file type. A gale arrives in 12 hours."""
    simulation = create_simulation(day_count=20, farm_count=1, step_minutes=60, gale_in_hours=12)
    return {
        "wind": simulation.build_readings(),
        "farms": simulation.build_farms().assign(name=MARKUP),
    }


def import_tables(driver):
    for file_type_name, table in build_tables().items():
        driver.import_file(file_type_name, table)


def import_and_forecast(driver):
    import_tables(driver)
    driver.run_task(task=WIND, lead="24h")


@pytest.fixture(scope="module")
def territory(module_driver):
    """Create a territory with a day-ahead forecast, for read-only tests."""
    import_and_forecast(module_driver)
    return module_driver.territory


@pytest.fixture
def farm_page(browser, server, territory):
    with open_page(browser, server, f"/wind?territory={territory.id}") as page:
        click_link(page, MARKUP)
        yield page


@pytest.fixture
def client(server, territory):
    with server.create_client(params={"territory": territory.name}) as client:
        yield client


def assert_contributions_sum_to_forecast(page):
    texts = page.locator("#wind-explanation .contribution-value").all_inner_texts()
    *contributions, total = (Decimal(text.removesuffix("MW")) for text in texts)
    assert len(contributions) > 3
    assert sum(contributions) == total
    title = page.locator("#wind-explanation h2").inner_text()
    assert float(title.split()[-2]) == pytest.approx(float(total), abs=0.05)


def test_uploads_produce_forecast_with_farm_alerts(browser, server, driver, tmp_path):
    for name, table in build_tables().items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)

    with open_page(browser, server, f"/wind?territory={driver.territory.id}") as page:
        import_file(page, "Upload", tmp_path / "wind.csv")
        expect(page.locator("#wind-farms")).to_contain_text("(estimated)")
        import_file(page, "Upload capacities", tmp_path / "farms.csv")
        expect(page.locator("#wind-farms tbody tr").first).to_contain_text(
            re.compile(re.escape(MARKUP) + ".*48.0 MW.*years ago")
        )
        expect(page.locator(".chart-fleet")).to_contain_text("Vendor's forecast")


def test_farm_tabs_show_forecast_cleaning_accuracy_and_estimate(farm_page, client):
    expect(farm_page.locator("#wind-explanation h2")).to_contain_text("08-14 13:00")
    assert_contributions_sum_to_forecast(farm_page)
    expect(farm_page.locator(".chart-wind .scatterlayer path").first).to_be_attached()

    click_chart(farm_page, ".chart-wind", 0.7, 0.5)
    expect(farm_page.locator("#wind-explanation")).to_contain_text("cut-out")
    assert_contributions_sum_to_forecast(farm_page)

    click_button(farm_page, "Export")
    table = pd.read_csv(download_file(farm_page, "CSV").path())
    assert list(table) == ["series_id", "time", "forecast", "low", "high"]
    farm_page.keyboard.press("Escape")

    click_link(farm_page, "Power curve")
    expect(farm_page.locator(".chart-galegrid-cleaning")).to_contain_text(
        re.compile(r"Kept \(\d+\).*Stopped \([1-9]")
    )
    expect(farm_page.locator(".chart-paper")).to_contain_text(re.compile(r"forest \([1-9]"))
    flags = pd.read_csv(io.BytesIO(client.get("/wind/cleaning", params={"series": "w1"}).content))
    assert len(flags) == 480
    assert set(flags["paper"]) == {"none", "isolated", "local"}

    click_link(farm_page, "Accuracy")
    expect(farm_page.locator("#wind-accuracy tbody tr").last).to_have_text(re.compile("^24.*%$"))

    click_link(farm_page, "Estimate of expected power")
    expect(farm_page.locator(".chart-ranking")).to_contain_text("Measured wind")
    waterfall = farm_page.locator(".chart-waterfall")
    expect(waterfall).to_contain_text("Estimate")
    initial_text = waterfall.text_content()
    farm_page.get_by_role("combobox", name="Row", exact=True).click()
    farm_page.get_by_role("option").nth(40).click()
    expect(waterfall).not_to_have_text(initial_text)

    estimate = client.get("/wind/estimate", params={"series": "W1"}).json()
    assert list(estimate["values"]) == ["wind_dir_deg", "wind_ms"]


def test_model_activation_shows_stale_notice_and_forecasts_again(browser, server, driver):
    import_and_forecast(driver)
    model = driver.train(WIND, method="persistence")
    territory_id = driver.territory.id
    with open_page(browser, server, f"/models?territory={territory_id}&task=wind") as page:
        row = page.locator("#model-versions tr", has_text=model.version)
        row.get_by_role("button", name="Make active").click()
        expect(row.locator(".badge")).to_have_text("Active")

        # Hide the job's status, or a fast job could remove the notice before it is checked.
        page.route("**/live/jobs/*", lambda route: route.fulfill(json={}))
        page.locator("#nav").get_by_role("link", name="Wind").click()
        notice = page.get_by_text("Another model has been made active since this forecast.")
        expect(notice).to_be_visible()

        page.unroute("**/live/jobs/*")
        expect(notice).to_be_hidden()
        expect(page.locator("#wind-headline")).to_be_visible()
    latest_run = runs.list_runs(driver.context.db, territory_id, WIND.name, "predict")[0]
    assert latest_run.model_version == model.version


def test_models_page_trains_published_method(browser, server, driver):
    import_tables(driver)
    driver.train(WIND)
    with open_page(browser, server, f"/models?territory={driver.territory.id}&task=wind") as page:
        expect(page.locator("#model-verdict")).to_contain_text("the plain baselines")
        select_option(page, "Method", "Published method: random forest on cleaned readings")
        click_button(page, "Train")
        page.get_by_role("link", name="Diagnostics").click(timeout=90_000)
        expect(page.locator("#paper-errors")).to_contain_text("XGBoost on raw readings")
