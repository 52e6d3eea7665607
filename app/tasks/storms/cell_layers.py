"""The terrain, lines and cell outlines of a territory, and the attributes that they give cells.

Terrain and lines are stored without reference to any cell, so the order of imports is irrelevant.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from app.core.types import GeometryArray
from app.db.tables import DataPartition
from app.geo.elevation import ElevationModel, ElevationTile
from app.geo.footprints import Footprints
from app.geo.lines import Segments, compute_cell_lengths_km
from app.services.snapshot import Snapshot
from app.tasks.storms.schemas import AttributesMetadata

# Partition types, as stored in the database.
TERRAIN = "terrain"
LINES = "lines"
OUTLINES = "cell outlines"
ATTRIBUTES = "layer attributes"

LENGTH_NAMES = {False: "line_length_km", True: "cable_length_km"}
"""By the value of a line's `is_cable`."""
FEEDER_MARGIN_DEG = 0.05
"""A stored line that is farther than this from a feeder's new lines only shares its name."""
SQUARE_SIZE_DEG = 0.01
"""Lines without a feeder replace those that have their middle in the same square of this size."""


@dataclass(frozen=True)
class CellLayers:
    """Read access to the layers in one snapshot."""

    snapshot: Snapshot

    def list_partitions(self, *partition_types: str) -> list[DataPartition]:
        """Return the partitions of each type, except those that a later one repeats."""
        latest: dict[str, DataPartition] = {}
        for partition_type in partition_types:
            for partition in self.snapshot.list_partitions(partition_type):
                latest.pop(partition.digest, None)
                latest[partition.digest] = partition
        return list(latest.values())

    @cached_property
    def partitions(self) -> list[DataPartition]:
        return self.list_partitions(OUTLINES, TERRAIN, LINES)

    @cached_property
    def types(self) -> list[str]:
        """Those of `TERRAIN` and `LINES` that the territory has."""
        return [name for name in (TERRAIN, LINES) if self.snapshot.list_partitions(name)]

    def read_elevation_model(self) -> ElevationModel | None:
        frames = map(self.snapshot.read_frame, self.list_partitions(TERRAIN))
        tiles = list(map(ElevationTile.from_frame, frames))
        return ElevationModel(tiles) if tiles else None

    def read_lines(self) -> pd.DataFrame:
        """Return `feeder`, `is_cable`, the middle's `lon` and `lat`, and `geometry` as WKB."""
        lines = pd.DataFrame(columns=["feeder", "is_cable", "lon", "lat", "geometry"])
        for partition in self.list_partitions(LINES):
            newer = self.snapshot.read_frame(partition)
            if len(lines):
                newer = pd.concat([lines[~find_replaced_lines(lines, newer)], newer])
            lines = newer.reset_index(drop=True)
        return lines

    def read_outlines(self, cells: pd.DataFrame) -> GeometryArray | None:
        """Return the polygon or None of each of `cells`, unless no cell has a polygon."""
        frames = list(map(self.snapshot.read_frame, self.list_partitions(OUTLINES)))
        if not frames:
            return None
        latest = pd.concat(frames).drop_duplicates("cell_id", keep="last").set_index("cell_id")
        wkb = latest["geometry"].reindex(cells["cell_id"]).astype(object)
        outlines: GeometryArray = shapely.from_wkb(wkb.where(wkb.notna(), None).to_numpy())
        west, south, east, north = shapely.bounds(outlines).T
        # A later file without polygons may have moved a cell.
        outlines[~(cells["lon"].between(west, east) & cells["lat"].between(south, north))] = None
        return None if shapely.is_missing(outlines).all() else outlines

    def find_attributes(self, source_digest: str) -> DataPartition | None:
        """Return the stored result of `compute_attributes` for the inputs with `source_digest`."""
        for partition in self.snapshot.list_partitions(ATTRIBUTES):
            if partition.get_metadata(AttributesMetadata).source_digest == source_digest:
                return partition
        return None

    def compute_attributes(self, layer_type: str, footprints: Footprints) -> pd.DataFrame:
        """Return the attributes by cell, with NaN where a cell has no terrain or no such line."""
        if layer_type == LINES:
            return _measure_lines(self.read_lines(), footprints)
        return (self.read_elevation_model() or ElevationModel([])).summarize_cells(footprints)


def _measure_lines(lines: pd.DataFrame, footprints: Footprints) -> pd.DataFrame:
    lengths = pd.DataFrame(np.nan, range(footprints.cell_count), list(LENGTH_NAMES.values()))
    for is_cable, wkb in lines.groupby("is_cable")["geometry"]:
        segments = Segments.from_lines(shapely.from_wkb(wkb.to_numpy()))
        length_km = compute_cell_lengths_km(segments, footprints).round(3)
        lengths[LENGTH_NAMES[bool(is_cable)]] = np.where(length_km > 0, length_km, np.nan)
    return lengths


def apply_attributes(cells: pd.DataFrame, attributes: pd.DataFrame) -> pd.DataFrame:
    """Return `cells` with the result of `compute_attributes` in place of their own values."""
    has_values = attributes.notna().any(axis=None)
    columns = {}
    for name in attributes.columns:
        values = attributes[name].set_axis(cells.index)
        if name in cells:
            values = values.fillna(cells[name])
        if name in LENGTH_NAMES.values() and has_values:
            values = values.fillna(0)
        if values.notna().any():
            columns[name] = values
    return cells.assign(**columns)


def find_replaced_lines(stored: pd.DataFrame, newer: pd.DataFrame) -> NDArray[np.bool_]:
    """Return a mask of the `stored` lines that the lines of one later file replace.

    A line always replaces one with the same geometry. If the file `replaces`, its lines also
    replace those of the same feeder nearby, but only the types (overhead, cable) that it has.
    """
    is_identical = stored["geometry"].isin(newer["geometry"])
    if not newer["replaces"].any():
        return is_identical.to_numpy()
    is_near = stored["feeder"].notna()
    for name in ("lon", "lat"):
        positions = newer.groupby("feeder")[name]
        minimum = stored["feeder"].map(positions.min()).astype(float) - FEEDER_MARGIN_DEG
        maximum = stored["feeder"].map(positions.max()).astype(float) + FEEDER_MARGIN_DEG
        is_near &= stored[name].between(minimum, maximum)

    def find_squares(lines: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(lines[["lon", "lat"]] // SQUARE_SIZE_DEG)

    is_near |= stored["feeder"].isna() & find_squares(stored).isin(find_squares(newer))
    has_same_type = stored["is_cable"].isin(newer["is_cable"].unique())
    return (is_identical | (is_near & has_same_type)).to_numpy()
