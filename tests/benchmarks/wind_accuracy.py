"""Score wind forecasts, through `galegrid backtest`, and data cleaning on the public data.

python -m tests.benchmarks.wind_accuracy DATA_DIRECTORY [METHOD ...]

RMSE and interval coverage are computed here, from the exported files and the published readings.
"""

import sys
from pathlib import Path

import pandas as pd

from app.tasks.series.repository import SeriesRepository
from app.tasks.wind.cleaning import clean_readings
from app.tasks.wind.methods.cleaned_forest.cleaning import replace_outliers
from app.tasks.wind.repository import load_farms
from tests.benchmarks.measurement import (
    TERRITORY_NAME,
    TERRITORY_OPTION,
    create_temporary_directory,
)
from tests.support.driver import create_driver
from tests.support.harness import run_cli_json

CHINA_FIRST_TEST_DAYS = {"farm01": "2021-07-12", "farm03": "2022-07-15", "farm11": "2022-04-20"}
TURKEY_FIRST_TEST_DAYS = {"T1": "2018-09-01"}
WEATHER_COLUMNS = ("nwp_wind_ms", "nwp_dir_deg", "nwp_temp_c", "nwp_rh_pct", "nwp_pressure_hpa")
VENDOR_COLUMN = "vendor_forecast_kw"


def read_readings(directory):
    return pd.read_csv(directory / "wind.csv.gz", parse_dates=["time"])


def import_farms(home, directory, readings):
    driver = create_driver(home, TERRITORY_NAME)
    driver.import_file("farms", (directory / "farms.csv").read_bytes())
    driver.import_file("wind", readings)
    return driver


def score_farm(forecasts, truth, lead):
    """Return one farm's interval coverage, and RMSEs as fractions of its capacity."""
    rows = forecasts.merge(truth)
    power_kw = truth.set_index("time")["power_kw"]
    rows["persistence"] = power_kw.asof(rows["time"] - pd.Timedelta(lead)).to_numpy()
    predictions = rows.filter(["forecast", "persistence", VENDOR_COLUMN])
    residuals = predictions.sub(rows["power_kw"], axis=0).div(rows["capacity_kw"], axis=0)
    rmse = (residuals**2).mean() ** 0.5
    coverage = rows["power_kw"].between(rows["low"], rows["high"]).mean()
    return {**rmse, "coverage": coverage}


def run_backtests(directory, first_test_days, method, leads, dropped_columns=()):
    """Print the scores at each of `leads`, for the farms that are keys of `first_test_days`."""
    readings = read_readings(directory)
    truth = readings.merge(pd.read_csv(directory / "farms.csv")).dropna(subset="power_kw")
    with create_temporary_directory() as home:
        import_farms(home, directory, readings.drop(columns=list(dropped_columns)))
        output_path = home / "out.csv"
        for lead in leads:
            options = (*TERRITORY_OPTION, "--lead", lead, "--method", method, "--out", output_path)
            farm_scores = []
            for farm_id, first_day in first_test_days.items():
                run_cli_json(
                    home, "backtest", "wind", *options, "--series", farm_id, "--from", first_day
                )
                forecasts = pd.read_csv(output_path, parse_dates=["time"])
                farm_truth = truth[truth["series_id"] == farm_id]
                farm_scores.append(score_farm(forecasts, farm_truth, lead))
            scores = 100 * pd.DataFrame(farm_scores, index=list(first_test_days))
            label = f"{directory.name}, {method}, {lead}, without {len(dropped_columns)} columns"
            print(f"{label}: {scores.mean().round(2).to_dict()}", flush=True)
            print(f"    {scores[['forecast', 'coverage']].round(1).to_dict('index')}")


def score_cleaning(directory):
    """Print how many gale readings each cleaning method keeps, and how many low ones it flags.

    A reading is low, meaning stopped or curtailed, if it is under half the median power of its
    wind speed bin, and that median is over 30% of capacity.
    """
    with create_temporary_directory() as home:
        driver = import_farms(home, directory, read_readings(directory))
        farms = load_farms(SeriesRepository(driver.snapshot))
    for farm in farms:
        readings = farm.get_readings()
        _, paper_flags = replace_outliers(readings)
        flags_by_method = {
            "galegrid": pd.Series(clean_readings(farm).flags[readings.index] > 0, readings.index),
            "paper": paper_flags[["power_kw", "wind_ms"]].any(axis=1),
        }
        power_kw = readings["power_kw"]
        wind_ms = readings["wind_ms"]
        median_kw = power_kw.groupby(wind_ms // 0.5).transform("median")
        is_low = (median_kw > 0.3 * farm.capacity_kw) & (power_kw < median_kw / 2)
        is_gale = (wind_ms >= wind_ms.quantile(0.99)) & ~is_low
        for method, is_flagged in flags_by_method.items():
            print(
                f"{farm.name}, {method}: "
                f"keeps {1 - is_flagged[is_gale].mean():.1%} of the gale readings, "
                f"flags {is_flagged[is_low].mean():.1%} of the low ones, "
                f"excludes {is_flagged.mean():.1%}"
            )


def main(data_directory, *methods):
    china_directory = Path(data_directory) / "china-wind"
    turkey_directory = Path(data_directory) / "turkey-turbine"
    if methods:
        for method in methods:
            run_backtests(china_directory, CHINA_FIRST_TEST_DAYS, method, ["4h"])
        return
    run_backtests(china_directory, CHINA_FIRST_TEST_DAYS, "galegrid", ["1h", "4h", "24h"])
    run_backtests(turkey_directory, TURKEY_FIRST_TEST_DAYS, "galegrid", ["4h"])
    for dropped_columns in ([VENDOR_COLUMN], [VENDOR_COLUMN, *WEATHER_COLUMNS]):
        run_backtests(china_directory, CHINA_FIRST_TEST_DAYS, "galegrid", ["4h"], dropped_columns)
    score_cleaning(china_directory)
    score_cleaning(turkey_directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
