"""The Overview page: one card per task page, for a wall display."""

from collections.abc import Sequence

from dash import html

from app.core.errors import AppError
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.ui import widgets
from app.ui.navigation import Children, Component, OverviewCard, Page, PageUrl, build_url
from app.web.state import WebState


def create_overview_page(task_pages: Sequence[Page]) -> Page:
    """Create the page. Each of `task_pages` must define `build_overview_card` and `topics`."""

    def build_layout(state: WebState, territory: Territory, _url: PageUrl) -> Children:
        return html.Div([_build_card(state, territory, page) for page in task_pages], id="overview")

    # A card reports a failed forecast, which changes nothing but the alerts.
    topics = ["alerts", *(topic for page in task_pages for topic in page.topics or ())]
    return Page(
        "/",
        LazyText("Overview"),
        "overview",
        build_layout,
        lambda _app, _state: None,
        topics=topics,
        is_shareable=True,
    )


def _build_card(state: WebState, territory: Territory, page: Page) -> Component:
    assert page.build_overview_card
    href = build_url(page.path, territory=territory.id)
    try:
        card = page.build_overview_card(state, territory)
    except AppError as error:
        card = OverviewCard([widgets.build_warning(error)])
    if card is None:
        link = html.A(tr("See which files to upload"), href=href, className="link")
        card = OverviewCard([html.P([tr("No data yet."), " ", link], className="empty-state")])
    title = html.A([widgets.build_icon(page.icon), str(page.label)], href=href)
    data_age = widgets.build_data_age(card.data_time, card.max_age, territory)
    return widgets.build_card(title, *card.children, actions=[data_age])
