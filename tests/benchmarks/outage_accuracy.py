"""Score the outage methods on Taiwan's eight typhoons, through `galegrid backtest`.

python -m tests.benchmarks.outage_accuracy DATA_DIRECTORY [METHOD ...]

Each storm is held out in turn. The four main scores are computed here from the exported files,
independently of Galegrid's metrics. The METHOD `cross-basis` runs only the forecasts whose wind
has another origin than the past storms'.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pandas as pd

from tests.benchmarks.measurement import (
    TERRITORY_OPTION,
    add_territory,
    create_temporary_directory,
    measure_block,
)
from tests.support.driver import create_driver
from tests.support.harness import run_cli_json

ALL_METHODS = ("galegrid", "paper", "forest", "wind_curve", "mean", "zero")
MAJOR_STORM_CUSTOMERS_OUT = 200_000
ASSET_COLUMNS = ["poles", "poles_concrete", "poles_wood", "poles_steel", "towers"]
PUBLISHED_METRICS = (
    "share_mae",
    "share_mse",
    "share_mad",
    "share_msle",
    "r100",
    "r200",
    "r300",
    "r10_pct",
    "r20_pct",
    "r30_pct",
)


def score_storm(rows):
    rate_errors = (rows["customers_out"] - rows["actual"]) / rows["customers"]
    # Shuffle, so that ties are not broken by the order of the file.
    top_decile = rows.sample(frac=1, random_state=0).nlargest(len(rows) // 10, "customers_out")
    districts = rows.groupby(["county", "district"])[["customers_out", "actual"]].sum()
    actual_total = rows["actual"].sum()
    scores = {
        "actual_total": actual_total,
        "rmse": (rate_errors**2).mean() ** 0.5,
        "total_error": abs(rows["customers_out"].sum() / actual_total - 1),
        "capture": top_decile["actual"].sum() / actual_total,
        "district_correlation": districts.corr().iloc[0, 1],
    }
    return pd.Series(scores)


def format_scores(rows, summary):
    scores = rows.groupby("storm").apply(score_storm)
    major_scores = scores[scores["actual_total"] > MAJOR_STORM_CUSTOMERS_OUT].mean()
    cell_coverage = rows["actual"].between(rows["low"], rows["high"]).mean()
    return (
        f"RMSE {scores['rmse'].mean():.4f}, total error {major_scores['total_error']:.0%}, "
        f"capture {major_scores['capture']:.1%}, "
        f"district r {major_scores['district_correlation']:.3f}; "
        f"total's interval covers {summary['range_held']} of 8, "
        f"width {summary['range_width']:.1%}; cell coverage {cell_coverage:.0%}"
    )


def run_backtests(label, cells, storms, methods, tracks=None, inputs=None):
    """Print the scores of each of `methods`. `inputs` is the value of `--inputs`."""
    tables = {"cells": cells, "storm": storms}
    if tracks is not None:
        tables["track"] = tracks
    with create_temporary_directory() as home:
        add_territory(home, "Asia/Taipei", "TW")
        for file_type_name, table in tables.items():
            table.to_csv(home / "in.csv", index=False)
            run_cli_json(home, "import", file_type_name, home / "in.csv", *TERRITORY_OPTION)
        options = [*TERRITORY_OPTION, "--out", home / "out.csv"]
        if inputs:
            options += ["--inputs", inputs]
        for method in methods:
            with measure_block() as measurement:
                summary = run_cli_json(home, "backtest", "outage", *options, "--method", method)
            rows = pd.read_csv(home / "out.csv").merge(cells[["cell_id", "county", "district"]])
            metrics = ", ".join(f"{name} {summary[name]:.4f}" for name in PUBLISHED_METRICS)
            print(
                f"{label}, {method}: {format_scores(rows, summary)}; {measurement}\n    {metrics}",
                flush=True,
            )


def forecast_across_bases(cells, storms, tracks, held_out):
    """Yield `(label, summary, table)` for each cross-basis forecast of the storm `held_out`.

    The territory never gets its outcome, so neither the model nor a conversion is fitted to it.
    """
    names = [name for name in tracks["storm"].unique() if name != held_out]
    weather = storms[storms["storm"] == held_out].drop(columns="customers_out")
    inputs = {
        "gusts": ("storm", weather),
        "sustained wind": ("storm", weather.drop(columns="gust_ms")),
        "track": ("track", tracks[tracks["storm"] == held_out]),
    }
    # The storms with weather, those with a track, and the inputs to forecast from.
    histories = {
        "tracks": ([], names, ["gusts", "sustained wind"]),
        "weather": (names, [], ["track"]),
        "mixed": (names[::2], [names[0], *names[1::2]], ["gusts", "track"]),
    }
    past_storms = storms[storms["storm"] != held_out]
    for history, (weather_names, track_names, input_names) in histories.items():
        with create_temporary_directory() as home:
            driver = create_driver(home, zone="Asia/Taipei", country="TW")
            driver.import_file("cells", cells, yes=True)
            has_weather = past_storms["storm"].isin(weather_names)
            counts = past_storms.loc[~has_weather, ["storm", "cell_id", "customers_out"]]
            driver.import_file("storm", pd.concat([past_storms[has_weather], counts]), yes=True)
            if track_names:
                driver.import_file("track", tracks[tracks["storm"].isin(track_names)], yes=True)
            for name in input_names:
                file_type_name, table = inputs[name]
                answers = {"weather": "observed"}
                driver.import_file(
                    file_type_name, table.assign(storm=name), answers=answers, yes=True
                )
                run, forecast = driver.run_task(storm=name)
                yield f"history {history}, input {name}", run.summary, forecast


def run_cross_basis_backtests(cells, storms, tracks):
    tables = defaultdict(list)
    intervals = defaultdict(list)
    for held_out, outcome in storms.groupby("storm"):
        actual = outcome.set_index("cell_id")["customers_out"]
        for label, summary, table in forecast_across_bases(cells, storms, tracks, held_out):
            capped = table["cell_id"].map(actual).clip(upper=table["customers"])
            rows = table.assign(storm=held_out, actual=capped).dropna(subset=["share", "actual"])
            tables[label].append(rows.merge(cells[["cell_id", "county", "district"]]))
            is_covered = summary["low"] <= rows["actual"].sum() <= summary["high"]
            width = (summary["high"] - summary["low"]) / rows["customers"].sum()
            intervals[label].append((is_covered, width))
    for label, storm_tables in tables.items():
        is_covered, widths = zip(*intervals[label], strict=True)
        summary = {"range_held": sum(is_covered), "range_width": fmean(widths)}
        rows = pd.concat(storm_tables, ignore_index=True)
        print(f"{label}: {format_scores(rows, summary)}", flush=True)


def main(data_directory, *methods):
    directory = Path(data_directory) / "taiwan"
    cells = pd.read_csv(directory / "cells.csv")
    storms = pd.read_csv(directory / "storms.csv.gz")
    tracks = pd.read_csv(directory / "tracks.csv")
    if methods in ((), ("cross-basis",)):
        run_cross_basis_backtests(cells, storms, tracks)
        if methods:
            return
    run_backtests("all columns", cells, storms, methods or ALL_METHODS)
    track_methods = methods or ["galegrid", "paper", "wind_curve"]
    run_backtests("track alone", cells, storms, track_methods, tracks, inputs="track")
    run_backtests("weather and track", cells, storms, methods or ["galegrid"], tracks)
    run_backtests(
        "without gusts", cells, storms.drop(columns="gust_ms"), methods or ["galegrid", "paper"]
    )
    run_backtests(
        "without assets", cells.drop(columns=ASSET_COLUMNS), storms, methods or ["galegrid"]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
