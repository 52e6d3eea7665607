import numpy as np
import pytest

from app.timeseries.weather import DailyWeather, compute_daily_columns


def test_daily_weather_imputes_invalid_temperature_from_same_day():
    rows = {
        "time": np.arange(30).astype("datetime64[D]"),
        "tmax_c": np.full(30, 25.0),
        "tmin_c": np.full(30, 15.0),
    }
    rows["tmax_c"][20] = 54.9
    rows["tmin_c"][25] = -22.4

    weather = DailyWeather.from_columns(compute_daily_columns(rows, range(32), hourly=False), 32)

    assert weather["tmax_c"] == pytest.approx(25)
    assert weather["tmin_c"] == pytest.approx(15)
    assert weather["tmean_c"] == pytest.approx(20)
    assert weather.has_temperature.tolist() == [True] * 30 + [False] * 2


def test_compute_daily_columns_aggregates_hourly_rows_of_complete_days_only():
    hours = np.arange(48 + 9)
    rows = {
        "time": hours.astype("datetime64[h]"),
        "temp_c": hours % 24.0,
        "rain_mm": np.full(len(hours), 0.5),
    }
    columns = compute_daily_columns(rows, range(3), hourly=True)
    assert columns["tmax_c"] == pytest.approx([23, 23, np.nan], nan_ok=True)
    assert columns["rain_mm"] == pytest.approx([12, 12, np.nan], nan_ok=True)
