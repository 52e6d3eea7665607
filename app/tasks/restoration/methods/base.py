"""The base class of restoration methods: curves that depend on a few named parameters."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import scipy

from app.core.types import FloatArray
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.tasks.restoration.curves import Curves
from app.tasks.restoration.explanation import explain_segments

PARAMETERS_FILE = "parameters.json"
PRIOR_WEIGHT = 0.2
"""The loss of a parameter that is one standard deviation from its default, in units of WAPE."""
SMOOTHING_FRACTION = 0.1
"""Below about this relative error, the loss is quadratic instead of absolute."""

type Parameters = Mapping[str, float]
type ScaleTerms = Mapping[str, FloatArray]
"""Each feature's additive contribution to the log of `Curves.scale_h`."""
type CurveFunction = Callable[[Parameters], tuple[Curves, ScaleTerms]]


@dataclass(frozen=True)
class Prior:
    default: float
    """The value in a territory that has no history."""
    std: float


def _compute_absolute_residuals(forecast: FloatArray, actual: FloatArray) -> FloatArray:
    """Return residuals whose squares are the absolute errors, smoothed near zero."""
    error = forecast - actual
    smoothing = SMOOTHING_FRACTION * (forecast + actual)
    return np.asarray(error / (error**2 + smoothing**2 + 1) ** 0.25)


def _evaluate_points(curves: Curves, lead_h: FloatArray) -> FloatArray:
    """Return customers out at `lead_h`, or `total_out` for a final count, which has no lead."""
    values = curves.evaluate(np.nan_to_num(lead_h))
    return np.where(np.isnan(lead_h), curves.total_out, values)


@dataclass(frozen=True)
class CurveEstimator(Estimator):
    """`predict` gives customers out at `lead_h`, and `explain` the hours to 90% restored."""

    priors: ClassVar[Mapping[str, Prior]] = {}

    parameters: Parameters

    @classmethod
    @abstractmethod
    def prepare_curves(cls, features: pd.DataFrame) -> CurveFunction:
        """Do the work that depends on no parameter, and return a function that does the rest."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        """Minimize the WAPE of the areas plus that of the totals, with a penalty from `priors`."""
        defaults = np.array([prior.default for prior in cls.priors.values()])
        stds = np.array([prior.std for prior in cls.priors.values()])

        def to_parameters(z_scores: FloatArray) -> Parameters:
            return dict(zip(cls.priors, (defaults + stds * z_scores).tolist(), strict=True))

        initial = np.zeros(len(defaults))
        if not len(dataset.target) or not cls.priors:
            return cls(to_parameters(initial))

        dataset = dataset[dataset.rows["loss_weight"].to_numpy() > 0]
        rows = dataset.rows
        _, first_points, curve_indices = np.unique(
            rows["curve_id"], return_index=True, return_inverse=True
        )
        build_curves = cls.prepare_curves(dataset.features.iloc[first_points])
        lead_h = dataset.features["lead_h"].to_numpy()
        sample_weights = rows["sample_weight"].to_numpy()
        groups = []
        for column in ("patch_id", "total_id"):
            _, first, indices = np.unique(rows[column], return_index=True, return_inverse=True)
            actual = np.bincount(indices, sample_weights * dataset.target)
            groups.append((indices, actual, np.sqrt(rows["loss_weight"].to_numpy()[first])))

        def compute_residuals(z_scores: FloatArray) -> FloatArray:
            curves, _ = build_curves(to_parameters(z_scores))
            forecast = sample_weights * _evaluate_points(curves[curve_indices], lead_h)
            residuals = [
                weights * _compute_absolute_residuals(np.bincount(indices, forecast), actual)
                for indices, actual, weights in groups
            ]
            return np.concatenate([*residuals, np.sqrt(PRIOR_WEIGHT) * z_scores])

        result = scipy.optimize.least_squares(compute_residuals, initial, ftol=1e-3, max_nfev=20)
        return cls(to_parameters(result.x))

    def predict_curves(self, features: pd.DataFrame) -> tuple[Curves, ScaleTerms]:
        return self.prepare_curves(features)(self.parameters)

    def predict(self, features: pd.DataFrame) -> FloatArray:
        curves, _ = self.predict_curves(features)
        return _evaluate_points(curves, features["lead_h"].to_numpy())

    def explain(self, features: pd.DataFrame) -> Explanation:
        return explain_segments(features, *self.predict_curves(features))

    def save(self) -> dict[str, bytes]:
        return {PARAMETERS_FILE: json.dumps(self.parameters, indent=2).encode()}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(json.loads(files[PARAMETERS_FILE]))
