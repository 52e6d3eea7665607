"""Measure one simulated farm at 15 minutes, through the CLI, the API and the page, and a peer.

python -m tests.benchmarks.wind_speed [YEAR_COUNT ...]
"""

import sys
from contextlib import contextmanager

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from app.services.snapshot import Snapshot
from app.services.territories import find_territory
from app.tasks.series.repository import SeriesRepository
from app.tasks.wind.cleaning import clean_readings
from app.tasks.wind.methods.cleaned_forest.cleaning import replace_outliers
from app.tasks.wind.repository import load_farms
from app.tasks.wind.simulate import Simulation
from tests.benchmarks.measurement import (
    SEED,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    create_temporary_directory,
    measure_block,
    measure_command,
    measure_imports,
    measure_prediction,
    print_peer_result,
    print_result,
)
from tests.support.browser import click_link, create_page, launch_chromium
from tests.support.driver import open_context
from tests.support.harness import run_server

NOW = pd.Timestamp(2025, 7, 9)
PEER_LEAD_STEPS = 16


def train_peer(readings):
    """Fit scikit-learn's default random forest on all cores, for a single lead time."""
    future = readings[["nwp_wind_ms", "vendor_forecast_kw", "power_kw"]].shift(-PEER_LEAD_STEPS)
    current = readings[["power_kw", "wind_ms", "wind_dir_deg"]]
    features = current.join(future.add_prefix("future_")).dropna()
    target = features.pop("future_power_kw")
    RandomForestRegressor(n_jobs=-1, random_state=0).fit(features, target)


def measure_cleaning(home):
    context = open_context(home)
    snapshot = Snapshot.load_current(context.db, find_territory(context, TERRITORY_NAME))
    (farm,) = load_farms(SeriesRepository(snapshot))
    with measure_block() as measurement:
        clean_readings(farm)
    print_result("cleaning, ours", measurement)
    with measure_block() as measurement:
        replace_outliers(farm.get_readings())
    print_result("cleaning, the paper's", measurement)


def measure_api(server):
    for operation, options in (
        ("predict", {"lead": "24h"}),
        ("train", {}),
        ("predict", {"lead": "24h"}),
    ):
        with measure_block() as measurement:
            client = server.create_client(params={"territory": TERRITORY_NAME, **options})
            client.post(f"/{operation}/wind").raise_for_status()
        print_result(f"API: {operation}", measurement)


def measure_page(server, page):
    @contextmanager
    def measure_step(label, result_selector):
        with measure_block() as measurement:
            yield
            page.locator(result_selector).first.wait_for(state="attached")
        print_result(f"page: {label}", measurement)

    with measure_step("first visit", ".chart-fleet .js-line"):
        page.goto(f"{server.url}/wind")
    with measure_step("a farm and its explanation", ".contributions"):
        click_link(page, "W1")
    with measure_step("power curves", ".chart-paper .point"):
        click_link(page, "Power curve")


def measure_farm(day_count):
    simulation = Simulation(NOW, day_count=day_count, farm_count=1, seed=SEED)
    with create_temporary_directory() as home:
        measure_imports(home, farms=simulation.build_farms(), wind=simulation.build_readings())
        measure_cleaning(home)
        training = measure_command(home, "train", "wind", *TERRITORY_OPTION)
        print_result("CLI: train, for all leads, with held-out scores", training)
        print_result("CLI: predict", measure_prediction(home, "wind", "--lead", "24h"))
        with run_server(home) as server, launch_chromium() as browser:
            measure_api(server)
            measure_page(server, create_page(browser, server))
    with measure_block() as peer_training:
        train_peer(simulation.build_readings())
    print_peer_result("peer: forest, for one lead", peer_training, training)


def main(year_counts):
    for year_count in year_counts:
        print(f"Years: {year_count}", flush=True)
        measure_farm(365 * year_count)


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or (1, 10))
