"""A network of leaky integrate-and-fire neurons, trained with surrogate gradients.

The inputs drive the first hidden layer as constant currents. Hidden layers emit only spikes, and
each output is a weighted sum of the last hidden layer's firing rates.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from app.core.types import FloatArray
from app.tasks.load.methods.networks.layers import Layers, apply_layer, to_float32

TIME_STEP_COUNT = 8
MEMBRANE_DECAY = 0.9
"""The fraction of its potential that a neuron retains over one time step."""
FIRING_THRESHOLD = 1.0
BATCH_SIZE = 96
LEARNING_RATE = 0.02
WEIGHT_DECAY = 0.5
ADAM_BETA1 = 0.9
ADAM_BETA2 = 0.99
HUBER_DELTA = 0.2


def simulate_neurons(currents: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the spikes and the potentials before reset. The first axis is time."""
    spikes, potentials = np.empty((2, *currents.shape), currents.dtype)
    after_reset = np.zeros_like(currents[0])
    for step, current in enumerate(currents):
        potentials[step] = MEMBRANE_DECAY * after_reset + current
        spikes[step] = potentials[step] >= FIRING_THRESHOLD
        after_reset = potentials[step] - FIRING_THRESHOLD * spikes[step]
    return spikes, potentials


def _compute_current_gradient(spike_gradient: FloatArray, potentials: FloatArray) -> FloatArray:
    """Backpropagate through time, with the arctangent surrogate for a spike's derivative."""
    slopes = 1 / (1 + (np.pi * (potentials - FIRING_THRESHOLD)) ** 2)
    gradient = spike_gradient * slopes
    decay = MEMBRANE_DECAY * (1 - FIRING_THRESHOLD * slopes)
    for step in reversed(range(len(potentials) - 1)):
        gradient[step] += decay[step] * gradient[step + 1]
    return np.asarray(gradient)


def _run_hidden_layers(
    layers: Layers, inputs: FloatArray
) -> tuple[list[FloatArray], list[FloatArray]]:
    """Return the input of every layer, and the potentials of every hidden layer."""
    layer_inputs = [inputs]
    layer_potentials = []
    for layer in layers[:-1]:
        currents = apply_layer(layer_inputs[-1], layer)
        currents = np.broadcast_to(currents, (TIME_STEP_COUNT, *currents.shape[-2:]))
        spikes, potentials = simulate_neurons(currents)
        layer_inputs.append(spikes)
        layer_potentials.append(potentials)
    layer_inputs[-1] = layer_inputs[-1].mean(axis=0)
    return layer_inputs, layer_potentials


def predict(layers: Layers, inputs: FloatArray) -> FloatArray:
    layer_inputs, _ = _run_hidden_layers(layers, inputs)
    return apply_layer(layer_inputs[-1], layers[-1])


def _compute_layer_gradient(inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
    if inputs.ndim < output_gradient.ndim:  # A constant input acts at every time step.
        output_gradient = output_gradient.sum(axis=0)
    inputs = inputs.reshape(-1, inputs.shape[-1])
    output_gradient = output_gradient.reshape(-1, output_gradient.shape[-1])
    return np.vstack([inputs.T @ output_gradient, output_gradient.sum(axis=0)])


def _compute_gradients(
    layers: Layers, inputs: FloatArray, target: FloatArray, interpolation: FloatArray
) -> Layers:
    """Return each layer's gradient of the Huber loss, ignoring NaN in `target`."""
    layer_inputs, potentials = _run_hidden_layers(layers, inputs)
    residuals = apply_layer(layer_inputs[-1], layers[-1]) @ interpolation - target
    loss_gradient = np.where(np.isnan(residuals), 0, residuals.clip(-HUBER_DELTA, HUBER_DELTA))
    output_gradient = loss_gradient @ interpolation.T
    gradients = [_compute_layer_gradient(layer_inputs[-1], output_gradient)]
    output_gradient = output_gradient / TIME_STEP_COUNT
    for depth in reversed(range(len(potentials))):
        spike_gradient = output_gradient @ layers[depth + 1][:-1].T
        output_gradient = _compute_current_gradient(spike_gradient, potentials[depth])
        gradients.insert(0, _compute_layer_gradient(layer_inputs[depth], output_gradient))
    return gradients


def initialize_layers(layer_sizes: Sequence[int]) -> Layers:
    """Return layers whose hidden neurons fire on about half the time steps, with zero outputs."""
    rng = np.random.default_rng(0)
    layers = []
    for input_count, output_count in pairwise(layer_sizes[:-1]):
        weights = rng.normal(0, 0.4 / np.sqrt(input_count), (input_count, output_count))
        layers.append(np.vstack([weights, rng.uniform(0.2, 0.8, output_count)]))
    return [*layers, np.zeros((layer_sizes[-2] + 1, layer_sizes[-1]))]


def train(
    initial_layers: Layers,
    inputs: FloatArray,
    target: FloatArray,
    interpolation: FloatArray,
    step_count: int,
) -> Layers:
    """Fit `outputs @ interpolation` to `target` with AdamW and a linearly decaying rate."""
    rng = np.random.default_rng(0)
    inputs = to_float32(inputs)
    target = to_float32(target)
    interpolation = to_float32(interpolation)
    layers = [to_float32(layer) for layer in initial_layers]
    moments = [np.zeros((2, *layer.shape), layer.dtype) for layer in layers]
    for step in range(1, step_count + 1):
        batch = rng.integers(len(inputs), size=BATCH_SIZE)
        gradients = _compute_gradients(layers, inputs[batch], target[batch], interpolation)
        rate = LEARNING_RATE * (1 - (step - 1) / step_count)
        bias_correction = (1 - ADAM_BETA2**step) ** 0.5 / (1 - ADAM_BETA1**step)
        for layer, gradient, (mean, mean_square) in zip(layers, gradients, moments, strict=True):
            mean += (1 - ADAM_BETA1) * (gradient - mean)
            mean_square += (1 - ADAM_BETA2) * (gradient**2 - mean_square)
            layer[:-1] *= 1 - rate * WEIGHT_DECAY
            layer -= rate * bias_correction * mean / (np.sqrt(mean_square) + 1e-8)
    return [layer.astype(np.float64) for layer in layers]
