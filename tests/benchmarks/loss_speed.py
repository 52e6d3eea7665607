"""Measure clustering and ranking of simulated areas, through the CLI and the page, and a peer.

python -m tests.benchmarks.loss_speed [AREA_COUNT ...]
"""

import sys
from contextlib import contextmanager

import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.preprocessing import scale

from app.tasks.line_loss.simulate import COUNTY_AREA_COUNT, Simulation
from tests.benchmarks.measurement import (
    SEED,
    create_temporary_directory,
    measure_block,
    measure_imports,
    measure_prediction,
    print_peer_result,
    print_result,
)
from tests.support.browser import click_link, create_page, launch_chromium
from tests.support.harness import run_server

PAPER_FEATURES = ["line_length_km", "mean_load_rate_pct", "main_section_mm2", "supplied_power_kw"]


def run_peer(path):
    """Cluster and rank with scikit-learn. It fits once on all areas; Galegrid fits five folds."""
    areas = pd.read_csv(path)
    features = areas.select_dtypes("number").drop(columns=["supplied_kwh", "sold_kwh"])
    loss_rate_pct = 100 * (1 - areas["sold_kwh"] / areas["supplied_kwh"])
    areas["cluster"] = DBSCAN().fit_predict(scale(features[PAPER_FEATURES]))
    model = GradientBoostingRegressor().fit(features, loss_rate_pct)
    areas["excess"] = loss_rate_pct - model.predict(features)
    areas.sort_values("excess").to_csv(path.with_name("peer.csv"))


def measure_page(server, page):
    @contextmanager
    def measure_step(label):
        with measure_block() as measurement:
            yield
        print_result(f"page: {label}", measurement)
        page.wait_for_timeout(1500)

    with measure_step("first visit"):
        page.goto(f"{server.url}/loss")
        page.locator(".ag-row", has_text="%").first.wait_for(state="attached")
    with measure_step("click an area"):
        page.locator(".ag-row[row-index='5']").click()
        page.wait_for_function("() => location.search.includes('area=')")
    with measure_step("open the clusters"):
        click_link(page, "Clusters")
        page.locator(".chart-plane .point").first.wait_for(state="attached")
    with measure_step("filter by a cluster"):
        page.locator("#loss-clusters a").first.click()
        page.locator("#loss-clusters .selected").first.wait_for(state="attached")


def main(area_counts):
    for area_count in area_counts:
        print(f"{area_count:,} simulated areas", flush=True)
        with create_temporary_directory() as home:
            measure_imports(home, losses=Simulation(area_count, SEED).build_single_period())
            measurement = measure_prediction(home, "loss")
            print_result("CLI: train, cluster, rank and write", measurement)
            with run_server(home) as server, launch_chromium() as browser:
                measure_page(server, create_page(browser, server))
            with measure_block() as peer_measurement:
                run_peer(home / "losses.csv")
            print_peer_result("peer, without its start-up", peer_measurement, measurement)


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or (COUNTY_AREA_COUNT, 100_000))
