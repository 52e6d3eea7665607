"""Train a load model with OpenSTEF, in OpenSTEF's environment, and print the CPU seconds taken.

PYTHON tests/benchmarks/openstef_peer.py LOAD.csv WEATHER.csv
"""

import sys
import time
from datetime import timedelta

import pandas as pd
from openstef_core.datasets import TimeSeriesDataset
from openstef_core.types import LeadTime, Q
from openstef_models.presets import ForecastingWorkflowConfig, create_forecasting_workflow


def read_training_table(load_path, weather_path):
    load = pd.read_csv(load_path, parse_dates=["time"], index_col="time")
    weather = pd.read_csv(weather_path, parse_dates=["time"], index_col="time")
    weather = weather.reindex(load.index, method="ffill")
    columns = {
        "load": load["load_mw"],
        "temperature": (weather["tmax_c"] + weather["tmin_c"]) / 2,
        "relative_humidity": weather["rh_pct"],
    }
    return pd.DataFrame(columns).tz_localize("UTC")


def main(load_path, weather_path):
    table = read_training_table(load_path, weather_path)
    config = ForecastingWorkflowConfig(
        model_id="peer",
        model="lgbm",
        quantiles=[Q(0.1), Q(0.5), Q(0.9)],
        horizons=[LeadTime.from_string("PT24H")],
        mlflow_storage=None,
    )
    workflow = create_forecasting_workflow(config)
    start_time = time.process_time()
    workflow.fit(TimeSeriesDataset(table, timedelta(minutes=15)))
    print(time.process_time() - start_time)


if __name__ == "__main__":
    main(*sys.argv[1:])
