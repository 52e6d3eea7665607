"""The design matrix of the ridge-boost model, from the data available at each origin."""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray, IntArray
from app.tasks.wind.batch import StepHorizons
from app.tasks.wind.cleaning import PowerCurve, clean_readings
from app.tasks.wind.columns import HOUR, POWER, VENDOR, WIND, is_wind_speed_forecast
from app.tasks.wind.farm import MAX_NORMALIZED_POWER, Farm
from app.timeseries.day_arrays import DAY_MINUTES, compute_trailing_mean

type FeatureColumn = tuple[str, FloatArray]
"""The source column that explanations attribute a feature to, and the feature's values."""

KEY_FEATURE_SCALE = 10
"""Multiplies the most important features, so that the ridge penalty barely shrinks them."""
WEEK_MINUTES = 7 * DAY_MINUTES
POWER_WINDOW_MINUTES = (30, 60, 180, 480, DAY_MINUTES, WEEK_MINUTES)
TARGET_OFFSET_MINUTES = (-360, -240, -120, -60, 60, 120, 240, 360)
# A window of 1 minute is a single step.
HEADROOM_WINDOW_MINUTES = (1, 180, DAY_MINUTES)
RESIDUAL_WINDOW_MINUTES = (1, 60, 240, DAY_MINUTES, WEEK_MINUTES)


class FeatureBuilder(Schema):
    """One farm's fitted feature transformation, stored as `design.json`."""

    capacity_kw: float
    """The capacity at training time, by which all power values are normalized."""
    measured_curve: PowerCurve | None
    forecast_curves: dict[str, PowerCurve]
    """The mean normalized power by forecast wind speed, for each wind speed forecast."""
    weather_scales: Annotated[dict[str, tuple[float, float]], Field(alias="scales")]
    """The mean and standard deviation of each other weather forecast."""
    has_vendor: bool
    measurement_scales: Annotated[dict[str, float], Field(alias="spreads")]
    """The divisor of each other measured column. A second meter, for example, may lead power."""

    @classmethod
    def fit(cls, farm: Farm) -> Self:
        steps = np.arange(farm.last_step + 1)
        forecast_curves = {}
        weather_scales = {}
        has_vendor = False
        for name, forecasts in farm.external_forecasts.items():
            values = forecasts.lookup(steps, steps)
            if np.count_nonzero(~np.isnan(values)) < farm.count_steps(DAY_MINUTES):
                continue
            if name == VENDOR.name:
                has_vendor = True
            elif is_wind_speed_forecast(name):
                forecast_curves[name] = PowerCurve.fit(values, farm.normalized_power, "mean")
            else:
                weather_scales[name] = (float(np.nanmean(values)), float(np.nanstd(values) or 1))
        return cls(
            capacity_kw=farm.capacity_kw,
            measured_curve=clean_readings(farm).power_curve
            if WIND.name in farm.measurements
            else None,
            forecast_curves=forecast_curves,
            weather_scales=weather_scales,
            has_vendor=has_vendor,
            measurement_scales={
                name: farm.capacity_kw if name.endswith("_kw") else 4 * float(np.nanstd(values))
                for name, values in farm.measurements.items()
                if name != POWER.name and not name.endswith("_deg") and np.nanstd(values)
            },
        )

    def transform(self, farm: Farm, horizons: StepHorizons) -> tuple[list[str], FloatArray]:
        """Return each feature's source column, and the matrix of shape (points, features).

        Most power features are differences from the last reading. Unavailable values are NaN.
        """
        sources, columns = zip(*self._iter_features(farm, horizons), strict=True)
        return list(sources), np.array(columns).T

    def rescale_power(self, farm: Farm) -> FloatArray:
        """Return `farm.normalized_power` relative to the training capacity."""
        return farm.normalized_power * (farm.capacity_kw / self.capacity_kw)

    def rescale_filled_power(self, farm: Farm) -> FloatArray:
        """Return `farm.filled_power` relative to the training capacity."""
        return farm.filled_power * (farm.capacity_kw / self.capacity_kw)

    def _iter_features(self, farm: Farm, horizons: StepHorizons) -> Iterator[FeatureColumn]:
        """Yield the features in the order that the stored coefficients depend on."""
        for values in self._iter_power_features(farm, horizons.origin):
            yield POWER.name, values
        for steps in (horizons.target, horizons.origin):
            angle = 2 * np.pi * steps / farm.count_steps(DAY_MINUTES)
            yield HOUR, 0.1 * np.sin(angle)
            yield HOUR, 0.1 * np.cos(angle)
        for values in self._iter_wind_features(farm, horizons.origin):
            yield WIND.name, values
        yield from self._iter_measurement_features(farm, horizons.origin)
        forecast_names = list(self.forecast_curves)
        if self.has_vendor:
            forecast_names.append(VENDOR.name)
        for name in forecast_names:
            for values in self._iter_forecast_features(farm, horizons, name):
                yield name, values
        yield from self._iter_weather_features(farm, horizons)

    def _iter_power_features(self, farm: Farm, origin: IntArray) -> Iterator[FloatArray]:
        """Yield the level, lags, trailing means and volatility of the power."""
        power = self.rescale_filled_power(farm)
        current = power[origin]
        yield KEY_FEATURE_SCALE * (current - 0.3)
        yield current * (1 - current)
        for lag in (1, 2):
            yield power[np.maximum(origin - lag, 0)] - current
        for minutes in POWER_WINDOW_MINUTES:
            yield compute_trailing_mean(power, farm.count_steps(minutes))[origin] - current
        changes = np.abs(np.diff(power, prepend=power[0]))
        yield compute_trailing_mean(changes, farm.count_steps(180))[origin]

    def _iter_wind_features(self, farm: Farm, origin: IntArray) -> Iterator[FloatArray]:
        """Yield how far the power has been below the power curve, and the measured wind speed."""
        if self.measured_curve is None:
            return
        wind_ms = _get_measurement(farm, WIND.name)
        wind_ms = np.where((wind_ms >= 0) & (wind_ms < 60), wind_ms, np.nan)
        expected_power = self.measured_curve.predict(wind_ms)
        headroom = np.nan_to_num(expected_power - self.rescale_filled_power(farm))
        for minutes in HEADROOM_WINDOW_MINUTES:
            yield compute_trailing_mean(headroom, farm.count_steps(minutes))[origin]
        yield np.nan_to_num(wind_ms[origin].clip(max=25) / 20 - 0.3)

    def _iter_measurement_features(self, farm: Farm, origin: IntArray) -> Iterator[FeatureColumn]:
        """Yield each measurement's latest changes and, for one in kW, its excess over the power."""
        power = self.rescale_power(farm)
        for name, scale in self.measurement_scales.items():
            values = _get_measurement(farm, name) / scale
            columns = [values[origin] - values[np.maximum(origin - lag, 0)] for lag in (1, 2)]
            if name.endswith("_kw"):
                excess = (values - power).clip(-1, 1)
                columns.append(excess[origin])
                columns.append(compute_trailing_mean(excess, farm.count_steps(180))[origin])
            for column in columns:
                yield name, np.nan_to_num(column).clip(-0.5, 0.5)

    def _to_normalized_power(self, name: str, values: FloatArray) -> FloatArray:
        """Convert `values` of the vendor or wind speed forecast `name` to normalized power."""
        if name == VENDOR.name:
            power = values / self.capacity_kw
            return np.where(power < MAX_NORMALIZED_POWER, power.clip(0, 1), np.nan)
        return self.forecast_curves[name].predict(values)

    def _iter_forecast_features(
        self, farm: Farm, horizons: StepHorizons, name: str
    ) -> Iterator[FloatArray]:
        """Yield forecast `name` at and around the target, and its recent residuals.

        Every feature is NaN at the points where the forecast for the target is missing.
        """
        origin = horizons.origin

        def lookup_power(time: IntArray) -> FloatArray:
            return self._to_normalized_power(name, horizons.lookup_forecast(farm, name, time))

        forecast = lookup_power(horizons.target)
        is_missing = np.isnan(forecast)

        def mask_missing(values: FloatArray) -> FloatArray:
            return np.where(is_missing, np.nan, np.nan_to_num(values))

        yield KEY_FEATURE_SCALE * (forecast - self.rescale_filled_power(farm)[origin])
        yield forecast * (1 - forecast)
        for minutes in TARGET_OFFSET_MINUTES:
            offset = round(minutes / farm.step_minutes)
            yield mask_missing(lookup_power(horizons.target + offset) - forecast)

        power = self.rescale_power(farm)
        past_forecast = power
        if name in farm.external_forecasts:
            steps = np.arange(len(power))
            past_values = farm.external_forecasts[name].lookup(steps, steps)
            past_forecast = self._to_normalized_power(name, past_values)
        residuals = power - past_forecast
        for minutes in RESIDUAL_WINDOW_MINUTES:
            yield mask_missing(compute_trailing_mean(residuals, farm.count_steps(minutes))[origin])
        # The regularized slope of the residuals on the forecast, over the last week.
        week_steps = farm.count_steps(WEEK_MINUTES)
        squares = np.where(np.isnan(power), np.nan, past_forecast * past_forecast)
        slope = compute_trailing_mean(residuals * past_forecast, week_steps) / (
            compute_trailing_mean(squares, week_steps) + 0.01
        )
        yield np.nan_to_num(slope[origin]) * forecast
        yield mask_missing(forecast - lookup_power(origin))

        if name == VENDOR.name:
            return
        wind_ms = horizons.lookup_forecast(farm, name)
        rise_ms = wind_ms - horizons.lookup_forecast(farm, name, origin)
        yield wind_ms.clip(max=25) / 20
        yield mask_missing(rise_ms.clip(-10, 10) / 10)
        for component in ("sin", "cos"):
            for weather_name in self.weather_scales:
                if weather_name.endswith(component):
                    yield np.nan_to_num(horizons.lookup_forecast(farm, weather_name)) * forecast

    def _iter_weather_features(self, farm: Farm, horizons: StepHorizons) -> Iterator[FeatureColumn]:
        """Yield each other weather forecast and, except for directions, its 3-hour change."""
        for name, (mean, deviation) in self.weather_scales.items():
            source = name.split(" ")[0]
            values = horizons.lookup_forecast(farm, name)
            yield source, np.nan_to_num((values - mean) / deviation / 20).clip(-0.25, 0.25)
            if name == source:
                lagged = horizons.lookup_forecast(
                    farm, name, horizons.target - farm.count_steps(180)
                )
                yield source, np.nan_to_num((values - lagged) / deviation / 4).clip(-0.25, 0.25)


def _get_measurement(farm: Farm, name: str) -> FloatArray:
    """Return column `name`, or NaN at every step if `farm` does not measure it."""
    return farm.measurements.get(name, np.full(farm.last_step + 1, np.nan))
