"""What the tabs of estimates and of reports share."""

import dash_mantine_components as dmc

from app.db import territories
from app.i18n import tr
from app.services.snapshot import Snapshot
from app.tasks.situation.levels import ReportLevel
from app.tasks.storms.areas import LEVEL_LABELS
from app.tasks.storms.repository import StormRepository
from app.ui import widgets
from app.ui.navigation import Component
from app.web.state import WebState


def load_repository(state: WebState, territory_id: int) -> StormRepository:
    db = state.context.db
    return StormRepository(Snapshot.load_current(db, territories.get_territory(db, territory_id)))


def get_persistence_props(key: str) -> dict[str, str]:
    """Return the props with which an input keeps its unsaved value until `key` changes."""
    return {"persistence": key, "persistence_type": "memory"}


def build_level_select(
    select_id: str, levels: list[ReportLevel], level: ReportLevel | None
) -> Component:
    select: Component = dmc.Select(
        id=select_id,
        label=tr("Totals by"),
        data=widgets.to_options({name: LEVEL_LABELS[name] for name in levels}),
        value=level,
        allowDeselect=False,
        size="xs",
        w=110,
    )
    return select
