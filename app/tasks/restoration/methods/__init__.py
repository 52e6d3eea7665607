"""The restoration methods."""

from app.modeling.estimator import EstimatorRegistry

ESTIMATORS = EstimatorRegistry(
    {
        "galegrid": f"{__name__}.weibull:WeibullEstimator",
        "decay": f"{__name__}.baselines:DecayBaseline",
        "persistence": f"{__name__}.baselines:PersistenceBaseline",
    }
)
