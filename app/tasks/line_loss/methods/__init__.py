"""Estimators of an area's expected loss rate, by `--method` value."""

from app.modeling.estimator import EstimatorRegistry

ESTIMATORS = EstimatorRegistry(
    {
        "forest": "app.tasks.line_loss.methods.comparisons:ScreenedForestEstimator",
        "galegrid": "app.tasks.line_loss.methods.power_law_boost:PowerLawBoostEstimator",
        "mean": "app.modeling.dummy:MeanBaseline",
        "paper": "app.tasks.line_loss.methods.subset_boost:SubsetBoostEstimator",
        "svr": "app.tasks.line_loss.methods.comparisons:SvrEstimator",
    }
)
