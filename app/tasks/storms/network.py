"""A territory's transformers, and the segments into which offices and feeders divide its cells.

A `meters` import stores *supply points*: one row per transformer, cell, office, feeder and
substation. A transformer has several of them only if its meters are in several cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.membership import is_in
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import NETWORK_NAMES, find_network_columns

SUPPLY_POINTS = "supply points"
"""The partition type, as stored in the database."""
MAX_FEEDER_EXTENT_DEG = 0.5
"""A feeder that crosses a county border fits in a square of this width."""


@dataclass(frozen=True)
class Network:
    segments: pd.DataFrame
    """One row per part of a cell that one office and one feeder serve, in the order of the cells.

    `office` and `feeder` are unique in the territory, because an ambiguous name is prefixed with
    its county or substation. `office_name` and `feeder_name` are the names as imported.
    """
    supply_points: pd.DataFrame
    """With `cell_row` and `segment_row`, the positions in the cells and in `segments`."""

    @cached_property
    def transformers(self) -> pd.DataFrame:
        """One row per `transformer_id`: its largest supply point, with the customers of all."""
        points = self.supply_points.dropna(subset="transformer_id")
        if not points["transformer_id"].is_unique:
            customers = points.groupby("transformer_id", sort=False)["customers"]
            points = points.assign(customers=customers.transform("sum")).loc[customers.idxmax()]
        return points.reset_index(drop=True)


def read_supply_points(snapshot: Snapshot) -> pd.DataFrame:
    """Merge the stored supply points. A partition replaces those of its cells and transformers."""
    no_text = pd.Series(dtype="str")
    points = pd.DataFrame({"transformer_id": no_text, "cell_id": no_text, "customers": []})
    for partition in snapshot.list_partitions(SUPPLY_POINTS):
        newer = snapshot.read_frame(partition)
        if len(points):
            is_replaced = is_in(points["cell_id"], newer["cell_id"])
            is_replaced |= is_in(points["transformer_id"], newer["transformer_id"])
            newer = pd.concat([points[~is_replaced], newer], ignore_index=True)
        points = newer
    return points


def read_replaced_transformers(snapshot: Snapshot, transformers: pd.DataFrame) -> pd.DataFrame:
    """Return `transformer_id, cell_id, customers` of the stored ones absent from `transformers`."""
    frames = []
    for partition in snapshot.list_partitions(SUPPLY_POINTS):
        points = snapshot.read_frame(partition)[["transformer_id", "cell_id", "customers"]]
        points = points.dropna(subset="transformer_id")
        frames.append(points[~is_in(points["transformer_id"], transformers["transformer_id"])])
    return pd.concat(frames).drop_duplicates("transformer_id", keep="last", ignore_index=True)


def build_network(cells: pd.DataFrame, supply_points: pd.DataFrame) -> Network:
    """Divide the customers of each of `cells` in proportion to its `supply_points`."""
    cell_table = cells.filter(["cell_id", "customers", "county", "district", "lon", "lat"])
    cell_table = cell_table.assign(**_read_labels(cells), cell_row=np.arange(len(cells)))
    if supply_points.empty:
        no_rows = np.array([], np.intp)
        points = supply_points.assign(cell_row=no_rows, segment_row=no_rows)
        return Network(_make_labels_unique(cell_table).drop(columns=["lon", "lat"]), points)

    points = supply_points.merge(cell_table[["cell_id", "cell_row"]], on="cell_id")
    points = _apply_cell_labels(points, cell_table)
    has_points = np.bincount(points["cell_row"], minlength=len(cells)) > 0
    parts = pd.concat(
        [_split_customers(cell_table, points), cell_table[~has_points]], ignore_index=True
    )
    parts = _make_labels_unique(parts)
    keys = list(parts.filter(["cell_row", "office", "feeder"]))
    segment_rows = parts.groupby(keys, dropna=False).ngroup().to_numpy()
    _, first_rows = np.unique(segment_rows, return_index=True)
    segments = (
        parts.iloc[first_rows]
        .reset_index(drop=True)
        .drop(columns=["lon", "lat", "county"], errors="ignore")
    )
    segments["customers"] = np.bincount(segment_rows, parts["customers"])
    if "county" in cells:  # A segment is in its cell's county, so that districts add up to it.
        segments.insert(2, "county", cells["county"].array.take(segments["cell_row"].to_numpy()))
    return Network(segments, points.assign(segment_row=segment_rows[: len(points)]))


def _read_labels(cells: pd.DataFrame) -> dict[str, pd.Series[str]]:
    """Return the office, feeder and substation columns that `cells` has, as text."""
    labels: dict[str, pd.Series[str]] = {}
    for stored_name, name in find_network_columns(cells.columns).items():
        values = cells[stored_name]
        if pd.api.types.is_numeric_dtype(values):
            values = values.astype("str").str.removesuffix(".0")
        labels[name] = values.fillna(labels[name]) if name in labels else values
    return labels


def _apply_cell_labels(points: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Give a cell's current labels to the points that have the labels it was imported with.

    `is_main` marks the points that the cell took its labels from. A later `cells` file therefore
    renames the cell's main office or feeder, and preserves the others.
    """
    cell_rows = points["cell_row"].to_numpy()
    main_indices = np.flatnonzero(points["is_main"])
    main_index_by_cell = np.full(len(cells), -1)
    main_index_by_cell[cell_rows[main_indices]] = main_indices
    labels = {}
    for name in cells.filter(NETWORK_NAMES).columns:
        values = points.get(name, pd.Series(None, points.index, "str"))
        codes = pd.factorize(values)[0]
        main_indices = main_index_by_cell[cell_rows]
        has_main_label = (main_indices >= 0) & (codes == codes[main_indices])
        cell_values = cells[name].take(cell_rows).set_axis(points.index)
        labels[name] = values.mask(has_main_label & cell_values.notna(), cell_values)
    return points.drop(columns="is_main").assign(**labels)


def _split_customers(cells: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Return each point's row of `cells`, with the point's labels and part of the customers."""
    cell_rows = points["cell_row"].to_numpy()
    parts = cells.iloc[cell_rows].reset_index(drop=True)
    weights = points["customers"].to_numpy()
    # Points without customers get equal parts of any that a later `cells` file gives their cell.
    weights = np.where(np.bincount(cell_rows, weights)[cell_rows] > 0, weights, 1)
    cell_weights = np.bincount(cell_rows, weights)[cell_rows]
    parts["customers"] = parts["customers"].div(cell_weights).mul(weights)
    if "county" in points and "county" in parts:
        parts["county"] = points["county"].fillna(parts["county"])
    return parts.assign(**{name: points[name] for name in NETWORK_NAMES if name in points})


def _make_labels_unique(parts: pd.DataFrame) -> pd.DataFrame:
    """Make `office` and `feeder` unique, and keep the imported names in two more columns."""
    counties = parts.get("county")
    if "office" in parts:
        offices = parts["office"]
        parts = parts.assign(office=_add_parent_prefix(offices, counties), office_name=offices)
    if "feeder" in parts:
        feeders = _add_parent_prefix(parts["feeder"], parts.get("substation"))
        if counties is not None and "substation" in parts:
            # Nearby parts with the same name and substation are one feeder across a county border.
            groups = parts.groupby(feeders, sort=False)
            positions = groups[["lon", "lat"]]
            extent_deg = (positions.max() - positions.min()).max(axis=1)
            has_substation = groups["substation"].count() > 0
            is_local = has_substation & (extent_deg <= MAX_FEEDER_EXTENT_DEG)
            counties = counties.mask(is_in(feeders, is_local.index[is_local].to_series()))
        parts = parts.assign(
            feeder=_add_parent_prefix(feeders, counties), feeder_name=parts["feeder"]
        )
    return parts


def _add_parent_prefix(names: pd.Series[str], parents: pd.Series[str] | None) -> pd.Series[str]:
    """Prefix with its parent each of `names` that occurs under several `parents`."""
    if parents is None:
        return names
    is_ambiguous = (parents.groupby(names, sort=False).transform("nunique") > 1) & parents.notna()
    return names.mask(is_ambiguous, parents + " " + names) if is_ambiguous.any() else names
