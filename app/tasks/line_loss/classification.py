"""Each area's status under the territory's thresholds, its finding, and the advice to give."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.schema import RequestSchema
from app.db import territories
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import LazyText

STATUS_LABELS = {
    "pass": LazyText("Within limits"),
    "high": LazyText("High loss"),
    "negative": LazyText("Negative loss"),
    "not_computable": LazyText("Not computable"),
}
FINDING_LABELS = {
    "new_anomaly": LazyText("New anomaly"),
    "unexplained": LazyText("High and unexplained"),
    "too_low": LazyText("Implausibly low"),
    "expected": LazyText("High but expected"),
    "no_reading": LazyText("No loss rate"),
    "inconclusive": LazyText("Deviation to watch"),
    "odd_period": LazyText("One abnormal period"),
    "ordinary": LazyText("As expected"),
}
EXPORT_COLUMNS = [
    "transformer_id",
    "cluster",
    "loss_rate_pct",
    "expected_loss_pct",
    "flagged",
    "score",
    "reason",
    "status",
    "excess_kwh",
    "since",
    "name",
    "office",
    "feeder",
    "actual",
    "period",
]
OPTIONAL_EXPORT_COLUMNS = ["excess_kwh", "since", "period"]
REASON_INPUT_COLUMNS = [
    "finding",
    "status",
    "loss_rate_pct",
    "expected_loss_pct",
    "since",
    "from_the_start",
    "odd_period",
]
MAX_NEAR_GAP_POINTS = 1.5
MAX_NEAR_GAP_FRACTION = 0.25
"""A loss rate is called near the expected rate within the larger of these two tolerances."""
THRESHOLDS_SETTING = "loss_thresholds"
ORDINARY_REASON = LazyText("Near what is expected.")


class Thresholds(RequestSchema):
    """The loss rates below and above which an area's status is `negative` and `high`."""

    low_pct: float = 0
    high_pct: float = 10

    @classmethod
    def from_territory(cls, territory: Territory) -> Self:
        return cls.model_validate(territory.settings.get(THRESHOLDS_SETTING, {}))

    def save(self, db: Database, territory: Territory) -> None:
        """Validate the thresholds, and store them in the settings of `territory`."""
        if not -100 <= self.low_pct < self.high_pct <= 100:
            text = LazyText("The lower threshold must be under the upper, and both within ±100%.")
            raise AppError("bad_thresholds", text)
        territories.update_setting(db, territory.id, THRESHOLDS_SETTING, self.model_dump())


def rank_areas(table: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """Add `status` and `finding` to a result `table`, and sort it by inspection priority."""
    rate = table["loss_rate_pct"]
    is_flagged = table["flagged"] == 1
    is_high = rate > thresholds.high_pct
    # A table stored by version 0.1.0 has no `new_anomaly` column.
    is_new = table.get("new_anomaly", pd.Series(False, table.index))
    gap = rate - table["expected_loss_pct"]
    tolerance = (MAX_NEAR_GAP_FRACTION * table["expected_loss_pct"]).clip(lower=MAX_NEAR_GAP_POINTS)
    # The first condition that holds decides.
    statuses = {
        "not_computable": rate.isna(),
        "high": is_high,
        "negative": rate < thresholds.low_pct,
    }
    findings = {
        "new_anomaly": is_new,
        "no_reading": rate.isna(),
        "unexplained": is_flagged & (gap > 0),
        "too_low": is_flagged,
        "expected": is_high & (gap <= tolerance),
        "inconclusive": gap.abs() > tolerance,
        "odd_period": table["odd_period"].notna(),
    }
    table = table.assign(
        status=np.select(list(statuses.values()), list(statuses), "pass"),
        finding=np.select(list(findings.values()), list(findings), "ordinary"),
    )
    return table.loc[_sort_by_priority(table)]


def _sort_by_priority(areas: pd.DataFrame) -> pd.Index:
    """Return the index of the classified `areas`, in descending order of inspection priority."""
    is_new = areas["finding"] == "new_anomaly"
    keys = pd.DataFrame(
        {
            "is_new_violation": is_new & (areas["status"] != "pass"),
            "is_anomaly": is_new | (areas["flagged"] == 1),
            "has_no_rate": areas["loss_rate_pct"].isna(),
            "excess_kwh": areas["excess_kwh"].mask(is_new, areas["excess_kwh"].abs()),
            "score": areas["score"],
        }
    )
    return keys.sort_values(list(keys.columns), ascending=False, kind="stable").index


def format_reason(area: Mapping[Any, Any]) -> str:
    """Return the advice for a row of `rank_areas`. It says what to check, never who is at fault."""
    reason = str(_describe_finding(area))
    if area["finding"] == "new_anomaly":
        onset = LazyText("This is new in the latest period.")
        return f"{reason} {onset}"
    if area["finding"] not in ("unexplained", "too_low") or pd.isna(area["since"]):
        return reason
    if area["from_the_start"]:
        onset = LazyText("It has lasted since {day:%Y-%m-%d} or earlier.", day=area["since"])
    else:
        onset = LazyText("It began on {day:%Y-%m-%d}.", day=area["since"])
    return f"{reason} {onset}"


def _describe_finding(area: Mapping[Any, Any]) -> LazyText:
    gap = area["loss_rate_pct"] - area["expected_loss_pct"]
    match area["finding"]:
        case _ if pd.isna(gap):
            return LazyText(
                "The supply is zero or a reading is missing. "
                "Check the master meter and the data collection."
            )
        case "expected":
            return LazyText(
                "The area's lines and load explain the loss. Consider reinforcing the line."
            )
        case "inconclusive":
            return LazyText(
                "{gap:+.1f} points from what is expected, which is not enough evidence of a "
                "fault. Check the area's line data, and watch the next period.",
                gap=gap,
            )
        case "odd_period":
            return LazyText(
                "Abnormal on {day:%Y-%m-%d}, but not persistently. Check that period's readings.",
                day=area["odd_period"],
            )
        case "ordinary" if area["status"] == "negative":
            return LazyText(
                "Under the lower threshold, but near what is expected. Check the meters' clocks."
            )
        case "ordinary":
            return ORDINARY_REASON
        case _ if gap > 0:
            return LazyText(
                "{gap:.1f} points above what its lines and load explain. Check for unread meters, "
                "customers listed under another transformer, and the metering's wiring.",
                gap=gap,
            )
        case _:
            return LazyText(
                "{gap:.1f} points below what its lines and load explain. Check the master meter "
                "and its ratio, unlisted solar, and customers who belong to another transformer.",
                gap=-gap,
            )


def localize_areas(areas: pd.DataFrame) -> pd.DataFrame:
    """Return rows of `rank_areas` with `status` and `reason` as text in the current language."""
    # Most areas are ordinary and share one text, so only the others are formatted row by row.
    is_ordinary = (areas["finding"] == "ordinary") & (areas["status"] == "pass")
    records = areas.loc[~is_ordinary, REASON_INPUT_COLUMNS].to_dict("records")
    reasons = pd.Series([format_reason(area) for area in records], areas.index[~is_ordinary], "str")
    return areas.assign(
        reason=reasons.reindex(areas.index, fill_value=str(ORDINARY_REASON)),
        status=areas["status"].map({name: str(label) for name, label in STATUS_LABELS.items()}),
    )


def to_export_table(areas: pd.DataFrame) -> pd.DataFrame:
    """Localize rows of `rank_areas` and select the export columns, less empty optional ones."""
    table = localize_areas(areas).filter(EXPORT_COLUMNS)
    is_empty = table.filter(OPTIONAL_EXPORT_COLUMNS).isna().all()
    return table.drop(columns=is_empty.index[is_empty])
