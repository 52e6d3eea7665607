"""The commands. The tests of standard streams and exit codes run them in a subprocess."""

import codecs
import re
import shutil

import pandas as pd
import pytest

from app.accounts import credentials
from app.accounts.login import PasswordAuthenticator
from app.core.errors import AppError
from app.db import users
from app.tasks.storms.simulate import PAST_STORMS
from tests.support.cli import invoke_cli, invoke_cli_json
from tests.support.driver import make_small_territory, open_context
from tests.support.harness import PASSWORD, run_cli, run_cli_json

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def home_template(tmp_path_factory):
    """Create a home directory with input files, and the territory "T" with its history."""
    home = tmp_path_factory.mktemp("cli")
    simulation = make_small_territory()
    simulation.cells.to_excel(home / "cells.xlsx", index=False, engine="xlsxwriter")
    history = pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
    history.to_csv(home / "past.csv.gz", index=False)
    simulation.generate_weather("Yagi").drop(columns="storm").to_csv(home / "new.csv", index=False)
    (home / "list.csv").write_text("storm,cell_id,customers_out\nList,001,5\n")
    invoke_cli(home, "territory", "add", "T", "--timezone", "Asia/Taipei", "--country", "TW")
    invoke_cli(home, "import", "cells", home / "cells.xlsx", "-t", "T")
    invoke_cli(home, "import", "storm", home / "past.csv.gz", "-t", "T")
    return home


@pytest.fixture
def home(home_template, tmp_path):
    return shutil.copytree(home_template, tmp_path / "home")


def test_import_and_predict_write_forecast_file(home):
    process = run_cli(home, "import", "storm", home / "new.csv", "-t", "T", "--storm", "Yagi")
    assert "Yagi: forecast weather (cells: 300)." in process.stdout

    output_path = home / "out.csv"
    summary = run_cli_json(home, "predict", "outage", "-t", "T", "--out", output_path)
    assert output_path.read_bytes().startswith(codecs.BOM_UTF8 + b"storm,cell_id,customers,share,")
    assert summary["customers_out"] == round(pd.read_csv(output_path)["customers_out"].sum())
    assert summary["low"] < summary["customers_out"] <= summary["customers_out_as_reported"]


def test_import_auto_imports_the_valid_files_and_fails_for_the_others(home):
    process = run_cli(home, "import", "auto", home / "list.csv", home / "new.csv", "-t", "T")
    assert "new: forecast weather (cells: 300)." in process.stdout
    assert "--unlisted zero or --unlisted unknown" in process.stderr
    assert process.returncode == 1


def test_export_writes_workbook(home):
    invoke_cli(home, "export", "cells", "-t", "T", "--out", home / "out.xlsx")
    assert len(pd.read_excel(home / "out.xlsx", engine="calamine")) == 300


def test_train_prints_scores(home):
    assert "share_rmse: 0." in invoke_cli(home, "train", "outage", "-t", "T").stdout


def test_backtest_scores_every_past_storm(home):
    summary = invoke_cli_json(home, "backtest", "outage", "-t", "T", "--out", home / "out.csv")
    assert list(summary["storms"]) == list(PAST_STORMS)
    assert list(pd.read_csv(home / "out.csv"))[-4:] == ["low", "high", "chance_severe", "actual"]


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("import storm {}/new.csv -t Nowhere", "Known: T"),
        ("train outage -t T --method magic", "Use one of: galegrid"),
        ("territory add U --timezone Taipei --country TW", "such as Asia/Shanghai"),
        ("train load -t T --inputs track", "“inputs” does not apply to the task “load”"),
        ("predict outage -t T --out {}/out.csv --lead 2d", "“lead” does not apply"),
        ("predict outage -t T --out {}/out.csv --shape days", "“shape=days” does not apply"),
        ("backtest loss -t T --out {}/out.csv --from 2026-01-01", "“from” does not apply"),
    ],
)
def test_invalid_command_names_the_cause(home, command_line, expected_message):
    with pytest.raises(AppError, match=re.escape(expected_message)):
        invoke_cli(home, *(argument.format(home) for argument in command_line.split()))


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("import storm {}/list.csv -t T", "--unlisted zero or --unlisted unknown"),
        ("predict outage -t T --out {}/no/out.csv", "there is no directory"),
    ],
)
def test_user_error_prints_message_without_traceback(home, command_line, expected_message):
    process = run_cli(home, *(argument.format(home) for argument in command_line.split()))
    assert process.returncode > 0
    assert process.stdout == ""
    assert expected_message in process.stderr
    assert "Traceback" not in process.stderr


def test_user_commands_grant_role_and_issue_and_revoke_token(home):
    process = run_cli(
        home,
        "user",
        "add",
        "Li",
        "--role",
        "viewer",
        "-t",
        "T",
        "--password-stdin",
        stdin_text=PASSWORD,
    )
    assert process.returncode == 0
    assert process.stdout == ""
    db = open_context(home).db
    assert PasswordAuthenticator(db).authenticate("Li", PASSWORD).roles == {"1": "viewer"}

    token = invoke_cli(home, "user", "token", "li").stdout.strip()
    assert credentials.authenticate(db, token, users.TOKEN).author == "Li (script)"
    invoke_cli(home, "user", "revoke", "Li")
    assert credentials.authenticate(db, token, users.TOKEN) is None
