"""One storm on the Storms page, from its first bulletin to its review."""

import re
from decimal import Decimal

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.tasks.storms.simulate import PAST_STORMS, generate_bulletin, read_best_track
from tests.support.browser import (
    MARKUP,
    choose_file,
    click_at,
    click_button,
    click_link,
    download_file,
    import_file,
    open_page,
    wait_for_map,
)
from tests.support.storm_layout import assert_map_view_is_readable
from tests.tasks.situation.storm_replay import SIMULATION, STORM, select_counts

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def get_last_snapshot(counts):
    return counts[counts["time"] == counts["time"].max()]


def upload_counts(page, path, counts, storm=STORM):
    """Upload `counts` without their storm, which the page must fill in, and check the headline."""
    counts.drop(columns="storm").to_csv(path, index=False)
    choose_file(page, "Upload counts", path)
    expect(page.locator("#upload-subject")).to_have_attribute("placeholder", storm)
    click_button(page, "Import")
    assert_headline_shows(page, counts)


def assert_headline_shows(page, counts):
    statistic = page.locator("#live-headline .statistic").first
    expect(statistic).to_contain_text(f"counted {counts['time'].max():%m-%d %H:%M}")
    total = get_last_snapshot(counts)["customers_out_now"].sum()
    expect(statistic.locator("strong")).to_have_text(f"{total:,}")
    expect(page.locator("#live-pending")).to_have_count(0)


def assert_reasons_sum_to_hours(page):
    texts = page.locator("#live-reasons .contribution-value").all_inner_texts()
    *contributions, total = (Decimal(text.removesuffix(" h").replace(",", "")) for text in texts)
    assert total > 0
    assert sum(contributions) == total


def assert_restoration_view_matches(page, counts):
    cells = get_last_snapshot(counts).merge(SIMULATION.cells)
    office_totals = cells.groupby("office")["customers_out_now"].sum()
    office = office_totals.idxmax()
    expect(page.locator("#live-areas .ag-row").first).to_contain_text("≈")
    expect(page.locator("#live-headline .severity-critical")).to_be_visible()
    page.locator("#live-level").get_by_text("Feeder").click()
    assert_map_view_is_readable(page)
    page.locator("#live-level").get_by_text("Office").click()
    first_row = page.locator("#live-areas .ag-row[row-index='0']")
    expect(first_row).to_contain_text(f"{office}{office_totals[office]:,}")
    page.get_by_label("Filter areas").fill("nowhere")
    expect(page.get_by_text("No area's name contains “nowhere”.")).to_be_visible()
    page.get_by_label("Filter areas").fill(office)
    expect(page.locator("#live-areas .ag-row[row-id]")).to_have_count(1)
    first_row.click()
    expect(page.locator("#live-curve-title")).to_have_text(office)
    expect(page.locator("#live-reasons")).to_contain_text(f"Out now: {office_totals[office]:,} of")
    expect(page.locator("#live-curve .legendtext")).to_contain_text(["Forecast", "Counted"])
    assert_reasons_sum_to_hours(page)

    click_button(page, "Export")
    table = pd.read_csv(download_file(page, "By office (CSV)").path(), index_col="area")
    assert table["customers_out_now"].to_dict() == office_totals.to_dict()
    page.keyboard.press("Escape")

    for label, layer in (("Time to restore", "time_to_restore"), ("Forecast rate", "share")):
        page.locator("#live-layer").get_by_text(label, exact=True).click()
        wait_for_map(page, layer)
    page.get_by_role("tab", name=re.compile(r"Critical sites: [1-9]")).click()
    page.locator("#live-sites .ag-row", has_text="Probably out").first.click()
    expect(page).to_have_url(re.compile("area_level=cell"))
    expect(page.locator("path.selected-cell")).to_be_attached()


def test_storm_advances_from_first_bulletin_to_review(browser, server, driver, tmp_path):
    driver.import_history(SIMULATION, PAST_STORMS[:1])
    driver.import_file("track", read_best_track(PAST_STORMS[0]))
    driver.import_file("sites", SIMULATION.generate_sites())
    generate_bulletin(STORM, 0).to_csv(tmp_path / "track.csv", index=False)
    territory_query = f"?territory={driver.territory.id}"
    with open_page(browser, server, f"/storms{territory_query}") as page:
        phase = page.locator(".badge.phase")
        click_button(page, "Add a track")
        import_file(page, "Choose a file", tmp_path / "track.csv")
        wait_for_map(page)
        expect(phase).to_have_text("Approaching")
        expect(page.locator(".storm-identity")).to_contain_text("Landfall expected")
        expect(page.locator(".warnings")).to_contain_text("The latest bulletin was issued")
        expect(page.locator(".chart")).to_have_count(0)
        click_link(page, "Restoration", exact=True)
        expect(page.locator("#live-headline")).to_contain_text("90% restored (forecast)")

        upload_counts(page, tmp_path / "night.csv", select_counts(-12, 0))
        expect(phase).to_have_text("Under way")
        wait_for_map(page, "out_now")

        counts = select_counts(6, 24)
        upload_counts(page, tmp_path / "morning.csv", counts)
        expect(phase).to_have_text("Restoring")
        expect(page.locator(".storm-identity")).to_contain_text("Landfall was forecast for")
        expect(page.locator("#live-count-age")).to_contain_text("The last count was")
        assert_restoration_view_matches(page, counts)

        click_link(page, "Overview")
        expect(phase).to_have_text("Restoring")
        assert_headline_shows(page, counts)
        page.go_back()

        expected_time = page.locator(".full-page .headline .forecast-value").inner_text()
        click_link(page, "Estimates")
        click_button(page, "Publish estimate")
        expect(page.locator("#estimate-history")).to_contain_text("Estimate No. 1")

        upload_counts(page, tmp_path / "week.csv", select_counts(30, 480))
        expect(phase).to_have_text("Closed")
        for text in ("Before the storm", "After the peak", "Review of the forecast as issued"):
            expect(page.locator("#live-review")).to_contain_text(text)
        expect(page.locator("#live-review-estimates")).to_contain_text(expected_time)


def test_counts_alone_give_times_and_follow_the_feed(browser, server, driver):
    driver.import_file("cells", SIMULATION.cells.assign(name=MARKUP))
    driver.import_file("outages", select_counts(-12, 6), yes=True)
    path = f"/storms?territory={driver.territory.id}"
    with open_page(browser, server, path, follows_changes=True) as page:
        expect(page.locator(".warnings")).to_contain_text("default repair rates")
        expect(page.locator("#live-headline")).to_contain_text("90% restored (forecast)")
        wait_for_map(page, "out_now")
        click_at(page, ".map")
        expect(page.locator("#live-reasons h2")).to_have_text(MARKUP)

        counts = select_counts(12, 36)
        driver.import_file("outages", counts, yes=True)
        assert_headline_shows(page, counts)
        expect(page.locator(".badge.phase")).to_have_text("Restoring")
        expect(page.locator("#live-reasons h2")).to_have_text(MARKUP)
