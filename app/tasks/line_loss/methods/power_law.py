"""A physical model of the loss rate: the meters' consumption, plus a power law in the features."""

from typing import Self

import numpy as np
import pandas as pd
import scipy

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.explanation import Explanation
from app.tasks.line_loss.log_scaler import LogScaler

METER_EXPONENTS = {"meter_count": 1, "supplied_power_kw": -1}
"""The fixed exponents of the meter term. Each meter draws a watt or two, whatever the load."""
CAUCHY_SCALE = 0.2
"""Residuals beyond this on the asinh scale (about 20%, or 0.2 points) are down-weighted."""
RIDGE_PENALTY = 0.5


class PowerLawModel(Schema):
    """A sum of power laws in the output of a `LogScaler`. Stored as `law.json`."""

    terms: list[list[float]]
    """For each term: the log of its value in a typical area, then one coefficient per feature."""

    @classmethod
    def fit(cls, scaler: LogScaler, matrix: FloatArray, rate_pct: FloatArray) -> Self:
        """Fit to `matrix`, the output of `scaler`, with a Cauchy loss that is robust to faults."""
        design = np.column_stack([np.ones(len(matrix)), matrix])
        target = np.arcsinh(rate_pct)
        has_meter_term = METER_EXPONENTS.keys() <= set(scaler.feature_names)
        meter_coefficients = [
            METER_EXPONENTS.get(name, 0) * scale
            for name, scale in zip(scaler.feature_names, scaler.scales, strict=True)
        ]
        meter_factor = (
            np.exp(matrix @ meter_coefficients) if has_meter_term else np.zeros(len(matrix))
        )
        # The parameters are the meter term's intercept, then the line term's intercept and slopes.
        initial = np.zeros(design.shape[1] + 1)
        initial[0] = np.log(0.15)
        initial[1] = np.log(max(np.median(rate_pct), 0.1))

        def compute_objective(parameters: FloatArray) -> tuple[float, FloatArray]:
            """Return the mean penalized loss and its gradient."""
            meter_term = np.exp(parameters[0]) * meter_factor
            line_term = np.exp(np.minimum(design @ parameters[1:], 9))
            predictions = meter_term + line_term
            residuals = (np.arcsinh(predictions) - target) / CAUCHY_SCALE
            slope = 2 * residuals / (1 + residuals**2) / CAUCHY_SCALE / np.hypot(1, predictions)
            deviation = parameters - initial
            deviation[1] = 0  # the line term's intercept is not penalized
            objective = np.log1p(residuals**2).sum() + RIDGE_PENALTY * deviation @ deviation
            gradient = np.append(slope @ meter_term, (slope * line_term) @ design)
            gradient += 2 * RIDGE_PENALTY * deviation
            return objective / len(target), gradient / len(target)

        optimum = scipy.optimize.minimize(compute_objective, initial, jac=True, method="L-BFGS-B").x
        terms = [optimum[1:].tolist()]
        if has_meter_term:
            terms.append([optimum[0], *meter_coefficients])
        return cls(terms=terms)

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return the loss rate in percent for each row of the scaled `matrix`."""
        terms = np.array(self.terms)
        return np.asarray(np.exp(terms[:, 0] + matrix @ terms[:, 1:].T).sum(axis=1))

    def explain(self, matrix: FloatArray, feature_names: list[str]) -> Explanation:
        """Sum the terms' explanations. On the log scale, a term's SHAP values are its summands."""
        explanations = []
        for intercept, *coefficients in self.terms:
            contributions = pd.DataFrame(matrix * coefficients, columns=feature_names)
            explanations.append(Explanation(intercept, contributions).apply_link(np.exp))
        return sum(explanations[1:], explanations[0])
