"""Routes that sign a user in, with a password or a link, and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from app.accounts import credentials
from app.accounts.roles import ALL_TERRITORIES, Role, allow_anonymous, require_viewer
from app.accounts.users import (
    MIN_PASSWORD_LENGTH,
    build_user,
    create_expired_link_error,
    set_password,
)
from app.core import scope
from app.core.errors import AppError
from app.db import users
from app.db.account_tables import User
from app.db.database import Database
from app.i18n import tr
from app.services.context import AppContext
from app.web import templates
from app.web.dependencies import ContextDependency, StateDependency

SIGN_IN_PATH = "/sign-in"
SIGN_OUT_PATH = "/sign-out"
LOCAL_URL_PATTERN = re.compile(r"/(?![/\\])[!-~]*")
"""A URL on this server. Redirecting to any other would be an open redirect."""

FormField = Annotated[str, Form()]

router = APIRouter(include_in_schema=False)


def get_cookie_name(request: Request) -> str:
    """Return the name of the session cookie, which includes the port.

    Browsers share cookies between ports, and the demo may run on the same host as a real server.
    """
    port_match = re.search(r":(\d+)$", request.headers.get("host", ""))
    return f"galegrid{port_match[1]}" if port_match else "galegrid"


def format_new_password_label() -> str:
    """Return the translated label of a field for a new password."""
    return tr("New password ({minimum} characters or more)", minimum=MIN_PASSWORD_LENGTH)


def render_form(
    next_url: str = "/",
    name: str = "",
    error: AppError | None = None,
    *,
    key: str = "",
    is_existing_user: bool = False,
    status_code: int = 200,
) -> HTMLResponse:
    """Render the sign-in form, which redirects to `next_url` on success.

    With an invitation `key`, the form sets a password instead: that of the user `name` if
    `is_existing_user`, and otherwise that of the first admin.
    """
    labels = {"name": tr("User name"), "password": tr("Password"), "submit": tr("Sign in")}
    instructions = ""
    if key:
        labels["password"] = format_new_password_label()
        if is_existing_user:
            instructions = tr("Choose your password.")
            labels["submit"] = tr("Set password and sign in")
        else:
            instructions = tr("Create the first admin's account.")
            labels["submit"] = tr("Create account")
    html = templates.render_template(
        "sign_in.html",
        labels=labels,
        instructions=instructions,
        next_url=next_url,
        name=name,
        key=key,
        is_name_readonly=is_existing_user,
        error=error,
    )
    return HTMLResponse(html, status_code)


def _get_client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def _start_session(context: AppContext, request: Request, user: User, next_url: str) -> Response:
    """Create a session for `user`, and return a redirect to `next_url` that sets its cookie."""
    with scope.use_scope(author=user.name):
        secret = credentials.issue_credential(
            context.db, user, users.SESSION, _get_client_address(request)
        )
    response = RedirectResponse(next_url if LOCAL_URL_PATTERN.fullmatch(next_url) else "/", 303)
    response.set_cookie(
        get_cookie_name(request),
        secret,
        max_age=int(credentials.VIEWER_IDLE_TIMEOUT.total_seconds()),
        secure=request.url.scheme == "https" or context.settings.url.startswith("https"),
        httponly=True,
        samesite="lax",
    )
    return response


def _get_invitation(db: Database, key: str) -> users.CredentialWithUser:
    """Return the invitation for `key` and its user, or raise `AppError` if it is not valid."""
    match = credentials.find_credential(db, key, users.INVITATION)
    if not match:
        raise create_expired_link_error()
    _, user = match
    # An invitation without a user is for the first admin, and is void once any user exists.
    if user is None and users.list_users(db):
        raise create_expired_link_error()
    return match


def _build_first_admin(db: Database, name: str) -> User:
    user = build_user(db, name)
    user.roles = {ALL_TERRITORIES: str(Role.ADMIN)}
    return user


@router.get(SIGN_IN_PATH)
@allow_anonymous
def show_sign_in(context: ContextDependency, request: Request, key: str = "") -> Response:
    """Show the form. `key` is the secret of a login link or of an invitation."""
    if not key:
        return render_form()
    db = context.db
    _, user = credentials.find_credential(db, key, users.LOGIN_LINK) or (None, None)
    if user:
        return _start_session(context, request, user, "/storms")
    try:
        _, user = _get_invitation(db, key)
    except AppError as error:
        return render_form(error=error, status_code=401)
    return render_form(name=user.name if user else "", key=key, is_existing_user=user is not None)


@router.post(SIGN_IN_PATH)
@allow_anonymous
def submit_sign_in(
    state: StateDependency,
    request: Request,
    name: FormField = "",
    password: FormField = "",
    key: FormField = "",
    next_url: Annotated[str, Form(alias="then")] = "/",
) -> Response:
    """Verify the password, or set it if `key` is an invitation, and start a session."""
    db = state.context.db
    invitation = None
    invited_user = None
    try:
        if not key:
            client_address = _get_client_address(request)
            user = state.authenticator.authenticate(name, password, client_address)
            return _start_session(state.context, request, user, next_url)
        invitation, invited_user = _get_invitation(db, key)
        user = invited_user or _build_first_admin(db, name)
        with scope.use_scope(author=user.name):
            user = set_password(db, user, password, invitation)
            return _start_session(state.context, request, user, "/")
    except AppError as error:
        return render_form(
            next_url,
            name,
            error,
            key=key if invitation else "",
            is_existing_user=invited_user is not None,
            status_code=429 if error.code == "too_many_tries" else 401,
        )


@router.post(SIGN_OUT_PATH)
@require_viewer
def sign_out(context: ContextDependency, request: Request) -> Response:
    principal = credentials.current_principal.get()
    users.revoke_credentials(context.db, principal.user, [principal.credential])
    response = RedirectResponse(SIGN_IN_PATH, 303, {"Clear-Site-Data": '"cache"'})
    response.delete_cookie(get_cookie_name(request))
    return response
