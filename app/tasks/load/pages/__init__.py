"""The Load page."""

from app.i18n import LazyText
from app.tasks.load.pages import callbacks, diagnostics, layout
from app.tasks.load.task import LOAD, PEAK
from app.ui.navigation import Page, list_task_topics

LOAD_PAGE = Page(
    path="/load",
    label=LazyText("Load"),
    icon="load",
    build_layout=layout.build_layout,
    register_callbacks=callbacks.register_callbacks,
    build_overview_card=layout.build_overview_card,
    diagnostics_views={
        LOAD.name: diagnostics.build_curve_diagnostics,
        PEAK.name: diagnostics.build_peak_diagnostics,
    },
    is_shareable=True,
    topics=[*list_task_topics(LOAD, PEAK), "adjustments"],
)
