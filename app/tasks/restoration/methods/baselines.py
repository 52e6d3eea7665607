"""Baselines that start from the latest count, and know nothing of the wind."""

from typing import ClassVar

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.tasks.restoration.curves import Curves
from app.tasks.restoration.methods.base import CurveEstimator, CurveFunction, Prior

PERSISTENCE_SCALE_H = 1e12


def _build_decay_curves(features: pd.DataFrame, scale_h: float) -> Curves:
    ones = np.ones(len(features))
    return Curves(
        total_out=features["out_now"].fillna(0).to_numpy(),
        damage=0 * ones,
        rise_h=0 * ones,
        rise_width_h=ones,
        start_h=features["counted_h"].to_numpy(),
        scale_h=scale_h * ones,
        shape=ones,
    )


class PersistenceBaseline(CurveEstimator):
    label = LazyText("Persistence: the latest count")

    @classmethod
    def prepare_curves(cls, features: pd.DataFrame) -> CurveFunction:
        return lambda _parameters: (_build_decay_curves(features, PERSISTENCE_SCALE_H), {})


class DecayBaseline(CurveEstimator):
    label = LazyText("One decay rate")
    priors: ClassVar = {"log_scale": Prior(np.log(48), 2)}

    @classmethod
    def prepare_curves(cls, features: pd.DataFrame) -> CurveFunction:
        return lambda parameters: (
            _build_decay_curves(features, np.exp(parameters["log_scale"])),
            {},
        )
