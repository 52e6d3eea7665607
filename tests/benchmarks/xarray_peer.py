"""Reduce a GRIB2 forecast to a table of cells with xarray and cfgrib, as an analyst would.

PYTHON xarray_peer.py GRIB_PATH CELLS_CSV OUTPUT_PARQUET
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr

MARGIN_DEG = 0.5


def main(grib_path, cells_path, output_path):
    cells = pd.read_csv(cells_path)
    lon = xr.DataArray(cells["lon"].to_numpy(), dims="cell")
    lat = xr.DataArray(cells["lat"].to_numpy(), dims="cell")
    window = {
        "longitude": slice(lon.min().item() - MARGIN_DEG, lon.max().item() + MARGIN_DEG),
        "latitude": slice(lat.max().item() + MARGIN_DEG, lat.min().item() - MARGIN_DEG),
    }

    def read_variable(short_name):
        keys = {"shortName": short_name}
        return xr.open_dataarray(grib_path, engine="cfgrib", filter_by_keys=keys).sel(window).load()

    speed = np.hypot(read_variable("10u"), read_variable("10v")).interp(longitude=lon, latitude=lat)
    gust = read_variable("gust").interp(longitude=lon, latitude=lat)
    buckets = read_variable("tp")
    rain = buckets.isel(step=(buckets["step"] / np.timedelta64(1, "h")) % 6 == 0).sum("step")
    cells[["cell_id"]].assign(
        max_wind_ms=speed.max("step"),
        hours_above_20=(speed > 20).sum("step"),
        gust_ms=gust.max("step"),
        rain_mm=rain.interp(longitude=lon, latitude=lat),
    ).to_parquet(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
