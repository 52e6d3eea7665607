"""The Feeds view, with the server's worker polling a real directory."""

import pytest
from playwright.sync_api import expect

from app.db import feed_files, feeds
from tests.automation.feeds.helpers import AMBIGUOUS_DATES, HEADER
from tests.support.browser import MARKUP, click_button, click_link, open_page
from tests.support.fault_injection import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


def test_admin_adds_feed_resolves_held_files_and_removes_it(browser, server, driver, tmp_path):
    db = driver.context.db
    (tmp_path / "1.csv").write_text(AMBIGUOUS_DATES)
    (tmp_path / f"{MARKUP}.csv").write_text(HEADER + "A,never,1\n")
    with open_page(
        browser, server, f"/data?territory={driver.territory.id}&view=feeds", follows_changes=True
    ) as page:
        click_link(page, "Add a directory feed")
        page.get_by_label("Feed name").fill("调度 SCADA")
        page.get_by_text("Import options").click()
        page.get_by_label("Column mapping").fill("load_mw=load_mw:kW")
        page.get_by_label("Directory on the server").fill("drop")
        click_button(page, "Add the feed")
        expect(page.get_by_text("is not the absolute path")).to_be_visible()
        page.get_by_label("Directory on the server").fill(str(tmp_path))
        page.keyboard.press("Enter")
        expect(page.locator("#feeds")).to_contain_text("Waiting for data")

        (feed,) = feeds.list_feeds(db, driver.territory.id)
        wait_until(lambda: feed_files.count_open_files(db, feed) == {"held": 2})
        page.reload()
        expect(page.get_by_role("cell", name=f"{MARKUP}.csv", exact=True)).to_be_visible()
        click_link(page, "Resolve")
        click_button(page, "Dismiss")
        expect(page.get_by_text("files on hold (1)")).to_be_visible()
        click_link(page, "Answer")
        page.get_by_role("radio").first.check()
        click_button(page, "Import again")
        wait_until(lambda: not feed_files.count_open_files(db, feed))
        click_link(page, "调度 SCADA", exact=True)
        expect(page.get_by_role("row", name="1.csv")).to_contain_text("Import complete")
        assert driver.export_stored("load")["load_mw"].tolist() == pytest.approx([0.007, 0.007])

        click_button(page, "Remove")
        click_button(page, "Confirm")
        expect(page.get_by_text("This territory has no feed.")).to_be_visible()
