"""The columns and the headline of the inspection list, for the page and the Overview card."""

import pandas as pd

from app.i18n import LazyText, tr
from app.tasks.line_loss.classification import FINDING_LABELS, STATUS_LABELS
from app.tasks.line_loss.inspections.table import localize_area_columns
from app.tasks.line_loss.pages.common import (
    FINDING_SEVERITIES,
    INSPECTION_SEVERITIES,
    STATUS_SEVERITIES,
)
from app.tasks.line_loss.service import LossView
from app.ui import formatting, widgets
from app.ui.table_format import GridColumn


def list_value_columns(view: LossView) -> list[GridColumn]:
    """Return an area's label and numbers. The score replaces the excess if no energy is known."""
    if view.areas["excess_kwh"].notna().any():
        severity = GridColumn(
            "excess_kwh", LazyText("Excess (kWh)"), formatting.format_signed_count, 8
        )
    else:
        severity = GridColumn("score", LazyText("Score"), formatting.format_amount, 5)
    return [
        GridColumn("label", LazyText("Transformer area"), width=8),
        GridColumn("loss_rate_pct", LazyText("Loss rate"), formatting.format_percentage, 5),
        GridColumn(
            "expected_loss_pct",
            LazyText("Expected"),
            formatting.format_percentage,
            5,
            is_forecast=True,
        ),
        severity,
    ]


def list_grid_columns(view: LossView) -> list[GridColumn]:
    return [
        GridColumn("rank", "#", formatting.format_count, 3),
        *list_value_columns(view),
        GridColumn(
            "status",
            LazyText("Status"),
            width=9,
            get_severity=lambda row: STATUS_SEVERITIES[row["status_key"]],
        ),
        GridColumn(
            "inspection",
            LazyText("Inspection"),
            width=10,
            get_severity=lambda row: INSPECTION_SEVERITIES.get(row["inspection_key"]),
        ),
        GridColumn(
            "finding",
            LazyText("Finding"),
            width=13,
            get_severity=lambda row: FINDING_SEVERITIES.get(row["finding_key"]),
        ),
    ]


def label_areas(areas: pd.DataFrame) -> pd.DataFrame:
    """Return rows of `LossView.areas` with the texts and keys that `list_grid_columns` needs."""
    texts = localize_area_columns(areas)
    assignments = texts["inspection"] + " · " + texts["assignee"]
    assignments = assignments.mask(areas["inspection"] == "open", texts["assignee"])
    return areas.assign(
        status=areas["status"].map(lambda name: str(STATUS_LABELS[name])),
        finding=areas["finding"].map(lambda name: str(FINDING_LABELS[name])),
        finding_key=areas["finding"],
        inspection=texts["outcome"].fillna(assignments),
        status_key=areas["status"],
        inspection_key=areas["inspection"],
    )


def format_finding_statistics(view: LossView, areas: pd.DataFrame) -> dict[str, widgets.Statistic]:
    """Return the count in `areas`, label and recommended action of each actionable finding."""
    counts = areas["finding"].value_counts()
    actions = {
        "unexplained": tr("inspect the metering"),
        "too_low": tr("check the master meter"),
        "expected": tr("reinforce the line"),
    }
    if view.loaded_run.summary.period_count > 1:
        actions = {"new_anomaly": tr("check the readings"), **actions}
    return {
        name: widgets.Statistic(
            formatting.format_count(counts.get(name, 0)),
            str(FINDING_LABELS[name]),
            action,
            FINDING_SEVERITIES[name] if name in counts else None,
        )
        for name, action in actions.items()
    }
