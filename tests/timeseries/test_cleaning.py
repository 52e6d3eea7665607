import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.timeseries.cleaning import QualityFlag, RollingStatistics, flag_readings

SLOT_HOURS = np.arange(96) / 4
DEAD_METER_NOISE = np.resize([0.02, -0.01, 0.01], 96)


def make_readings(day_count=40):
    """Return a noisy sinusoidal daily load profile, of shape (day_count, 96)."""
    noise = np.random.default_rng(0).normal(0, 0.2, (day_count, 96))
    return 20 + 8 * np.sin((SLOT_HOURS - 9) * np.pi / 12) + noise


def make_factory_readings():
    return np.where((SLOT_HOURS >= 8) & (SLOT_HOURS < 18), make_readings(), 0)


def compute_flags(readings):
    return flag_readings(readings, RollingStatistics.from_readings(readings))


@pytest.mark.parametrize(
    ("slots", "value", "flag"),
    [
        (slice(40, 41), 19_000, QualityFlag.SPIKE),
        (slice(40, 48), 19_000.0 + np.arange(8), QualityFlag.SPIKE),
        (slice(60, 61), 12, QualityFlag.SPIKE),
        (slice(30, 50), 24.5, QualityFlag.FROZEN),
        (slice(30, 50), 0, QualityFlag.DROP_OUT),
        (slice(0, 96), DEAD_METER_NOISE, QualityFlag.DEAD),
    ],
)
def test_flag_readings_flags_only_corrupted_slots(slots, value, flag):
    readings = make_readings()
    readings[30, slots] = value
    expected = np.zeros((40, 96))
    expected[30, slots] = flag
    assert (compute_flags(readings) == expected).all()


def test_flag_readings_flags_dead_meter_for_weeks_until_it_recovers():
    readings = make_readings(90)
    readings[60:85] = DEAD_METER_NOISE
    flags = compute_flags(readings)
    assert (flags[60:85] == QualityFlag.DEAD).all()
    assert not flags[85:].any()


def test_flag_readings_accepts_zeros_from_solar_generation():
    net_load = np.maximum(make_readings() - 45 * np.exp(-(((SLOT_HOURS - 12) / 3) ** 2)), 0)
    solar_on_last_day_only = np.vstack([make_readings()[:-1], net_load[-1:]])
    assert not compute_flags(net_load).any()
    assert not compute_flags(solar_on_last_day_only).any()


def test_flag_readings_accepts_zeros_outside_working_hours():
    assert not compute_flags(make_factory_readings()).any()


def test_flag_readings_accepts_weekly_idle_day():
    readings = make_factory_readings()
    readings[::7] = 0
    assert not compute_flags(readings)[21:].any()


def test_flag_readings_accepts_repeats_from_low_resolution_meter():
    assert not compute_flags((make_readings() / 8).round()).any()


def test_flag_readings_accepts_level_shift_after_two_days():
    readings = make_readings()
    readings[30:] *= 5
    assert not compute_flags(readings)[32:].any()


@given(st.integers(10, 38), st.floats(-1e4, 1e4))
def test_flag_readings_does_not_depend_on_later_days(day, value):
    readings = make_readings()
    readings[day - 1, 20:30] = 0
    expected = compute_flags(readings)[:day]
    readings[day:] = value
    assert (compute_flags(readings)[:day] == expected).all()
