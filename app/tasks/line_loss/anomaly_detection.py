"""Detection of level shifts and persistent faults in the residuals of successive periods."""

import numpy as np
import pandas as pd

# The number of latest periods that decide whether a fault persists.
PERSISTENCE_PERIODS = 3
MONTHLY_PERSISTENCE_PERIODS = 2

BASELINE_PERIODS = 10
"""The number of an area's first periods that define its baseline residual."""
MIN_SHIFT_DEVIATIONS = 6
MIN_SHIFT_POINTS = 2.0
MAD_TO_STANDARD_DEVIATION = 1.48


def flag_level_shifts(periods: pd.DataFrame) -> pd.Series[bool]:
    """Flag the `periods` whose `residual` has moved away from the baseline of their `area`.

    An area varies far less over time than the model's error, so this detects smaller faults.
    """
    residuals = periods["residual"]
    area = periods["area"]
    period_index = residuals.groupby(area).cumcount()
    baseline = residuals.where(period_index < BASELINE_PERIODS).groupby(area).transform("median")
    median_change = residuals.groupby(area).diff().abs().groupby(area).transform("median")
    deviation = MAD_TO_STANDARD_DEVIATION * median_change / 2**0.5
    min_shift = np.maximum(MIN_SHIFT_DEVIATIONS * deviation, MIN_SHIFT_POINTS)
    is_shifted: pd.Series[bool] = (residuals - baseline).abs() > min_shift
    return is_shifted & (period_index >= BASELINE_PERIODS / 2) & (residuals.abs() > baseline.abs())


def find_persistent_faults(periods: pd.DataFrame) -> pd.DataFrame:
    """Return, by area, the `direction` (1, -1 or 0 for none) and `onset` of an ongoing fault.

    `periods` has the computable periods in time order, with `area`, `time`, `residual` and
    `abnormal`. `onset` is a label of its index.
    """
    newest_first = periods.iloc[::-1]
    area = newest_first["area"]
    signs = np.sign(newest_first["residual"]) * newest_first["abnormal"]
    is_monthly = periods["time"].groupby(periods["area"]).diff().median() > pd.Timedelta(days=20)
    max_window_size = MONTHLY_PERSISTENCE_PERIODS if is_monthly else PERSISTENCE_PERIODS
    window_size = area.groupby(area).size().clip(upper=max_window_size)
    is_in_window = area.groupby(area).cumcount() < area.map(window_size)
    sign_sum = signs.where(is_in_window, 0).groupby(area).sum()
    direction = np.sign(sign_sum).where(sign_sum.abs() > window_size / 2, 0)
    # The onset is the period since which abnormal periods outnumber the others by the most.
    votes = pd.Series(np.where(signs == area.map(direction), 1, -1), area.index)
    margins = votes.groupby(area).cumsum()
    is_persistent = margins.groupby(area).max() >= window_size
    return pd.DataFrame(
        {"direction": direction.where(is_persistent, 0), "onset": margins.groupby(area).idxmax()}
    )
