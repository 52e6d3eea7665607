"""The Line loss page."""

import re
from datetime import date

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.line_loss.simulate import Simulation
from app.tasks.line_loss.task import LOSS
from tests.support.browser import (
    MARKUP,
    click_button,
    click_link,
    download_file,
    import_file,
    open_page,
    select_option,
)

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

AREA_COUNT = 400


def build_areas():
    areas = Simulation(AREA_COUNT).build_daily_periods(date(2025, 3, 9), 12)
    return areas.assign(name=MARKUP + areas["transformer_id"])


def import_and_forecast(driver):
    """Import and rank the simulated areas, and return the `Run`."""
    driver.import_file("losses", build_areas())
    run, _ = driver.run_task(task=LOSS)
    return run


@pytest.fixture(scope="module")
def run(module_driver):
    """Rank the areas once, for the tests that leave the list unchanged."""
    return import_and_forecast(module_driver)


@pytest.fixture
def page(browser, server, run):
    with open_page(browser, server, f"/loss?territory={run.territory_id}") as page:
        yield page


def get_listed_count(page):
    label = page.get_by_role("link", name="Inspection list").inner_text()
    return int(re.sub(r"\D", "", label))


def filter_by_status(page, status_label):
    """Select a status, and wait until the number of listed areas changes."""
    previous_count = get_listed_count(page)
    select_option(page, "Status", status_label)
    expect(page.get_by_role("link", name=f"Inspection list ({previous_count})")).to_have_count(0)


def export_table(page):
    click_button(page, "Export")
    return pd.read_csv(download_file(page, "CSV").path())


def test_upload_produces_inspection_list(browser, server, driver, tmp_path):
    build_areas().to_csv(tmp_path / "areas.csv", index=False)
    with open_page(browser, server, f"/loss?territory={driver.territory.id}") as page:
        import_file(page, "Upload", tmp_path / "areas.csv")
        first_row = page.locator("#loss-list .ag-row[row-index='0']")
        expect(first_row).to_contain_text("New anomaly")
        expect(page.locator("#loss-area")).to_contain_text("Check for unread meters")


def test_row_click_explains_area_and_its_inspection_is_assigned_and_closed(page):
    page.locator("#loss-list .ag-row[row-index='2']").click()
    expect(page).to_have_url(re.compile("area=T"))
    area_id = page.url.split("area=")[1]
    expect(page.locator("#loss-area h2")).to_contain_text(MARKUP + area_id)
    texts = page.locator("#loss-area .contribution-value").all_inner_texts()
    *contributions, total = (float(text.rstrip("%")) for text in texts)
    assert sum(contributions) == pytest.approx(total)
    expect(page.locator(".forecast-summary")).to_contain_text(f"expected {total}%")
    for chart_name in ("history", "peers"):
        expect(page.locator(f".chart-{chart_name} .point").first).to_be_attached()

    section = page.locator(".inspection")
    section.get_by_role("button", name="Assign").click()
    page.get_by_label("Person or team").fill(MARKUP)
    click_button(page, "Save")
    expect(section).to_contain_text(f"{MARKUP}, due")
    section.get_by_role("button", name="Reassign").click()
    page.get_by_label("Person or team").fill("Team 2")
    click_button(page, "Save")
    expect(section).to_contain_text("Team 2, due")
    section.get_by_role("button", name="Close").click()
    page.get_by_label("Theft").check()
    page.get_by_label("Recovered energy").press_sequentially("1,500.5")
    click_button(page, "Save")
    expect(section).to_contain_text("Recovered: 1,500.5 kWh")
    section.get_by_role("button", name="Correct").click()
    page.get_by_label("Meter fault").check()
    click_button(page, "Save")
    expect(section.locator("h3")).to_contain_text("Meter fault")
    expect(section).to_contain_text("Recovered: 1,500.5 kWh")
    click_link(page, "Assignments")
    expect(page.get_by_text("Hit rate: 100% (1 of 1 closed)")).to_be_visible()
    expect(page.locator("#loss-inspections [row-index='0']")).to_contain_text(area_id)
    section.get_by_role("button", name="Reopen").click()
    click_button(page, "Confirm")
    expect(section.locator("h3")).to_contain_text("Assigned")
    expect(section).not_to_contain_text("Recovered:")


def test_cluster_selection_and_status_filter_list_and_export(page):
    click_link(page, "Clusters")
    points = page.locator(".chart-plane .point")
    expect(points).to_have_count(AREA_COUNT)
    expect(page.locator("#loss-clusters")).to_contain_text(re.compile(r"(long|short).* lines"))

    box = page.locator(".chart-plane .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 30, box["y"] + box["height"] - 30, steps=5)
    page.mouse.up()
    expect(page.get_by_role("link", name="Clear the selection")).to_be_visible()
    selected_count = get_listed_count(page)
    assert 20 < selected_count < 380
    expect(points).to_have_count(selected_count)

    filter_by_status(page, "Within limits")
    table = export_table(page)
    assert len(table) == get_listed_count(page)
    assert table["loss_rate_pct"].between(0, 10).all()


def test_export_rejects_unknown_status(server, run):
    with server.create_client() as client:
        response = client.get(f"/loss/runs/{run.id}/file", params={"status": "High"})
    assert "Known: pass, high" in response.json()["message"]


def test_threshold_change_reclassifies_areas(browser, server, driver):
    import_and_forecast(driver)
    with open_page(browser, server, f"/loss?territory={driver.territory.id}") as page:
        filter_by_status(page, "Within limits")
        expected_count = (export_table(page)["loss_rate_pct"] <= 3).sum()
        click_button(page, "Thresholds")
        page.get_by_label("High loss is over").fill("3")
        click_button(page, "Save")
        expect(page.get_by_role("link", name=f"Inspection list ({expected_count})")).to_be_visible()


def test_models_page_trains_published_method(browser, server, driver):
    driver.import_file("losses", Simulation(120).build_single_period())
    with open_page(browser, server, f"/models?territory={driver.territory.id}&task=loss") as page:
        method_label = "Published method: selected features, DBSCAN and boosted trees"
        select_option(page, "Method", method_label)
        click_button(page, "Train")
        expect(page.locator("#model-comparison")).to_contain_text("Support vector regression")
        click_link(page, "Diagnostics")
        for chart_name in ("importance", "spearman", "subsets", "k-distance"):
            expect(page.locator(f".chart-{chart_name} .main-svg").first).to_be_visible()
