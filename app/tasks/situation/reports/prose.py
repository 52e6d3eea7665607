"""The sentences of a situation report, in the current language."""

from datetime import datetime

from babel.dates import format_datetime
from babel.numbers import format_compact_decimal

from app.i18n import get_language, tr
from app.tasks.outage.schemas import OutageSummary
from app.tasks.restoration.schemas import AreaRow
from app.tasks.situation.estimates.presentation import round_up_to_hour
from app.tasks.situation.estimates.schemas import AreaReview, ReviewStatus
from app.tasks.situation.landfall import Passage, StormOutline
from app.tasks.situation.phase import CountTotals, Phase
from app.tasks.situation.reports.facts import ReportFacts
from app.ui import formatting


def join_sentences(sentences: list[str]) -> str:
    return ("" if get_language() == "zh" else " ").join(sentences)


def format_time(time: datetime) -> str:
    if get_language() == "zh":
        return format_datetime(time, "M月d日H时mm分" if time.minute else "M月d日H时", locale="zh")
    return format_datetime(time, "HH:mm 'on' d MMMM", locale="en")


def format_issue_time(time: datetime) -> str:
    pattern = "y年M月d日H时mm分" if get_language() == "zh" else "d MMMM y, HH:mm"
    return format_datetime(time, pattern, locale=get_language())


def format_forecast(customers: float) -> str:
    """Format to three significant digits, and in Chinese in units of ten thousand."""
    rounded = float(f"{customers:.3g}")
    if get_language() == "zh" and rounded >= 10_000:
        return format_compact_decimal(rounded, locale="zh", fraction_digits=2)
    return formatting.format_count(rounded)


def format_restored_share(share: float) -> str:
    """Format `share` with one decimal, and never as 100% while a customer is out."""
    return formatting.format_percentage(100 * (0.999 if 0.999 < share < 1 else share))


def write_summary(facts: ReportFacts) -> str:
    """Write the lead paragraph, in which what has been counted precedes any forecast."""
    sentences = []
    if facts.final_total is not None:
        total = formatting.format_count(facts.final_total)
        sentences.append(tr("In all, {total} customers lost supply.", total=total))
    if facts.totals:
        sentences += _describe_counts(facts.totals)
    has_actuals = bool(sentences)
    if facts.outage_context and (not has_actuals or facts.phase is Phase.APPROACHING):
        sentences += describe_outage_forecast(facts.outage_context.view.summary)
    if not has_actuals:
        sentences.append(tr("No outage counts have been received."))
    if facts.estimates and facts.estimates[0].total:
        sentences.append(_describe_estimate(facts.estimates[0].total))
    return join_sentences(sentences)


def _describe_counts(totals: CountTotals) -> list[str]:
    current = tr(
        "As of {time}, {count} customers are without supply.",
        time=format_time(totals.counted_at),
        count=formatting.format_count(totals.out_now),
    )
    if totals.peak and not totals.out_now:
        restored = tr(
            "As of {time}, all customers have been restored. The peak was {peak}, at {peak_time}.",
            time=format_time(totals.counted_at),
            peak=formatting.format_count(totals.peak),
            peak_time=format_time(totals.peak_at),
        )
        return [restored]
    if totals.out_now == totals.peak:
        return [current, tr("This is the highest count so far.")] if totals.peak else [current]
    peak = tr(
        "The peak was {peak}, at {time}; {restored} ({share}) have since been restored.",
        peak=formatting.format_count(totals.peak),
        time=format_time(totals.peak_at),
        restored=formatting.format_count(round(totals.peak) - round(totals.out_now)),
        share=format_restored_share(totals.restored_share),
    )
    return [current, peak]


def _describe_estimate(total: AreaReview) -> str:
    time = format_time(total.restored_90_at)
    if total.actual_at:
        return tr(
            "90% was restored at {actual}, against a published estimate of {time}.",
            actual=format_time(total.actual_at),
            time=time,
        )
    if total.status is ReviewStatus.OVERDUE:
        return tr("The published estimate of 90% restored by {time} is overdue.", time=time)
    return tr("The published estimate is 90% restored by {time}.", time=time)


def describe_outage_forecast(summary: OutageSummary) -> list[str]:
    """Return no sentence for a ranking-only forecast."""
    if summary.customers_out is None:
        return []
    total = format_forecast(summary.customers_out)
    if summary.low is None or summary.high is None:
        return [tr("About {total} customers are forecast to lose supply.", total=total)]
    sentence = tr(
        "About {total} customers are forecast to lose supply (80% range: {low} to {high}).",
        total=total,
        low=format_forecast(summary.low),
        high=format_forecast(summary.high),
    )
    return [sentence]


def describe_restoration_forecast(total: AreaRow, origin: datetime) -> str:
    sentences = [tr("This forecast uses the data up to {time}.", time=format_time(origin))]
    if round(total.peak) > round(total.counted_peak or 0):
        peak = format_forecast(total.peak)
        sentences.append(tr("Outages are forecast to peak at about {peak} customers.", peak=peak))
    for percent, time in ((90, total.restored_90_at), (99, total.restored_99_at)):
        if time and time > origin:
            sentence = tr(
                "{percent}% is forecast to be restored by about {time}.",
                percent=percent,
                time=format_time(round_up_to_hour(time)),
            )
            sentences.append(sentence)
    return join_sentences(sentences)


def describe_storm(facts: ReportFacts, outline: StormOutline) -> str:
    state = tr(
        "At {time}, {storm} was classed as: {intensity}.",
        time=format_time(outline.time),
        storm=facts.storm.name,
        intensity=outline.intensity.describe(),
    )
    is_due = outline.passage.is_due(facts.phase, facts.totals)
    return join_sentences([state, _describe_passage(outline.passage, is_due)])


def _describe_passage(passage: Passage, is_due: bool) -> str:
    """Describe `passage`. `is_due` is true if the report's data is from after its time."""
    values = {
        "time": format_time(passage.time),
        "location": passage.describe_location(),
        "intensity": passage.intensity.describe(),
    }
    match passage.is_landfall, passage.is_expected:
        case True, True if is_due:
            return tr(
                "Landfall was forecast for about {time}, {location} ({intensity}). "
                "No later track has been imported.",
                **values,
            )
        case False, True if is_due:
            return tr(
                "It was forecast to be closest at {time}, {location} ({intensity}). "
                "No later track has been imported.",
                **values,
            )
        case True, True:
            return tr("Landfall is expected at about {time}, {location} ({intensity}).", **values)
        case True, False:
            return tr("It made landfall at about {time}, {location} ({intensity}).", **values)
        case False, True:
            return tr("It is expected to be closest at {time}, {location} ({intensity}).", **values)
        case _:
            return tr("It was closest at about {time}, {location} ({intensity}).", **values)
