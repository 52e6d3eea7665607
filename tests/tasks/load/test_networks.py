"""The ELM, spiking neurons and weather types."""

import numpy as np
import pytest

from app.tasks.load.methods.networks import spiking
from app.tasks.load.methods.networks.layers import fit_elm, predict_elm
from app.tasks.load.methods.networks.weather_types import classify_weather
from app.timeseries.weather import DailyWeather
from tests.tasks.load.helpers import sample_normal


def test_elm_with_more_neurons_than_rows_interpolates():
    inputs, target = np.hsplit(sample_normal(12, 4), [3])
    layers = fit_elm(sample_normal(4, 30), inputs, target, penalty=1e-10)
    np.testing.assert_allclose(predict_elm(layers, inputs), target, atol=1e-5)


@pytest.mark.parametrize(
    "columns",
    [
        {"sky": [0, 0.5, 1], "rain_mm": [9, 9, 0]},
        {"solar_mj_m2": [25, 12, 25], "rain_mm": [0, 0, 4]},
        {"rh_pct": [50, 85, 50], "rain_mm": [0, 0, 4]},
    ],
)
def test_classify_weather_uses_best_available_columns(columns):
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    weather = DailyWeather.from_columns(arrays, 3)
    assert list(classify_weather(weather)) == ["sunny", "cloudy", "rainy"]


@pytest.mark.parametrize(
    ("current", "expected_steps"), [(0.1, []), (0.4, [2, 5]), (1.0, list(range(8)))]
)
def test_spiking_neuron_fires_when_potential_reaches_threshold(current, expected_steps):
    spikes, _ = spiking.simulate_neurons(np.full((8, 1), current))
    assert list(np.flatnonzero(spikes)) == expected_steps


def test_spiking_training_beats_best_readout_of_untrained_neurons():
    inputs = sample_normal(400, 6)
    target = np.abs(inputs[:, :1] - inputs[:, 1:2])
    initial = spiking.initialize_layers([6, 12, 12, 1])
    trained = spiking.train(initial, inputs, target, np.eye(1), step_count=400)

    firing_rates = spiking.predict([*initial[:-1], np.eye(13, 12)], inputs)
    design = np.column_stack([firing_rates, np.ones(400)])
    best_readout = design @ np.linalg.lstsq(design, target)[0]
    assert np.std(spiking.predict(trained, inputs) - target) < np.std(best_readout - target) / 2
    # Only the first two inputs determine the target.
    assert np.abs(trained[0][:2]).mean() > 2 * np.abs(trained[0][2:6]).mean()
