"""Measure the import of a simulated 73-step GRIB2 forecast for a province, beside xarray.

[XARRAY=PYTHON] python -m tests.benchmarks.gridded_weather [GRID_NAME ...]

XARRAY is the interpreter of an environment with xarray, cfgrib, SciPy and pyarrow.
"""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from app.tasks.storms.simulate import Simulation
from tests.benchmarks.measurement import (
    PROVINCE_CELL_COUNT,
    SEED,
    TERRITORY_OPTION,
    create_temporary_directory,
    measure_block,
    measure_command,
    measure_imports,
    print_peer_result,
    print_result,
)
from tests.support.grids import GribWriter, iter_storm_messages

HOURS = range(73)
REGION = (100, 10, 130, 35)
GLOBE = (0, -90, 359.75, 90)
GFS_PACKING = {
    "DATA_ENCODING": "COMPLEX_PACKING",
    "SPATIAL_DIFFERENCING_ORDER": 2,
    "DECIMAL_SCALE_FACTOR": 3,
}
GRIDS = {
    "regional-simple": GribWriter.from_bounds(REGION, 0.1),
    "regional-complex": GribWriter.from_bounds(REGION, 0.1, gdal_options=GFS_PACKING),
    "global-simple": GribWriter.from_bounds(GLOBE, 0.25),
    "global-complex": GribWriter.from_bounds(GLOBE, 0.25, gdal_options=GFS_PACKING),
}


def compare_with_peer(home, path, storm_name, measurement):
    """Both times are those of a whole process, from the file to the stored table of cells."""
    script = Path(__file__).with_name("xarray_peer.py")
    peer_path = home / "peer.parquet"
    process = subprocess.Popen([os.environ["XARRAY"], script, path, home / "cells.csv", peer_path])
    with measure_block(process.pid) as peer_measurement:
        assert process.wait() == 0
    print_peer_result("peer: xarray, cfgrib and interp", peer_measurement, measurement)
    export_path = home / "storm.csv"
    options = ("--storm", storm_name, "--out", export_path)
    measure_command(home, "export", "storm", *TERRITORY_OPTION, *options)
    expected = pd.read_parquet(peer_path).set_index("cell_id")
    differences = (pd.read_csv(export_path, index_col="cell_id")[expected.columns] - expected).abs()
    print_result("largest differences", differences.max(skipna=False).round(3).to_dict())


def main(*grid_names):
    cells = Simulation(PROVINCE_CELL_COUNT, SEED).cells
    center = cells["lon"].mean(), cells["lat"].mean()
    with create_temporary_directory() as home:
        measure_imports(home, cells=cells)
        for name in grid_names or GRIDS:
            path = home / f"{name}.grib2"
            with path.open("wb") as file:
                file.writelines(iter_storm_messages(GRIDS[name], center, HOURS))
            arguments = ("import", "storm", path, *TERRITORY_OPTION, "--storm", name)
            measurement = measure_command(home, *arguments)
            print_result(f"CLI: {name} grid, {path.stat().st_size / 1e6:,.0f} MB", measurement)
            if "XARRAY" in os.environ:
                compare_with_peer(home, path, name, measurement)


if __name__ == "__main__":
    main(*sys.argv[1:])
