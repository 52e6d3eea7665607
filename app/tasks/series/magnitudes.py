"""The scale of imported readings, for detecting a wrong unit."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.rows import slice_series
from app.timeseries.day_arrays import to_day_range

MAGNITUDE_QUANTILE = 0.9
REFERENCE_DAYS = 7
MIN_LONG_SERIES_ROWS = 2000
MAX_POWER_MW = 2_000_000
"""Above the peak load of the largest national grid."""


def _select_quantile(values: FloatArray) -> float:
    """Partition `values` in place. NumPy vectorizes one pivot, but not those of `np.quantile`."""
    index, fraction = divmod(MAGNITUDE_QUANTILE * (len(values) - 1), 1)
    values.partition(int(index))
    lower = values[int(index)]
    upper = values[int(index) + 1 :].min() if fraction else lower
    return float(lower + fraction * (upper - lower))


def compute_magnitudes(frame: pd.DataFrame, value_name: str) -> pd.Series[float]:
    """Return the `MAGNITUDE_QUANTILE` of the absolute values of a sorted `frame`, by series id."""
    series_rows = slice_series(frame)
    values = np.abs(frame[value_name].to_numpy())
    if len(frame) > MIN_LONG_SERIES_ROWS * len(series_rows) and not np.isnan(values).any():
        quantiles = [_select_quantile(values[rows]) for rows in series_rows.values()]
        return pd.Series(quantiles, list(series_rows), float)
    groups = frame[value_name].abs().groupby(frame["series_id"], observed=True)
    return groups.quantile(MAGNITUDE_QUANTILE).rename(index=str)


def read_lowest_daily_magnitudes(
    snapshot: Snapshot,
    partition_type: str,
    value_name: str,
    time_range: tuple[pd.Timestamp, pd.Timestamp],
    hours: Collection[int],
) -> pd.Series[float]:
    """Return each series' lowest nonzero daily magnitude within `REFERENCE_DAYS` of a file.

    Only the `hours` of the day that the file has are compared, because solar generation can bring a
    bus close to zero at noon. To bound memory, only the end of a long `time_range` is used.
    """
    margin = pd.Timedelta(days=REFERENCE_DAYS)
    first_time, last_time = time_range
    start = max(first_time, last_time - margin) - margin
    end = last_time + margin
    days = to_day_range(start, end)
    rows = (
        SeriesRepository(snapshot).restrict_to_days(partition_type, days).read_rows(partition_type)
    )
    if rows.empty:
        return pd.Series(dtype=float)
    rows = rows[rows["time"].between(start, end)]
    rows = rows[rows["time"].dt.hour.isin(list(hours))]
    keys = [rows["series_id"].astype("str"), rows["time"].dt.normalize()]
    daily = rows[value_name].abs().groupby(keys).quantile(MAGNITUDE_QUANTILE)
    return pd.Series(daily[daily > 0].groupby(level=0).min())


def compute_median_ratio(magnitudes: pd.Series[float], references: pd.Series[float]) -> float:
    """Return the median ratio over the series that are nonzero in both, or 1 if there is none."""
    ratios = (magnitudes / references).replace([0, np.inf], np.nan).dropna()
    return float(ratios.median()) if len(ratios) else 1


def confirm_impossible_power(
    table: ParsedTable, column: ColumnSpec, snapshot: Snapshot, partition_types: Sequence[str]
) -> None:
    """Prompt if a series with no readings in `partition_types` exceeds `MAX_POWER_MW`.

    A stored series has a scale, by which a wrong unit or a spike is detected.
    """
    megawatt = column.find_unit("MW")
    assert megawatt, f"{column.name} is a power"
    limit = megawatt.to_canonical(np.array([MAX_POWER_MW], float))[0]
    rows = table.frame[table.frame[column.name].abs() > limit]
    if len(rows):
        stored_ids = SeriesRepository(snapshot).list_series_ids(*partition_types)
        rows = rows[~rows["series_id"].isin(stored_ids)]
    if len(rows):
        text = LazyText(
            "{value:,.6g} {unit} is more than any grid carries (rows like this: {rows:,}). "
            "Check the value and the column's unit.",
            value=rows[column.name].iloc[0],
            unit=column.units[0].label,
            rows=len(rows),
        )
        text = table.prefix_location(text, rows.index[0], column.name)
        table.prompts.confirm("impossible_power", text)
