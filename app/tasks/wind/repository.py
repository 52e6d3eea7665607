"""The wind task's partition types, and the loading of farms from stored partitions."""

from app.tasks.series.dataset import TRAINING_WINDOW_DAYS
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.spans import Window
from app.tasks.wind.farm import Farm
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE

# Partition types, as stored in the database.
READINGS = "wind readings"
EXTERNAL_FORECASTS = "wind forecasts"

FORECAST_WINDOW_DAYS = 14
"""Features compare external forecasts with the readings of the last week."""


def _find_forecast_windows(repository: SeriesRepository, day_count: int) -> dict[str, Window]:
    """Return windows that include each farm's latest readings, and its latest forecasts."""
    windows = repository.find_windows(day_count, EXTERNAL_FORECASTS)
    for series_id, window in repository.find_windows(day_count, READINGS).items():
        if series_id in windows and window.first_day < windows[series_id].first_day:
            windows[series_id] = window
    return windows


def load_farms(repository: SeriesRepository, window_days: int | None = None) -> list[Farm]:
    """Load the farms that have enough readings to be forecast, each for its last `window_days`."""
    reading_windows = {}
    forecast_windows = {}
    if window_days:
        reading_windows = repository.find_windows(window_days, READINGS)
        day_count = window_days if window_days >= TRAINING_WINDOW_DAYS else FORECAST_WINDOW_DAYS
        forecast_windows = _find_forecast_windows(repository, day_count)
    readings = repository.restrict_to_windows(reading_windows).read_arrays_by_series(READINGS)
    rows = repository.restrict_to_windows(forecast_windows).read_imported_rows(EXTERNAL_FORECASTS)
    forecasts = dict(list(rows.groupby("series_id")))
    attributes = repository.read_attributes(
        FARMS_PARTITION_TYPE, list(readings), ["capacity_kw", "cut_out_ms"]
    )
    farms = (
        Farm.from_readings(name, arrays, forecasts.get(name), attributes.loc[name])  # type: ignore[arg-type]
        for name, arrays in readings.items()
    )
    return [farm for farm in farms if farm]
