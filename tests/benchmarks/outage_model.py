"""Measure training on ten storms and SHAP for every cell of a simulated province, and two peers.

python -m tests.benchmarks.outage_model [CELL_COUNT]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
import shap
from sklearn.ensemble import RandomForestRegressor

from app.ingest.writers import to_csv
from app.services.explanations import get_forecast_run, load_run
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.benchmarks.map_peer import compute_outage_rate, select_features
from tests.benchmarks.measurement import (
    PROVINCE_CELL_COUNT,
    SEED,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    add_territory,
    create_temporary_directory,
    measure_block,
    measure_command,
    print_peer_result,
    print_result,
)
from tests.support.driver import open_context
from tests.support.harness import run_cli_json, run_server

MAX_PEER_ROWS = 100_000


def generate_history(simulation):
    """Return ten past storms: five tracks at two strengths."""
    return pd.concat(
        simulation.generate_past_storm(name, strength).assign(storm=f"{name} {strength}")
        for name, strength in product((*PAST_STORMS, "Yagi", "Nesat"), (0.9, 1.0))
    )


def import_tables(home, simulation, history):
    add_territory(home)
    for file_type_name, table in (
        ("cells", simulation.cells),
        ("storm", history),
        ("storm", simulation.generate_weather("Yagi")),
    ):
        (home / "in.csv").write_bytes(to_csv(table))
        run_cli_json(home, "import", file_type_name, home / "in.csv", *TERRITORY_OPTION, "--yes")


def measure_shap(home):
    """Measure Galegrid's SHAP values and `shap.TreeExplainer`'s, and assert that they agree."""
    with run_server(home) as server, server.create_client() as client:
        response = client.post("/predict/outage", params={"territory": TERRITORY_NAME})
        run_id = response.raise_for_status().json()["run"]
        with measure_block(server.process.pid) as measurement:
            client.post(f"/runs/{run_id}/causes").raise_for_status()
    print_result("API: SHAP and the main cause for every cell", measurement)

    context = open_context(home)
    loaded_run = load_run(context, OUTAGE, get_forecast_run(context, run_id))
    estimator = loaded_run.model.predictor
    matrix = estimator.feature_builder.transform(loaded_run.forecast_input.dataset.features)
    with measure_block() as peer_measurement:
        expected = shap.TreeExplainer(estimator.trees.booster).shap_values(matrix)
    _, contributions = estimator.trees.explain(matrix)
    assert np.allclose(contributions, expected, atol=1e-4)
    print_peer_result("peer: shap.TreeExplainer", peer_measurement, measurement)


def main(cell_count=PROVINCE_CELL_COUNT):
    simulation = Simulation(int(cell_count), SEED)
    history = generate_history(simulation)
    with create_temporary_directory() as home:
        import_tables(home, simulation, history)
        training = measure_command(home, "train", "outage", *TERRITORY_OPTION)
        print_result(f"CLI: train on {len(history):,} rows, with held-out scores", training)
        measure_shap(home)

    rows = history.sample(min(len(history), MAX_PEER_ROWS), random_state=0).merge(simulation.cells)
    outage_rates = compute_outage_rate(rows)
    with measure_block() as peer_training:
        RandomForestRegressor(n_jobs=-1, random_state=0).fit(select_features(rows), outage_rates)
    print_peer_result(f"peer: default forest on {len(rows):,} of the rows", peer_training, training)


if __name__ == "__main__":
    main(*sys.argv[1:])
