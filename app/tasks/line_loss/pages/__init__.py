"""The Line loss page."""

from app.i18n import LazyText
from app.tasks.line_loss.pages import callbacks, common, diagnostics, layout, overview_card
from app.tasks.line_loss.task import LOSS
from app.ui.navigation import Page, list_task_topics

LINE_LOSS_PAGE = Page(
    path=common.PATH,
    label=LazyText("Line loss"),
    icon="loss",
    build_layout=layout.build_layout,
    register_callbacks=callbacks.register_callbacks,
    build_overview_card=overview_card.build_overview_card,
    diagnostics_views={LOSS.name: diagnostics.build_layout},
    is_shareable=True,
    topics=[*list_task_topics(LOSS), "inspections"],
)
