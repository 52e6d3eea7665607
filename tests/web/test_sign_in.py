"""Invitations, sessions, login throttling, and the checks that precede authentication."""

import logging
from datetime import timedelta

import pytest

from app.accounts import credentials
from app.accounts.roles import Role
from app.accounts.users import build_user, find_user, grant_role, set_password
from app.core.clock import get_current_time, use_fixed_time
from app.db import audit, users
from app.services.territories import create_territory
from tests.support.harness import PASSWORD
from tests.support.web_client import create_bearer_header, open_client


@pytest.fixture
def db(driver):
    """Return the database, with the user "admin", who has no password."""
    db = driver.context.db
    grant_role(db, build_user(db, "admin"), Role.ADMIN, driver.territory)
    return db


@pytest.fixture
def client(driver, db):
    with open_client(driver.context) as client:
        yield client


@pytest.fixture
def viewer(db):
    return grant_role(db, build_user(db, "李"), Role.VIEWER, None)


def submit_sign_in(client, **form):
    """Post the sign-in form, and discard the session cookie."""
    response = client.post("/sign-in", data=form)
    client.cookies.clear()
    return response


def create_invitation_key(db, user):
    return credentials.create_login_path(db, user).partition("=")[2]


def get_cookie_header(response):
    return {"Cookie": response.headers["set-cookie"].partition(";")[0]}


def test_static_files_and_health_check_are_public(client):
    assert client.get("/assets/shell.css").status_code == 200
    assert client.get("/healthz").json() == {"status": "ok", "database": "ok", "workers": 0}


def test_anonymous_page_request_gets_escaped_sign_in_form(client):
    response = client.get('/storms?storm="><b>', headers={"Accept": "text/html"})
    assert response.status_code == 401
    assert "<b>" not in response.text
    assert 'name="password"' in response.text
    assert "script-src 'self' 'sha256-" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.test"}, 400),
    ],
)
def test_foreign_origin_or_host_is_rejected(client, db, headers, expected_status):
    headers = create_bearer_header(db, "admin") | headers
    assert client.get("/api/v1/territories", headers=headers).status_code == expected_status


def test_invitation_sets_password_of_invited_user_once(client, db, viewer):
    key = create_invitation_key(db, viewer)
    assert "10 to 200" in submit_sign_in(client, key=key, password="short").text
    assert submit_sign_in(client, key=key, name="admin", password=PASSWORD).status_code == 303
    assert "has been used" in submit_sign_in(client, key=key, password=PASSWORD * 2).text
    assert submit_sign_in(client, name="李", password=PASSWORD).status_code == 303
    assert find_user(db, "admin").password_hash is None


def test_first_admin_invitation_is_invalid_once_user_exists(client, db):
    key = create_invitation_key(db, None)
    assert submit_sign_in(client, key=key, name="late", password=PASSWORD).status_code == 401


def test_sign_in_sets_protected_cookie_and_redirects_locally(client, db, viewer):
    set_password(db, viewer, PASSWORD)
    response = submit_sign_in(client, name=" 李", password=PASSWORD, then="//other.test")
    assert response.headers["location"] == "/"
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=lax" in response.headers["set-cookie"]
    assert audit.list_entries(db, 1)[0].author == "李"


def test_viewer_session_lasts_over_one_year_unless_revoked(driver, client, db, viewer):
    """A viewer's session may drive an unattended wall display."""
    create_territory(driver.context, "Other", "UTC", "CN")
    set_password(db, viewer, PASSWORD)
    headers = get_cookie_header(submit_sign_in(client, name="李", password=PASSWORD))
    assert len(client.get("/api/v1/territories", headers=headers).json()) == 2
    sessions = users.list_credentials(db, viewer)
    assert sessions[-1].expires_at > get_current_time() + timedelta(days=365)

    users.revoke_credentials(db, viewer, sessions)
    assert client.get("/api/v1/territories", headers=headers).status_code == 401


def test_dispatcher_session_expires_after_one_idle_day(driver, db):
    dispatcher = grant_role(db, build_user(db, "dispatcher"), Role.DISPATCHER, driver.territory)
    secret = credentials.issue_credential(db, dispatcher, users.SESSION)
    credential = credentials.authenticate(db, secret, users.SESSION).credential
    assert credential.expires_at < get_current_time() + timedelta(hours=25)
    assert credentials.authenticate(db, secret, users.TOKEN) is None
    users.renew_credential(db, credential, get_current_time())
    assert credentials.authenticate(db, secret, users.SESSION) is None


@pytest.mark.parametrize(
    ("role", "query", "expected_status"),
    [(Role.DISPATCHER, "", 401), (Role.DISPATCHER, "?active=true", 200), (Role.VIEWER, "", 200)],
)
def test_polls_extend_dispatcher_session_only_after_input(client, db, role, query, expected_status):
    user = grant_role(db, build_user(db, "王"), role, None)
    response = submit_sign_in(client, key=create_invitation_key(db, user), password=PASSWORD)
    statuses = []
    for hours in (20, 40):
        with use_fixed_time(get_current_time() + timedelta(hours=hours)):
            poll = client.get(f"/live/changes{query}", headers=get_cookie_header(response))
        statuses.append(poll.status_code)
    assert statuses == [200, expected_status]


def test_log_contains_no_secrets(client, db, viewer, caplog):
    caplog.set_level(logging.INFO, "app")
    key = create_invitation_key(db, viewer)
    submit_sign_in(client, key=key, password="short")
    submit_sign_in(client, key=key, password=PASSWORD)
    submit_sign_in(client, key=key, password=PASSWORD)
    headers = get_cookie_header(submit_sign_in(client, name="李", password=PASSWORD))
    users.revoke_credentials(db, viewer, users.list_credentials(db, viewer))
    client.get("/api/v1/territories", headers=headers)
    assert "/sign-in" in caplog.text
    assert key not in caplog.text
    assert PASSWORD not in caplog.text
    assert headers["Cookie"][-20:] not in caplog.text


def test_failed_sign_ins_are_throttled_and_audited_without_typed_name(client, db):
    responses = [submit_sign_in(client, name="my password", password="x") for _ in range(6)]
    assert [response.status_code for response in responses] == [401, 401, 401, 401, 401, 429]
    entry = audit.list_entries(db, 1)[0]
    assert entry.action == "sign_in_failed"
    assert entry.author == "?"
