"""The caveats that are shown with an outage forecast."""

from collections.abc import Mapping

from app.i18n import LazyText
from app.tasks.outage.features import WINDS
from app.tasks.outage.intervals import MIN_STORM_COUNT
from app.tasks.outage.schemas import OutageSummary, UntrainableReason, WindExtrapolation
from app.tasks.outage.wind_basis import Basis, WindBasis
from app.tasks.outage.wind_basis_text import BASIS_LABELS, describe_conversions
from app.tasks.storms.columns import GUST, SHELTERED_WIND, WIND

UNTRAINABLE_MESSAGES: Mapping[UntrainableReason, LazyText] = {
    "no_history": LazyText(
        "There is no past storm to learn from. Import one with its weather and outages."
    ),
    "no_past_tracks": LazyText(
        "No past storm here has a track to learn from. Import their best tracks."
    ),
}
WIND_LABELS = {column.name: column.label for column in (GUST, WIND, SHELTERED_WIND)}
MEASURE_LABELS = {"peak": LazyText("at its peak"), "mean": LazyText("on average")}


def list_warnings(summary: OutageSummary) -> list[LazyText]:
    warnings = []
    if summary.untrainable_reason:
        text = LazyText(
            "Cells are ranked, with no counts: another region's model can be wrong tenfold. "
            "{reason}",
            reason=UNTRAINABLE_MESSAGES[summary.untrainable_reason],
        )
        warnings.append(text)
    if summary.track and summary.track.gale_at_start:
        text = LazyText(
            "The gale has begun when the track starts, so earlier damage is not included."
        )
        warnings.append(text)
    if summary.track and summary.track.gale_at_end:
        text = LazyText(
            "The gale has not ended when the track ends, so later damage is not included."
        )
        warnings.append(text)
    if summary.newest_input == "track" and summary.wind_source == "weather":
        text = LazyText(
            "This forecast uses weather data that is older than the track (--inputs track uses "
            "the track instead)."
        )
        warnings.append(text)
    if summary.wind_basis:
        warnings += describe_conversions(summary.wind_basis)
    if summary.cells_without_data:
        text = LazyText(
            "The figures leave out {customers:,} customers, in cells with no data ({cells:,}).",
            customers=summary.customers_without_data,
            cells=summary.cells_without_data,
        )
        warnings.append(text)
    if summary.extrapolation:
        warnings.append(_describe_extrapolation(summary.extrapolation, summary.wind_basis))
    if set(WINDS).isdisjoint(summary.weather_features):
        warnings.append(
            LazyText("This forecast was made without wind data, and is much less reliable.")
        )
    if summary.has_counts and summary.past_storm_count < MIN_STORM_COUNT:
        text = LazyText(
            "A range needs {minimum} past storms, and the model has {storms}.",
            minimum=MIN_STORM_COUNT,
            storms=summary.past_storm_count,
        )
        warnings.append(text)
    if summary.previous_model:
        warnings.append(LazyText("This forecast used another model than the one before it."))
    return warnings


def _describe_extrapolation(extrapolation: WindExtrapolation, basis: WindBasis | None) -> LazyText:
    wind = WIND_LABELS[extrapolation.column]
    for conversion in basis.conversions if basis else []:
        if conversion.target_column == extrapolation.column:
            source = BASIS_LABELS[Basis(conversion.source_origin, conversion.source_column)]
            wind = LazyText("{wind} (converted from {source})", wind=wind, source=source)
    return LazyText(
        "This storm is stronger than any that the model has seen. {wind}, {measure}: {value:.1f} "
        "m/s, against {maximum:.1f} m/s.",
        wind=wind,
        measure=MEASURE_LABELS[extrapolation.measure],
        value=extrapolation.value,
        maximum=extrapolation.training_maximum,
    )
