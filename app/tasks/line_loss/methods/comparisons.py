"""The paper's comparison methods: a random forest and support vector regression (SVR)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.modeling.forest import RandomForestEstimator
from app.modeling.serialization import from_npz, to_npz
from app.tasks.line_loss.log_scaler import LogScaler
from app.tasks.line_loss.methods.screening import drop_invalid_rates

MAX_SVR_ROWS = 3000
"""The cost of fitting an SVR is quadratic in the number of rows."""
PREDICTION_BATCH_SIZE = 5000


class ScreenedForestEstimator(RandomForestEstimator):
    label = LazyText("Random forest")

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        return super().fit(drop_invalid_rates(dataset))


@dataclass(frozen=True)
class SvrEstimator(Estimator):
    """SVR with a Gaussian (RBF) kernel, on log-scaled features."""

    label = LazyText("Support vector regression")

    scaler: LogScaler
    support_vectors: FloatArray
    dual_coefficients: FloatArray
    intercept: FloatArray
    """Has shape (1,)."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        dataset = drop_invalid_rates(dataset)
        row_count = len(dataset.target)
        dataset = dataset[np.arange(0, row_count, math.ceil(row_count / MAX_SVR_ROWS))]
        scaler = LogScaler.fit(dataset.features)
        svr = SVR(gamma=1 / len(scaler.feature_names))
        svr.fit(scaler.transform(dataset.features), dataset.target)
        return cls(scaler, svr.support_vectors_, svr.dual_coef_[0], svr.intercept_)

    def predict(self, features: pd.DataFrame) -> FloatArray:
        matrix = self.scaler.transform(features)
        if not self.support_vectors.size:
            return np.full(len(matrix), self.intercept[0])
        batches = np.array_split(matrix, len(matrix) // PREDICTION_BATCH_SIZE + 1)
        sums = [
            rbf_kernel(batch, self.support_vectors) @ self.dual_coefficients for batch in batches
        ]
        return np.asarray(np.concatenate(sums) + self.intercept)

    def explain(self, features: pd.DataFrame) -> Explanation:
        """Return exact Shapley values relative to the typical area, whose z-scores are zero.

        The kernel is a product over the features. The Shapley values of a product are integrals
        of a polynomial, which Gauss-Legendre quadrature evaluates exactly.
        """
        names = self.scaler.feature_names
        feature_count = len(names)
        nodes, node_weights = np.polynomial.legendre.leggauss(feature_count // 2 + 1)
        baseline_factors = np.exp(-(self.support_vectors**2) / feature_count)
        contributions = np.zeros((len(features), feature_count))
        for row, point in enumerate(self.scaler.transform(features)):
            point_factors = np.exp(-((self.support_vectors - point) ** 2) / feature_count)
            differences = point_factors - baseline_factors
            factors = baseline_factors + differences * ((nodes + 1) / 2)[:, None, None]
            cofactors = factors.prod(axis=2, keepdims=True) / factors
            # The subscripts are n: quadrature node, v: support vector, f: feature.
            contributions[row] = np.einsum(
                "n,v,nvf,vf->f", node_weights / 2, self.dual_coefficients, cofactors, differences
            )
        baseline = self.intercept[0] + baseline_factors.prod(axis=1) @ self.dual_coefficients
        return Explanation(baseline, pd.DataFrame(contributions, columns=names))

    def save(self) -> dict[str, bytes]:
        arrays = to_npz(
            vectors=self.support_vectors, weights=self.dual_coefficients, intercept=self.intercept
        )
        return {"logs.json": self.scaler.model_dump_json().encode(), "vectors.npz": arrays}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        arrays = from_npz(files["vectors.npz"])
        return cls(
            scaler=LogScaler.model_validate_json(files["logs.json"]),
            support_vectors=arrays["vectors"],
            dual_coefficients=arrays["weights"],
            intercept=arrays["intercept"],
        )
