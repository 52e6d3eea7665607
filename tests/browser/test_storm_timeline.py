"""Two coming storms: the forms that name a storm, the review, and the printed report."""

import re
import zlib

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.storms.simulate import PAST_STORMS
from tests.support.browser import choose_file, click_button, open_page, wait_for_map
from tests.support.driver import make_small_territory
from tests.tasks.outage.helpers import (
    PASSED_FIX_INDEX,
    STORM,
    generate_agency_bulletin,
    generate_outcome,
    import_track_history,
    refresh_forecasts,
)

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

BADGE_COLOR_OPERATOR = b".4039 .2549 .851 rg"
"""Selects the color of the report's badges, #6741d9, in a PDF content stream."""


@pytest.fixture(scope="module")
def storm_driver(module_driver):
    """Return a territory with 12 districts, 8 sites and 4 farms. "Other" is the default storm."""
    driver = import_track_history(module_driver, PAST_STORMS[:1])
    cells = make_small_territory().cells
    driver.import_file("cells", cells.assign(district="District " + (cells.index % 12).astype(str)))
    positions = cells[["lon", "lat"]]
    driver.import_file("sites", positions[:8].assign(name=[f"Site {index}" for index in range(8)]))
    driver.import_file("farms", positions[:4].assign(series_id=list("ABCD"), capacity_kw=9000))
    for storm in ("Reviewed", STORM, "Other"):
        bulletins = [generate_agency_bulletin(index, storm) for index in (0, PASSED_FIX_INDEX)]
        driver.import_file("track", pd.concat(bulletins))
    return driver


def open_storm(browser, server, driver, storm):
    return open_page(browser, server, f"/storms?territory={driver.territory.id}&storm={storm}")


def count_sheets(page):
    """Print `page`, and return `(sheet_count, badged_sheet_count)`."""
    pdf = page.pdf(prefer_css_page_size=True)
    streams = re.findall(rb"/FlateDecode\s*/Length \d+>> stream\n(.*?)\nendstream", pdf, re.DOTALL)
    badged_count = sum(BADGE_COLOR_OPERATOR in zlib.decompress(stream) for stream in streams)
    return len(re.findall(rb"/Type /Page\b", pdf)), badged_count


def test_track_form_has_displayed_storm_and_keeps_refused_text(browser, server, storm_driver):
    refresh_forecasts(storm_driver)
    with open_storm(browser, server, storm_driver, STORM) as page:
        wait_for_map(page)
        expect(page.locator("#storm-forecast-source")).to_contain_text("trees, trained 20")
        click_button(page, "Add a track")
        expect(page.locator("#pasted-name")).to_have_value(STORM)
        page.locator("#pasted-text").fill("not a table")
        click_button(page, "Preview import")
        expect(page.locator("#upload-error")).to_be_visible()
        page.get_by_role("dialog").get_by_role("button", name="Close").click()
        click_button(page, "Add a track")
        expect(page.locator("#pasted-text")).to_have_value("not a table")
        expect(page.locator("#pasted-text")).to_be_editable()


def test_unnamed_outcome_reviews_displayed_storm(browser, server, storm_driver, tmp_path):
    refresh_forecasts(storm_driver, "Reviewed")
    generate_outcome().drop(columns="storm").to_csv(tmp_path / "counts.csv", index=False)
    with open_storm(browser, server, storm_driver, "Reviewed") as page:
        wait_for_map(page)
        choose_file(page, "Upload storm data", tmp_path / "counts.csv")
        expect(page.locator("#upload-subject")).to_have_attribute("placeholder", "Reviewed")
        click_button(page, "Import")
        expect(page.locator("#storm-review")).to_contain_text("as issued")
        page.get_by_role("tab", name="Bulletins").click()
        rows = page.locator("#storm-bulletin-errors tr:has(td)")
        expect(rows).to_contain_text(["Track", "(hindsight)"])


def test_report_fits_one_sheet_and_marks_any_further_sheet(browser, server, storm_driver):
    run = refresh_forecasts(storm_driver).view.run
    path = f"/api/v1/outage/runs/{run.id}/report?north_km=-50&east_km=20&stronger_pct=10"
    with open_page(browser, server, path) as page:
        assert count_sheets(page) == (1, 1)
        page.locator("footer").evaluate("footer => footer.append(' overflow'.repeat(400))")
        assert count_sheets(page) == (2, 2)
