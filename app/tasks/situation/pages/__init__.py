"""The Storms page, which follows a storm through its phases."""

from app.i18n import LazyText
from app.tasks.outage.pages import diagnostics
from app.tasks.outage.pages.routes import PATH
from app.tasks.outage.task import OUTAGE
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.pages import callbacks, layout, overview_card, routes
from app.ui.navigation import Page, list_task_topics

STORMS_PAGE = Page(
    path=PATH,
    label=LazyText("Storms"),
    icon="storm",
    build_layout=layout.build_layout,
    register_callbacks=callbacks.register_callbacks,
    subject_key="storm",
    build_overview_card=overview_card.build_overview_card,
    diagnostics_views={OUTAGE.name: diagnostics.build_diagnostics},
    router=routes.router,
    is_shareable=True,
    topics=[*list_task_topics(OUTAGE, RESTORATION), "storm_records"],
    list_reset_keys=layout.list_reset_keys,
)
