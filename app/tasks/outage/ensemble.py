"""Propagates weather forecast uncertainty to the outage forecast's prediction intervals."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.modeling.model_store import Model
from app.tasks.outage.area_intervals import AreaIntervals, LevelIntervals, list_stored_levels
from app.tasks.outage.districts import INTERVAL_COLUMNS
from app.tasks.outage.features import select_model_features
from app.tasks.outage.intervals import (
    QUADRATURE_NORM,
    IntervalModel,
    UncertaintyBounds,
    compute_aggregate_interval,
    to_padded_logit,
)
from app.tasks.outage.perturbations import WeatherUncertainty
from app.tasks.storms.areas import group_segments
from app.tasks.storms.columns import get_district_keys

MAX_PATCH_COUNT = 3_000
EPSILON = 1e-5

type SparseMatrix = scipy.sparse.csr_array
"""An alias, because a dataclass would evaluate this name and so import it at start-up."""


def compute_counts(share: FloatArray, customers: FloatArray) -> FloatArray:
    """Convert outage rates to customers out, rounded to 2 decimals and capped at `customers`."""
    return np.minimum((share * customers).round(2), customers)


def _to_clipped_logit(share: FloatArray) -> FloatArray:
    return np.asarray(scipy.special.logit(share.clip(EPSILON, 1 - EPSILON)))


def _group_into_patches(
    features: pd.DataFrame, share: FloatArray
) -> tuple[NDArray[np.intp], NDArray[np.intp], float]:
    """Group the cells into at most `MAX_PATCH_COUNT` square patches.

    Return the row of each patch's cell with the highest `share`, each cell's patch index, and the
    patch width in degrees.
    """
    coordinates = features[["lon", "lat"]].to_numpy().T
    patch_indices = np.arange(len(share))
    width_deg = np.sqrt(np.ptp(coordinates, axis=1).prod() / len(share)) + 1e-3
    while (patch_count := patch_indices.max() + 1) > MAX_PATCH_COUNT:
        width_deg *= max(np.sqrt(patch_count / MAX_PATCH_COUNT), 1.1)
        lon_bins, lat_bins = np.floor(coordinates / width_deg).astype(np.int64)
        patch_indices = pd.factorize(lon_bins * 2**32 + lat_bins)[0]
    representative_rows = pd.Series(share).fillna(-1).groupby(patch_indices).idxmax().to_numpy()
    return representative_rows, patch_indices, width_deg


@dataclass(frozen=True)
class ForecastIntervals:
    """The 80% prediction intervals of a forecast, in customers out."""

    columns: dict[str, FloatArray]
    """The interval columns of the forecast table."""
    areas: AreaIntervals
    total: tuple[int, int]


@dataclass(frozen=True)
class _AreaWeights:
    names: list[str]
    matrix: SparseMatrix
    """The customers with a forecast, of shape `(area_count, cell_count)`."""
    member_counts: list[FloatArray] = field(default_factory=list)
    """The customers out by area, for each ensemble member."""

    @classmethod
    def from_segments(cls, segments: pd.DataFrame, level: AreaLevel, share: FloatArray) -> Self:
        areas = group_segments(segments, level)
        cell_rows = segments["cell_row"].to_numpy()
        customers = np.where(np.isnan(share[cell_rows]), 0, segments["customers"])
        shape = (len(areas.names), len(share))
        matrix = scipy.sparse.csr_array((customers, (areas.indices, cell_rows)), shape)
        return cls(areas.names.tolist(), matrix)


@dataclass(frozen=True)
class Ensemble:
    """Equally likely variants of a forecast.

    Neighboring cells vary together, so the model is evaluated for only one cell per patch.
    """

    share: FloatArray
    """The unperturbed outage rate of each cell, or NaN for a cell without weather."""
    logit_shifts: FloatArray
    """Each member's difference from the forecast, of shape `(member_count, patch_count)`."""
    patch_indices: NDArray[np.intp]
    min_uncertainty: float = 0
    """A lower limit on both sides of the uncertainty bounds, in logits."""
    norm_order: float = QUADRATURE_NORM
    """The argument of `compute_aggregate_interval`."""

    @classmethod
    def from_single_member(cls, share: FloatArray) -> Self:
        """Return an ensemble with no spread, for observed weather."""
        return cls(share, np.zeros((1, 1)), np.zeros(len(share), np.intp))

    @classmethod
    def from_perturbations(
        cls, model: Model, features: pd.DataFrame, share: FloatArray, weather: WeatherUncertainty
    ) -> Self:
        """Evaluate `model` on each variant of `weather`."""
        rows, patch_indices, width_deg = _group_into_patches(features, share)
        frames = list(weather.generate_variants(features, rows, width_deg))
        variants = select_model_features(pd.concat(frames), model.card.columns)
        logits = _to_clipped_logit(model.predictor.predict(variants)).reshape(len(frames), -1)
        shifts = logits[1:] - logits[0]
        return cls(share, shifts, patch_indices, weather.min_logit_shift, weather.norm_order)

    def predict_intervals(
        self, interval_model: IntervalModel, rows: pd.DataFrame, segments: pd.DataFrame
    ) -> ForecastIntervals:
        """Return the intervals at every level. `rows` has each cell's `customers` and district."""
        area_weights = {
            level: _AreaWeights.from_segments(segments, level, self.share)
            for level in list_stored_levels(segments)
        }
        customers = rows["customers"].to_numpy()
        weights = np.where(np.isnan(self.share), 0, customers)
        district_keys = get_district_keys(rows)
        groups = rows.groupby(district_keys or np.zeros(len(rows)), dropna=False)
        district_indices = groups.ngroup().to_numpy()

        def sum_by_district(share: FloatArray | float) -> FloatArray:
            return np.asarray(np.bincount(district_indices, share * weights), np.float64)

        base_logit = _to_clipped_logit(np.nan_to_num(self.share))
        probability_sum = np.zeros(len(self.share))
        member_sums = []
        for shifts in self.logit_shifts:
            member_share = scipy.special.expit(base_logit + shifts[self.patch_indices])
            probability_sum += interval_model.predict_cell_severe_probability(member_share)
            member_sums.append(sum_by_district(member_share))
            for areas in area_weights.values():
                areas.member_counts.append(areas.matrix @ member_share)
        member_counts = np.array(member_sums)
        forecast_counts = sum_by_district(np.nan_to_num(self.share))
        district_customers = sum_by_district(1)

        low, high = self._predict_count_interval(
            member_counts.sum(axis=-1, keepdims=True),
            forecast_counts.sum(axis=-1, keepdims=True),
            district_customers.sum(axis=-1, keepdims=True),
            interval_model.total_half_width,
        )
        total = (round(low.item()), round(high.item()))

        below, above = self._compute_uncertainty(self.logit_shifts)
        uncertainty = (below[self.patch_indices], above[self.patch_indices])
        low, high = interval_model.predict_interval(self.share, uncertainty)
        levels = {
            level: self._predict_area_intervals(
                interval_model, areas, district_customers, (low, high)
            )
            for level, areas in area_weights.items()
        }
        # A level's only area is the whole territory.
        for intervals in levels.values():
            if len(intervals.area) == 1:
                intervals.low, intervals.high = [total[0]], [total[1]]
        probability = np.where(customers > 0, probability_sum / len(self.logit_shifts), 0)
        columns = {
            "low": compute_counts(low, customers),
            "high": compute_counts(high, customers),
            "chance_severe": np.where(np.isnan(self.share), np.nan, probability).round(3),
        }
        if district_keys:
            low, high = self._predict_count_interval(
                member_counts,
                forecast_counts,
                district_customers,
                interval_model.district_half_width,
            )
            if groups.ngroups == 1:
                low, high = np.array(total, float)[:, np.newaxis]
            member_shares = member_counts / np.maximum(district_customers, EPSILON)
            probabilities = interval_model.predict_district_severe_probability(member_shares)
            district_values = (low, high, probabilities.mean(axis=0))
            for name, values in zip(INTERVAL_COLUMNS, district_values, strict=True):
                columns[name] = values.round(3)[district_indices]
        return ForecastIntervals(columns, AreaIntervals(levels=levels), total)

    def _predict_area_intervals(
        self,
        interval_model: IntervalModel,
        areas: _AreaWeights,
        district_customers: FloatArray,
        cell_bounds: tuple[FloatArray, FloatArray],
    ) -> LevelIntervals:
        """Return the intervals of areas of any size. `cell_bounds` are the cells' outage rates.

        The model's error is calibrated for districts and for the total, and is interpolated between
        them by the log of an area's customers. An area of few cells has at least the error of its
        cells, taken as independent.
        """
        share = np.nan_to_num(self.share)
        customers = areas.matrix.sum(axis=1)
        counts = areas.matrix @ share
        member_counts = np.array(areas.member_counts)
        district_size = np.average(district_customers, weights=district_customers)
        half_widths = np.interp(
            np.log1p(customers),
            np.log1p([district_size, district_customers.sum()]),
            [interval_model.district_half_width, interval_model.total_half_width],
        )
        low, high = self._predict_count_interval(member_counts, counts, customers, half_widths)
        below, above = (
            np.sqrt(areas.matrix.power(2) @ np.nan_to_num(bound - share) ** 2)
            for bound in cell_bounds
        )
        member_shares = member_counts / np.maximum(customers, EPSILON)
        probabilities = interval_model.predict_district_severe_probability(member_shares)
        return LevelIntervals(
            area=areas.names,
            low=np.minimum(low, counts - below).clip(0, customers).round(2).tolist(),
            high=np.maximum(high, counts + above).clip(0, customers).round(2).tolist(),
            chance_severe=np.where(customers > 0, probabilities.mean(axis=0), np.nan)
            .round(3)
            .tolist(),
        )

    def _compute_uncertainty(self, logit_shifts: FloatArray) -> UncertaintyBounds:
        low, high = np.quantile(logit_shifts, [0.1, 0.9], axis=0, method="hazen")
        return np.maximum(-low, self.min_uncertainty), np.maximum(high, self.min_uncertainty)

    def _predict_count_interval(
        self,
        member_counts: FloatArray,
        forecast_counts: FloatArray,
        customers: FloatArray,
        half_width: float | FloatArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return `(low, high)` customers out for groups of cells, which are on the last axis."""
        customers = np.where(customers > 0, customers, np.nan)
        share = forecast_counts / customers
        shifts = to_padded_logit(member_counts / customers) - to_padded_logit(share)
        uncertainty = self._compute_uncertainty(shifts)
        low, high = compute_aggregate_interval(share, half_width, uncertainty, self.norm_order)
        return low * customers, high * customers
