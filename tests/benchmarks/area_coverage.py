"""Measure how often the 80% intervals of areas hold, on Taiwan's eight typhoons.

python -m tests.benchmarks.area_coverage DATA_DIRECTORY [METHOD]

Each storm is held out in turn. Taiwan's cells name no feeders, so two sets of stand-ins are tested:
its districts divided into quadrants, and its counties, which are larger than a district.
"""

import io
import sys
from pathlib import Path

import pandas as pd

from app.services import exports
from tests.benchmarks.measurement import create_temporary_directory
from tests.support.driver import create_driver

LEVELS = ("county", "district", "feeder")
MIN_AFFECTED_SHARE = 0.05


def add_quadrant_feeders(cells):
    positions = cells[["lon", "lat"]]
    centers = positions.groupby([cells["county"], cells["district"]]).transform("median")
    quadrants = (positions > centers) @ [1, 2]
    return cells.assign(feeder=cells["district"] + " " + quadrants.astype(str))


def forecast_areas(driver, storm, method):
    run, _ = driver.run_task(storm=storm, method=method)
    for level in LEVELS:
        content = exports.export_run(driver.context, run, "csv", level=level)
        yield pd.read_csv(io.BytesIO(content)).assign(level=level)


def main(data_directory, method="galegrid"):
    directory = Path(data_directory) / "taiwan"
    cells = pd.read_csv(directory / "cells.csv")
    storms = pd.read_csv(directory / "storms.csv.gz")
    with create_temporary_directory() as home:
        driver = create_driver(home, zone="Asia/Taipei", country="TW")
        driver.import_file("cells", add_quadrant_feeders(cells))
        driver.import_file("storm", storms, yes=True)
        names = storms["storm"].unique()
        rows = pd.concat(table for name in names for table in forecast_areas(driver, name, method))
    rows = rows.dropna(subset=["actual", "low"])
    rows["is_covered"] = rows["actual"].round().between(rows["low"], rows["high"])
    for level, areas in rows.groupby("level"):
        affected = areas[areas["share"] >= MIN_AFFECTED_SHARE]
        print(
            f"{level}: {areas['is_covered'].mean():.0%} of {len(areas):,} areas, and "
            f"{affected['is_covered'].mean():.0%} of the {len(affected):,} with a forecast outage "
            f"rate of {MIN_AFFECTED_SHARE:.0%} or more"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
