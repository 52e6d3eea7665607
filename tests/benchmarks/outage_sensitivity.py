"""Measure how the form of a storm's input changes its outage forecast, on Taiwan's typhoons.

python -m tests.benchmarks.outage_sensitivity DATA_DIRECTORY [AGENCY_FILE ...]

Partial weather: each major storm is held out, and forecast from the weather of only one zone. The
zone's total is divided by its total from the whole file.

Agencies: the history has JMA's tracks, and a held-out storm is forecast from JMA's track and from
another agency's. Each AGENCY_FILE is a further CMA best track or ATCF deck of 2014 to 2021.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from app.cyclone.agencies import parse_agency_file
from tests.benchmarks.measurement import create_temporary_directory
from tests.benchmarks.outage_accuracy import MAJOR_STORM_CUSTOMERS_OUT
from tests.support.driver import create_driver

TOLERANCE = 0.15
COMING_STORM = "Coming"
MIN_TOTAL = 1000
"""A pair of tracks is reported if JMA's gives at least this many customers out."""


def import_history(home, cells, storms, tracks=None):
    driver = create_driver(home, zone="Asia/Taipei", country="TW")
    driver.import_file("cells", cells, yes=True)
    driver.import_file("storm", storms, yes=True)
    if tracks is not None:
        driver.import_file("track", tracks, yes=True)
    return driver


def list_zones(rows):
    """Return a mask of `rows`, which are one storm's cells, for each kind of worst-hit zone."""
    gust = rows["gust_ms"]
    wind = rows["max_wind_ms"]
    county = rows["county"]
    worst_counties = rows.groupby("county")["actual"].sum().nlargest(3).index
    return {
        "gust 10%": gust >= gust.quantile(0.9),
        "gust 25%": gust >= gust.quantile(0.75),
        "gust 50%": gust >= gust.quantile(0.5),
        "wind 25%": wind >= wind.quantile(0.75),
        "windiest county": county == gust.groupby(county).mean().idxmax(),
        "worst county": county == worst_counties[0],
        "worst 3 counties": county.isin(worst_counties),
    }


def compare_zones(cells, storms, rows, tracks):
    """Return each zone's ratio for the storm in `rows`, and whether its interval covers 1."""
    storm = rows["storm"].iloc[0]
    weather = rows[storms.columns].drop(columns="customers_out").assign(storm=COMING_STORM)
    if tracks is not None:
        tracks = tracks.replace({"storm": {storm: COMING_STORM}})
    results = []
    with create_temporary_directory() as home:
        driver = import_history(home, cells, storms[storms["storm"] != storm], tracks)
        _, whole = driver.forecast_storm(weather)
        for name, is_in_zone in list_zones(rows).items():
            run, partial = driver.forecast_storm(weather[is_in_zone])
            is_compared = whole["cell_id"].isin(weather["cell_id"][is_in_zone])
            expected = whole["customers_out"][is_compared].sum()
            ratio = partial["customers_out"].sum() / expected
            is_covered = run.summary["low"] <= expected <= run.summary["high"]
            results.append((storm, name, ratio, is_covered))
    return pd.DataFrame(results, columns=["storm", "zone", "ratio", "is_covered"])


def measure_partial_weather(cells, storms, tracks=None):
    rows = storms.merge(cells[["cell_id", "county", "customers"]])
    rows["actual"] = rows["customers_out"].clip(upper=rows["customers"])
    results = pd.concat(
        compare_zones(cells, storms, storm_rows, tracks)
        for _, storm_rows in rows.groupby("storm")
        if storm_rows["actual"].sum() > MAJOR_STORM_CUSTOMERS_OUT
    )
    print(results.pivot(index="zone", columns="storm", values="ratio").round(2).to_string())
    ratios = results["ratio"]
    print(
        f"partial weather, {'without' if tracks is None else 'with'} tracks: "
        f"{((ratios - 1).abs() <= TOLERANCE).sum()} of {len(ratios)} within {TOLERANCE:.0%}, "
        f"from {ratios.min():.2f} to {ratios.max():.2f}; "
        f"the interval covers the whole file's total in {results['is_covered'].sum()}",
        flush=True,
    )


def read_agency_tracks(path):
    """Yield `((name, year), fixes)` for each cyclone in the agency's file."""
    for cyclone in parse_agency_file(Path(path).read_text()):
        fixes = pd.DataFrame(cyclone.fixes.values()).dropna(axis="columns", how="all")
        yield (cyclone.name.capitalize(), fixes["time"].iloc[0].year), fixes


def forecast_track(driver, fixes, storm):
    """Return the summary of a forecast from the observed track `fixes`."""
    options = {"answers": {"weather": "observed"}, "yes": True}
    driver.import_file("track", fixes.assign(storm=storm), **options)
    run, _ = driver.run_task(storm=storm, inputs="track")
    return run.summary


def compare_agencies(cells, storms, tracks, held_out_storm, pairs):
    """Yield a row for each `(name, jma_fixes, other_fixes)` in `pairs`, all from one model."""
    storms = storms[storms["storm"] != held_out_storm]
    tracks = tracks[tracks["storm"] != held_out_storm]
    with create_temporary_directory() as home:
        driver = import_history(home, cells, storms, tracks)
        for index, (name, jma_fixes, other_fixes) in enumerate(pairs):
            jma = forecast_track(driver, jma_fixes, f"JMA {index}")
            other = forecast_track(driver, other_fixes, f"Other {index}")
            yield {
                "storm": name,
                "averaging_min": other_fixes["wind_averaging_min"].iloc[0],
                **{f"jma_{key}": jma[key] for key in ("customers_out", "low", "high")},
                **{key: other[key] for key in ("customers_out", "low", "high")},
            }


def measure_agencies(directory, cells, storms, tracks, agency_files):
    published = directory / "as-published"
    jma_tracks = dict(read_agency_tracks(published / "jma_bst_2015_2021.txt"))
    for name, fixes in tracks.groupby("storm"):
        jma_tracks[name, int(fixes["time"].iloc[0][:4])] = fixes
    paths = [published / "CH2014BST.txt", published / "bwp102014.dat", *agency_files]
    pairs_by_held_out_storm = defaultdict(list)
    for path in paths:
        for (name, year), fixes in read_agency_tracks(path):
            if (name, year) in jma_tracks:
                held_out_storm = name if name in set(storms["storm"]) else None
                pair = (name, jma_tracks[name, year], fixes)
                pairs_by_held_out_storm[held_out_storm].append(pair)
    table = pd.DataFrame(
        row
        for held_out_storm, pairs in pairs_by_held_out_storm.items()
        for row in compare_agencies(cells, storms, tracks, held_out_storm, pairs)
    )
    table = table[table["jma_customers_out"] >= MIN_TOTAL]
    table["ratio"] = table["customers_out"] / table["jma_customers_out"]
    print(table.round(2).to_string(index=False))
    factor = np.exp(np.log(table["ratio"]).abs().mean())
    covered_count = table["jma_customers_out"].between(table["low"], table["high"]).sum()
    print(
        f"another agency: factor {factor:.2f}; "
        f"the interval covers the total from JMA's track in {covered_count} of {len(table)}"
    )


def main(data_directory, *agency_files):
    directory = Path(data_directory)
    cells = pd.read_csv(directory / "taiwan" / "cells.csv")
    storms = pd.read_csv(directory / "taiwan" / "storms.csv.gz")
    tracks = pd.read_csv(directory / "taiwan" / "tracks.csv")
    measure_partial_weather(cells, storms)
    measure_partial_weather(cells, storms, tracks)
    measure_agencies(directory, cells, storms, tracks, agency_files)


if __name__ == "__main__":
    main(*sys.argv[1:])
