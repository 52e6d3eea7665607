"""Submitting forms: by Enter, twice, without permission and with the server unreachable."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from app.accounts import credentials
from app.accounts.roles import Role
from app.accounts.users import build_user, find_user, grant_role, set_password
from app.db import users
from tests.support.browser import click_button, create_page, open_page, select_option
from tests.support.harness import PASSWORD, sign_in

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]

CALLBACK_URL = "**/_dash-update-component*"


@pytest.fixture
def db(driver):
    return driver.context.db


@pytest.fixture
def user(db, driver):
    """Create a user with a password and no role."""
    return set_password(db, build_user(db, f"user{driver.territory.id}"), PASSWORD)


@pytest.fixture
def user_server(server, user):
    return replace(server, cookies=sign_in(f"{server.url}/", user.name))


def count_tokens(db, user):
    return sum(credential.kind == users.TOKEN for credential in users.list_credentials(db, user))


def test_account_page_without_territory_changes_password_on_enter(browser, user_server, db, user):
    credentials.issue_credential(db, user, users.TOKEN)
    with open_page(browser, user_server, "/account") as page:
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.get_by_label("Also revoke my API tokens").check()
        page.locator("#account-current-password").fill(PASSWORD)
        page.locator("#account-new-password").fill("another password")
        page.keyboard.press("Enter")
        expect(page.get_by_text("The password is changed")).to_be_visible()
    assert count_tokens(db, user) == 0
    assert sign_in(f"{user_server.url}/", user.name, "another password")


def test_repeated_token_submission_creates_one_token(browser, user_server, db, user):
    with open_page(browser, user_server, "/account") as page:
        with page.expect_request(lambda request: "account-secret" in (request.post_data or "")) as (
            request_info
        ):
            page.get_by_role("button", name="Create a token").dblclick()
        first_secret = page.locator(".secret").inner_text()
        request = request_info.value
        assert page.request.post(request.url, data=request.post_data_json).ok
        assert count_tokens(db, user) == 1

        page.get_by_label("Purpose of the token").press("Enter")
        expect(page.locator(".secret")).not_to_have_text(first_secret)
        assert count_tokens(db, user) == 2


def test_grant_form_submits_once_and_rejects_ineffective_roles(browser, server, driver, db):
    with open_page(browser, server, f"/admin?territory={driver.territory.id}&view=users") as page:
        name_input = page.get_by_role("combobox", name="User (new or existing)")
        name_input.fill("Li")
        page.locator("#user-territory").click()
        page.get_by_role("option", name="All territories").click()
        page.get_by_role("button", name="Grant").dblclick()
        key = page.locator(".secret").inner_text().partition("key=")[2]
        assert credentials.find_credential(db, key, users.INVITATION)

        select_option(page, "Role", "No role")
        name_input.fill("Nobody")
        name_input.press("Enter")
        expect(page.get_by_text("There is no user “Nobody”")).to_be_visible()
        assert "Nobody" not in [user.name for user in users.list_users(db)]

        name_input.fill("Li")
        page.locator("#user-territory").click()
        page.get_by_role("option", name=driver.territory.name).last.click()
        click_button(page, "Grant")
        expect(page.get_by_text("Lower that role first")).to_be_visible()
        assert find_user(db, "Li").roles == {"*": "viewer"}


def test_failed_request_shows_message(browser, user_server, db, user):
    grant_role(db, user, Role.ADMIN, None)
    page = create_page(browser, user_server)
    with page.context:
        page.goto(f"{user_server.url}/admin?view=users")
        page.get_by_role("combobox", name="User (new or existing)").fill("Wang")

        page.route(CALLBACK_URL, lambda route: route.abort())
        click_button(page, "Grant")
        expect(page.get_by_text("The server cannot be reached")).to_be_visible()

        page.unroute(CALLBACK_URL)
        grant_role(db, find_user(db, user.name), Role.VIEWER, None)
        click_button(page, "Grant")
        expect(
            page.get_by_text("This requires the role “Administrator” in all territories")
        ).to_be_visible()

        page.get_by_role("link", name="Data", exact=True).click()
        expect(page.get_by_text("The server cannot be reached")).to_have_count(0)
