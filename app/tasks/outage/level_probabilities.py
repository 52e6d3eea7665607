"""The response level of a forecast, and the probability of each level.

The outage rate's padded logit is taken to have a two-piece normal distribution, whose median is
the forecast and whose 10% and 90% quantiles are the prediction interval. That interval combines
the weather ensemble with the model's error, so the probabilities include both, and agree with it.
"""

import numpy as np
import pandas as pd
import scipy

from app.core.types import FloatArray
from app.tasks.outage.intervals import to_padded_logit
from app.tasks.storms.response_levels import ResponseLevels

NO_LEVEL = "none"
PROBABILITY_COLUMNS = {name: f"probability_{name}" for name in (*ResponseLevels.NAMES, NO_LEVEL)}
MIN_HALF_WIDTH = 1e-6


def compute_exceedances(table: pd.DataFrame, levels: ResponseLevels) -> FloatArray:
    """Return the probability of reaching each level, of shape (rows, levels), the highest first.

    `table` has `customers`, `customers_out`, `low` and `high`.
    """
    shares = table[["low", "customers_out", "high"]].astype(float).div(_get_divisor(table), axis=0)
    low, median, high = to_padded_logit(shares.clip(0, 1)).T[:, :, np.newaxis]
    margins = median - to_padded_logit(np.array(levels.from_pct) / 100)
    half_widths = np.maximum(np.where(margins > 0, median - low, high - median), MIN_HALF_WIDTH)
    return np.asarray(scipy.special.ndtr(margins / half_widths * scipy.special.ndtri(0.9)))


def add_response_levels(table: pd.DataFrame, levels: ResponseLevels) -> pd.DataFrame:
    """Add `response_level` and `PROBABILITY_COLUMNS`, which sum to 1 in a row with an interval."""
    exceedances = compute_exceedances(table, levels)
    probabilities = np.diff(exceedances.round(3), axis=1, prepend=0, append=1).round(3)
    shares = table["customers_out"].astype(float) / _get_divisor(table)
    return table.assign(
        response_level=levels.get_levels(shares),
        **dict(zip(PROBABILITY_COLUMNS.values(), probabilities.T, strict=True)),
    )


def _get_divisor(table: pd.DataFrame) -> pd.Series[float]:
    """Return each row's customers, or those with a forecast if it has `covered`. 0 becomes NaN."""
    customers = table["covered" if "covered" in table else "customers"]
    return customers.where(customers > 0)
