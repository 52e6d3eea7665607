"""A first-order recursive filter. `scipy.signal` takes 50 MB and most of a second to import."""

import numpy as np
import scipy

from app.core.types import FloatArray


def accumulate_with_decay(values: FloatArray, decay: float) -> FloatArray:
    """Return `y` with `y[t] = values[t] + decay * y[t - 1]`, along axis 0 of one or two axes."""
    bands = np.full((2, len(values)), -decay)
    sums, _ = scipy.linalg.lapack.dtbtrs(bands, values, uplo="L", diag="U")
    return np.asarray(sums)
