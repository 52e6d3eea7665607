"""The root command, and the commands that run processes and manage backups."""

import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from app.cli import alerts, crews, data, feeds, forecasts, inspections, reports, territories, users
from app.cli.console import configure_output
from app.cli.options import PortOption, open_context
from app.core.errors import AppError
from app.core.runtime import configure_runtime

cli = Typer(
    help="Outage and load forecasts for power-grid dispatchers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.add_typer(data.cli)
cli.add_typer(forecasts.cli)
cli.add_typer(crews.cli, name="crews")
cli.add_typer(reports.cli)
cli.add_typer(alerts.alert_cli, name="alert")
cli.add_typer(alerts.channel_cli, name="channel")
cli.add_typer(inspections.cli, name="inspection")
cli.add_typer(feeds.cli, name="feed")
cli.add_typer(territories.cli, name="territory")
cli.add_typer(users.cli, name="user")


@cli.callback()
def prepare_home() -> None:
    from app.core.settings import load_settings
    from app.db.misplaced_database import recover_misplaced_database

    recover_misplaced_database(load_settings())


@cli.command("demo")
def run_demo(
    port: PortOption = 8050,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
    model_dir: Annotated[Path | None, Option(help="The demo's model directory.")] = None,
) -> None:
    """Open the dashboard on a simulated county."""
    from app.main import serve_demo

    serve_demo(port, model_dir, open_browser=browser)


@cli.command("serve")
def run_server(host: str = "127.0.0.1", port: PortOption = 8050) -> None:
    """Run the dashboard, the API and one worker process."""
    from app.main import serve

    serve(open_context(), host, port)


@cli.command("worker")
def run_worker(child: Annotated[bool, Option(hidden=True)] = False) -> None:
    """Run an additional worker."""
    from app.worker import run_worker_process

    run_worker_process(open_context(), exit_on_stdin_close=child)


@cli.command("backup")
def create_backup(
    file: Annotated[Path, Argument(dir_okay=False)],
    replace: Annotated[bool, Option("--replace", help="Overwrite the file.")] = False,
) -> None:
    """Write the database and the models to one file. The server may be running."""
    from app.services import backups

    context = open_context(with_tasks=False)
    backups.create_backup(context.settings, context.db, file, replace=replace)
    print(f"Backed up to {file}")


@cli.command("restore")
def restore_backup(
    file: Annotated[Path, Argument(exists=True, dir_okay=False)],
    replace: Annotated[
        bool, Option("--replace", help="Back up the existing data, and replace it.")
    ] = False,
) -> None:
    """Restore a backup, into SQLite or PostgreSQL."""
    from app.services import backups

    context = open_context(with_tasks=False)
    safety_backup_path = backups.restore_backup(context.settings, context.db, file, replace=replace)
    message = f"Restored {file}"
    if safety_backup_path:
        message += f". The previous data is in {safety_backup_path}"
    print(message)


def main() -> None:
    configure_runtime()
    configure_output()
    try:
        cli()
    except (AppError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # Skips the final garbage collection, which takes half a second.
