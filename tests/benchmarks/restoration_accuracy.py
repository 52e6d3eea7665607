"""Score restoration forecasts on seven US hurricanes, and on one utility's hourly counts.

python -m tests.benchmarks.restoration_accuracy DATA_DIRECTORY [hurricanes|fpl] [METHOD ...]

Each storm is held out in turn. The territory gets the other storms' best tracks and counts, and
then only those bulletins and counts of the held-out storm that were known at each origin. The
exported forecasts are compared with the data's own files, at its own landfall times.
"""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from app.services.exports import export_run
from app.tasks.restoration.task import RESTORATION
from tests.benchmarks.measurement import create_temporary_directory
from tests.support.driver import create_driver

HOUR = pd.Timedelta(hours=1)
SCORED_PERIOD = pd.Timedelta(days=14)
MIN_COVERAGE_FORECAST = 1_000
FPL_ORIGIN_HOURS = (6, 24, 48)


def read_table(path, *time_columns):
    return pd.read_csv(path, dtype={"cell_id": str}, parse_dates=list(time_columns))


def iter_forecasts(directory, list_origins, methods):
    """Yield `(storm, origin name, method, landfall, counts, export)` for each held-out storm."""
    counts = read_table(directory / "outages.csv.gz", "time")
    tracks = read_table(directory / "tracks.csv", "time")
    bulletins = read_table(directory / "forecast_tracks.csv.gz", "time", "issue_time")
    landfalls = read_table(directory / "landfalls.csv", "landfall_time")
    for storm, landfall in landfalls.itertuples(index=False):
        storm_counts = counts[counts["storm"] == storm]
        storm_bulletins = bulletins[bulletins["storm"] == storm]
        with create_temporary_directory() as home:
            driver = create_driver(home, zone="UTC", country="US")
            driver.import_file("cells", (directory / "cells.csv").read_bytes(), yes=True)
            driver.import_file("track", tracks[tracks["storm"] != storm], yes=True)
            options = {"answers": {"unlisted": "unknown"}, "yes": True}
            driver.import_file("outages", counts[counts["storm"] != storm], **options)
            previous_origin = landfall - 2 * SCORED_PERIOD
            for name, origin in list_origins(landfall, storm_counts["time"]).items():
                for file_type, rows, column in (
                    ("track", storm_bulletins, "issue_time"),
                    ("outages", storm_counts, "time"),
                ):
                    new_rows = rows[rows[column].between(previous_origin, origin, "right")]
                    if len(new_rows):
                        driver.import_file(file_type, new_rows, **options)
                previous_origin = origin
                for method in methods:
                    run, _ = driver.run_task(
                        task=RESTORATION, storm=storm, method=method, lead="16d"
                    )

                    def export(layout, level, run=run, context=driver.context):
                        content = export_run(context, run, "csv", layout, level=level)
                        return pd.read_csv(io.BytesIO(content), dtype={"area": str})

                    later_counts = storm_counts[storm_counts["time"] > origin]
                    yield storm, name, method, landfall, later_counts, export


def list_hurricane_origins(landfall, times):
    later_times = np.unique(times[times > landfall])
    return {
        "24 h before landfall": landfall - 24 * HOUR,
        "first snapshot": later_times[0],
        "third snapshot": later_times[2],
    }


def compute_wape(rows):
    return (rows["forecast"] - rows["actual"]).abs().sum() / rows["actual"].sum()


def count_covered(rows):
    rows = rows[rows["forecast"] >= MIN_COVERAGE_FORECAST]
    return rows["actual"].between(rows["low"], rows["high"]).sum(), len(rows)


def score_hurricanes(directory, methods):
    scores = []
    for storm, origin, method, landfall, counts, export in iter_forecasts(
        directory, list_hurricane_origins, methods
    ):
        actual = counts[counts["time"] <= landfall + SCORED_PERIOD]
        actual = actual.rename(columns={"cell_id": "area", "customers_out_now": "actual"})
        curves = export("curves", "cell")
        rows = actual.merge(curves.assign(time=pd.to_datetime(curves["time"], utc=True)))
        assert len(rows) == len(actual)
        totals = rows.groupby("time")[["forecast", "actual"]].sum()
        row = (method, origin, storm, compute_wape(rows), compute_wape(totals))
        scores.append((*row, *count_covered(rows)))
    columns = ["method", "origin", "storm", "county", "total", "covered", "scored"]
    table = pd.DataFrame(scores, columns=columns)
    print(table.round(3).to_string(index=False))
    for (method, origin), rows in table.groupby(["method", "origin"], sort=False):
        print(
            f"{method}, {origin}: WAPE by county {rows['county'].mean():.3f}, of the total "
            f"{rows['total'].mean():.3f}; the intervals cover "
            f"{rows['covered'].sum() / max(rows['scored'].sum(), 1):.0%}"
        )


def list_fpl_origins(landfall, times):
    origins = {f"+{hours} h": landfall + hours * HOUR for hours in FPL_ORIGIN_HOURS}
    return {name: origin for name, origin in origins.items() if times.min() <= origin < times.max()}


def score_fpl(directory, methods):
    """Print the error in hours of the time from which the total stays under a tenth of its peak."""
    all_counts = read_table(directory / "outages.csv.gz", "time")
    totals = all_counts.groupby(["storm", "time"])["customers_out_now"].sum()
    scores = []
    for storm, origin, method, _, counts, export in iter_forecasts(
        directory, list_fpl_origins, methods
    ):
        total = totals[storm]
        later_times = total.index[total.index > total.index[total > total.max() / 10][-1]]
        if not len(later_times) or later_times[0] <= counts["time"].min():
            continue  # The counts end too soon, or 90% were restored before the origin.
        (row,) = export("rows", "total").to_dict("records")
        errors = [
            (pd.Timestamp(row[name], tz="UTC") - later_times[0]) / HOUR
            for name in ("restored_90_at", "restored_90_early", "restored_90_late")
        ]
        scores.append((method, origin, storm, total.max(), *errors))
    table = pd.DataFrame(
        scores, columns=["method", "origin", "storm", "peak", "h", "early", "late"]
    )
    print(table.round().to_string(index=False))
    print(table.assign(h=table["h"].abs()).groupby(["method", "origin"], sort=False)["h"].mean())


def main(data_directory, data_set=None, *methods):
    for name, score in (("hurricanes", score_hurricanes), ("fpl", score_fpl)):
        if data_set in (None, name):
            score(Path(data_directory) / name, methods or ("galegrid", "decay"))


if __name__ == "__main__":
    main(*sys.argv[1:])
