"""The commands `train`, `predict` and `backtest`."""

import sys

from typer import Typer

from app.cli.console import print_summary, show_progress
from app.cli.options import (
    JsonOption,
    LayoutOption,
    OutputOption,
    TaskArgument,
    TerritoryOption,
    expand_parameters,
    get_output_format,
    open_context,
)
from app.core.parameters import BacktestParameters, PredictParameters, TrainParameters

cli = Typer()


@cli.command("train")
@expand_parameters
def train_model(
    task_name: TaskArgument,
    territory_name: TerritoryOption,
    parameters: TrainParameters,
    as_json: JsonOption = False,
) -> None:
    """Train a model on the territory's history, and save it in the model directory."""
    from app.services import territories, training

    context = open_context()
    territory = territories.find_territory(context, territory_name)
    task = context.get_task(task_name)
    with show_progress() as progress:
        version = training.train(context, territory, task, task.parse_options(parameters), progress)
    print_summary(version.to_json(), as_json)


@cli.command("predict")
@expand_parameters
def run_forecast(
    task_name: TaskArgument,
    territory_name: TerritoryOption,
    output_path: OutputOption,
    parameters: PredictParameters,
    layout: LayoutOption = "rows",
    as_json: JsonOption = False,
) -> None:
    """Forecast, training a model first if none fits."""
    from app.services import exports, forecasting, territories

    file_format = get_output_format(output_path)
    context = open_context()
    territory = territories.find_territory(context, territory_name)
    task = context.get_task(task_name)
    options = task.parse_options(parameters)
    task.check_export_layout(layout)
    with show_progress() as progress:
        run = forecasting.predict(context, territory, task, options, progress)
    output_path.write_bytes(exports.export_run(context, run, file_format, layout))
    for warning in task.list_warnings(task.read_summary(run)):
        print(f"Warning: {warning}", file=sys.stderr)
    print_summary(forecasting.describe_run(context, run).to_json(), as_json)


@cli.command("backtest")
@expand_parameters
def run_backtest(
    task_name: TaskArgument,
    territory_name: TerritoryOption,
    output_path: OutputOption,
    parameters: BacktestParameters,
    as_json: JsonOption = False,
) -> None:
    """Forecast each past storm or day with a model that was trained without it."""
    from app.services import exports, forecasting, territories

    file_format = get_output_format(output_path)
    context = open_context()
    territory = territories.find_territory(context, territory_name)
    task = context.get_task(task_name)
    options = task.parse_options(parameters)
    with show_progress() as progress:
        run = forecasting.backtest(context, territory, task, options, progress)
    output_path.write_bytes(exports.export_run(context, run, file_format))
    print_summary(forecasting.describe_run(context, run).to_json(), as_json)
