"""Uploading live counts on the Data page: the kind of file, the time, the storm and the list."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import click_button, open_page
from tests.tasks.storms.counts.conftest import CELLS_CSV, import_track, open_counts

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def test_snapshot_without_time_or_storm_is_completed_in_dialog(browser, server, driver, tmp_path):
    driver.import_file("cells", CELLS_CSV)
    import_track(driver, "Yagi", "2024-09-06")
    path = tmp_path / "export_2300.csv"
    path.write_text("馈线,当前停电户数\nF1,1200\n", encoding="utf-8")
    with open_page(browser, server, f"/data?territory={driver.territory.id}") as page:
        expect(page.get_by_role("heading", name="Outage tickets")).to_be_visible()
        row = page.get_by_role("row").filter(has_text="Storm data")
        with page.expect_file_chooser() as chooser_info:
            row.get_by_role("button", name="Upload").click()
        chooser_info.value.set_files(path)
        file_type = page.get_by_role("combobox", name="Kind of file")
        expect(file_type).to_have_value("Live outage counts")
        expect(page.locator("#upload-error")).to_contain_text("The counts have no time")
        time_input = page.get_by_role("textbox", name="Time of the counts")
        time_input.fill("2024-09-06 23:00")
        time_input.press("Enter")
        expect(page.locator(".notes")).to_contain_text("Yagi: 1,200 customers out")
        click_button(page, "Import")
        expect(page.locator(".coverage-table")).to_contain_text("1,200 out at 2024-09-06 23:00")
    assert open_counts(driver, "Yagi").totals.tolist() == [1200]
