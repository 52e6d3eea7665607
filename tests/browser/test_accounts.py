"""Inviting a user, and what a viewer can do."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.support.browser import click_button, click_link, drop_files, open_page
from tests.support.driver import make_small_territory
from tests.support.harness import PASSWORD

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


@pytest.fixture
def user_name(driver):
    return f"viewer{driver.territory.id}"


@pytest.fixture
def viewer_page(browser, server, driver, user_name):
    """Invite a new viewer, accept the invitation, and yield the viewer's Overview."""
    driver.import_history(make_small_territory())
    with open_page(browser, server, f"/admin?territory={driver.territory.id}") as admin_page:
        click_link(admin_page, "Users")
        admin_page.get_by_role("combobox", name="User (new or existing)").fill(user_name)
        click_button(admin_page, "Grant")
        invitation_path = admin_page.locator(".secret").inner_text().removeprefix(server.url)
    with open_page(browser, replace(server, cookies={}), invitation_path) as page:
        page.get_by_label("New password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.locator("#overview")).to_contain_text("No storm is on its way")
        yield page


def test_viewer_can_export_but_not_upload_or_administer(viewer_page, tmp_path):
    click_link(viewer_page, "Data", exact=True)
    expect(viewer_page.get_by_role("button", name="Export").first).to_be_visible()
    expect(viewer_page.get_by_role("button", name="Upload")).to_have_count(0)
    expect(viewer_page.get_by_role("link", name="Admin")).to_have_count(0)

    path = tmp_path / "cells.csv"
    path.write_text("cell_id,lon,lat,customers\nA,110.5,20.5,5\n")
    assert "Viewers cannot import" in drop_files(viewer_page, [path])
    expect(viewer_page.get_by_role("alert").filter(has_text="dispatcher role")).to_be_visible()


def test_account_page_creates_token_and_signs_out(server, viewer_page, user_name):
    click_link(viewer_page, user_name)
    click_button(viewer_page, "Create a token")
    headers = {"Authorization": f"Bearer {viewer_page.locator('.secret').inner_text()}"}
    with server.create_client(cookies={}, headers=headers) as client:
        assert client.get("/territories").status_code == 200

    click_button(viewer_page, "Sign out")
    expect(viewer_page.get_by_label("Password")).to_be_visible()
