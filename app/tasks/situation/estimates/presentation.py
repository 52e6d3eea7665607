"""An estimate as text, for the Storms page and the situation report."""

from datetime import datetime

import pandas as pd

from app.i18n import LazyText, tr
from app.tasks.situation.estimates.schemas import (
    AreaEstimate,
    AreaReview,
    EstimateRead,
    ReviewStatus,
)
from app.tasks.storms.areas import LEVEL_LABELS
from app.ui import formatting
from app.ui.document import Table, format_partial_title

STATUS_LABELS = {
    ReviewStatus.NOT_YET_REACHED: LazyText("Not yet reached"),
    ReviewStatus.OVERDUE: LazyText("Overdue"),
    ReviewStatus.NO_OUTAGE: LazyText("No outage"),
    ReviewStatus.NO_COUNTS: LazyText("No counts"),
}


def round_up_to_hour(time: datetime) -> datetime:
    return pd.Timestamp(time).ceil("h").to_pydatetime()


def format_area_name(name: str) -> str:
    return name or tr("Unassigned")


def format_time_range(estimate: AreaEstimate) -> str:
    return formatting.format_range(
        formatting.format_short_datetime(estimate.restored_90_early),
        formatting.format_short_datetime(estimate.restored_90_late),
    )


def list_headings(first_heading: str) -> list[str]:
    """Return `first_heading`, followed by the headings of `format_review`."""
    return [
        first_heading,
        tr("90% restored by"),
        tr("80% range"),
        tr("Actual"),
        tr("Error (h)"),
        tr("Within range"),
    ]


def format_review(review: AreaReview) -> list[str]:
    published = [formatting.format_short_datetime(review.restored_90_at), format_time_range(review)]
    if review.status is not ReviewStatus.REACHED:
        return [*published, str(STATUS_LABELS[review.status]), formatting.BLANK, formatting.BLANK]
    return [
        *published,
        formatting.format_short_datetime(review.actual_at),
        f"{review.error_hours:+z.1f}",
        tr("Yes") if review.is_within_range else tr("No"),
    ]


def build_area_table(estimate: EstimateRead, max_rows: int) -> Table:
    """Build the first `max_rows` areas of `estimate`, and its total."""
    areas = estimate.areas[:max_rows]
    title = tr("Estimate No. {number}", number=estimate.serial_number)
    return Table(
        title=format_partial_title(title, len(areas), len(estimate.areas)),
        headings=list_headings(str(LEVEL_LABELS[estimate.level])),
        rows=[[format_area_name(review.area), *format_review(review)] for review in areas],
        total_row=[tr("Total"), *format_review(estimate.total)] if estimate.total else None,
    )


def build_history_table(estimates: list[EstimateRead]) -> Table:
    """Build one row for the total of each of `estimates` that has one."""
    rows = [
        [
            tr(
                "No. {number}, data of {time}",
                number=estimate.serial_number,
                time=formatting.format_short_datetime(estimate.origin),
            ),
            *format_review(estimate.total),
        ]
        for estimate in estimates
        if estimate.total
    ]
    return Table(
        title=tr("Review of the totals"),
        headings=list_headings(tr("Published estimate")),
        rows=rows,
    )


def describe_error_sign() -> str:
    return tr(
        "The error is the published time minus the actual time: "
        "a negative error means that restoration was late."
    )
