"""Score expected losses and anomaly flags against simulated truth, through `galegrid backtest`.

python -m tests.benchmarks.loss_accuracy DATA_DIRECTORY
"""

import sys
from pathlib import Path

import pandas as pd

from tests.benchmarks.measurement import TERRITORY_OPTION, add_territory, create_temporary_directory
from tests.support.harness import run_cli_json

METHODS = ("galegrid", "paper", "svr", "forest", "mean")
EXTRA_FEATURES = (
    "feeder_count",
    "supply_radius_km",
    "load_shape_factor",
    "phase_imbalance_pct",
    "end_energy_share_pct",
    "voltage_drop_pct",
)
NOISE_CLUSTER = -1


def format_scores(rows):
    """Format the MSE of the areas without a fault, the flags' F1 score, and the cluster sizes."""
    is_faulty = rows["truth_fault"] != "none"
    is_flagged = rows["flagged"] == 1
    is_noise = rows["cluster"] == NOISE_CLUSTER
    mse = ((rows["expected_loss_pct"] - rows["actual"])[~is_faulty] ** 2).mean()
    f1_score = 2 * (is_faulty & is_flagged).sum() / (is_faulty.sum() + is_flagged.sum())
    cluster_fractions = rows["cluster"].value_counts(normalize=True)
    return (
        f"MSE {mse:.3f}, F1 {f1_score:.3f} ({is_flagged.sum()} flagged); "
        f"largest cluster {cluster_fractions.max():.0%}, noise {is_noise.mean():.0%}, "
        f"containing {is_noise[is_faulty].mean():.0%} of the faults"
    )


def run_backtests(label, areas, truth, methods):
    with create_temporary_directory() as home:
        add_territory(home)
        areas.to_csv(home / "in.csv", index=False)
        run_cli_json(home, "import", "losses", home / "in.csv", *TERRITORY_OPTION)
        for method in methods:
            options = (*TERRITORY_OPTION, "--method", method, "--out", home / "out.csv")
            run_cli_json(home, "backtest", "loss", *options)
            rows = pd.read_csv(home / "out.csv").merge(truth)
            print(f"{label}, {method}: {format_scores(rows)}", flush=True)


def main(data_directory):
    directory = Path(data_directory) / "losses-simulated"
    all_columns = pd.read_csv(directory / "losses.csv")
    truth = pd.read_csv(directory / "truth.csv")
    tables = {
        "six features": all_columns.drop(columns=[*EXTRA_FEATURES, "transformer_kva"]),
        "twelve": all_columns.drop(columns="transformer_kva"),
        "twelve and the rating": all_columns,
    }
    for label, areas in tables.items():
        run_backtests(label, areas, truth, METHODS)


if __name__ == "__main__":
    main(*sys.argv[1:])
