"""The published method: a random forest on all features, refitted on the important ones.

This is the typhoon outage model of Hou Hui, Zhu Shaohua, Yu Jufang, Li Xianqiang, Wei Ruizeng and
Huang Yong, first developed for Xuwen county. docs/methods.md lists the details that the paper
leaves open.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.dependence import build_grid, compute_partial_dependence
from app.modeling.diagnostics import to_columns
from app.modeling.estimator import Dataset
from app.modeling.forest import RandomForestEstimator, fit_forest
from app.modeling.trees import TreeEnsemble
from app.tasks.outage.features import WINDS, drop_regional_winds
from app.tasks.outage.schemas import PartialDependence, ReducedForestDiagnostics

CANDIDATE_FEATURE_COUNT = 9
MIN_EFFECT = 0.1
"""A candidate feature is dropped if its effect (see `_compute_effect`) is below this."""
CORRELATION_BANDS = {"strong": 0.7, "significant": 0.4, "weak": 0.0}
"""The lower bound of each band's absolute Pearson correlation."""
CURVE_GRID_SIZE = 16
SURFACE_GRID_SIZE = 7
DEPENDENCE_SAMPLE_SIZE = 100
SCATTER_SAMPLE_SIZE = 500


class FullForestEstimator(RandomForestEstimator):
    """The paper's first model, before feature selection."""

    label = LazyText("Random forest on every feature")

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        return super().fit(replace(dataset, features=drop_regional_winds(dataset.features)))


@dataclass(frozen=True)
class ReducedForestEstimator(RandomForestEstimator):
    """The paper's final model, on features selected by importance and partial dependence."""

    label = LazyText("Published method: reduced random forest")
    comparison_methods = ("forest",)

    diagnostics: ReducedForestDiagnostics | None = None
    """None for a model that was loaded from files."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        features = drop_regional_winds(dataset.features)
        diagnostics = _select_features(features, dataset.target)
        encoder, forest = fit_forest(features[diagnostics.selected_features], dataset.target)
        return cls(encoder, TreeEnsemble.from_forest(forest), diagnostics)

    def get_diagnostics(self) -> ReducedForestDiagnostics | None:
        return self.diagnostics


def _select_features(features: pd.DataFrame, target: FloatArray) -> ReducedForestDiagnostics:
    encoder, forest = fit_forest(features, target)
    full_model = RandomForestEstimator(encoder, TreeEnsemble.from_forest(forest))
    importance = pd.Series(forest.feature_importances_).groupby(encoder.sources).sum()
    importance = importance.sort_values(ascending=False, kind="stable")
    candidates = list(importance.index[:CANDIDATE_FEATURE_COUNT])
    sample = features.sample(min(len(features), DEPENDENCE_SAMPLE_SIZE), random_state=0)

    def compute_dependence(grid_size: int, *names: str) -> PartialDependence:
        grids = {name: build_grid(features[name], grid_size) for name in names}
        share = compute_partial_dependence(full_model.predict, sample, grids)
        return PartialDependence(
            features=list(names), grids=list(grids.values()), share=share.round(5).tolist()
        )

    # The paper plots wind against each other feature, and longitude against latitude.
    primary = next((name for name in candidates if name in WINDS), candidates[0])
    non_constant = [name for name in candidates if features[name].nunique() > 1]
    surfaces = [
        compute_dependence(SURFACE_GRID_SIZE, primary, name)
        for name in non_constant
        if name != primary
    ]
    effects = {surface.features[1]: _compute_effect(surface) for surface in surfaces}
    selected = [
        name for name in candidates if name == primary or effects.get(name, 0) >= MIN_EFFECT
    ]
    if {"lon", "lat"} <= set(non_constant) and primary not in ("lon", "lat"):
        surfaces.append(compute_dependence(SURFACE_GRID_SIZE, "lon", "lat"))

    numeric = features.select_dtypes("number").assign(share=target)
    correlations = numeric.loc[:, numeric.std() > 0].corr()
    target_correlations = correlations.get("share", pd.Series()).drop("share", errors="ignore")
    scatter_sample = numeric.sample(min(len(numeric), SCATTER_SAMPLE_SIZE), random_state=0)
    return ReducedForestDiagnostics(
        correlations=to_columns(correlations),
        correlation_bands={
            str(name): classify_correlation(value)
            for name, value in target_correlations.dropna().items()
        },
        scatter_sample=to_columns(scatter_sample),
        importance={str(name): value for name, value in importance.items()},
        curves=[compute_dependence(CURVE_GRID_SIZE, name) for name in non_constant],
        surfaces=surfaces,
        effects=effects,
        candidate_features=candidates,
        selected_features=selected,
    )


def _compute_effect(surface: PartialDependence) -> float:
    """Return the largest range along the second feature, as a fraction of the overall range."""
    share = np.array(surface.share)
    return float(np.ptp(share, axis=1).max() / (np.ptp(share) or 1))


def classify_correlation(correlation: float) -> str:
    """Return the name of the band in `CORRELATION_BANDS` that contains `correlation`."""
    return next(band for band, minimum in CORRELATION_BANDS.items() if abs(correlation) >= minimum)
