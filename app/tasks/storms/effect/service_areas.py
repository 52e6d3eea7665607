"""`ServiceAreas`: the customers that each bus or region serves, as sets of segments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.names import normalize_name
from app.core.sphere import project_to_km
from app.core.types import FloatArray
from app.tasks.storms.areas import Areas
from app.tasks.storms.assets import find_cell_rows
from app.tasks.storms.repository import StormRepository

NAME_KEYS = (("substation",), ("county", "district"), ("district",), ("county",))
"""The columns that name an area, from the most specific."""
LOCATION_COLUMNS = ("county", "district", "substation", "lon", "lat")
SUPPLY_RADIUS_KM = 15
"""A bus with a position serves the cells within this distance to which it is the nearest bus."""
WIND_GRID_DEG = 0.1

type Indices = NDArray[np.intp]
type SparseMatrix = scipy.sparse.csr_array
"""An alias is evaluated lazily, which keeps `scipy.sparse` from being imported at start-up."""
type Match = tuple[Indices, Indices]
"""A label for each segment, and the label that each location refers to. -1 is none."""


def _match_names(segments: pd.DataFrame, locations: pd.DataFrame, keys: tuple[str, ...]) -> Match:
    """Match the columns `keys`, regardless of case, character width and spacing."""
    groups = segments.groupby(list(keys), sort=False)
    names = groups.size().index.to_frame(index=False).itertuples(index=False)
    labels = {tuple(map(normalize_name, name)): label for label, name in enumerate(names)}
    rows = locations[list(keys)].fillna("").astype("str").itertuples(index=False)
    matches = [labels.get(tuple(map(normalize_name, row)), -1) for row in rows]
    return np.asarray(groups.ngroup().fillna(-1), np.intp), np.array(matches, np.intp)


def _match_positions(repository: StormRepository, locations: pd.DataFrame) -> Iterator[Match]:
    """Yield the cells around each position, and then the one cell that contains it."""
    has_position = locations[["lon", "lat"]].notna().all(axis=1).to_numpy()
    if not has_position.any():
        return
    sites = locations.loc[has_position, ["lon", "lat"]].astype(float)
    cells = repository.locations
    cell_rows = repository.segments["cell_row"].to_numpy()
    mean_lat = cells["lat"].mean()
    cells_km = project_to_km(cells[["lon", "lat"]].to_numpy(), mean_lat)
    positions, position_indices = np.unique(sites.to_numpy(), axis=0, return_inverse=True)
    _, nearest = scipy.spatial.KDTree(project_to_km(positions, mean_lat)).query(
        cells_km, distance_upper_bound=SUPPLY_RADIUS_KM
    )
    matches = np.full(len(locations), -1)
    matches[has_position] = position_indices
    yield nearest[cell_rows], matches.copy()
    matches[has_position] = find_cell_rows(sites, cells, repository.footprints)
    yield cell_rows, matches


def _iter_matches(repository: StormRepository, locations: pd.DataFrame) -> Iterator[Match]:
    """Yield each way to find the locations' segments, in descending priority."""
    segments = repository.segments
    yield np.zeros(len(segments), np.intp), np.where(locations["covers_territory"], 0, -1)
    for keys in NAME_KEYS:
        if keys == NAME_KEYS[1]:
            yield from _match_positions(repository, locations)
        if set(keys) <= set(segments) and locations[list(keys)].notna().all(axis=1).any():
            yield _match_names(segments, locations, keys)


@dataclass(frozen=True)
class ServiceAreas:
    """Areas can overlap, as a region and its buses do, so they come from several groupings."""

    groupings: list[Areas]
    """The last area of each holds the segments that no series refers to."""
    customers: FloatArray
    """Of each area, in the order of `groupings`, without their last areas."""
    area_indices: dict[str, int]
    """By series id. A series whose location matches no customer is absent."""
    wind_points: FloatArray
    """One `(lon, lat)` for each square of `WIND_GRID_DEG` that has a segment."""
    wind_weights: SparseMatrix
    """The fraction of each area's customers at each of `wind_points`."""

    @classmethod
    def from_locations(cls, repository: StormRepository, locations: pd.DataFrame) -> Self | None:
        """Return None if no row of `locations` matches a customer.

        `locations` is indexed by series id, and has `LOCATION_COLUMNS` and `covers_territory`.
        """
        customers = repository.segments["customers"].to_numpy(np.float64)
        groupings: list[Areas] = []
        area_indices: dict[str, int] = {}
        for labels, matches in _iter_matches(repository, locations):
            is_new = ~locations.index.isin(list(area_indices)) & (matches >= 0)
            is_new &= np.isin(matches, labels[customers > 0])
            if not is_new.any():
                continue
            used_labels, indices = np.unique(matches[is_new], return_inverse=True)
            offset = sum(len(grouping.names) - 1 for grouping in groupings)
            area_indices.update(zip(locations.index[is_new], offset + indices, strict=True))
            area_count = len(used_labels) + 1
            segment_areas = pd.Index(used_labels).get_indexer(pd.Index(labels)) % area_count
            groupings.append(Areas("cell", pd.RangeIndex(area_count).astype("str"), segment_areas))
        if not groupings:
            return None

        cell_rows = repository.segments["cell_row"].to_numpy()
        positions = repository.locations[["lon", "lat"]].take(cell_rows)
        squares = positions.groupby([positions[name] // WIND_GRID_DEG for name in ("lon", "lat")])
        square_indices = squares.ngroup().to_numpy()
        blocks = [
            scipy.sparse.csr_array(
                (customers, (grouping.indices, square_indices)),
                shape=(len(grouping.names), squares.ngroups),
            )[:-1]
            for grouping in groupings
        ]
        weights = scipy.sparse.vstack(blocks, format="csr")
        totals = weights.sum(axis=1)
        weights = scipy.sparse.csr_array(weights / totals[:, None])
        return cls(groupings, totals, area_indices, squares.mean().to_numpy(), weights)

    def compute_rates(self, count_by_area: Callable[[Areas], FloatArray]) -> FloatArray:
        """Convert customers out to outage rates. Both have the shape (..., areas, times)."""
        counts = [count_by_area(grouping)[..., :-1, :] for grouping in self.groupings]
        rates: FloatArray = np.concatenate(counts, axis=-2) / self.customers[:, None]
        return rates.clip(0, 1)
