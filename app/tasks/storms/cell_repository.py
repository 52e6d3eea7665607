"""Reads a territory's cells, segments and boundaries from its stored partitions."""

from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from app.core.errors import AppError
from app.core.types import GeometryArray
from app.db.tables import DataPartition
from app.geo.coast import compute_coast_distance_km
from app.geo.footprints import Footprints
from app.geo.outlines import find_enclosing_polygons
from app.i18n import LazyText
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_layers import OUTLINES, CellLayers, apply_attributes
from app.tasks.storms.columns import (
    CELL_ID,
    CUSTOMERS,
    LAT,
    LOCATION_COLUMNS,
    LON,
    find_network_columns,
    get_column_names,
)
from app.tasks.storms.counts.sources import (
    compute_digest,
)
from app.tasks.storms.network import SUPPLY_POINTS, Network, build_network, read_supply_points
from app.tasks.storms.schemas import CellsMetadata

# Partition types, as stored in the database.
CELLS = "cells"
BOUNDARIES = "boundaries"

LOCATION_NAMES = (*get_column_names(CELL_ID, LON, LAT, CUSTOMERS, *LOCATION_COLUMNS), "area_km2")


def find_indices(ids: pd.Series[str], reference_ids: pd.Series[str]) -> NDArray[np.intp]:
    """Return the position of each of `ids` in `reference_ids`, or -1 if it is absent."""
    indices = pc.index_in(pa.array(ids), value_set=pa.array(reference_ids))
    return np.asarray(indices.fill_null(-1), dtype=np.intp)


def align_to_cells(frame: pd.DataFrame, cell_ids: pd.Series[str]) -> pd.DataFrame:
    """Return `frame` without `cell_id`, with one row per id in `cell_ids` (NaN if absent)."""
    values = frame.drop(columns="cell_id").reset_index(drop=True)
    if not frame["cell_id"].array.equals(cell_ids.array):
        values = values.reindex(find_indices(cell_ids, frame["cell_id"]))
    return values.set_axis(cell_ids.index)


def _upsert_cells(older: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """Replace rows of `older` by `cell_id`, preserving the columns that `newer` lacks."""
    preserved_columns = [name for name in older.columns if name not in newer]
    newer = newer.join(align_to_cells(older[["cell_id", *preserved_columns]], newer["cell_id"]))
    unchanged_rows = older[find_indices(older["cell_id"], newer["cell_id"]) < 0]
    merged = pd.concat([unchanged_rows, newer], ignore_index=True)
    mixed_type_columns = [
        name for name, dtype in merged.dtypes.items() if pd.api.types.is_object_dtype(dtype)
    ]
    return merged.astype(dict.fromkeys(mixed_type_columns, "str"))


def build_footprints(cells: pd.DataFrame, outlines: GeometryArray | None = None) -> Footprints:
    area_km2 = cells["area_km2"].to_numpy() if "area_km2" in cells else None
    return Footprints(cells["lon"].to_numpy(), cells["lat"].to_numpy(), area_km2, outlines)


@dataclass(frozen=True)
class CellRepository:
    """Read access to the cells in one snapshot."""

    snapshot: Snapshot

    @property
    def has_cells(self) -> bool:
        return bool(self.snapshot.list_partitions(CELLS))

    @cached_property
    def cell_partitions(self) -> list[DataPartition]:
        """The cell partitions, except those that only repeat earlier ones that are still active."""
        partitions: list[DataPartition] = []
        for partition in self.snapshot.list_partitions(CELLS):
            repeated_ids = partition.get_metadata(CellsMetadata).repeated_partition_ids
            if repeated_ids != [previous.id for previous in partitions]:
                partitions.append(partition)
        return partitions

    @cached_property
    def layers(self) -> CellLayers:
        return CellLayers(self.snapshot)

    @cached_property
    def stored_cells(self) -> pd.DataFrame:
        """One row per cell, with `district` filled from the boundaries. Do not modify it."""
        return self._get_shared("stored cells", self._read_cells)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """`stored_cells` with the attributes from terrain, lines and coast. Do not modify it."""
        return self._get_shared("cells", self._derive_cells)

    def compute_layer_digest(self, layer_type: str) -> str:
        partitions = [*self.cell_partitions, *self.layers.list_partitions(OUTLINES, layer_type)]
        return compute_digest([layer_type, *(partition.digest for partition in partitions)])

    def read_layer_attributes(self, layer_type: str) -> pd.DataFrame:
        """Return the result of `CellLayers.compute_attributes`, as stored if it is still valid."""
        digest = self.compute_layer_digest(layer_type)
        if partition := self.layers.find_attributes(digest):
            return self.snapshot.read_frame(partition)
        return self.get_derived(
            digest, lambda: self.layers.compute_attributes(layer_type, self.footprints)
        )

    def _derive_cells(self) -> pd.DataFrame:
        cells = self.stored_cells
        metadata = [partition.get_metadata(CellsMetadata) for partition in self.cell_partitions]
        for layer_type in self.layers.types:
            cells = apply_attributes(cells, self.read_layer_attributes(layer_type))
        if not self.layers.types and not any(entry.derives_coast for entry in metadata):
            return cells
        coast_km = cells.get("coast_km", pd.Series(np.nan, cells.index))
        if coast_km.notna().all():
            return cells
        computed_km = self.get_derived(
            ("coast distances", self.territory_digest),
            lambda: compute_coast_distance_km(*cells[["lon", "lat"]].to_numpy().T).round(1),
        )
        return cells.assign(coast_km=coast_km.fillna(pd.Series(computed_km, cells.index)))

    @cached_property
    def locations(self) -> pd.DataFrame:
        """`cells` without the attributes that only the outage model uses. Do not modify it."""
        stored_names = [name for partition in self.cell_partitions for name in partition.columns]
        names = {*LOCATION_NAMES, *find_network_columns(stored_names)}
        cells = self.snapshot.db.shared_values.get(self._get_shared_key("stored cells"))
        if cells is not None:
            return pd.DataFrame(cells[[name for name in cells if name in names]])
        return self._get_shared("locations", lambda: self._read_cells(names))

    def _get_shared_key(self, name: str) -> Hashable:
        return name, self.snapshot.territory.id, self.territory_digest

    def _get_shared[Value](self, name: str, build: Callable[[], Value]) -> Value:
        """Return the result of `build`, or that of another repository with the same territory."""
        values = self.snapshot.db.shared_values
        key = self._get_shared_key(name)
        value: Value | None = values.get(key)
        if value is None:
            value = build()
            values[key] = value
        return value

    def _read_cells(self, column_names: Container[str] | None = None) -> pd.DataFrame:
        if not self.has_cells:
            text = LazyText("This territory has no cells yet. Import them first.")
            raise AppError("no_cells", text)
        cells = self.read_latest_rows(self.cell_partitions, column_names)
        if self.boundaries.empty:
            return cells
        districts = cells.get("district", pd.Series(None, cells.index, "str"))
        unassigned = cells[districts.isna()]
        polygon_indices = find_enclosing_polygons(
            self.boundaries["geometry"].to_numpy(), unassigned["lon"], unassigned["lat"]
        )
        enclosing_districts = self.boundaries["district"].reindex(polygon_indices)
        return cells.assign(
            district=districts.fillna(enclosing_districts.set_axis(unassigned.index))
        )

    @cached_property
    def network(self) -> Network:
        cells = self.locations
        return self._get_shared(
            "network", lambda: build_network(cells, read_supply_points(self.snapshot))
        )

    @property
    def segments(self) -> pd.DataFrame:
        """One row per part of a cell that one office and one feeder serve.

        `cell_row` is the position in `cells`. A cell's segments add up to its `customers`.
        """
        return self.network.segments

    @property
    def territory_partitions(self) -> list[DataPartition]:
        """The partitions from which `cells` and `segments` can be rebuilt."""
        layer_digests = map(self.compute_layer_digest, self.layers.types)
        return [
            *self.cell_partitions,
            *self.snapshot.list_partitions(BOUNDARIES),
            *self.snapshot.list_partitions(SUPPLY_POINTS),
            *self.layers.partitions,
            *filter(None, map(self.layers.find_attributes, layer_digests)),
        ]

    @cached_property
    def territory_digest(self) -> str:
        return compute_digest(partition.digest for partition in self.territory_partitions)

    def get_derived[Value](self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return the shared, cached result of `build`, which the caller must not modify.

        `key` must contain a digest of every partition that `build` reads.
        """
        return self.snapshot.db.derived_values.get((self.snapshot.territory.id, key), build)

    @cached_property
    def boundaries(self) -> pd.DataFrame:
        """`district` and `geometry`, with one row per polygon or multipolygon."""
        table = self.read_latest_by_name(BOUNDARIES, "district")
        return table.assign(geometry=shapely.from_wkt(table["geometry"])) if len(table) else table

    @cached_property
    def footprints(self) -> Footprints:
        return build_footprints(self.locations, self.layers.read_outlines(self.locations))

    def read_latest_by_name(self, partition_type: str, name_column: str) -> pd.DataFrame:
        """Merge the partitions of a type. Each replaces all earlier rows with the same names."""
        table = pd.DataFrame(columns=[name_column])
        for partition in self.snapshot.list_partitions(partition_type):
            newer = self.snapshot.read_frame(partition)
            older = table[~table[name_column].isin(newer[name_column])]
            table = pd.concat([older, newer], ignore_index=True) if len(older) else newer
        return table

    def read_latest_rows(
        self, partitions: Sequence[DataPartition], column_names: Container[str] | None = None
    ) -> pd.DataFrame:
        """Merge `partitions`, oldest first, into the latest row for each `cell_id`."""

        def read_partition(partition: DataPartition) -> pd.DataFrame:
            if column_names is None:
                return self.snapshot.read_frame(partition)
            columns = [name for name in partition.columns if name in column_names]
            return self.snapshot.read_frame(partition, columns=columns)

        return reduce(_upsert_cells, map(read_partition, partitions))
