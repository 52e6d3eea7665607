"""The paper's comparison methods. Each replaces one step of `PsoElmEstimator`."""

import warnings

import numpy as np

from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.load.methods.networks.layers import Layers
from app.tasks.load.methods.networks.training_set import TrainingSet
from app.tasks.load.methods.pso_elm.estimator import PsoElmEstimator
from app.tasks.load.methods.pso_elm.training import fit_random_elm

BACKPROP_HIDDEN_SIZE = 12
BACKPROP_PENALTY = 20.0
BACKPROP_MAX_ITERATIONS = 100


class ElmEstimator(PsoElmEstimator):
    """An ELM with a random hidden layer, without PSO."""

    label = LazyText("Plain extreme learning machine")
    comparison_methods = ()

    @staticmethod
    def fit_layers(inputs: FloatArray, training_set: TrainingSet) -> tuple[Layers, None]:
        return fit_random_elm(inputs, training_set), None


class BackpropEstimator(PsoElmEstimator):
    """A multilayer perceptron trained by backpropagation, instead of the ELM."""

    label = LazyText("Back-propagation network")
    comparison_methods = ()

    @staticmethod
    def fit_layers(inputs: FloatArray, training_set: TrainingSet) -> tuple[Layers, None]:
        # scikit-learn is slow to import, and no other load method needs it.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        regressor = MLPRegressor(
            hidden_layer_sizes=[BACKPROP_HIDDEN_SIZE],
            activation="tanh",
            solver="lbfgs",
            alpha=BACKPROP_PENALTY,
            max_iter=BACKPROP_MAX_ITERATIONS,
            random_state=0,
        )
        target_scale = training_set.target.std() or 1.0
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regressor.fit(inputs, training_set.target[:, 0] / target_scale)
        hidden_layer = np.vstack([regressor.coefs_[0], regressor.intercepts_[0]])
        output_layer = np.vstack([regressor.coefs_[1], regressor.intercepts_[1]])
        return (hidden_layer, output_layer * target_scale), None


class AllFeaturesEstimator(PsoElmEstimator):
    """The IPSO-ELM without feature selection."""

    label = LazyText("IPSO-ELM on every feature")
    comparison_methods = ()

    @staticmethod
    def select_features(training_set: TrainingSet) -> None:
        return None
