"""The Crew plan tab of the Storms page."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser import click_button, download_file, import_file, open_page
from tests.tasks.restoration.crews.helpers import (
    HOUR,
    STORM,
    get_landfall,
    get_view,
    import_bulletin,
    import_snapshots,
    read_plan,
)

pytestmark = pytest.mark.shared_server


def test_crews_tab_plans_from_number_target_file_and_rates(browser, server, driver, tmp_path):
    import_snapshots(import_bulletin(driver), last_hour=36)
    get_view(driver)
    path = f"/storms?territory={driver.territory.id}&storm={STORM}&view=crews"
    with open_page(browser, server, path) as page:
        headline = page.locator("#crews-headline")
        first_row = page.locator("#crews-areas .ag-row[row-index='0']")
        for crew_count in (60, 200):
            expected = read_plan(driver, crews=crew_count)
            page.locator("#crews-count").fill(str(crew_count))
            click_button(page, "Plan crews")
            expect(headline).to_contain_text(f"{expected.total.restored_90_at:%m-%d %H:%M}")
            expect(first_row.locator("[col-id=crews]")).to_have_text(str(expected.areas[0].crews))

        page.locator("#crews-target").fill("2020-01-01 08:00")
        click_button(page, "Find crews")
        expect(page.locator("#crews-plan")).to_contain_text("target in the past")
        target = f"{get_landfall() + 110 * HOUR:%Y-%m-%d %H:%M}"
        page.locator("#crews-target").fill(target)
        click_button(page, "Find crews")
        crew_count = read_plan(driver, target=target).crews
        expect(headline.locator("strong").first).to_have_text(f"{crew_count:,}")

        click_button(page, "Work rates")
        page.get_by_label("Crew-hours per job").fill("8")
        click_button(page, "Save")
        expect(page.locator("#crews-basis")).to_contain_text("job 8 (set by an admin)")
        page.keyboard.press("Escape")

        roster_path = tmp_path / "crews.csv"
        roster_path.write_text(f"area,crews\n{expected.areas[0].area},45\n", encoding="utf-8")
        import_file(page, "Upload crews", roster_path)
        expect(headline.locator("strong").first).to_have_text("45")
        page.get_by_role("tab", name="Crew moves").click()
        expect(page.locator("#crews-moves")).to_contain_text(expected.areas[0].area)
        click_button(page, "Download plan")
        table = pd.read_csv(download_file(page, "By area (CSV)").path())
    assert table["crews"].sum() == 45
