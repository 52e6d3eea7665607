"""Score day-ahead load forecasts of one utility in the weeks of its hurricanes.

python -m tests.benchmarks.storm_load DATA_DIRECTORY [STORM ...]

The territory gets all load, counties, bulletins and counts, and the backtest decides what each
origin may see. The same backtest without the storms' data is the baseline.
"""

import sys
from pathlib import Path

import pandas as pd

from app.tasks.load.task import LOAD
from tests.benchmarks.measurement import create_temporary_directory
from tests.support.driver import create_driver

TIMEZONE = "America/New_York"
FIRST_DAYS = {
    "Irma": "2017-09-10",
    "Dorian": "2019-09-02",
    "Eta": "2020-11-08",
    "Ian": "2022-09-28",
    "Nicole": "2022-11-09",
}
WEEK = pd.Timedelta(days=7)
STORM_FILES = {
    "cells.csv": "cells",
    "tracks.csv": "track",
    "forecast_tracks.csv.gz": "track",
    "outages.csv.gz": "outages",
}


def import_storms(driver, directory):
    for file_name, file_type in STORM_FILES.items():
        table = pd.read_csv(directory / file_name)
        answers = {"unlisted": "unknown"} if file_type == "outages" else {}
        driver.import_file(file_type, table, yes=True, answers=answers)


def score_rows(rows):
    rows = rows[rows["actual"] > 0]
    errors = (rows["forecast"] / rows["actual"] - 1).abs()
    is_covered = rows["actual"].between(rows["low"], rows["high"])
    width = ((rows["high"] - rows["low"]) / rows["forecast"]).mean()
    return {
        "MAPE %": 100 * errors.mean(),
        "coverage %": 100 * is_covered.mean(),
        "width %": 100 * width,
    }


def score_storm(driver, storm):
    """Return the scores of the storm's week, and the MAPE of the week after it."""
    start = pd.Timestamp(FIRST_DAYS[storm])
    last_day = (start + 2 * WEEK - pd.Timedelta(days=1)).date()
    _, table = driver.run_task("backtest", LOAD, first_day=start.date(), last_day=last_day)
    is_storm_week = table["time"] < start + WEEK
    next_week_mape = score_rows(table[~is_storm_week])["MAPE %"]
    return score_rows(table[is_storm_week]) | {"next week's MAPE %": next_week_mape}


def main(data_directory, *storms):
    directory = Path(data_directory) / "fpl"
    storms = storms or tuple(FIRST_DAYS)
    scores = {}
    with create_temporary_directory() as home:
        driver = create_driver(home, zone=TIMEZONE, country="US")
        driver.import_file("load", pd.read_csv(directory / "load.csv.gz"), yes=True)
        scores |= {(storm, "load only"): score_storm(driver, storm) for storm in storms}
        import_storms(driver, directory)
        scores |= {(storm, "with the storm"): score_storm(driver, storm) for storm in storms}
    print(pd.DataFrame(scores).T.loc[list(storms)].round(1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
