"""Converts a stored forecast or backtest to the table that is exported."""

import pandas as pd

from app.core.parameters import AreaLevel
from app.services.task import TableLayout
from app.tasks.outage import districts
from app.tasks.outage.area_intervals import AreaIntervals
from app.tasks.outage.area_table import AreaForecast
from app.tasks.storms.cell_repository import align_to_cells, find_indices
from app.tasks.storms.columns import LOCATION_COLUMNS, get_column_names
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels

type IntervalsByStorm = dict[str, tuple[int | None, int | None]]
"""The `(low, high)` of each storm's total."""


def _join_locations(repository: StormRepository, table: pd.DataFrame) -> pd.DataFrame:
    columns = ["cell_id", *get_column_names(*LOCATION_COLUMNS), "lon", "lat"]
    return table.join(align_to_cells(repository.cells.filter(columns), table["cell_id"]))


def export_layout(
    repository: StormRepository, table: pd.DataFrame, layout: TableLayout
) -> pd.DataFrame:
    """Convert a stored `table` to `layout`. `repository` has the data of its run."""
    if layout in ("locations", "districts"):
        table = _join_locations(repository, table)
    if layout == "districts":
        return districts.build_export_table(table)
    return table.drop(columns=list(districts.INTERVAL_COLUMNS), errors="ignore")


def export_level(
    repository: StormRepository,
    table: pd.DataFrame,
    level: AreaLevel,
    total_intervals: IntervalsByStorm,
) -> pd.DataFrame:
    """Return one row per storm of `table` and area of `level`, with `lon` and `lat`."""
    intervals = AreaIntervals.read(table)
    response_levels = ResponseLevels.from_territory(repository.snapshot.territory)
    cell_rows = find_indices(table["cell_id"], repository.cells["cell_id"])
    table = _join_locations(repository, table).set_axis(cell_rows)
    tables = []
    for storm, cells in table.groupby("storm", sort=False):
        forecast = AreaForecast(cells, repository.segments, intervals, total_intervals[str(storm)])
        tables.append(forecast.build_export_table(level, response_levels))
    return pd.concat(tables, ignore_index=True)
