"""The default method: a robust power law, multiplied by a correction from boosted trees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xgboost

from app.core.types import Float32Array, FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.modeling.trees import TreeEnsemble
from app.tasks.line_loss.anomaly_detection import MAD_TO_STANDARD_DEVIATION
from app.tasks.line_loss.log_scaler import LogScaler
from app.tasks.line_loss.methods.power_law import PowerLawModel

TREE_COUNT = 150
BIN_COUNT = 128
XGBOOST_PARAMETERS = {
    "objective": "reg:gamma",
    "eta": 0.05,
    "max_depth": 3,
    "min_child_weight": 8,
    "subsample": 0.7,
    "colsample_bynode": 0.5,
    "max_bin": BIN_COUNT,
}
RATIO_FEATURES = (
    ("supplied_power_kw", "meter_count"),
    ("line_length_km", "meter_count"),
    ("supplied_power_kw", "mean_load_rate_pct"),
    ("supplied_power_kw", "main_section_mm2"),
    ("supplied_power_kw", "feeder_count"),
)
"""`(numerator, denominator)` pairs. Explanations attribute each ratio to its numerator."""
FAULT_Z_SCORE = 3
"""A row with a larger power law residual is likely a fault, and gets little weight in the trees."""


def _build_tree_matrix(scaler: LogScaler, matrix: FloatArray) -> tuple[list[str], Float32Array]:
    """Append the available log ratios to `matrix`. Return each column's source, and the result."""
    logs = dict(zip(scaler.feature_names, (matrix * scaler.scales).T, strict=True))
    sources = list(scaler.feature_names)
    log_ratios = []
    for numerator, denominator in RATIO_FEATURES:
        if numerator in logs and denominator in logs:
            sources.append(numerator)
            log_ratios.append(logs[numerator] - logs[denominator])
    return sources, np.column_stack([matrix, *log_ratios]).astype(np.float32)


@dataclass(frozen=True)
class PowerLawBoostEstimator(Estimator):
    label = LazyText("Galegrid: physical law and boosted trees")

    scaler: LogScaler
    power_law: PowerLawModel
    trees: TreeEnsemble
    """They predict the log of the correction factor."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        rate_pct = dataset.target
        scaler = LogScaler.fit(dataset.features)
        matrix = scaler.transform(dataset.features)
        power_law = PowerLawModel.fit(scaler, matrix, rate_pct)
        base_rate_pct = power_law.predict(matrix)
        errors = np.abs(np.arcsinh(rate_pct) - np.arcsinh(base_rate_pct))
        z_scores = errors / (MAD_TO_STANDARD_DEVIATION * np.median(errors) + 1e-3)
        sample_weight = np.where(rate_pct > 0, 1 / (1 + (z_scores / FAULT_Z_SCORE) ** 8), 0)
        _, tree_matrix = _build_tree_matrix(scaler, matrix)
        training_data = xgboost.QuantileDMatrix(
            tree_matrix,
            rate_pct.clip(0.05),  # the gamma objective needs a positive target
            weight=sample_weight + 1e-9,
            base_margin=np.log(base_rate_pct),
            max_bin=BIN_COUNT,
        )
        booster = xgboost.train(XGBOOST_PARAMETERS, training_data, TREE_COUNT)
        return cls(scaler, power_law, TreeEnsemble.from_booster(booster))

    def predict(self, features: pd.DataFrame) -> FloatArray:
        matrix = self.scaler.transform(features)
        _, tree_matrix = _build_tree_matrix(self.scaler, matrix)
        return self.power_law.predict(matrix) * np.exp(self.trees.predict(tree_matrix))

    def explain(self, features: pd.DataFrame) -> Explanation:
        matrix = self.scaler.transform(features)
        sources, tree_matrix = _build_tree_matrix(self.scaler, matrix)
        baseline, contributions = self.trees.explain(tree_matrix)
        log_correction = Explanation.from_grouped_features(baseline, contributions, sources)
        log_rate = self.power_law.explain(matrix, self.scaler.feature_names).apply_link(np.log)
        return (log_rate + log_correction).apply_link(np.exp)

    def save(self) -> dict[str, bytes]:
        return {
            "logs.json": self.scaler.model_dump_json().encode(),
            "law.json": self.power_law.model_dump_json().encode(),
            "trees.npz": self.trees.to_bytes(),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(
            LogScaler.model_validate_json(files["logs.json"]),
            PowerLawModel.model_validate_json(files["law.json"]),
            TreeEnsemble.from_bytes(files["trees.npz"]),
        )
