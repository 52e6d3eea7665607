"""States which wind a forecast and its past storms have, and what was converted."""

from collections.abc import Mapping

from app.i18n import JoinedText, LazyText
from app.tasks.outage.wind_basis import TRACK_BASIS, Basis, WindBasis
from app.tasks.storms.schemas import WindOrigin

HISTORY_LABELS: Mapping[WindOrigin, LazyText] = {
    "track": LazyText("from tracks"),
    "model": LazyText("from a weather model"),
    "station": LazyText("from stations"),
    "unstated": LazyText("of unstated origin"),
}
BASIS_LABELS = {
    TRACK_BASIS: LazyText("track wind"),
    Basis("model", "gust_ms"): LazyText("model gusts"),
    Basis("model", "max_wind_ms"): LazyText("model sustained wind"),
    Basis("station", "gust_ms"): LazyText("station gusts"),
    Basis("station", "max_wind_ms"): LazyText("station sustained wind"),
    Basis("unstated", "gust_ms"): LazyText("gusts of unstated origin"),
    Basis("unstated", "max_wind_ms"): LazyText("sustained wind of unstated origin"),
}


def describe_basis(basis: WindBasis) -> list[LazyText]:
    """Return phrases on the past storms' wind, and on the ensemble if there is one."""
    origins = [
        LazyText("{origin} ({count})", origin=HISTORY_LABELS[origin], count=count)
        for origin, count in basis.storm_counts.items()
    ]
    phrases = [LazyText("past storms' wind: {origins}", origins=JoinedText(origins, ", "))]
    if basis.member_count:
        phrases.append(LazyText("range from {count} ensemble members", count=basis.member_count))
    return phrases


def describe_conversions(basis: WindBasis) -> list[LazyText]:
    """Return a sentence on the conversion of this storm's wind, and one on the past storms'."""
    sentences = []
    if basis.conversions:
        conversion = basis.conversions[0]
        calibration = LazyText("a default factor")
        if conversion.storm_count:
            calibration = LazyText("past storms in the fit: {count}", count=conversion.storm_count)
        text = LazyText(
            "Converted from {source} to the past storms' {target} (× {factor:.2f}, {calibration}). "
            "The range includes the conversion's error.",
            source=BASIS_LABELS[Basis(conversion.source_origin, conversion.source_column)],
            target=BASIS_LABELS[Basis(conversion.target_origin, conversion.target_column)],
            factor=conversion.factor,
            calibration=calibration,
        )
        sentences.append(text)
    if basis.converted_storm_count:
        text = LazyText(
            "Past storms whose wind was converted to match the others: {count} of {total}.",
            count=basis.converted_storm_count,
            total=sum(basis.storm_counts.values()),
        )
        sentences.append(text)
    return sentences
