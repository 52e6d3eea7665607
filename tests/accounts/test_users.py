"""Roles and passwords."""

import pytest

from app.accounts import credentials
from app.accounts.roles import Role, get_role
from app.accounts.users import build_user, find_user, grant_role, set_password
from app.core.errors import AppError
from app.db import users
from tests.support.harness import PASSWORD


@pytest.fixture
def db(driver):
    return driver.context.db


@pytest.fixture
def user(db):
    return grant_role(db, build_user(db, "Li"), Role.DISPATCHER, None)


@pytest.mark.parametrize("role", [Role.NONE, Role.VIEWER])
def test_grant_role_rejects_territory_role_below_global_role(driver, db, user, role):
    with pytest.raises(AppError, match="in all territories"):
        grant_role(db, user, role, driver.territory)
    assert find_user(db, "Li").roles == {"*": "dispatcher"}


def test_grant_role_accepts_territory_role_above_global_role(driver, db, user):
    user = grant_role(db, user, Role.ADMIN, driver.territory)
    assert get_role(user, driver.territory.id) is Role.ADMIN


@pytest.mark.parametrize("keep_tokens", [False, True])
def test_set_password_revokes_tokens_unless_kept(db, user, keep_tokens):
    user = set_password(db, user, PASSWORD)
    token = credentials.issue_credential(db, user, users.TOKEN)
    set_password(db, user, "another password", keep_tokens=keep_tokens)
    assert (credentials.authenticate(db, token, users.TOKEN) is not None) == keep_tokens


def test_set_password_keeps_tokens_for_first_password(db, user):
    token = credentials.issue_credential(db, user, users.TOKEN)
    set_password(db, user, PASSWORD)
    assert credentials.authenticate(db, token, users.TOKEN)
