"""Read access to a territory's stored load readings, daily peaks, buses and weather."""

from functools import cached_property

import pandas as pd

from app.services.calendars import CalendarOverrides
from app.tasks.load.feature_groups import list_weather_groups
from app.tasks.series.future_readings import get_last_day
from app.tasks.series.repository import SeriesRepository

# Stored values of `DataPartition.partition_type`.
LOAD_READINGS = "load"
DAILY_PEAKS = "peaks"
BUSES = "buses"
DAILY_WEATHER = "daily weather"
HOURLY_WEATHER = "hourly weather"
WEATHER_TYPES = (DAILY_WEATHER, HOURLY_WEATHER)


def get_target_types(*, is_peak_task: bool) -> tuple[str, ...]:
    """Return the partition types that hold the quantity to forecast."""
    return (LOAD_READINGS, DAILY_PEAKS) if is_peak_task else (LOAD_READINGS,)


class LoadRepository(SeriesRepository):
    @cached_property
    def buses(self) -> pd.DataFrame:
        """Each series' name and limits, indexed by series id."""
        series_ids = self.list_series_ids(LOAD_READINGS, DAILY_PEAKS)
        return self.read_attributes(BUSES, series_ids, ["limit_mw", "reverse_limit_mw"])

    @cached_property
    def weather_groups(self) -> list[str]:
        """The feature groups of the stored weather columns."""
        partitions = self.list_partitions(*WEATHER_TYPES)
        columns = {name for partition in partitions for name in partition.columns}
        return list_weather_groups(columns - {"series_id", "time"})

    @property
    def calendar_overrides(self) -> CalendarOverrides:
        """The overrides that the snapshot's run was made with, or else the current ones."""
        if run := self.snapshot.run:
            return CalendarOverrides.model_validate(run.summary.get("calendar", {}))
        return CalendarOverrides.from_territory(self.snapshot.territory)

    def read_last_readings(self) -> pd.DataFrame:
        """Return the last reading of each series that has one in the newest two days of data."""
        newest_day = max(map(get_last_day, self.list_partitions(LOAD_READINGS)), default=0)
        repository = self.restrict_to_days(LOAD_READINGS, range(newest_day - 1, newest_day + 1))
        rows = repository.read_rows(LOAD_READINGS).drop_duplicates("series_id", keep="last")
        dtypes = {"series_id": "str", "time": "datetime64[s]", "load_mw": "float64"}
        return rows.reindex(columns=list(dtypes)).astype(dtypes)
