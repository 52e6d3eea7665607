"""The application shell around every page: the header, the navigation bar and global stores."""

from collections.abc import Sequence

import dash_mantine_components as dmc
from dash import html
from dash.development.base_component import Component as DashComponent

from app.accounts.credentials import current_principal
from app.accounts.roles import get_role, require_global_admin
from app.dashboard import alert_indicator, live_updates, upload_dialog
from app.db.account_tables import User
from app.db.tables import Territory
from app.i18n import LANGUAGES, get_language, tr
from app.tasks.outage.pages.routes import SAMPLE_URL
from app.ui import job_bar, widgets
from app.ui.components import Store
from app.ui.navigation import QUERY_STORE_ID, Component, Page, build_url
from app.web.state import WebState
from app.web.templates import get_html_language

NEW_TERRITORY_PATH = "/territories/new"
HEADER_ID = "app-header"
FONTS = "system-ui, 'Segoe UI', 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"
THEME = {
    "fontFamily": FONTS,
    "defaultRadius": "sm",
    "primaryShade": 8,
    # A closed select renders no options.
    "components": {"Combobox": {"defaultProps": {"keepMounted": False}}},
}


def build_layout(state: WebState) -> DashComponent:
    """Build the shell, with empty `nav` and `page` elements."""
    principal = current_principal.get()
    offline_message = tr("The server cannot be reached. Check the connection, and try again.")
    shell = html.Div(
        [_build_header(state, principal.user), html.Nav(id="nav"), html.Main(id="page")],
        className="shell",
        lang=get_html_language(),
        **{"data-offline-message": offline_message},  # type: ignore[arg-type]
    )
    provider: DashComponent = dmc.MantineProvider(
        [
            shell,
            *live_updates.build_layout(),
            upload_dialog.build_layout(state),
            dmc.NotificationContainer(
                id="notifications", position="bottom-center", transitionDuration=0
            ),
            Store(id="url"),
            Store(id="navigation-request"),
            Store(id=QUERY_STORE_ID),
            Store(id="territory"),
        ],
        defaultColorScheme="auto",
        theme=THEME,
    )
    return provider


def _build_header(state: WebState, user: User) -> Component:
    other_language = next(code for code in LANGUAGES if code != get_language())
    children = [
        html.Strong("Galegrid", className="brand"),
        html.Div(id="territory-switch"),
        html.A(
            tr("New territory"),
            href=NEW_TERRITORY_PATH,
            className="link wide-only",
            hidden=not require_global_admin.is_granted_to(user),
        ),
        widgets.build_simulated_badge(is_simulated=False, id="simulated"),
        _build_sample_link() if state.sample_storm else None,
        alert_indicator.build_layout(),
        job_bar.build_layout(),
        html.A(user.name, href="/account", className="link", title=tr("Account")),
        dmc.Button(
            LANGUAGES[other_language],
            variant="subtle",
            size="xs",
            **{"data-language": other_language},
        ),
        dmc.ColorSchemeToggle(
            lightIcon=widgets.build_icon("sun"),
            darkIcon=widgets.build_icon("moon"),
            variant="subtle",
            **{"aria-label": tr("Light or dark")},
        ),
    ]
    return html.Header(children, id=HEADER_ID, className="app-header")


def _build_sample_link() -> Component:
    label = tr("Download a sample storm")
    return html.A(label, href=SAMPLE_URL, download="", className="link sample-download")


def build_navigation(
    pages: Sequence[Page], current_page: Page | None, territory: Territory
) -> list[Component]:
    """Build links to the `pages` that the current user's role in `territory` permits."""
    role = get_role(current_principal.get().user, territory.id)
    return [
        html.A(
            [widgets.build_icon(page.icon), str(page.label)],
            href=build_url(page.path, territory=territory.id),
            className="current" if page is current_page else "",
        )
        for page in pages
        if role >= page.min_role
    ]
