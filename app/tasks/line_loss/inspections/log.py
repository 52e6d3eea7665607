"""A territory's inspections: their selection, their hit rate, and each area's state."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.core.names import is_same_name
from app.db import inspections
from app.db.inspection_tables import Inspection, InspectionState
from app.db.tables import Territory
from app.i18n import LazyText
from app.services.context import AppContext
from app.tasks.line_loss.classification import FINDING_LABELS
from app.tasks.line_loss.inspections.schemas import (
    STATE_LABELS,
    HitRate,
    HitRateReport,
    InspectionFilters,
    InspectionRead,
    Outcome,
)

FAULT_OUTCOMES = (Outcome.THEFT, Outcome.METER_FAULT, Outcome.WRONG_MAPPING, Outcome.OTHER)
UNASSIGNED = "unassigned"
AREA_STATE_LABELS = {
    UNASSIGNED: LazyText("Not assigned"),
    **{state: STATE_LABELS[state] for state in ("open", "overdue", "closed")},
}
AREA_COLUMNS = {
    "inspection": "str",
    "assignee": "str",
    "due_date": "datetime64[s]",
    "outcome": "str",
}
"""With their types."""


def describe_inspection(inspection: Inspection, today: date) -> InspectionRead:
    result = InspectionRead.model_validate(inspection)
    result.is_overdue = result.state == InspectionState.OPEN and result.due_date < today
    return result


def _is_hit(inspection: InspectionRead) -> bool:
    """Return whether the outcome confirms the list: `expected` predicts a technical loss."""
    if inspection.finding == "expected":
        return inspection.outcome == Outcome.TECHNICAL_LOSS
    return inspection.outcome in FAULT_OUTCOMES


def _compute_hit_rate(closed: Sequence[InspectionRead]) -> HitRate:
    hit_count = sum(map(_is_hit, closed))
    counts = Counter(item.outcome for item in closed)
    return HitRate(
        closed_count=len(closed),
        hit_count=hit_count,
        hit_rate_pct=round(100 * hit_count / len(closed), 1) if closed else None,
        outcome_counts={outcome.value: counts[outcome] for outcome in Outcome},
        recovered_kwh=sum(item.recovered_kwh or 0 for item in closed),
    )


@dataclass(frozen=True)
class InspectionLog:
    territory: Territory
    items: Sequence[InspectionRead]
    """Newest first."""
    version: Hashable
    """Changes with `items`."""

    @classmethod
    def load(cls, context: AppContext, territory: Territory) -> InspectionLog:
        today = get_local_time(territory.timezone).date()
        version = (territory.id, today, inspections.get_version(context.db, territory.id))

        def read_log() -> InspectionLog:
            records = inspections.list_inspections(context.db, territory.id)
            return cls(territory, [describe_inspection(item, today) for item in records], version)

        return context.caches.small.get(("inspections", version), read_log)

    @cached_property
    def items_by_id(self) -> dict[int, InspectionRead]:
        return {item.id: item for item in self.items}

    @cached_property
    def open_items(self) -> dict[str, InspectionRead]:
        """By transformer id."""
        items = (item for item in self.items if item.state == InspectionState.OPEN)
        return {item.transformer_id: item for item in items}

    @cached_property
    def current_items(self) -> dict[str, InspectionRead]:
        """Each area's open inspection, or else its newest closed one, by transformer id."""
        closed = (item for item in reversed(self.items) if item.state == InspectionState.CLOSED)
        return {item.transformer_id: item for item in closed} | self.open_items

    @cached_property
    def hit_rates(self) -> HitRateReport:
        closed = [item for item in self.items if item.state == InspectionState.CLOSED]
        groups = {
            name: [item for item in closed if item.finding == name] for name in FINDING_LABELS
        }
        return HitRateReport(
            overall=_compute_hit_rate([item for item in closed if item.finding != "ordinary"]),
            by_finding={name: _compute_hit_rate(items) for name, items in groups.items() if items},
            is_simulated=any(item.is_simulated for item in closed),
        )

    def list_history(self, transformer_id: str) -> list[InspectionRead]:
        return [item for item in self.items if item.transformer_id == transformer_id]

    def filter_items(self, filters: InspectionFilters) -> list[InspectionRead]:
        def is_match(item: InspectionRead) -> bool:
            name_pairs = [
                (filters.area, item.transformer_id),
                (filters.office, item.office),
                (filters.assignee, item.assignee),
            ]
            return filters.state in (None, item.state, item.display_state) and all(
                is_same_name(expected, name or "") for expected, name in name_pairs if expected
            )

        return list(filter(is_match, self.items))

    def join_areas(self, areas: pd.DataFrame, listed_at: datetime) -> pd.DataFrame:
        """Add `AREA_COLUMNS` to `areas`. `inspection` is a key of `AREA_STATE_LABELS`.

        A closed inspection no longer counts once the area's period begins after its closing. For
        undated areas, `listed_at` stands for the period.
        """
        inspected = areas[areas["transformer_id"].isin(list(self.current_items))]
        rows = {}
        for row, area in inspected.filter(["transformer_id", "period"]).to_dict("index").items():
            item = self.current_items[area["transformer_id"]]
            if not self._is_superseded(item, area.get("period"), listed_at):
                rows[row] = (item.display_state, item.assignee, item.due_date, item.outcome)
        index = np.array(list(rows), np.int64)
        table = pd.DataFrame(list(rows.values()), index, list(AREA_COLUMNS))
        return areas.join(table.astype(AREA_COLUMNS)).fillna({"inspection": UNASSIGNED})

    def _is_superseded(
        self, item: InspectionRead, period: datetime | None, listed_at: datetime
    ) -> bool:
        if item.closed_at is None:
            return False
        if period is None or pd.isna(period):
            return listed_at > item.closed_at
        return period.replace(tzinfo=ZoneInfo(self.territory.timezone)) > item.closed_at
