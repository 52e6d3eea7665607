"""The wind of a storm's weather by time and position, which load and wind forecasts follow.

The rows have `time`, `lon`, `lat` and `wind_ms`, with one position in each square of a grid.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from app.core.types import IntArray
from app.cyclone.profile import GUST_FACTOR, LAND_FACTOR
from app.cyclone.track import wrap_longitude
from app.i18n import LazyText
from app.ingest.columns import TimePart
from app.ingest.grids.fields import SURFACE_WIND_HEIGHT_M, Variable
from app.ingest.grids.point_series import to_local_times
from app.ingest.grids.weather import GridWeather
from app.ingest.long_table import combine_time_fields, parse_time_parts
from app.ingest.parsed_table import ParsedTable
from app.ingest.row_labels import SAMPLE_SIZE, LabelRole, classify_label
from app.ingest.time_headers import find_named_part
from app.ingest.times import AmbiguousDateError, TimeConvention, convert_times, infer_date_order
from app.ingest.zones import find_zones
from app.services.file_type import ImportPlan
from app.tasks.storms.cell_repository import find_indices
from app.tasks.storms.columns import CELL_COLUMNS, GUST, STORM_COLUMNS, WIND, get_column_names
from app.tasks.storms.effect.service_areas import WIND_GRID_DEG
from app.tasks.storms.repository import StormRepository

TRACK_WIND_RATIOS = {GUST.name: GUST_FACTOR, WIND.name: LAND_FACTOR}
"""Each column over a track's 10-minute mean wind at sea, in order of preference."""
KNOWN_NAMES = list(get_column_names(*STORM_COLUMNS, *CELL_COLUMNS))
MAX_ROW_COUNT = 1_000_000
MARGIN_DEG = 1.5
"""A table's points that are farther than this outside the cells' bounds are omitted."""


def _find_squares(positions: pd.DataFrame, step_count: int) -> IntArray:
    """Return each position's square. The squares grow until `MAX_ROW_COUNT` rows suffice."""
    size_deg = WIND_GRID_DEG
    while True:
        columns, rows = np.floor(positions[["lon", "lat"]].to_numpy() / size_deg).T
        numbers, squares = pd.factorize(columns * 10_000 + rows)
        if len(squares) * step_count <= MAX_ROW_COUNT or len(squares) <= 4:
            return np.asarray(numbers, np.int64)
        size_deg *= 2


def read_grid_steps(
    members: Sequence[GridWeather], cells: pd.DataFrame, timezone: str
) -> pd.DataFrame | None:
    """Return the mean wind of `members`, which were read at `cells`, at one cell of each square."""
    winds = filter(None, (member.get_wind(SURFACE_WIND_HEIGHT_M) for member in members))
    gusts = filter(None, (member.get_series(Variable.GUST) for member in members))
    candidates = {GUST.name: list(gusts), WIND.name: [wind.speed for wind in winds]}
    name = next((name for name, items in candidates.items() if items), None)
    if name is None:
        return None
    all_series = candidates[name]
    nodes = pd.concat([pd.DataFrame(series.values, series.times) for series in all_series])
    nodes = nodes.groupby(level=0).mean()
    _, cell_rows = np.unique(_find_squares(cells, len(nodes)), return_index=True)
    sampler = all_series[0].sampler.select_points(cell_rows)
    speeds_ms = np.concatenate(list(map(sampler.interpolate, nodes.to_numpy())))
    times = pd.DataFrame({"time": to_local_times(nodes.index.to_numpy(), timezone)})
    steps = times.merge(cells[["lon", "lat"]].take(cell_rows), "cross")
    return steps.assign(wind_ms=speeds_ms / TRACK_WIND_RATIOS[name]).dropna()


def _parse_row_times(columns: pd.DataFrame, timezone: str) -> pd.DatetimeIndex | None:
    """Return the local time that the time `columns` give each row, or None if one has none."""
    parts: dict[TimePart, pa.ChunkedArray] = {}
    for header in columns.columns:
        part = find_named_part(header, allows_other_words=True)
        if part not in ("year", "month", "day", "hour", "minute"):
            part = "clock" if parts.keys() & {"date", "year"} else "date"
        texts = columns[header].astype("str").fillna("").str.removesuffix(".0")
        parts.setdefault(part, pa.chunked_array([pa.array(texts, pa.string())]))
    column = combine_time_fields(parse_time_parts(parts))
    zone = next(iter(find_zones(" ".join(columns.columns), timezone)), timezone)
    try:
        convention = TimeConvention(zone=zone, date_order=infer_date_order(column.written))
    except AmbiguousDateError:
        return None
    times = pd.DatetimeIndex(convert_times(column.written, convention, timezone).times)
    return None if times.hasnans else times[column.codes]


def read_table_steps(
    plan: ImportPlan, table: ParsedTable, storm_name: str, repository: StormRepository
) -> pd.DataFrame | None:
    """Return the wind of the storm's rows by time, if they list times. `plan` gets any note."""
    frame = table.frame
    other_columns = frame.drop(columns=KNOWN_NAMES, errors="ignore")
    time_columns = [
        values
        for columns in (other_columns, table.labels)
        for header, values in columns.items()
        if classify_label(str(header), values.head(SAMPLE_SIZE)) is LabelRole.TIME
    ]
    if not time_columns or not repository.has_cells:
        return None
    key = ["cell_id"] if "cell_id" in frame else ["lon", "lat"]
    rows = frame[frame["storm"] == storm_name].filter([*key, *TRACK_WIND_RATIOS])
    names = [name for name in TRACK_WIND_RATIOS if name in rows and rows[name].notna().any()]
    if not names or not rows.duplicated(key).any():
        return None
    timezone = repository.snapshot.territory.timezone
    columns = pd.concat(time_columns, axis=1).reindex(rows.index)
    # A column with one value may be part of the time, or another date such as the storm's start.
    varying_columns = columns.loc[:, columns.nunique() > 1]
    if varying_columns.empty:
        return None
    times = _parse_row_times(varying_columns, timezone)
    if times is None:
        times = _parse_row_times(columns, timezone)
    if times is None:
        text = LazyText(
            "{storm}: load and wind forecasts do not follow this weather, because not every row "
            "has a time such as 2024-09-06 08:00.",
            storm=storm_name,
        )
        plan.notes.append(text)
        return None
    speeds_ms = (rows[names] / [TRACK_WIND_RATIOS[name] for name in names]).bfill(axis=1)
    cells = repository.locations
    if "cell_id" in rows:
        cell_rows = find_indices(rows["cell_id"], cells["cell_id"])
        rows = cells.reset_index(drop=True).reindex(cell_rows)
    steps = rows[["lon", "lat"]].assign(time=times, wind_ms=speeds_ms[names[0]].to_numpy())
    steps["lon"] = wrap_longitude(steps["lon"])
    for name in ("lon", "lat"):
        bounds = cells[name].min() - MARGIN_DEG, cells[name].max() + MARGIN_DEG
        steps = steps[steps[name].between(*bounds)]
    steps = steps.dropna()
    squares = steps.groupby(_find_squares(steps, times.nunique()))
    steps[["lon", "lat"]] = squares[["lon", "lat"]].transform("first")
    return steps
