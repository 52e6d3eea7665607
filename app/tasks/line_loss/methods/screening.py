"""The published method's first step, which its comparison methods share."""

import numpy as np

from app.modeling.estimator import Dataset

# The paper does not say which rows it screens out. Utilities commonly accept this range.
MIN_VALID_RATE_PCT = 0
MAX_VALID_RATE_PCT = 10
MIN_VALID_FRACTION = 0.5


def drop_invalid_rates(dataset: Dataset) -> Dataset:
    """Drop the rows whose loss rate is outside the valid range, unless they are the majority."""
    is_valid = (dataset.target >= MIN_VALID_RATE_PCT) & (dataset.target <= MAX_VALID_RATE_PCT)
    return dataset[is_valid] if np.mean(is_valid) >= MIN_VALID_FRACTION else dataset
