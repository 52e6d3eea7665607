"""The text of a forecast's review, for the Storms page and the report."""

from collections.abc import Sequence

from app.i18n import tr
from app.tasks.outage.bulletins import list_issue_times
from app.tasks.outage.presentation.headline import format_bulletin_label
from app.tasks.outage.schemas import BulletinReview, Review
from app.tasks.outage.service import StormContext
from app.ui import formatting


def describe_review(review: Review) -> list[str]:
    """Return a title, followed by the sentences that compare the forecast with the outcome."""
    if review.is_ex_ante:
        title = tr("Review of the forecast as issued")
    else:
        title = tr("Review of a hindcast")
    reported = formatting.format_count(review.reported)
    sentences = [tr("{actual} customers were actually cut off.", actual=reported)]
    if review.is_within_interval is None or review.actual != review.reported:
        sentence = tr(
            "The {cells:,} cells with both a forecast and a count had {forecast} forecast and "
            "{actual} out, with each count capped at the cell's customers.",
            cells=review.compared_cell_count,
            forecast=formatting.format_count(review.compared_out),
            actual=formatting.format_count(review.actual),
        )
        sentences.append(sentence)
    if review.relative_error is not None:
        error = formatting.format_fraction(abs(review.relative_error))
        if review.relative_error > 0:
            sentences.append(tr("The forecast was {gap} too high.", gap=error))
        else:
            sentences.append(tr("The forecast was {gap} too low.", gap=error))
    if review.is_within_interval:
        sentences.append(tr("The actual count is within the 80% range."))
    elif review.is_within_interval is not None:
        sentences.append(tr("The actual count is outside the 80% range."))
    return [title, *sentences]


def format_bulletin_errors(
    storm_context: StormContext, reviews: Sequence[BulletinReview]
) -> tuple[list[str], list[list[str]]]:
    """Return `(headings, rows)` of a table with one row for each of `reviews`."""
    bulletins_by_id = {bulletin.id: bulletin for bulletin in storm_context.storm.bulletins}
    bulletins = [bulletins_by_id[review.bulletin_id] for review in reviews]
    issue_times = list_issue_times(storm_context.repository.snapshot, bulletins)
    rows = []
    for review, bulletin, issue_time in zip(reviews, bulletins, issue_times, strict=True):
        label = format_bulletin_label(bulletin, issue_time)
        error = review.relative_error
        row = [
            label if review.is_ex_ante else tr("{bulletin} (hindsight)", bulletin=label),
            formatting.format_count(review.compared_out),
            formatting.format_count(review.actual),
            formatting.BLANK if error is None else f"{error:+z.0%}",
        ]
        rows.append(row)
    return [tr("Bulletin"), tr("Forecast"), tr("Actual"), tr("Error")], rows
