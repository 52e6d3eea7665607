"""The wind task's estimators, by `--method` value."""

from app.modeling.estimator import EstimatorRegistry

ESTIMATORS = EstimatorRegistry(
    {
        "forest": "app.tasks.wind.methods.comparisons:RawForestEstimator",
        "galegrid": "app.tasks.wind.methods.ridge_boost.estimator:RidgeBoostEstimator",
        "paper": "app.tasks.wind.methods.cleaned_forest.estimator:CleanedForestEstimator",
        "persistence": "app.tasks.wind.methods.baselines:PersistenceBaseline",
        "vendor": "app.tasks.wind.methods.baselines:VendorBaseline",
        "xgboost": "app.tasks.wind.methods.comparisons:RawXgboostEstimator",
        "xgboost_cleaned": "app.tasks.wind.methods.comparisons:CleanedXgboostEstimator",
    }
)
