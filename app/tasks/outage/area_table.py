"""A forecast by total, county, district, office, feeder or cell."""

from dataclasses import dataclass

import pandas as pd

from app.core.parameters import AreaLevel
from app.tasks.outage import districts
from app.tasks.outage.area_intervals import AreaIntervals, get_row_level
from app.tasks.outage.level_probabilities import PROBABILITY_COLUMNS, add_response_levels
from app.tasks.storms.areas import TOTAL_NAME, group_segments, require_level, split_cells
from app.tasks.storms.columns import format_district_names, get_district_keys
from app.tasks.storms.response_levels import ResponseLevels

PRORATED_COLUMNS = ["customers", "customers_out", "actual"]
NAME_COLUMNS = ["area", "county", "district", "office", "substation", "feeder"]
"""An area's unique name, followed by the names in the imported files that identify it."""


@dataclass(frozen=True)
class AreaForecast:
    """One storm's forecast, with what is needed to aggregate it to any level."""

    cells: pd.DataFrame
    """The forecast table with each cell's location columns, indexed by `cell_row`."""
    segments: pd.DataFrame
    intervals: AreaIntervals
    total_interval: tuple[int | None, int | None]

    def aggregate(self, level: AreaLevel) -> pd.DataFrame:
        """Return the result of `aggregate_by_district` for `level`, with the column `area`."""
        require_level(self.segments, level)
        if level == get_row_level(self.segments):
            return aggregate_by_location(self.cells, get_district_keys(self.cells))
        cells = self.cells.drop(columns=list(districts.INTERVAL_COLUMNS), errors="ignore")
        if level == "cell":
            return cells.assign(area=cells["cell_id"], worst_row=cells.index)
        if level == "total":
            low, high = self.total_interval
            table = districts.aggregate_by_district(cells.assign(area=TOTAL_NAME), ["area"])
            # As in the summary, the territory's outage rate includes the cells with no forecast.
            share = table["customers_out"] / table["customers"]
            table = table.assign(low=low, high=high, covered=table["customers"], share=share)
            return table.astype({"low": float, "high": float})
        if level == "county":
            table = aggregate_by_location(cells, ["county"])
        else:
            table = self._aggregate_segments(cells, level)
        intervals = self.intervals.get_table(level).reindex(table["area"]).set_axis(table.index)
        return table.drop(columns=intervals.columns).join(intervals)

    def _aggregate_segments(self, cells: pd.DataFrame, level: AreaLevel) -> pd.DataFrame:
        """Aggregate to offices or feeders, which share a cell's counts by their customers."""
        areas = group_segments(self.segments, level)
        parts = split_cells(self.segments, areas)
        parts = parts[parts["cell_row"].isin(cells.index)]
        rows = cells.filter([*PRORATED_COLUMNS, "share", "rank", *districts.AGGREGATIONS])
        rows = rows.loc[parts["cell_row"]].assign(area=areas.names[parts["area_index"]].array)
        for name in rows.filter(PRORATED_COLUMNS).columns:
            rows[name] *= parts["fraction"].to_numpy()
        table = districts.aggregate_by_district(rows, ["area"])
        name_columns = ["substation", "feeder_name"] if level == "feeder" else ["office_name"]
        names = self.segments.filter(name_columns).groupby(areas.indices).first()
        names = names.set_axis(areas.names).rename(columns={f"{level}_name": level})
        return table.join(names, on="area")

    def build_export_table(self, level: AreaLevel, response_levels: ResponseLevels) -> pd.DataFrame:
        """Return the rows of `level`. `lon` and `lat` are those of the worst affected cell."""
        table = add_response_levels(self.aggregate(level), response_levels)
        if level == "cell":
            names = ["area", *table.columns.drop(["storm", "area", "worst_row"])]
            return table[["storm", *names]]
        positions = self.cells.loc[table["worst_row"], ["storm", "lon", "lat"]]
        table = table.join(positions.set_axis(table.index))
        names = [*NAME_COLUMNS, *districts.EXPORT_COLUMNS, "response_level"]
        columns = ["storm", *names, *PROBABILITY_COLUMNS.values(), "lon", "lat"]
        return table.filter(columns).round({"customers": 2, **districts.EXPORT_DECIMALS})


def aggregate_by_location(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the result of `aggregate_by_district`, with `keys` joined in the column `area`."""
    table = districts.aggregate_by_district(cells, keys)
    return table.assign(area=format_district_names(table[keys]))
