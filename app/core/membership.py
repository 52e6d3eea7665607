"""Membership tests on large sets of strings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def is_in(values: pd.Series[str], candidates: pd.Series[str] | pd.Index[str]) -> NDArray[np.bool_]:
    """Return whether each of `values` is in `candidates`, and False for a missing value.

    `Series.isin` converts each candidate in Python, which takes a second for 100,000 of them.
    """
    value_set = pa.array(candidates.astype("str"))
    return np.asarray(pc.is_in(pa.array(values.astype("str")), value_set, skip_nulls=True))
