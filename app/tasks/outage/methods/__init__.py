"""Estimators of the outage rate (the share of a cell's customers out), by `--method` value."""

from app.modeling.estimator import EstimatorRegistry

ESTIMATORS = EstimatorRegistry(
    {
        "forest": "app.tasks.outage.methods.random_forest:FullForestEstimator",
        "galegrid": "app.tasks.outage.methods.curve_boost:CurveBoostEstimator",
        "mean": "app.modeling.dummy:MeanBaseline",
        "paper": "app.tasks.outage.methods.random_forest:ReducedForestEstimator",
        "wind_curve": "app.tasks.outage.methods.wind_curve:WindCurveEstimator",
        "zero": "app.modeling.dummy:ZeroBaseline",
    }
)
