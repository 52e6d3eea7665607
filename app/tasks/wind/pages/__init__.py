"""The Wind page."""

from app.i18n import LazyText
from app.tasks.wind.pages import callbacks, diagnostics, layout, overview_card
from app.tasks.wind.task import WIND
from app.ui.navigation import Page, list_task_topics

WIND_PAGE = Page(
    path=layout.PATH,
    label=LazyText("Wind power"),
    icon="wind",
    build_layout=layout.build_layout,
    register_callbacks=callbacks.register_callbacks,
    build_overview_card=overview_card.build_overview_card,
    diagnostics_views={WIND.name: diagnostics.build_cleaning_tab},
    is_shareable=True,
    topics=list_task_topics(WIND),
)
