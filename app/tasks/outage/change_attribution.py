"""Attributes the change in each area's forecast between two bulletins to its causes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.cyclone.track import HOUR, Track
from app.i18n import LazyText
from app.tasks.outage.features import TRACK_WIND, add_regional_winds
from app.tasks.outage.forecast import predict_shares
from app.tasks.outage.storm_view import LoadedOutageRun
from app.tasks.outage.wind_basis import convert_winds
from app.tasks.storms.areas import sum_by_area
from app.tasks.storms.cell_repository import align_to_cells
from app.tasks.storms.hazard import Hazard

CAUSES = {
    "track": LazyText("Track"),
    "strength": LazyText("Strength"),
    "weather": LazyText("Weather"),
    "inputs": LazyText("Other kinds of data"),
    "model": LazyText("Another model"),
}


@dataclass(frozen=True)
class TotalChange:
    """The customers out in two forecasts, summed over the cells that both cover."""

    before: int
    after: int
    cell_count: int
    is_partial: bool
    """Whether either forecast covers a cell that the other does not."""


def compare_totals(before: pd.DataFrame, after: pd.DataFrame) -> TotalChange | None:
    """Compare two forecast tables. Return None if no cell has a forecast in both."""
    earlier = align_to_cells(before[["cell_id", "customers_out"]], after["cell_id"])
    counts = pd.DataFrame({"before": earlier["customers_out"], "after": after["customers_out"]})
    counts = counts.dropna()
    if counts.empty:
        return None
    covered_count = max(before["customers_out"].count(), after["customers_out"].count())
    return TotalChange(
        before=round(counts["before"].sum()),
        after=round(counts["after"].sum()),
        cell_count=len(counts),
        is_partial=len(counts) < covered_count,
    )


def attribute_changes(
    before: LoadedOutageRun, after: LoadedOutageRun, level: AreaLevel
) -> pd.DataFrame:
    """Return the change in customers out in each `area` of `level`, the largest first.

    The result has one column per applicable key of `CAUSES`, and these sum to `change`. They are
    attributed in order: the model, the storm's strength, then the remainder. Only the cells that
    both forecasts cover are compared.
    """
    intermediate_counts = _predict_intermediate_counts(before, after)
    remainder_cause: str
    if intermediate_counts:
        remainder_cause = after.summary.wind_source
    elif before.summary.weather_features == after.summary.weather_features:
        remainder_cause = "model"
    else:
        remainder_cause = "inputs"
    rows = after.forecast_input.dataset.rows
    counts = before.table[["cell_id"]].assign(
        before=before.table["customers_out"], **intermediate_counts
    )
    counts = align_to_cells(counts, rows["cell_id"])
    counts[remainder_cause] = after.table["customers_out"]
    counts = counts.dropna(subset=["before", remainder_cause])
    if counts.empty:
        return pd.DataFrame()
    totals = sum_by_area(counts, after.forecast_input.segments, level).rename_axis("area").round()
    changes = totals.diff(axis=1).iloc[:, 1:]
    table = pd.DataFrame({"before": totals["before"], "after": totals.iloc[:, -1]})
    causes = changes.abs().idxmax(axis=1).where(changes.any(axis=1), remainder_cause)
    table = table.assign(change=changes.sum(axis=1), cause=causes)
    return table.join(changes).sort_values("change", key=abs, ascending=False).reset_index()


def _predict_intermediate_counts(
    before: LoadedOutageRun, after: LoadedOutageRun
) -> dict[str, pd.Series[float]]:
    """Return the customers out in the cells of `before`, as each cause in turn is updated.

    The result is empty if the model of `after` cannot be applied to the inputs of `before`.
    """
    if before.summary.wind_source != after.summary.wind_source:
        return {}
    try:
        model = after.model
    except AppError:  # The model version has been deleted.
        return {}
    features = before.forecast_input.dataset.features
    if not set(model.card.columns) <= set(features):
        return {}
    counts = {"model": before.table["customers_out"]}
    if before.run.model_version != after.run.model_version:
        counts["model"] = features["customers"] * predict_shares(model, features)
    before_hazard = before.forecast_input.hazard
    after_hazard = after.forecast_input.hazard
    if after.summary.wind_source == "track" and before_hazard and after_hazard:
        track = _replace_intensity(before_hazard, after_hazard)
        wind = before_hazard.terrain.sampler.compute_sheltered_peak(track)
        updated_features = add_regional_winds(
            convert_winds(features.assign(**{TRACK_WIND: wind}), before.forecast_input.conversions)
        )
        counts["strength"] = features["customers"] * predict_shares(model, updated_features)
    return counts


def _replace_intensity(before: Hazard, after: Hazard) -> Track:
    """Return the path of `before` with the intensity of `after`, aligned at closest approach."""
    before_hours = _compute_hours_from_approach(before)
    after_hours = _compute_hours_from_approach(after)
    after_track = after.model_track

    def align_steps(values: FloatArray) -> FloatArray:
        return np.apply_along_axis(partial(np.interp, before_hours, after_hours), 0, values)

    return replace(
        before.model_track,
        wind_ms=align_steps(after_track.wind_ms),
        rmax_km=align_steps(after_track.rmax_km),
        holland_b=align_steps(after_track.holland_b),
        quadrant_scales=align_steps(after_track.quadrant_scales),
    )


def _compute_hours_from_approach(hazard: Hazard) -> FloatArray:
    return np.asarray((hazard.track.time - hazard.track.time[hazard.nearest_step]) / HOUR)
