"""The Load page."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.load.task import LOAD, PEAK
from tests.support.browser import (
    MARKUP,
    click_button,
    click_chart,
    click_link,
    download_file,
    import_file,
    open_page,
)
from tests.support.trained_models import copy_models
from tests.tasks.load.helpers import TODAY, create_simulation

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

SPIKE_TIME = "2024-08-12 10:00"
FIRST_RISK_ROW = "#load-overload-risk .ag-row[row-index='0']"


def build_tables(step_minutes=15):
    """Return the tables of three buses by file type. The readings end at 09:00 today."""
    simulation = create_simulation(step_minutes=step_minutes)
    load = simulation.generate_load(pd.Timestamp(TODAY) + pd.Timedelta(hours=9))
    load.loc[(load["series_id"] == "B1") & (load["time"] == SPIKE_TIME), "load_mw"] = 19_000
    return {
        "load": load.set_axis(["母线", "时间", "负荷(MW)"], axis=1),
        "weather": simulation.weather,
        "buses": simulation.generate_limits().assign(name=[MARKUP, "East", "West"]),
    }


def import_and_forecast(driver):
    for file_type_name, table in build_tables().items():
        driver.import_file(file_type_name, table)
    for task in (LOAD, PEAK):
        driver.run_task(task=task, **dict(task.routine_options))


@pytest.fixture(scope="module")
def territory(module_driver):
    """Create a territory with load and peak forecasts, for read-only tests."""
    import_and_forecast(module_driver)
    return module_driver.territory


@pytest.fixture
def page(browser, server, territory):
    with open_page(browser, server, f"/load?territory={territory.id}") as page:
        expect(page.locator(".chart-load")).to_contain_text("Limit")
        yield page


def assert_contributions_sum_to_forecast(page):
    texts = page.locator("#load-explanation .contribution-value").all_inner_texts()
    *contributions, total = (float(text.removesuffix("MW")) for text in texts)
    assert len(contributions) > 2
    assert sum(contributions) == pytest.approx(total)
    expect(page.locator("#load-explanation h2")).to_contain_text(f"{total} MW")


def test_uploads_produce_forecast_with_overload_risk(browser, server, driver, tmp_path):
    for name, table in build_tables(step_minutes=60).items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)

    with open_page(browser, server, f"/load?territory={driver.territory.id}") as page:
        import_file(page, "Upload", tmp_path / "load.csv")
        expect(page.locator(".warnings")).to_contain_text("Too few past temperatures are stored")
        for button_name, file_name in (
            ("Upload weather", "weather.csv"),
            ("Upload limits", "buses.csv"),
        ):
            expect(page.locator("#job-bar")).to_be_hidden()
            import_file(page, button_name, tmp_path / file_name)
            expect(page.get_by_text(f"{file_name} was imported")).to_be_visible()
            expect(page.locator(".warnings")).to_have_text(re.compile("^This forecast used"))
        expect(page.locator(FIRST_RISK_ROW)).to_contain_text(
            re.compile(re.escape(MARKUP) + r".*\d%")
        )
        expect(page.locator(".chart-load")).to_contain_text("Limit")
        assert_contributions_sum_to_forecast(page)


def test_panel_follows_tab_chart_click_scenario_and_task(page):
    expect(page.locator("#load-excluded-readings")).to_have_count(0)
    page.get_by_role("tab", name="Excluded readings (1)").click()
    expect(page.locator("#load-excluded-readings")).to_have_text(re.compile(f"{SPIKE_TIME}.*Spike"))

    title = page.locator("#load-explanation h2")
    initial_title = title.inner_text()
    click_chart(page, ".chart-load", 0.93, 0.4)
    expect(title).not_to_have_text(initial_title)
    page.get_by_text("+3 °C", exact=True).click()
    expect(page.locator("#load-scenario-result")).to_contain_text("At +3 °C")

    page.locator("#load-task").get_by_text("Daily peaks").click()
    expect(title).to_have_text(re.compile(r"^\d\d-\d\d \w+: "))
    expect(page.locator("#load-excluded-readings")).to_be_attached()
    click_button(page, "Export")
    table = pd.read_csv(download_file(page, "Curves, one row per day (CSV)").path())
    assert table.shape == (3 * 8, 2 + 96)


@pytest.mark.usefixtures("territory")
def test_adjustment_changes_explanation_and_risk_ranking(browser, server, driver, module_driver):
    import_and_forecast(copy_models(module_driver, driver))
    with open_page(browser, server, f"/load?territory={driver.territory.id}") as page:
        page.locator("#load-overload-risk").get_by_text("East").click()
        expect(page).to_have_url(re.compile("series=B2"))
        page.get_by_role("tab", name="Adjust").click()
        page.get_by_label("Change (MW or %)").fill("50")
        page.get_by_label("Reason", exact=True).fill("Trade fair")
        click_button(page, "Save")
        expect(page.locator("#load-explanation")).to_contain_text("Adjusted: Trade fair")
        expect(page.locator(FIRST_RISK_ROW)).to_contain_text("East")
        assert_contributions_sum_to_forecast(page)


def test_models_page_shows_peak_baselines_and_shap(browser, server, territory):
    with open_page(browser, server, f"/models?territory={territory.id}&task=peak") as page:
        expect(page.locator("#model-comparison")).to_contain_text("The same day last week")
        click_link(page, "Explanation (SHAP)")
        expect(page.locator(".chart-ranking")).to_contain_text("Temperature")
