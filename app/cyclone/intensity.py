"""Each basin's classes of cyclones, and the wind speeds whose radii its agencies report."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.cyclone.profile import KNOT_MS, compute_ten_minute_factor
from app.cyclone.radii import KNOTS_BY_FORCE
from app.i18n import LazyText


class StormClass(NamedTuple):
    label: LazyText
    min_wind_ms: float
    grade: int
    """From 0 for no cyclone to 7. Similar winds have the same grade on every scale."""


class WindThreshold(NamedTuple):
    label: LazyText
    wind_ms: float


NO_CYCLONE = StormClass(LazyText("Low-pressure area"), 0, 0)
FORCE_THRESHOLDS = tuple(
    WindThreshold(LazyText("Force {force}", force=force), knots * KNOT_MS)
    for force, knots in KNOTS_BY_FORCE.items()
)
KNOT_THRESHOLDS = tuple(
    WindThreshold(LazyText("{knots} kt", knots=knots), knots * KNOT_MS) for knots in (34, 50, 64)
)


@dataclass(frozen=True)
class IntensityScale:
    """All its wind speeds are means over `averaging_min` minutes."""

    averaging_min: int
    classes: tuple[StormClass, ...]
    """In descending order."""
    ring_thresholds: tuple[WindThreshold, ...] = KNOT_THRESHOLDS
    """In ascending order."""

    @property
    def ten_minute_factor(self) -> float:
        """The factor that converts the scale's wind speeds to those of a `Track`."""
        return float(compute_ten_minute_factor(np.array([self.averaging_min], np.float64))[0])

    def classify(self, wind_ms: float) -> StormClass:
        reached = (item for item in self.classes if round(wind_ms, 1) >= item.min_wind_ms)
        return next(reached, NO_CYCLONE)


TYPHOON_COMMITTEE_SCALE = IntensityScale(
    10,
    (
        StormClass(LazyText("Typhoon"), 32.7, 4),
        StormClass(LazyText("Severe tropical storm"), 24.5, 3),
        StormClass(LazyText("Tropical storm"), 17.2, 2),
        StormClass(LazyText("Tropical depression"), 10.8, 1),
    ),
)
CHINESE_SCALE = IntensityScale(
    2,
    (
        StormClass(LazyText("Super typhoon"), 51.0, 6),
        StormClass(LazyText("Severe typhoon"), 41.5, 5),
        *TYPHOON_COMMITTEE_SCALE.classes,
    ),
    FORCE_THRESHOLDS,
)
"""GB/T 19201-2006, Grade of tropical cyclones."""
SAFFIR_SIMPSON_SCALE = IntensityScale(
    1,
    (
        *(
            StormClass(
                LazyText("Category {category} hurricane", category=category), wind_ms, category + 2
            )
            # 137, 113, 96, 83 and 64 knots.
            for category, wind_ms in {5: 70.4, 4: 58.1, 3: 49.3, 2: 42.6, 1: 32.9}.items()
        ),
        StormClass(LazyText("Tropical storm"), 17.4, 2),
        StormClass(LazyText("Tropical depression"), 0, 1),
    ),
)
GENERIC_SCALE = IntensityScale(10, (StormClass(LazyText("Tropical cyclone"), 17.2, 4),))


def select_scale(country: str, lon: float, lat: float) -> IntensityScale:
    """Return the scale of a territory in `country` whose center is at `lon` and `lat`."""
    if country in ("CN", "HK", "MO"):
        return CHINESE_SCALE
    if country == "TW":
        return replace(TYPHOON_COMMITTEE_SCALE, ring_thresholds=FORCE_THRESHOLDS)
    if lat > 0 and lon < 0:
        return SAFFIR_SIMPSON_SCALE
    return TYPHOON_COMMITTEE_SCALE if lat > 0 and lon >= 100 else GENERIC_SCALE
