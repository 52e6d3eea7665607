"""Type aliases that all layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type Float32Array = NDArray[np.float32]
"""Single precision, for XGBoost inputs and large wind fields."""
type IntArray = NDArray[np.int64]
type GeometryArray = NDArray[np.object_]
"""Shapely geometries, or None."""

JsonObject = dict[str, Any]
"""Serialized JSON in a database column or a model file. Validate it with a schema before use."""
