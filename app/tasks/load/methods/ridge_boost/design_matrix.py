"""The design matrix of the calendar and weather regression, with one row per day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.tasks.load.feature_groups import (
    HOLIDAY,
    SEASON,
    SOLAR,
    TEMPERATURE,
    WEEKDAY,
    get_feature_group,
    is_daily_aggregate,
)
from app.tasks.load.series import DailyLoad
from app.timeseries.day_arrays import shift_days
from app.timeseries.filters import accumulate_with_decay
from app.timeseries.weather import BLOCKS_PER_DAY, TEMPERATURES, DailyWeather

type TermBlocks = Iterator[tuple[str, FloatArray]]
"""Pairs of a feature group and a block of columns of shape (days, terms)."""

SPRING_FESTIVAL_KNOTS = (-24, -16, -11, -7, -4, -2, 0, 2, 4, 6, 8, 10, 13, 17, 25)
FESTIVAL_DIP_DAYS = (-24, -12, -2, 3, 8, 14, 24)
FESTIVAL_DIP_DEPTHS = (0, 0.2, 0.95, 1, 0.6, 0.2, 0)
YEAR_END_KNOTS = (-14, -9, -7, -6, -5, -2, 0, 1, 4, 9, 18)
LONG_BREAK_KNOTS = (-0.01, 0, 0.25, 0.5, 0.75, 1, 1.01)
LONG_BREAK_DAYS = 5
DESIGN_VERSION = 2
"""A stored model keeps the terms of its own version. Version 2 adds `_iter_hourly_terms`."""
BLOCK_COLUMNS = tuple(f"{TEMPERATURE} {index}" for index in range(BLOCKS_PER_DAY))
CACHED_MATRIX_COUNT = 4
"""Most series of a territory share their calendar and their weather."""


def _compute_hat_basis(values: FloatArray, knots: Sequence[float]) -> FloatArray:
    """Return a piecewise-linear basis function per inner knot, zero outside the outer knots."""
    return np.column_stack([np.interp(values, knots, unit) for unit in np.eye(len(knots))[1:-1]])


def _compute_excess(temperatures: FloatArray, knots: Sequence[float]) -> FloatArray:
    """Return the hinge function above each knot, in units of 5 °C."""
    return np.maximum(temperatures[:, None] - knots, 0) / 5


def _compute_deficit(temperatures: FloatArray, knots: Sequence[float]) -> FloatArray:
    """Return the hinge function below each knot, in units of 5 °C."""
    return _compute_excess(-temperatures, np.negative(knots).tolist())


def _compute_hinges(
    temperatures: FloatArray, *, above: Sequence[float], below: Sequence[float]
) -> FloatArray:
    return np.hstack([_compute_excess(temperatures, above), _compute_deficit(temperatures, below)])


def _smooth_exponentially(values: FloatArray, decay: float) -> FloatArray:
    smoothed = accumulate_with_decay((1 - decay) * (values - values[0]), decay)
    return np.asarray(values[0] + smoothed)


def _iter_calendar_terms(calendar: pd.DataFrame) -> TermBlocks:
    columns = {name: calendar[name].to_numpy() for name in calendar.columns.drop("type")}
    is_off = columns["off"]
    is_feast = columns["feast"]
    is_weekend = columns["weekend"]
    weekdays = columns["weekday"][:, None] == np.arange(7)
    is_saturday = weekdays[:, 5]
    is_sunday = weekdays[:, 6]

    festival_offset = columns["from_spring_festival"]
    festival_core = np.interp(festival_offset, (-10, -3, 6, 12), (0, 1, 1, 0))
    # A single column spans the dip, so the days before a series' first festival predict its depth.
    yield HOLIDAY, 15 * np.interp(festival_offset, FESTIVAL_DIP_DAYS, FESTIVAL_DIP_DEPTHS)[:, None]
    yield HOLIDAY, 2 * _compute_hat_basis(festival_offset, SPRING_FESTIVAL_KNOTS)
    yield WEEKDAY, 3 * weekdays * (1 - festival_core[:, None])

    break_length = np.where(festival_core < 0.5, columns["break_days"], 0)
    break_offset = columns["into_break"]
    in_break = break_length > 0
    in_long_break = break_length >= LONG_BREAK_DAYS
    in_short_break = in_break & ~in_long_break
    is_make_up_day = is_weekend & ~is_off
    day_types = [
        in_break & ~is_weekend,
        in_break & is_saturday,
        in_break & is_sunday,
        in_short_break & is_feast,
        is_make_up_day & is_saturday,
        is_make_up_day & is_sunday,
    ]
    yield HOLIDAY, 2.0 * np.column_stack(day_types)
    break_progress = break_offset / np.maximum(break_length - 1, 1)
    yield HOLIDAY, 4 * in_long_break[:, None] * _compute_hat_basis(break_progress, LONG_BREAK_KNOTS)
    transition_days = [
        in_short_break & (break_offset == 0),
        in_short_break & (break_offset == break_length - 1),
        in_short_break & shift_days(is_feast) & ~is_feast,
        np.append(in_break[1:], False) & ~in_break,
        shift_days(in_break) & ~in_break,
        shift_days(in_long_break) & ~in_break,
        shift_days(in_break, 2) & ~shift_days(in_break) & ~in_break,
        ~is_off & shift_days(is_off) & np.append(is_off[1:], False),
    ]
    yield HOLIDAY, np.column_stack(transition_days).astype(np.float64)
    months = columns["month"][:, None] == np.arange(1, 13)
    yield HOLIDAY, 0.5 * (in_short_break & is_feast)[:, None] * months
    new_year_offset = (columns["day_of_year"] + 181) % 365 - 182
    yield HOLIDAY, 0.7 * _compute_hat_basis(new_year_offset, YEAR_END_KNOTS)

    angles = 2 * np.pi * columns["day_of_year"][:, None] / 365.25 * np.array([1, 2])
    harmonics = np.column_stack([np.sin(angles), np.cos(angles)])
    yield SEASON, np.column_stack([harmonics, columns["summer_time"]])
    yield WEEKDAY, 0.5 * harmonics * is_off[:, None]


def _normalize_weather(weather: DailyWeather, name: str) -> FloatArray:
    """Scale the weather column `name` to about unit range."""
    values = weather[name]
    if name == "rain_mm":
        return np.log1p(values) / 3
    if name == "rh_pct":
        return (values - 70) / 30
    if name == SOLAR:
        return (values - 15) / 10
    if name == "sky":
        return values - 0.5
    if not is_daily_aggregate(name):
        return values / (5 if name.startswith(TEMPERATURE) else 400)
    # The unit is unknown, so standardize by the column's first four weeks.
    reference = weather.get_first_values(name, 28)
    return np.asarray((values - reference.mean()) / (3 * reference.std() or 1))


def _iter_weather_terms(
    weather: DailyWeather, columns: Sequence[str], is_off: FloatArray
) -> TermBlocks:
    heat = np.zeros((len(is_off), 1))
    cold = np.zeros((len(is_off), 1))
    if "tmean_c" in columns:
        mean, high, low = (weather[name] for name in TEMPERATURES)
        heat = _compute_excess(mean, [20])
        cold = _compute_deficit(mean, [16])
        yield TEMPERATURE, _compute_excess(mean, [16, 19, 22, 25, 28])
        yield TEMPERATURE, _compute_deficit(mean, [19, 16, 13, 10, 5, -5])
        yield TEMPERATURE, _compute_hinges(high, above=[20, 25, 30, 35], below=[22, 17, 12])
        yield TEMPERATURE, _compute_hinges(low, above=[14, 19, 24], below=[14, 9])
        for lagged in (shift_days(mean), shift_days(_smooth_exponentially(mean, 0.7))):
            yield TEMPERATURE, _compute_hinges(lagged, above=[18, 24], below=[17, 12])
        yield TEMPERATURE, 0.5 * is_off[:, None] * np.hstack([heat, cold])
        if "rh_pct" in columns:
            # Steadman's apparent temperature in still air.
            vapor_hpa = weather["rh_pct"] / 100 * 6.105 * np.exp(17.27 * mean / (237.7 + mean))
            yield TEMPERATURE, _compute_excess(mean + 0.33 * vapor_hpa - 4, [24, 28, 32])
        # Heat has a larger effect late in a hot spell, and cold late in a cold spell.
        trend = _smooth_exponentially(mean, 0.9)
        spells = [heat * _compute_excess(trend, [20]), cold * _compute_deficit(trend, [17])]
        yield TEMPERATURE, 0.5 * np.hstack(spells)
    for name in columns:
        if name in TEMPERATURES:
            continue
        block = _normalize_weather(weather, name)[:, None]
        if is_daily_aggregate(name):
            interactions = [0.5 * block * heat, 0.5 * block * cold]
            block = np.hstack([block, *interactions, 0.5 * shift_days(block)])
        yield get_feature_group(name), block


def _iter_hourly_terms(weather: DailyWeather, day_of_year: FloatArray) -> Iterator[FloatArray]:
    """Yield the effect of temperature by time of day, and its change with the season."""
    mean = weather["tmean_c"][:, None]
    blocks = mean + np.column_stack([weather[name] for name in BLOCK_COLUMNS])
    for block in blocks.T:
        yield 0.5 * _compute_hinges(block, above=[16, 20, 24, 28, 32], below=[20, 15, 10, 5, 0])
    # Buildings store heat, so their temperature lags that of the air by several hours.
    stored = _smooth_exponentially(blocks.ravel(), 0.6).reshape(blocks.shape)
    yield _compute_hinges(stored.max(axis=1), above=[18, 22, 26, 30], below=[15, 8])
    yield _compute_hinges(stored.min(axis=1), above=[20], below=[15, 10, 5, 0])
    seasonal = [
        (mean - 18) / 5,
        _compute_hinges(weather["tmax_c"], above=[24], below=[20]),
        _compute_excess(blocks[:, [3, 4]].mean(axis=1), [20]),  # The afternoon.
        _compute_deficit(blocks[:, [1, 4]].mean(axis=1), [16]),  # The morning and the evening.
    ]
    angle = 2 * np.pi * day_of_year[:, None] / 365.25
    yield 0.5 * np.hstack(seasonal) * np.sin(angle)
    yield 0.5 * np.hstack(seasonal) * np.cos(angle)


@dataclass(frozen=True, eq=False)
class _ByIdentity[Value]:
    """A cache key for an unhashable value. It keeps the value alive, so its id is not reused."""

    value: Value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.value is self.value


@lru_cache(CACHED_MATRIX_COUNT)
def _list_calendar_terms(calendar: _ByIdentity[pd.DataFrame]) -> list[tuple[str, FloatArray]]:
    return list(_iter_calendar_terms(calendar.value))


@lru_cache(CACHED_MATRIX_COUNT)
def _build_matrix(
    calendar: _ByIdentity[pd.DataFrame],
    weather: _ByIdentity[DailyWeather],
    weather_columns: tuple[str, ...],
    version: int,
) -> tuple[list[str], FloatArray]:
    is_off = calendar.value["off"].to_numpy()
    blocks = [
        *_list_calendar_terms(calendar),
        *_iter_weather_terms(weather.value, weather_columns, is_off),
    ]
    if version >= 2 and set(BLOCK_COLUMNS) <= set(weather_columns):
        day_of_year = calendar.value["day_of_year"].to_numpy()
        terms = _iter_hourly_terms(weather.value, day_of_year)
        blocks += [(TEMPERATURE, block) for block in terms]
    groups = [group for group, block in blocks for _ in range(block.shape[1])]
    matrix = np.hstack([block for _, block in blocks])
    matrix.flags.writeable = False
    return groups, matrix


def build_design_matrix(
    load: DailyLoad, weather_columns: Sequence[str], version: int = DESIGN_VERSION
) -> tuple[list[str], FloatArray]:
    """Return each column's feature group, and the matrix of shape (days, terms).

    The constant factors set the regularization: the ridge penalty shrinks a larger column less.
    """
    return _build_matrix(
        _ByIdentity(load.calendar), _ByIdentity(load.weather), tuple(weather_columns), version
    )
