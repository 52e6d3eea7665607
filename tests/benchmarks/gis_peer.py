"""The peer of the GIS imports: geopandas and rasterio, which write Parquet and validate nothing.

python gis_peer.py KIND DIRECTORY, in an environment that has both.
"""

import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
import rasterio.features


def import_cells(directory):
    cells = geopandas.read_file(directory / "cells.gpkg", use_arrow=True)
    centers = cells.centroid.to_crs(4326)
    cells = cells.assign(lon=centers.x, lat=centers.y, area_km2=cells.area / 1e6)
    cells.to_crs(4326).to_parquet(directory / "cells.parquet")


def import_meters(directory):
    points = geopandas.read_file(directory / "meters.zip", use_arrow=True)
    keys = [points.geometry.x // 1000, points.geometry.y // 1000]
    points.groupby(keys)[["用户数"]].sum().to_parquet(directory / "meter_cells.parquet")
    points.to_crs(4326).to_parquet(directory / "meters.parquet")


def import_lines(directory):
    lines = geopandas.read_file(directory / "lines.zip", use_arrow=True)
    cells = geopandas.read_parquet(directory / "cells.parquet").to_crs(lines.crs)
    parts = geopandas.overlay(lines, cells[["cell_id", "geometry"]])
    lengths_km = (parts.length / 1000).groupby([parts["cell_id"], parts["敷设方式"]]).sum()
    lengths_km.unstack(fill_value=0).to_parquet(directory / "lengths.parquet")
    lines.to_crs(4326).to_parquet(directory / "lines.parquet")


def import_terrain(directory):
    with rasterio.open(directory / "terrain.tif") as dataset:
        cells = geopandas.read_parquet(directory / "cells.parquet").to_crs(dataset.crs)
        elevation_m = dataset.read(1).astype(np.float32)
        shapes = zip(cells.geometry, range(1, len(cells) + 1), strict=True)
        labels = rasterio.features.rasterize(shapes, dataset.shape, transform=dataset.transform)
        south, east = np.gradient(elevation_m, dataset.res[1], dataset.res[0])
    values = {"elevation_m": elevation_m, "slope": np.arctan(np.hypot(south, east))}
    counts = np.bincount(labels.ravel())[1:]
    means = {
        name: np.bincount(labels.ravel(), raster.ravel())[1:] / counts
        for name, raster in (values | {"south": south, "east": east}).items()
    }
    pd.DataFrame(means, cells["cell_id"]).to_parquet(directory / "terrain.parquet")


if __name__ == "__main__":
    globals()[f"import_{sys.argv[1]}"](Path(sys.argv[2]))
