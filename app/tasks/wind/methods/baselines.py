"""The baselines that every wind model is scored against: persistence and the vendor's forecast."""

import numpy as np

from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.wind.batch import StepHorizons
from app.tasks.wind.columns import VENDOR
from app.tasks.wind.farm import Farm
from app.tasks.wind.methods.base import PersistenceModel, WindEstimator


class VendorModel(PersistenceModel):
    """Predicts the vendor's forecast, and falls back to persistence where there is none."""

    def predict(self, farm: Farm, horizons: StepHorizons) -> FloatArray:
        vendor_kw = horizons.lookup_forecast(farm, VENDOR.name)
        return np.where(np.isnan(vendor_kw), super().predict(farm, horizons), vendor_kw)


class PersistenceBaseline(WindEstimator):
    label = LazyText("The last reading")
    farm_model_class = PersistenceModel
    applies_cut_out = False


class VendorBaseline(WindEstimator):
    label = LazyText("The vendor's forecast, else the last reading")
    farm_model_class = VendorModel
    applies_cut_out = False
