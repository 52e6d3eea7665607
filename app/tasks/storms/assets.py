"""A storm's impact on critical sites and wind farms."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.cyclone.field import compute_wind_speeds
from app.cyclone.track import STEP_HOURS, Track
from app.geo.footprints import Footprints
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository
from app.timeseries.wind_constants import DEFAULT_CUT_OUT_MS, FARMS_PARTITION_TYPE

HUB_HEIGHT_FACTOR = (100 / 10) ** 0.11
"""The ratio of wind at 100 m to wind at 10 m, by the standard offshore power law."""
MAX_SNAP_DISTANCE_DEG = 0.03
"""A site outside every cell is assigned to the nearest cell center within this distance."""
SITE_FORECAST_COLUMNS = ["cell_id", "share", "chance_severe", "rank", "gale_from", "safe_from"]


def find_cell_rows(
    sites: pd.DataFrame, cells: pd.DataFrame, footprints: Footprints
) -> NDArray[np.intp]:
    """Return the row of the cell whose forecast applies to each site, or -1 if there is none."""
    lon = sites["lon"].to_numpy()
    lat = sites["lat"].to_numpy()
    nearest_rows = footprints.find_nearest(lon, lat)
    enclosing_rows = footprints.locate(lon, lat)
    distance_deg = np.hypot(
        cells["lon"].to_numpy()[nearest_rows] - lon, cells["lat"].to_numpy()[nearest_rows] - lat
    )
    should_snap = (enclosing_rows < 0) & (distance_deg < MAX_SNAP_DISTANCE_DEG)
    rows = np.where(should_snap, nearest_rows, enclosing_rows)
    # A cell without customers has an outage rate of zero by definition, which does not apply to a
    # site in it. Use the nearest populated cell instead.
    is_empty = cells["customers"].reindex(rows).to_numpy() == 0
    if is_empty.any() and len(populated := cells[cells["customers"] > 0]):
        populated_footprints = Footprints(populated["lon"].to_numpy(), populated["lat"].to_numpy())
        rows[is_empty] = populated.index[
            populated_footprints.find_nearest(lon[is_empty], lat[is_empty])
        ]
    return rows


def rank_sites(sites: pd.DataFrame, cells: pd.DataFrame, footprints: Footprints) -> pd.DataFrame:
    """Join each site to its row of the forecast table `cells`, the highest risk first.

    A site's outage probability is taken to be its cell's outage rate.
    """
    if sites.empty:
        return sites
    rows = find_cell_rows(sites, cells, footprints)
    forecasts = cells.filter(SITE_FORECAST_COLUMNS).reindex(rows).set_axis(sites.index)
    table = sites.join(forecasts).assign(cell_row=rows)
    sort_column = "rank" if "rank" in table else "share"
    return table.sort_values(
        sort_column, ascending=sort_column == "rank", kind="stable", ignore_index=True
    )


def rank_wind_farms(snapshot: Snapshot, track: Track) -> pd.DataFrame:
    """Return the farms that have a position, in descending order of hours above cut-out speed."""
    repository = SeriesRepository(snapshot)
    attributes = ["lon", "lat", "capacity_kw", "cut_out_ms"]
    farms = repository.read_attributes(
        FARMS_PARTITION_TYPE, repository.list_series_ids(FARMS_PARTITION_TYPE), attributes
    )
    farms = farms.dropna(subset=["lon", "lat"])
    if farms.empty:
        return pd.DataFrame()
    surface_wind = compute_wind_speeds(track, farms["lon"].to_numpy(), farms["lat"].to_numpy())
    hub_wind = HUB_HEIGHT_FACTOR * surface_wind
    is_above_cut_out = hub_wind > farms["cut_out_ms"].fillna(DEFAULT_CUT_OUT_MS).to_numpy()
    cut_out_times = pd.Series(np.unique(track.time)[is_above_cut_out.argmax(axis=0)], farms.index)
    farms = farms.assign(
        hub_wind_ms=hub_wind.max(axis=0).astype(float).round(1),
        hours_above_cut_out=is_above_cut_out.sum(axis=0) * STEP_HOURS,
        stops_at=cut_out_times.where(np.asarray(is_above_cut_out.any(axis=0))),
    )
    farms = farms.reset_index(names="series_id")
    return farms.sort_values(
        ["hours_above_cut_out", "hub_wind_ms"], ascending=False, ignore_index=True
    )
