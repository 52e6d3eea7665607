"""Groups the features that can be a cell's main cause into a few categories."""

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.tasks.outage.features import WINDS

MIN_SHARE = 0.01
"""A cell with a lower outage rate is in the first group, whatever its main cause."""

CAUSE_GROUPS: dict[LazyText, tuple[str, ...]] = {
    LazyText("Little or no outage"): (),
    LazyText("Wind"): (*WINDS, "wind_", "hours_above", "track_"),
    LazyText("Rain"): ("rain_",),
    LazyText("Lines and poles"): ("line_", "cable_", "poles", "towers", "transformers"),
    LazyText("Terrain and trees"): (
        "elevation_",
        "slope_",
        "aspect_",
        "coast_",
        "land_",
        "tree_",
        "soil_",
    ),
    LazyText("Customers and area"): ("customers", "households", "area_"),
    LazyText("Location"): ("lon", "lat"),
    LazyText("Other"): ("",),
}
"""The prefixes of each group's feature names. A feature belongs to the first group that matches."""


def _find_group_index(feature: str) -> int:
    groups = enumerate(CAUSE_GROUPS.values())
    return next(index for index, prefixes in groups if feature.startswith(prefixes))


def classify_causes(causes: pd.Series[str], share: pd.Series[float]) -> pd.Series[float]:
    """Return each cell's index into `CAUSE_GROUPS`, or NaN where the outage rate `share` is NaN."""
    group_indices = {feature: _find_group_index(feature) for feature in causes.dropna().unique()}
    classes = causes.map(group_indices).astype(np.float64).fillna(0)
    return classes.mask(share < MIN_SHARE, 0).mask(share.isna())
