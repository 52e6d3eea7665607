"""Times the import of a simulated province's GIS files, and compares it with geopandas.

python -m tests.benchmarks.gis_speed [--fraction 0.1]

The environment variable GEOPANDAS names a Python interpreter that has geopandas and rasterio.
"""

import argparse
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from app.db import territories
from app.services.snapshot import Snapshot
from app.tasks.outage.presentation.layers import get_line_map
from app.tasks.storms.repository import StormRepository
from app.ui.tiles import project_mercator
from tests.benchmarks.measurement import (
    PROVINCE_CELL_COUNT,
    SEED,
    add_territory,
    create_temporary_directory,
    measure_block,
    measure_command,
    print_peer_result,
    print_result,
)
from tests.support.driver import open_context
from tests.support.gis import create_geopackage, create_geotiff, create_shapefile

TRANSFORMER_COUNT = 500_000
LINE_COUNT = 200_000
LINE_VERTEX_COUNT = 8
ORIGIN = np.array([111.5, 22.0])
CELL_SIZE_DEG = np.array([0.0098, 0.009])
PIXELS_PER_CELL = 11
"""A pixel of about 90 m."""
FILE_NAMES = {
    "meters": "meters.zip",
    "cells": "cells.gpkg",
    "lines": "lines.zip",
    "terrain": "terrain.tif",
}


def write_files(directory, fraction):
    """Write `FILE_NAMES` in EPSG:4547, with GBK attributes in the shapefiles."""
    rng = np.random.default_rng(SEED)
    side = math.ceil(math.sqrt(fraction * PROVINCE_CELL_COUNT))
    corners = ORIGIN + np.indices((side, side)).reshape(2, -1).T * CELL_SIZE_DEG
    cells = {"cell_id": np.arange(side**2).astype(str), "customers": rng.poisson(200, side**2)}
    boxes = shapely.box(*corners.T, *(corners + CELL_SIZE_DEG).T)

    def draw_positions(count):
        return ORIGIN + rng.random((round(fraction * count), 2)) * side * CELL_SIZE_DEG

    points = draw_positions(TRANSFORMER_COUNT)
    meters = {
        "台区编号": [f"T{index:07}" for index in range(len(points))],
        "用户数": rng.poisson(70, len(points)),
        "馈线": [f"10kV{index}号线" for index in (points // 0.05 @ [1, 10_000]).astype(int)],
    }
    starts = draw_positions(LINE_COUNT)
    steps = rng.normal(0, 0.0012, (len(starts), LINE_VERTEX_COUNT, 2))
    lines = {
        "馈线": [f"10kV{index}号线" for index in (starts // 0.05 @ [1, 10_000]).astype(int)],
        "敷设方式": rng.choice(["架空", "电缆"], len(starts), p=[0.8, 0.2]),
    }
    contents = {
        "cells": create_geopackage({"cells": (cells, boxes)}),
        "meters": create_shapefile(meters, shapely.points(points)),
        "lines": create_shapefile(lines, shapely.linestrings(starts[:, None] + steps.cumsum(1))),
        "terrain": create_geotiff(
            shapely.total_bounds(boxes),
            lambda lon, lat: 500 + 300 * np.sin(30 * lon) * np.cos(20 * lat),
            "EPSG:4547",
            side * PIXELS_PER_CELL,
            compress="deflate",
        ),
    }
    for name, content in contents.items():
        (directory / FILE_NAMES[name]).write_bytes(content)


def measure_peer(python, file_type_name, directory):
    script = Path(__file__).with_name("gis_peer.py")
    process = subprocess.Popen([python, script, file_type_name, directory])
    with measure_block(process.pid) as measurement:
        assert process.wait() == 0
    return measurement


def measure_reads(home):
    """Time what a server computes once after an import, and return the cells."""
    context = open_context(home / "cells")
    (territory,) = territories.list_territories(context.db)
    repository = StormRepository(Snapshot.load_current(context.db, territory))
    with measure_block() as measurement:
        cells = repository.cells
    print_result("First read of the cells with their attributes", measurement)
    with measure_block() as measurement:
        line_map = get_line_map(context, repository.layers)
    print_result("First read of the lines for the map", measurement)
    x, y = project_mercator(cells["lon"].median(), cells["lat"].median())
    for zoom in (6, 9, 14):
        with measure_block() as measurement:
            line_map.draw_tile((zoom, int(x * 2**zoom), int(y * 2**zoom)))
        print_result(f"Tile of lines at zoom {zoom}", f"{1000 * measurement.seconds:.0f} ms")
    return cells


def print_differences(cells, directory):
    lengths_km = pd.read_parquet(directory / "lengths.parquet")
    elevation_m = pd.read_parquet(directory / "terrain.parquet")["elevation_m"]
    expected = {"line_length_km": lengths_km["架空"], "elevation_m": elevation_m}
    for name, values in expected.items():
        errors = (cells.set_index("cell_id")[name] - values).abs()
        result = f"mean {errors.mean():.3f}, maximum {errors.max():.3f}"
        print_result(f"Difference from the peer in {name}", result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--fraction", type=float, default=1, help="the size, as a part of a province"
    )
    arguments = parser.parse_args()
    peer_python = os.environ.get("GEOPANDAS")
    with create_temporary_directory() as directory:
        write_files(directory, arguments.fraction)
        for name in ("meters", "cells"):
            add_territory(directory / name)
        for name, file_name in FILE_NAMES.items():
            home = directory / ("meters" if name == "meters" else "cells")
            measurement = measure_command(home, "import", name, directory / file_name, "-t", "T")
            print_result(f"CLI: import {name}", measurement)
            if peer_python:
                peer_measurement = measure_peer(peer_python, name, directory)
                print_peer_result("  geopandas", peer_measurement, measurement)
        cells = measure_reads(directory)
        if peer_python:
            print_differences(cells, directory)


if __name__ == "__main__":
    main()
