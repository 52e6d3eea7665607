"""A storm's weather at each cell, from a table whose rows are the nodes of a regular grid."""

from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.geo.footprints import NO_CELL
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.grids.geometry import Grid, GridSampler
from app.ingest.grids.weather import create_outside_error
from app.ingest.parsed_table import ParsedTable
from app.ingest.units import SPEED
from app.tasks.storms.columns import GUST, MAX_WIND_MS, WEATHER_NAMES, WIND
from app.tasks.storms.importers.grid_bulletin import DIRECTION, check_coverage
from app.tasks.storms.importers.step_reduction import (
    DECIMALS,
    find_peak,
    find_times,
    reduce_point_rows,
    summarize_wind,
)
from app.tasks.storms.repository import StormRepository

COMPONENT_COLUMNS = tuple(
    ColumnSpec(f"{axis}_wind_ms", label, aliases, SPEED, -MAX_WIND_MS, MAX_WIND_MS)
    for axis, label, aliases in (
        ("u", LazyText("Eastward wind"), "u10 10u ugrd u 纬向风"),
        ("v", LazyText("Northward wind"), "v10 10v vgrd v 经向风"),
    )
)
MAX_STEP_DEG = 2.5
MAX_STEP_RATIO = 1.3
"""Rounded coordinates make the steps of a regular grid unequal."""
MIN_FILLED_RATIO = 0.6
"""A grid may omit its nodes at sea."""
MIN_MATCHED_RATIO = 0.9


def derive_wind_from_components(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace the `COMPONENT_COLUMNS` with a speed and a direction, unless `frame` has those."""
    names = [column.name for column in COMPONENT_COLUMNS]
    if set(names) <= set(frame) and WIND.name not in frame:
        u, v = (frame[name].to_numpy() for name in names)
        angles = np.arctan2(u, v)
        direction = np.degrees(angles).round() + 180
        frame = frame.assign(**{WIND.name: np.hypot(u, v).round(DECIMALS)})
        frame[DIRECTION] = frame.get(DIRECTION, direction % 360)
    return frame.drop(columns=names, errors="ignore")


def find_grid(frame: pd.DataFrame, repository: StormRepository) -> Grid | None:
    """Return the regular grid that the rows form, unless each cell already has a row."""
    points = frame[["lon", "lat"]].drop_duplicates()
    if not (points["lon"].between(-180, 360) & points["lat"].between(-90, 90)).all():
        return None
    x = np.unique(points["lon"])
    y = np.unique(points["lat"])
    if not (_is_regular(x) and _is_regular(y)) or len(points) < MIN_FILLED_RATIO * len(x) * len(y):
        return None
    grid = Grid(x, y)
    lon, lat = points.to_numpy().T
    if x[-1] > 180:
        return grid
    cell_rows = repository.footprints.locate(lon, lat)
    if (cell_rows == NO_CELL).any():
        is_swapped = (repository.footprints.locate(lat, lon) != NO_CELL).mean() > 0.5
        return None if is_swapped else grid
    centers = repository.locations[["lon", "lat"]].drop_duplicates()
    is_inside = centers["lon"].between(x[0], x[-1]) & centers["lat"].between(y[0], y[-1])
    return grid if len(np.unique(cell_rows)) < MIN_MATCHED_RATIO * is_inside.sum() else None


def _is_regular(axis: FloatArray) -> bool:
    steps = np.diff(axis)
    return bool(len(steps) and steps.max() <= min(MAX_STEP_DEG, MAX_STEP_RATIO * steps.min()))


def interpolate_grid_rows(
    table: ParsedTable, grid: Grid, cells: pd.DataFrame, value_columns: list[str]
) -> tuple[pd.DataFrame, list[LazyText]]:
    """Return `value_columns` with one row per storm and cell, and notes for the report.

    A cell is labeled with the row of the file that has its storm's strongest wind.
    """
    lon = cells["lon"].to_numpy()
    lat = cells["lat"].to_numpy()
    sampler = GridSampler(grid, lon, lat)
    if not sampler.node_count:
        raise create_outside_error(table.file_name, lon, lat)
    frame = table.frame
    # Only the nodes around the cells are reduced.
    node_indices = sampler.find_nodes(
        grid.y.searchsorted(frame["lat"]), grid.x.searchsorted(frame["lon"])
    )
    table = replace(table, frame=frame[node_indices >= 0])
    key = ["storm", "lon", "lat"]
    rows = reduce_point_rows(table, key, value_columns)
    times = find_times(table, table.frame[[*key, *value_columns]], key)
    nodes = pd.Series(node_indices, frame.index)
    results = []
    notes = []
    for name, storm_rows in rows.groupby("storm", sort=False):
        values = storm_rows.drop(columns=key).set_axis(nodes[storm_rows.index])
        values = values.reindex(range(sampler.node_count))
        columns = {str(column): _interpolate(sampler, values[column]) for column in values}
        if times is not None:
            steps = table.frame[table.frame["storm"] == name].assign(step=times, node=nodes)
            winds = _reduce_winds(sampler, steps)
            # The file's own hours above a limit stand.
            kept_names = set(value_columns) - {WIND.name, GUST.name}
            columns |= {column: winds[column] for column in winds.keys() - kept_names}
        weather = pd.DataFrame(columns).round(DECIMALS)
        has_weather = weather.filter(WEATHER_NAMES).notna().any(axis="columns")
        notes += check_coverage(table, has_weather)
        weather = weather.assign(storm=name, cell_id=cells["cell_id"].array)[has_weather]
        peak_row = storm_rows.filter(WEATHER_NAMES).iloc[:, 0].fillna(0).idxmax()
        results.append(weather.set_axis(pd.Index([peak_row]).repeat(len(weather))))
    if not results:
        raise create_outside_error(table.file_name, lon, lat)
    text = LazyText(
        "A regular grid of {columns:,} by {rows:,} points was interpolated to the cells.",
        columns=len(grid.x),
        rows=len(grid.y),
    )
    return pd.concat(results), [text, *notes]


def _reduce_winds(sampler: GridSampler, rows: pd.DataFrame) -> dict[str, FloatArray]:
    """Interpolate each `step` before it is reduced, as for GRIB2. `rows` also has a `node`."""
    columns: dict[str, FloatArray] = {}
    for name in rows.filter([WIND.name, GUST.name]).dropna(axis="columns", how="all").columns:
        speeds = rows.groupby(["step", "node"])[name].max().unstack()
        steps = map(
            sampler.interpolate, speeds.reindex(columns=range(sampler.node_count)).to_numpy()
        )
        if name == WIND.name:
            columns |= summarize_wind(speeds.index.to_numpy(), steps)
        else:
            columns[GUST.name] = find_peak(steps)
    return columns


def _interpolate(sampler: GridSampler, column: pd.Series[float]) -> FloatArray:
    values = column.to_numpy()
    if not str(column.name).endswith("_deg"):
        return sampler.interpolate(values)
    angles = np.radians(values)
    east = sampler.interpolate(np.sin(angles))
    north = sampler.interpolate(np.cos(angles))
    angles = np.arctan2(east, north)
    return np.asarray(np.degrees(angles).round() % 360)
