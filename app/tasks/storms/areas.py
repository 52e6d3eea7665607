"""Groups a territory's segments into the areas of one level.

A segment is the part of a cell that one office and one feeder serve. Every area, of any level, is
a set of segments, so sums by segment add up at all levels.
"""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.storms.columns import format_district_names, get_district_keys

TOTAL_NAME = "total"
LEVEL_LABELS: dict[AreaLevel, LazyText] = {
    "total": LazyText("Total"),
    "county": LazyText("County"),
    "district": LazyText("District"),
    "office": LazyText("Office"),
    "feeder": LazyText("Feeder"),
    "cell": LazyText("Cell"),
}


@dataclass(frozen=True)
class Areas:
    level: AreaLevel
    names: pd.Index[str]
    """Unique. The segments that lack a value at this level form the area with an empty name."""
    indices: NDArray[np.intp]
    """Each segment's position in `names`."""

    def sum(self, values: ArrayLike) -> FloatArray:
        """Sum one value per segment by area. NaN counts as zero."""
        weights = np.nan_to_num(np.asarray(values, np.float64))
        return np.asarray(np.bincount(self.indices, weights, len(self.names)), np.float64)


def list_levels(segments: pd.DataFrame) -> list[AreaLevel]:
    """Return the levels that `segments` can be grouped by, from the total down to the cell."""
    return [
        level
        for level in get_args(AreaLevel)
        if level in ("total", "cell") or (level in segments and segments[level].notna().any())
    ]


def list_dividing_levels(segments: pd.DataFrame) -> list[AreaLevel]:
    """Return the levels that have several areas, from coarse to fine. The last is always `cell`."""
    return [
        level
        for level in list_levels(segments)[1:]
        if level == "cell" or segments[level].ne(segments[level].iloc[0]).any()
    ]


def get_default_level(segments: pd.DataFrame) -> AreaLevel:
    """Return `district` if it is one of `list_dividing_levels`, or else the first of those."""
    levels = list_dividing_levels(segments)
    return "district" if "district" in levels else levels[0]


def require_level(segments: pd.DataFrame, level: AreaLevel) -> None:
    """Raise AppError if no segment has a value for `level`."""
    if level not in list_levels(segments):
        text = LazyText(
            "The cells have no column “{level}”. Use one of: {levels}.",
            level=level,
            levels=", ".join(list_levels(segments)),
        )
        raise AppError("no_level", text)


def group_segments(segments: pd.DataFrame, level: AreaLevel) -> Areas:
    """Return the areas of `level`. Raise AppError if no segment has a value for it."""
    require_level(segments, level)
    if level == "total":
        return Areas(level, pd.Index([TOTAL_NAME]), np.zeros(len(segments), np.intp))
    if level == "district":
        groups = segments.groupby(get_district_keys(segments), dropna=False, sort=False)
        group_names = format_district_names(groups.size().index.to_frame(index=False))
        name_indices, names = pd.factorize(group_names)
        return Areas(level, pd.Index(names), name_indices[groups.ngroup().to_numpy()])
    indices, names = pd.factorize(segments["cell_id" if level == "cell" else level].fillna(""))
    return Areas(level, pd.Index(names), indices)


def split_cells(segments: pd.DataFrame, areas: Areas) -> pd.DataFrame:
    """Return one row per `area_index` and `cell_row`, with its `fraction` of the cell's customers.

    The fraction is 0 in a cell without customers.
    """
    parts = segments[["cell_row", "customers"]].assign(area_index=areas.indices)
    if not parts["cell_row"].is_unique:
        parts = parts.groupby(["cell_row", "area_index"], as_index=False, sort=False).sum()
    customers = parts.pop("customers")
    cell_customers = np.bincount(parts["cell_row"], customers)[parts["cell_row"]]
    return parts.assign(fraction=(customers / cell_customers).fillna(0))


def sum_by_area(counts: pd.DataFrame, segments: pd.DataFrame, level: AreaLevel) -> pd.DataFrame:
    """Sum `counts`, which is indexed by `cell_row`, by area name. Areas share a cell's counts."""
    areas = group_segments(segments, level)
    parts = split_cells(segments, areas)
    parts = parts[parts["cell_row"].isin(counts.index)]
    prorated = counts.loc[parts["cell_row"]].mul(parts["fraction"].to_numpy(), axis=0)
    return prorated.groupby(areas.names[parts["area_index"]]).sum()
