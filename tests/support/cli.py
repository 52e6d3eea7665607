"""Runs a command in the test's process, which saves the start-up of `harness.run_cli`."""

import json

from typer.testing import CliRunner

from app.cli.main import cli


def invoke_cli(home, *arguments, stdin_text=None):
    """Run a command, assert that it succeeds, and return its `Result`. An `AppError` propagates."""
    result = CliRunner().invoke(
        cli,
        list(map(str, arguments)),
        input=stdin_text,
        env={"GALEGRID_HOME": str(home), "GALEGRID_DATABASE_URL": None, "GALEGRID_MODEL_DIR": None},
        catch_exceptions=False,
    )
    assert result.exit_code == 0, result.output
    return result


def invoke_cli_json(home, *arguments):
    return json.loads(invoke_cli(home, *arguments, "--json").stdout)
