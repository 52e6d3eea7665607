"""Score load curves and daily peaks on the public data, through `galegrid backtest`.

python -m tests.benchmarks.load_accuracy DATA_DIRECTORY [METHOD ...]

MAPE and interval coverage are computed here, from the exported files and the published readings.
"""

import sys
from pathlib import Path

import pandas as pd

from tests.benchmarks.measurement import (
    TERRITORY_OPTION,
    add_territory,
    create_temporary_directory,
    measure_block,
)
from tests.support.harness import run_cli_json

DEFAULT_METHODS = ("galegrid", "persistence", "last_week")
CHINA = {"timezone": "Asia/Shanghai", "country": "CN"}
SYDNEY = {"timezone": "Australia/Sydney", "country": "AU", "subdivision": "NSW"}
CHINA_PERIOD = ("2014-01-01", "2014-12-31")
SYDNEY_PERIOD = ("2022-05-01", "2023-04-30")
PAPER_PERIOD = ("2014-07-01", "2014-07-07")
PAPER_HISTORY_START = "2014-05-01"
DAY_AHEAD = "--lead 1d"
DAY_AHEAD_WITH_CUTOFF = "--lead 1d --cutoff 09:00"
WEEK_AHEAD = "--lead 7d"
SLOTS_PER_DAY = 96


def compute_daily_peaks(readings):
    """Return the peaks of complete days that exceed 10% of the series' median earlier peak."""
    days = readings.groupby(["series_id", readings["time"].dt.normalize()])["truth"]
    peaks = days.max().where(days.count() == SLOTS_PER_DAY)
    previous_medians = peaks.groupby("series_id").transform(
        lambda series_peaks: series_peaks.expanding().median().shift()
    )
    return peaks[peaks > 0.1 * previous_medians].reset_index()


def format_scores(rows):
    """Format the scores, in percent, of each of two series, or else their mean over the series."""
    rows = rows.assign(
        error=100 * (rows["forecast"] / rows["truth"] - 1).abs(),
        is_covered=100 * rows["truth"].between(rows["low"], rows["high"]),
    )
    scores = rows.groupby("series_id").agg(
        mape=("error", "mean"), max_error=("error", "max"), coverage=("is_covered", "mean")
    )
    if len(scores) != 2:
        scores = scores.mean().to_frame().T
    return {name: " / ".join(f"{value:.2f}" for value in scores[name]) for name in scores}


def format_curve_peak_scores(curves, peaks):
    """Format the MAPE and the bias of the daily maxima of `curves`, which are the issued peaks."""
    days = curves.groupby(["series_id", curves["time"].dt.normalize()])
    rows = days["forecast"].max().reset_index().merge(peaks)
    errors = 100 * (rows["forecast"] / rows["truth"] - 1)
    mape = errors.abs().groupby(rows["series_id"]).mean().mean()
    return f"MAPE {mape:.2f}, bias {errors.mean():+.2f}"


def run_backtests(directory, location, task_name, period, leads, methods, history_start="1900"):
    """Print the scores over `period` for each of `methods` and each option string in `leads`."""
    load = pd.read_csv(directory / "load.csv.gz", parse_dates=["time"])
    load = load[load["time"] >= history_start]
    readings = load.rename(columns={"load_mw": "truth"})
    peaks = compute_daily_peaks(readings)
    truth = peaks if task_name == "peak" else readings[readings["truth"] > 0]
    first_day, last_day = period
    with create_temporary_directory() as home:
        add_territory(home, **location)
        load.to_csv(home / "load.csv", index=False)
        run_cli_json(home, "import", "load", home / "load.csv", *TERRITORY_OPTION)
        run_cli_json(home, "import", "weather", directory / "weather.csv.gz", *TERRITORY_OPTION)
        output_path = home / "out.csv"
        options = (*TERRITORY_OPTION, "--from", first_day, "--to", last_day, "--out", output_path)
        for method in methods:
            for lead in leads:
                with measure_block() as measurement:
                    summary = run_cli_json(
                        home, "backtest", task_name, *options, "--method", method, *lead.split()
                    )
                forecasts = pd.read_csv(output_path, parse_dates=["time"])
                scores = format_scores(forecasts.merge(truth))
                print(
                    f"{directory.name} {first_day}, {method}, {lead}: {scores}, {measurement}\n"
                    f"    error by type of day: {summary['error_by_day_type_pct']}",
                    flush=True,
                )
                if task_name == "load":
                    print(f"    daily maxima: {format_curve_peak_scores(forecasts, peaks)}")


def main(data_directory, *methods):
    china_directory = Path(data_directory) / "china-regions"
    sydney_directory = Path(data_directory) / "ausgrid"
    methods = methods or DEFAULT_METHODS
    if "paper" in methods:  # The published methods are slow.
        load_leads = [DAY_AHEAD, WEEK_AHEAD]
        peak_leads = [DAY_AHEAD]
    else:
        load_leads = [DAY_AHEAD, DAY_AHEAD_WITH_CUTOFF, WEEK_AHEAD]
        peak_leads = load_leads
    run_backtests(china_directory, CHINA, "load", CHINA_PERIOD, load_leads, methods)
    run_backtests(sydney_directory, SYDNEY, "peak", SYDNEY_PERIOD, peak_leads, methods)
    if "galegrid" in methods:
        run_backtests(sydney_directory, SYDNEY, "load", SYDNEY_PERIOD, [DAY_AHEAD], ["galegrid"])
    run_backtests(
        china_directory, CHINA, "load", PAPER_PERIOD, [DAY_AHEAD], methods, PAPER_HISTORY_START
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
