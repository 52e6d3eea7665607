"""Inspections as a table of localized text, for the page and for exports."""

from collections.abc import Mapping, Sequence

import pandas as pd

from app.db.tables import Territory
from app.i18n import LazyText
from app.tasks.line_loss.classification import FINDING_LABELS
from app.tasks.line_loss.inspections.log import AREA_COLUMNS
from app.tasks.line_loss.inspections.schemas import OUTCOME_LABELS, STATE_LABELS, InspectionRead

NUMERIC_COLUMNS = ["recovered_kwh", "loss_rate_pct", "expected_loss_pct"]
DATE_COLUMNS = ["due_date", "period"]
TIME_COLUMNS = ["created_at", "closed_at"]
INTERNAL_COLUMNS = ["is_overdue", "revision", "is_simulated"]


def _localize_keys(keys: pd.Series[str], labels: Mapping[str, LazyText]) -> pd.Series[str]:
    return keys.map({key: str(label) for key, label in labels.items()}).astype("str")


def localize_area_columns(areas: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that `InspectionLog.join_areas` added, as text. Unassigned is NaN."""
    return areas[list(AREA_COLUMNS)].assign(
        inspection=_localize_keys(areas["inspection"], STATE_LABELS),
        outcome=_localize_keys(areas["outcome"], OUTCOME_LABELS),
    )


def to_export_table(items: Sequence[InspectionRead], territory: Territory) -> pd.DataFrame:
    """Return a row for each of `items`, with times in the time zone of `territory`."""
    names = [name for name in InspectionRead.model_fields if name not in INTERNAL_COLUMNS]
    table = pd.DataFrame(
        [vars(item) | {"state": item.display_state} for item in items], columns=names
    )
    for name, labels in (
        ("state", STATE_LABELS),
        ("outcome", OUTCOME_LABELS),
        ("finding", FINDING_LABELS),
    ):
        table[name] = _localize_keys(table[name], labels)
    for name in TIME_COLUMNS:
        times = pd.to_datetime(table[name], utc=True).dt.floor("min")
        table[name] = times.dt.tz_convert(territory.timezone).dt.tz_localize(None)
    # The CSV writer escapes formulas only in columns of type `str`.
    return table.astype(
        dict.fromkeys(names, "str")
        | dict.fromkeys(NUMERIC_COLUMNS, "float64")
        | dict.fromkeys([*DATE_COLUMNS, *TIME_COLUMNS], "datetime64[s]")
        | {"id": "int64"}
    )
