"""Ridge regressions and boosted trees that predict the change in power from the last reading."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import xgboost

from app.core.types import Float32Array, FloatArray, IntArray
from app.i18n import LazyText
from app.modeling.explanation import Explanation
from app.modeling.serialization import from_npz, to_npz
from app.modeling.trees import TreeEnsemble
from app.tasks.wind.batch import StepHorizons, get_knot_leads, sample_training_horizons
from app.tasks.wind.columns import LEAD, VENDOR
from app.tasks.wind.farm import Farm
from app.tasks.wind.methods.base import FarmModel, WindEstimator
from app.tasks.wind.methods.ridge_boost.features import FeatureBuilder
from app.timeseries.day_arrays import DAY_MINUTES

MAX_ROWS_PER_LEAD = 20_000
HALF_LIFE_DAYS = 365
RIDGE_PENALTY = 3.0
AUTOCORRELATION_MINUTES = 8
"""Adjacent residuals correlate more at long leads, so ridge rows weigh 1 / (1 + lead / this)."""
MISSING_PATTERNS = tuple(product((False, True), repeat=2))
"""`(wind forecast missing, vendor forecast missing)`. Each pattern has its own coefficients."""

TREE_WEIGHT = 0.4
"""The trees' weight in the blend. The ridge regressions have the remainder."""
TREE_COUNT = 90
BIN_COUNT = 64
MAX_TREE_ROWS = 54_000
DROPOUT_RATE = 0.08
"""The approximate fraction of the trees' training rows in which each external forecast is NaN."""
SATURATION_MINUTES = 240
"""The lead beyond which the typical change in power is taken as constant."""
XGBOOST_PARAMETERS = {
    "objective": "reg:pseudohubererror",
    "huber_slope": 0.25,
    "base_score": 0,
    "eta": 0.08,
    "max_depth": 5,
    "min_child_weight": 70,
    "subsample": 0.5,
    "colsample_bynode": 0.3,
    "max_bin": BIN_COUNT,
}


def _build_inputs(
    builder: FeatureBuilder, farm: Farm, horizons: StepHorizons
) -> tuple[list[str], FloatArray, FloatArray]:
    """Return the features' sources, the design matrix and the minutes since the last valid reading.

    The last column of the matrix is the intercept, which explanations attribute to the lead.
    """
    sources, matrix = builder.transform(farm, horizons)
    matrix = np.vstack([matrix.T, np.ones(len(horizons))]).T
    lead_minutes = (horizons.target - farm.last_valid_step[horizons.origin]) * farm.step_minutes
    return [*sources, LEAD], matrix, lead_minutes.astype(float)


def _to_tree_matrix(matrix: FloatArray, lead_minutes: FloatArray) -> Float32Array:
    """Replace the intercept column of `matrix` with `lead_minutes`."""
    return np.column_stack([matrix[:, :-1], lead_minutes]).astype(np.float32)


def _compute_change_scale(lead_minutes: FloatArray) -> FloatArray:
    """Return the relative size of changes by lead. It normalizes the trees' target across leads."""
    return np.sqrt(np.minimum(lead_minutes / SATURATION_MINUTES, 1))


def _find_missing_patterns(
    builder: FeatureBuilder, sources: list[str], matrix: FloatArray
) -> IntArray:
    """Return each row's index into `MISSING_PATTERNS`."""
    is_missing = np.isnan(matrix)
    is_wind_missing = is_missing[:, np.isin(sources, list(builder.forecast_curves))].any(axis=1)
    is_vendor_missing = is_missing[:, np.isin(sources, [VENDOR.name])].any(axis=1)
    return np.asarray(2 * is_wind_missing + is_vendor_missing)


def _fit_ridges(
    builder: FeatureBuilder,
    sources: list[str],
    matrix: FloatArray,
    target: FloatArray,
    sample_weight: FloatArray,
) -> FloatArray:
    """Return the ridge coefficients for one lead, with shape (missing patterns, features)."""
    coefficients = np.zeros((len(MISSING_PATTERNS), len(sources)))
    for index, (is_wind_missing, is_vendor_missing) in enumerate(MISSING_PATTERNS):
        excluded_sources = list(builder.forecast_curves) if is_wind_missing else []
        if is_vendor_missing:
            excluded_sources.append(VENDOR.name)
        is_used = ~np.isin(sources, excluded_sources)
        design = matrix[:, is_used]
        is_complete = ~np.isnan(design.sum(axis=1))
        root_weight = np.sqrt(sample_weight[is_complete])
        design = design[is_complete] * root_weight[:, None]
        gram = design.T @ design + RIDGE_PENALTY * np.eye(is_used.sum())
        moments = design.T @ (target[is_complete] * root_weight)
        coefficients[index, is_used] = np.linalg.solve(gram, moments)
    return coefficients


def _apply_dropout(builder: FeatureBuilder, sources: list[str], matrix: FloatArray) -> None:
    """Set the wind forecast, the vendor forecast or both to NaN in random rows, in place."""
    rng = np.random.default_rng(0)
    wind_names = list(builder.forecast_curves)
    for names in (wind_names, [VENDOR.name], [*wind_names, VENDOR.name]):
        is_dropped = rng.random(len(matrix)) < DROPOUT_RATE / 2
        matrix[np.ix_(is_dropped, np.isin(sources, names))] = np.nan


@dataclass(frozen=True)
class RidgeBoostModel(FarmModel):
    feature_builder: FeatureBuilder
    trees: TreeEnsemble
    knot_minutes: IntArray
    coefficients: FloatArray
    """Ridge coefficients, with shape (knots, missing patterns, features)."""

    @classmethod
    def fit(cls, farm: Farm) -> Self:
        builder = FeatureBuilder.fit(farm)
        horizons = sample_training_horizons(farm, MAX_ROWS_PER_LEAD)
        sources, matrix, lead_minutes = _build_inputs(builder, farm, horizons)
        change = farm.normalized_power[horizons.target] - farm.filled_power[horizons.origin]
        half_life_steps = farm.count_steps(HALF_LIFE_DAYS * DAY_MINUTES)
        sample_weight = 0.5 ** ((farm.last_step - horizons.origin) / half_life_steps)
        # Ignore the origins that have no valid reading.
        sample_weight[farm.last_valid_step[horizons.origin] != horizons.origin] = 0

        ridge_weight = sample_weight / (1 + lead_minutes / AUTOCORRELATION_MINUTES)
        knot_leads = get_knot_leads(farm)
        coefficients = []
        for lead in knot_leads:
            rows = horizons.lead == lead
            coefficients.append(
                _fit_ridges(builder, sources, matrix[rows], change[rows], ridge_weight[rows])
            )

        _apply_dropout(builder, sources, matrix)
        sample = slice(None, None, math.ceil(len(horizons) / MAX_TREE_ROWS))
        training_data = xgboost.QuantileDMatrix(
            _to_tree_matrix(matrix[sample], lead_minutes[sample]),
            (change / _compute_change_scale(lead_minutes))[sample],
            max_bin=BIN_COUNT,
        )
        # Weights that are passed to the constructor slow down the binning.
        training_data.set_weight(sample_weight[sample])
        booster = xgboost.train(XGBOOST_PARAMETERS, training_data, TREE_COUNT)
        trees = TreeEnsemble.from_booster(booster)
        return cls(builder, trees, knot_leads * farm.step_minutes, np.array(coefficients))

    def _compute_ridge_terms(
        self, sources: list[str], matrix: FloatArray, lead_minutes: FloatArray
    ) -> FloatArray:
        """Multiply `matrix` by the coefficients, interpolated between knots in log lead."""
        knot_indices = range(len(self.knot_minutes))
        position = np.interp(np.log(lead_minutes), np.log(self.knot_minutes), knot_indices)
        lower_knot = np.floor(position).astype(int)
        upper_knot = np.ceil(position).astype(int)
        patterns = _find_missing_patterns(self.feature_builder, sources, matrix)
        lower = self.coefficients[lower_knot, patterns]
        upper = self.coefficients[upper_knot, patterns]
        return np.asarray(
            np.nan_to_num(matrix) * (lower + (position - lower_knot)[:, None] * (upper - lower))
        )

    def predict(self, farm: Farm, horizons: StepHorizons) -> FloatArray:
        builder = self.feature_builder
        sources, matrix, lead_minutes = _build_inputs(builder, farm, horizons)
        ridge_change = self._compute_ridge_terms(sources, matrix, lead_minutes).sum(axis=1)
        tree_output = self.trees.predict(_to_tree_matrix(matrix, lead_minutes))
        tree_change = _compute_change_scale(lead_minutes) * tree_output
        change = (1 - TREE_WEIGHT) * ridge_change + TREE_WEIGHT * tree_change
        current = builder.rescale_filled_power(farm)[horizons.origin]
        return np.asarray((current + change) * builder.capacity_kw)

    def explain(self, farm: Farm, horizons: StepHorizons) -> Explanation:
        """Explain each point, with the last reading as the baseline."""
        builder = self.feature_builder
        sources, matrix, lead_minutes = _build_inputs(builder, farm, horizons)
        tree_baseline, tree_terms = self.trees.explain(_to_tree_matrix(matrix, lead_minutes))
        tree_terms[:, -1] += tree_baseline  # attributed to the lead, like the ridge intercept
        ridge_terms = self._compute_ridge_terms(sources, matrix, lead_minutes)
        tree_scale = TREE_WEIGHT * _compute_change_scale(lead_minutes)[:, None]
        contributions = (1 - TREE_WEIGHT) * ridge_terms + tree_scale * tree_terms
        current = builder.rescale_filled_power(farm)[horizons.origin]
        return Explanation.from_grouped_features(
            current * builder.capacity_kw, contributions * builder.capacity_kw, sources
        )

    def save(self) -> dict[str, bytes]:
        return {
            "design.json": self.feature_builder.model_dump_json().encode(),
            "trees.npz": self.trees.to_bytes(),
            "lines.npz": to_npz(knot_minutes=self.knot_minutes, weights=self.coefficients),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        arrays = from_npz(files["lines.npz"])
        return cls(
            feature_builder=FeatureBuilder.model_validate_json(files["design.json"]),
            trees=TreeEnsemble.from_bytes(files["trees.npz"]),
            knot_minutes=arrays["knot_minutes"],
            coefficients=arrays["weights"],
        )


class RidgeBoostEstimator(WindEstimator):
    label = LazyText("Galegrid: ridge regressions and boosted trees")
    baseline_label = LazyText("The last reading")
    farm_model_class = RidgeBoostModel
