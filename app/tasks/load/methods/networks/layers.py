"""Dense layers, and the extreme learning machine (ELM) built from two of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray

type Layers = Sequence[FloatArray]
"""Each layer has shape (inputs + 1, outputs), with the biases in its last row."""

ELM_PENALTY = 0.5


def apply_layer(inputs: FloatArray, layer: FloatArray) -> FloatArray:
    return np.asarray(inputs @ layer[:-1] + layer[-1])


def to_float32(values: FloatArray) -> NDArray[Any]:
    """Return a single-precision copy, which is accurate enough for training and faster."""
    return values.astype(np.float32)


def fit_elm(
    hidden_layer: FloatArray, inputs: FloatArray, target: FloatArray, penalty: float = ELM_PENALTY
) -> Layers:
    """Return `hidden_layer` unchanged, with an output layer fitted by ridge regression."""
    activations = np.column_stack(
        [np.tanh(apply_layer(inputs, hidden_layer)), np.ones_like(inputs[:, 0])]
    )
    gram = activations.T @ activations + penalty * np.eye(activations.shape[1])
    output_layer = np.linalg.solve(gram, activations.T @ target).astype(activations.dtype)
    return hidden_layer, output_layer


def predict_elm(layers: Layers, inputs: FloatArray) -> FloatArray:
    """Evaluate a network that has one hidden layer of tanh neurons."""
    hidden_layer, output_layer = layers
    return apply_layer(np.tanh(apply_layer(inputs, hidden_layer)), output_layer)
