"""The headline statistics of a forecast, and the text that describes its inputs."""

import pandas as pd

from app.db.tables import DataPartition
from app.i18n import LazyText, tr
from app.tasks.outage.change_attribution import TotalChange
from app.tasks.outage.intervals import SEVERE_SHARE
from app.tasks.outage.level_probabilities import NO_LEVEL
from app.tasks.outage.schemas import LevelProbabilities, OutageSummary
from app.tasks.outage.service import StormContext
from app.tasks.outage.task import OUTAGE
from app.tasks.outage.wind_basis_text import describe_basis
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import TRACK
from app.ui import formatting

type Statistic = tuple[str, str, str]
"""A formatted value, its label and a detail."""

MIN_REPORTED_RATIO = 1.05
"""The total as reported is shown only if it exceeds the capped total by more than this factor."""
SOURCE_LABELS = {
    ("weather", "forecast"): LazyText("Forecast weather"),
    ("weather", "observed"): LazyText("Observed weather"),
    ("track", "forecast"): LazyText("Forecast track"),
    ("track", "observed"): LazyText("Observed track"),
}


def format_approximate_range(low: float, high: float) -> str:
    return formatting.format_range(formatting.format_compact(low), formatting.format_compact(high))


def list_statistics(storm_context: StormContext) -> list[Statistic]:
    """Return the forecast's totals. The last is its response level, unless it is a ranking."""
    view = storm_context.view
    summary = view.summary
    total = summary.customers_out
    if total is None:
        return _list_ranking_statistics(summary)
    statistics = [
        (formatting.format_customers(total), tr("Forecast outages"), _format_interval(summary)),
        (
            formatting.format_fraction(summary.share),
            tr("Outage rate"),
            tr("of {customers}", customers=formatting.format_customers(summary.customers)),
        ),
        (
            formatting.format_count(summary.severe_cell_count),
            tr("Severely affected cells"),
            tr("{share} or more out", share=formatting.format_fraction(SEVERE_SHARE)),
        ),
    ]
    if change := storm_context.total_change:
        label = tr("Against the forecast") if view.scenario else tr("Since the last bulletin")
        statistics.append(_format_change(change, label))
    uses_defaults = storm_context.response_levels.uses_defaults
    thresholds = tr("example thresholds") if uses_defaults else tr("your thresholds")
    level = storm_context.response_level
    value = tr("Level {level}", level=level) if level else tr("No response")
    return [*statistics, (value, tr("Suggested response"), thresholds)]


def format_level_probabilities(probabilities: LevelProbabilities) -> str:
    """Format the probability of each response level, and of none."""
    items = []
    for name, probability in probabilities.to_json().items():
        # The distribution is unbounded, so only rounding makes a probability zero.
        text = formatting.format_probability(probability) if probability else "<1%"
        items.append(f"{tr('No response') if name == NO_LEVEL else name}\N{NO-BREAK SPACE}{text}")
    return " · ".join(items)


def _format_change(change: TotalChange, label: str) -> Statistic:
    difference = change.after - change.before
    sign = "+" if difference > 0 else ""
    earlier_total = formatting.format_customers(change.before)
    if change.is_partial:
        detail = tr(
            "previously {total} in the {cells:,} cells that both cover",
            total=earlier_total,
            cells=change.cell_count,
        )
    else:
        detail = tr("previously {total}", total=earlier_total)
    return sign + formatting.format_compact(difference), label, detail


def _list_ranking_statistics(summary: OutageSummary) -> list[Statistic]:
    cell_count = formatting.format_count(summary.cell_count)
    statistics = [(cell_count, tr("Cells ranked"), tr("by wind and customers"))]
    if summary.track:
        peak_wind = f"{summary.track.peak_wind_ms:.0f} m/s"
        statistics.append((peak_wind, tr("Peak wind"), tr("sustained, over open ground")))
    return statistics


def _format_interval(summary: OutageSummary) -> str:
    if summary.low is None or summary.high is None:
        return tr("No prediction interval yet")
    return tr("80% range: {range}", range=format_approximate_range(summary.low, summary.high))


def describe_source(storm_context: StormContext) -> list[str]:
    """Return phrases that describe the inputs and the model of a forecast."""
    summary = storm_context.view.summary
    phrases = [str(SOURCE_LABELS[summary.wind_source, summary.weather_status])]
    if summary.has_counts:
        phrases.append(_describe_model(storm_context))
    if summary.wind_basis:
        phrases += map(str, describe_basis(summary.wind_basis))
    if summary.held_out and summary.has_counts:
        phrases.append(tr("this storm was held out of training"))
    if summary.track:
        phrase = tr(
            "closest at {time}, {km:,} km from the territory's centre",
            time=summary.track.nearest_at,
            km=summary.track.nearest_km,
        )
        phrases.append(phrase)
    reported_total = summary.customers_out_as_reported or 0
    if reported_total > MIN_REPORTED_RATIO * (summary.customers_out or 0):
        phrase = tr(
            "about {total} as outage reports count them, without a cap at each cell's customers",
            total=formatting.format_approximate(reported_total),
        )
        phrases.append(phrase)
    return phrases


def _describe_model(storm_context: StormContext) -> str:
    method = storm_context.view.run.method
    label = str(OUTAGE.estimators[method].label) if method in OUTAGE.estimators.names else method
    card = storm_context.model_card
    if card is None:
        return tr("model: {method}", method=label)
    time = formatting.format_local_datetime(card.trained_at, storm_context.territory)
    return tr("model: {method}, trained {time}", method=label, time=time)


def describe_scenario(scenario: Scenario) -> str:
    return tr("Scenario, not the forecast: {changes}.", changes=describe_changes(scenario))


def describe_changes(scenario: Scenario) -> str:
    changes = []
    if scenario.east_km > 0:
        changes.append(tr("{km:g} km further east", km=scenario.east_km))
    elif scenario.east_km < 0:
        changes.append(tr("{km:g} km further west", km=-scenario.east_km))
    if scenario.north_km > 0:
        changes.append(tr("{km:g} km further north", km=scenario.north_km))
    elif scenario.north_km < 0:
        changes.append(tr("{km:g} km further south", km=-scenario.north_km))
    if scenario.stronger_pct > 0:
        changes.append(tr("{percent:g}% stronger", percent=scenario.stronger_pct))
    elif scenario.stronger_pct < 0:
        changes.append(tr("{percent:g}% weaker", percent=-scenario.stronger_pct))
    return ", ".join(changes)


def format_bulletin_label(bulletin: DataPartition, issue_time: pd.Timestamp) -> str:
    time = formatting.format_short_datetime(issue_time)
    if bulletin.partition_type != TRACK:
        return tr("Weather, {time}", time=time)
    if bulletin.get_metadata(TrackMetadata).is_observed:
        return tr("Observed track")
    return tr("Track, {time}", time=time)
