"""Score outage forecasts from NHC's official bulletins, on seven US hurricanes.

python -m tests.benchmarks.hurricane_tracks DATA_DIRECTORY

Each storm is held out in turn. The model learns from the other storms' best tracks and county
peaks, and the held-out storm's bulletins are imported as they were issued. The scores cover the
counties that the storm lists, with each peak capped at the county's customers. The factor is
exp(mean |log(forecast total / actual total)|). The areas are the states, and the response levels
are the defaults.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from app.tasks.outage.backtest import sum_area_outcomes
from app.tasks.outage.lead_metrics import score_intervals
from app.tasks.storms.response_levels import ResponseLevels
from tests.benchmarks.measurement import create_temporary_directory
from tests.support.driver import create_driver

HOURS_FROM_LANDFALL = (-72, -48, -24, 24)


def read_peaks(directory):
    counts = pd.read_csv(directory / "outages.csv.gz", dtype={"cell_id": str})
    peaks = counts.groupby(["storm", "cell_id"])["customers_out_now"].max()
    return peaks.rename("customers_out").reset_index()


def score_forecast(summary, table, peaks):
    """Score the counties in `peaks`. The total's interval is scaled to their share of the total."""
    rows = table.merge(peaks, on="cell_id", suffixes=("", "_peak"))
    actual = rows["customers_out_peak"].clip(upper=rows["customers"])
    total = rows["customers_out"].sum()
    listed_share = total / table["customers_out"].sum()
    return {
        "customers": rows["customers"].sum(),
        "customers_out": total,
        "actual": actual.sum(),
        "low": summary["low"] * listed_share,
        "high": summary["high"] * listed_share,
        "county_r": rows["customers_out"].corr(actual),
    }


def sum_states(table, cells, peaks):
    actual = table["cell_id"].map(peaks.set_index("cell_id")["customers_out"])
    table = table.assign(actual=actual.clip(upper=table["customers"]))
    return sum_area_outcomes(table, table[["cell_id"]].merge(cells, how="left"))


def score_storm(directory, storm, landfall_time, peaks):
    """Yield the scores and the states of `storm` at each of `HOURS_FROM_LANDFALL`."""
    cells = pd.read_csv(directory / "cells.csv", dtype={"cell_id": str})
    tracks = pd.read_csv(directory / "tracks.csv")
    bulletins = pd.read_csv(directory / "forecast_tracks.csv.gz").query("storm == @storm")
    hours = (pd.to_datetime(bulletins["issue_time"]) - landfall_time) / pd.Timedelta(hours=1)
    is_held_out = peaks["storm"] == storm
    with create_temporary_directory() as home:
        driver = create_driver(home, zone="UTC", country="US")
        driver.import_file("cells", (directory / "cells.csv").read_bytes(), yes=True)
        driver.import_file("storm", peaks[~is_held_out], answers={"unlisted": "unknown"}, yes=True)
        driver.import_file("track", tracks[tracks["storm"] != storm], yes=True)
        imported_hour = -np.inf
        for hour in HOURS_FROM_LANDFALL:
            new_bulletins = bulletins[hours.between(imported_hour, hour, "right")]
            imported_hour = hour
            if not new_bulletins.empty:
                driver.import_file("track", new_bulletins, yes=True)
            if hours.min() <= hour:
                run, table = driver.run_task(storm=storm, inputs="track")
                scores = score_forecast(run.summary, table, peaks[is_held_out])
                states = sum_states(table, cells, peaks[is_held_out])
                yield {"storm": storm, "hour": hour, **scores}, states.assign(hour=hour)


def format_interval_scores(totals, states):
    scores = score_intervals(totals, states, ResponseLevels())
    # An interval of no width gives the forecast's own level a probability of 1.
    point_forecasts = [
        table.assign(low=table["customers_out"], high=table["customers_out"])
        for table in (totals, states)
    ]
    reference = score_intervals(*point_forecasts, ResponseLevels())
    return (
        f"the total's interval covers {scores.coverage:.0%}, "
        f"median high / low {scores.width_ratio:.1f}, level Brier score {scores.level_brier:.3f} "
        f"(without probabilities {reference.level_brier:.3f}); "
        f"states: {scores.area_coverage:.0%}, {scores.area_width_ratio:.1f}, "
        f"{scores.area_level_brier:.3f} ({reference.area_level_brier:.3f})"
    )


def run_lead_backtest(directory, peaks):
    """Print the scores of `backtest outage --lead`, for one territory with all of the data."""
    with create_temporary_directory() as home:
        driver = create_driver(home, zone="UTC", country="US")
        driver.import_file("cells", (directory / "cells.csv").read_bytes(), yes=True)
        driver.import_file("storm", peaks, answers={"unlisted": "unknown"}, yes=True)
        for name in ("tracks.csv", "forecast_tracks.csv.gz"):
            driver.import_file("track", pd.read_csv(directory / name), yes=True)
        run, _ = driver.run_task("backtest", lead="48h")
    print(pd.DataFrame(run.summary["leads"]).round(3).to_string(index=False))


def main(data_directory):
    directory = Path(data_directory) / "hurricanes"
    peaks = read_peaks(directory)
    landfalls = pd.read_csv(directory / "landfalls.csv", parse_dates=["landfall_time"])
    results = [
        result
        for storm, landfall_time in landfalls.itertuples(index=False)
        for result in score_storm(directory, storm, landfall_time, peaks)
    ]
    scores = pd.DataFrame(row for row, _ in results)
    states = pd.concat(table for _, table in results)
    decimals = {"customers_out": 0, "low": 0, "high": 0, "county_r": 2}
    print(scores.round(decimals).to_string(index=False))
    for hour, rows in scores.groupby("hour"):
        factor = np.exp(np.log(rows["customers_out"] / rows["actual"]).abs().mean())
        intervals = format_interval_scores(rows, states[states["hour"] == hour])
        print(
            f"{hour:+} h from landfall, {len(rows)} storms: factor {factor:.2f}, "
            f"county r {rows['county_r'].mean():.3f}; {intervals}"
        )
    intervals = format_interval_scores(scores.query("hour < 0"), states.query("hour < 0"))
    print(f"before landfall: {intervals}")
    run_lead_backtest(directory, peaks)


if __name__ == "__main__":
    main(*sys.argv[1:])
