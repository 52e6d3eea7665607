"""The upload dialog with storm files: the kind of file, unknown columns and the issue time."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    choose_file,
    click_button,
    import_file,
    open_page,
    select_option,
    wait_for_map,
)
from tests.tasks.outage.test_storm_inputs import TRACK_CSV
from tests.tasks.storms.test_bulletin_formats import TABLE
from tests.tasks.storms.test_importers import CELLS_CSV
from tests.tasks.storms.test_track_importer import list_track_issues

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


@pytest.fixture
def page(browser, server, driver):
    driver.import_file("cells", CELLS_CSV)
    with open_page(browser, server, f"/storms?territory={driver.territory.id}") as page:
        yield page


def submit_import(page):
    click_button(page, "Import")
    expect(page.locator("#storm-headline")).to_be_visible()


def test_track_chosen_as_storm_data_switches_kind(page, driver, tmp_path):
    path = tmp_path / "A.csv"
    path.write_text(TRACK_CSV)
    choose_file(page, "Upload storm data", path)
    expect(page.locator(".notes")).to_contain_text("A: forecast track, with 2 fixes")
    expect(page.get_by_role("combobox", name="Kind of file")).to_have_value("Storm track")
    submit_import(page)
    assert list_track_issues(driver) == [("2024-09-06 08:00", False)]


def test_unknown_column_becomes_feature_when_selected(page, driver, tmp_path):
    path = tmp_path / "A.csv"
    path.write_text("cell_id,gust_ms,surge\n01,30,2\n")
    choose_file(page, "Upload storm data", path)
    expect(page.locator(".notes")).to_contain_text("Unknown columns were left out: surge")
    select_option(page, "Read surge as", "Custom feature")
    expect(page.locator(".notes")).not_to_contain_text("surge")
    submit_import(page)
    assert driver.export_stored("storm")["surge"].tolist() == [2]

    # Another storm opens as a new history entry, and keeps nothing of the displayed one.
    layer_switch = page.locator(".layer-switch")
    layer_switch.get_by_text("Gust").click()
    wait_for_map(page, "gust_ms")
    (tmp_path / "B.csv").write_text("cell_id,gust_ms\n01,35\n")
    import_file(page, "Upload storm data", tmp_path / "B.csv")
    wait_for_map(page, "standing")
    storm_select = page.get_by_role("combobox", name="Storm", exact=True)
    expect(storm_select).to_have_value("B")
    expect(layer_switch.get_by_role("radio", name="Ranking")).to_be_checked()
    page.go_back()
    expect(storm_select).to_have_value("A")


def test_pasted_table_and_its_issue_time_can_be_edited(page, driver):
    text = f"2015年9月28日08时发布\n{TABLE}"
    click_button(page, "Add a track")
    page.locator("#pasted-name").fill("A")
    page.locator("#pasted-text").fill(text.replace("930", "?x"))
    click_button(page, "Preview import")
    expect(page.locator("#upload-error")).to_contain_text("?x")
    click_button(page, "Cancel")
    expect(page.locator("#pasted-text")).to_be_visible()
    expect(page.locator("#pasted-text")).to_have_value(text.replace("930", "?x"))
    page.locator("#pasted-text").fill(text)
    click_button(page, "Preview import")
    issue_time = page.get_by_role("textbox", name="Issue time")
    expect(issue_time).to_have_value("2015-09-28 08:00")
    issue_time.fill("2015-09-28 10:00")
    submit_import(page)
    assert list_track_issues(driver) == [("2015-09-28 10:00", False)]
