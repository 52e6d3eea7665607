"""Classification of days as sunny, cloudy or rainy."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.tasks.load.feature_groups import SOLAR
from app.timeseries.weather import DailyWeather

SUNNY = "sunny"
CLOUDY = "cloudy"
RAINY = "rainy"
ALL_WEATHER = "all"

MIN_RAINY_MM = 1.0
MIN_CLOUDY_HUMIDITY_PCT = 75
# A day is cloudy if its solar exposure is below this fraction of the trailing window's maximum.
CLOUDY_SOLAR_FRACTION = 0.8
SOLAR_WINDOW_DAYS = 21


def classify_weather(weather: DailyWeather) -> NDArray[np.str_]:
    """Return each day's weather type, or `ALL_WEATHER` if no column determines it."""
    if "sky" in weather.columns:
        return np.asarray(
            np.take([SUNNY, CLOUDY, RAINY], np.digitize(weather["sky"], [0.25, 0.75]))
        )
    if SOLAR in weather.columns:
        maximum = pd.Series(weather[SOLAR]).rolling(SOLAR_WINDOW_DAYS, min_periods=1).max()
        is_cloudy = weather[SOLAR] < CLOUDY_SOLAR_FRACTION * maximum.to_numpy()
    elif weather.columns.keys() & {"rain_mm", "rh_pct"}:
        is_cloudy = (weather["rh_pct"] >= MIN_CLOUDY_HUMIDITY_PCT) | (weather["rain_mm"] > 0)
    else:
        return np.full(len(weather.has_temperature), ALL_WEATHER)
    return np.select([weather["rain_mm"] >= MIN_RAINY_MM, is_cloudy], [RAINY, CLOUDY], SUNNY)
