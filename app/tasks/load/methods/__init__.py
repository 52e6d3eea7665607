"""The estimators of the `load` and `peak` tasks, by `--method` value."""

from app.modeling.estimator import EstimatorRegistry

_SHARED_IMPORT_PATHS = {
    "galegrid": "app.tasks.load.methods.ridge_boost.estimator:RidgeBoostEstimator",
    "last_week": "app.tasks.load.methods.baselines:LastWeekBaseline",
    "persistence": "app.tasks.load.methods.baselines:PersistenceBaseline",
}
CURVE_ESTIMATORS = EstimatorRegistry(
    {
        **_SHARED_IMPORT_PATHS,
        "paper": "app.tasks.load.methods.spiking_network.estimator:SpikingNetworkEstimator",
        "untuned": "app.tasks.load.methods.spiking_network.estimator:UntunedSpikingEstimator",
    }
)
PEAK_ESTIMATORS = EstimatorRegistry(
    {
        **_SHARED_IMPORT_PATHS,
        "backprop": "app.tasks.load.methods.pso_elm.comparisons:BackpropEstimator",
        "elm": "app.tasks.load.methods.pso_elm.comparisons:ElmEstimator",
        "paper": "app.tasks.load.methods.pso_elm.estimator:PsoElmEstimator",
        "unselected": "app.tasks.load.methods.pso_elm.comparisons:AllFeaturesEstimator",
    }
)
