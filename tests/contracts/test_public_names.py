"""Every public name of each release still exists. New names may be added.

`tests/formats/VERSION/public_names.json` is a snapshot of that release: never regenerate it from
later code.
"""

import ast
import json
import re
from pathlib import Path

import pytest

from tests.contracts import public_names
from tests.support.harness import run_cli, run_server

pytestmark = pytest.mark.server

FORMATS_DIRECTORY = Path(__file__).parents[1] / "formats"
BACKUP = FORMATS_DIRECTORY / "0.1.0/backup.zip"
NAMES_BY_RELEASE = {
    path.parent.name: json.loads(path.read_bytes())
    for path in sorted(FORMATS_DIRECTORY.glob(f"*/{public_names.NAMES_FILE_NAME}"))
}


def list_released(category):
    """Return the names or keys that any release has under `category`."""
    return sorted({name for names in NAMES_BY_RELEASE.values() for name in names.get(category, ())})


def list_removed_names(category, current):
    """Return the names of each release under `category` that the tree `current` lacks."""
    return [
        name
        for release, names in NAMES_BY_RELEASE.items()
        for name in list_missing_names(names.get(category, ()), current, f"{release}: ")
    ]


def list_missing_names(released, current, prefix=""):
    """Return the path of each key or list item of the tree `released` that `current` lacks."""
    missing = []
    for name in released:
        if name not in current:
            missing.append(f"{prefix}{name}")
        elif isinstance(released, dict):
            missing += list_missing_names(released[name], current[name], f"{prefix}{name} > ")
    return missing


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """Non-default storage settings, with a backup restored to them."""
    directory = tmp_path_factory.mktemp("settings")
    variables = {
        "GALEGRID_HOME": str(directory / "home"),
        "GALEGRID_DATABASE_URL": f"sqlite:///{directory / 'custom.sqlite'}",
        "GALEGRID_MODEL_DIR": str(directory / "custom-models"),
    }
    process = run_cli(variables["GALEGRID_HOME"], "restore", BACKUP, **variables)
    assert process.returncode == 0, process.stderr
    return variables


@pytest.fixture(scope="module")
def server(variables):
    with run_server(variables["GALEGRID_HOME"], **variables) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with server.create_client() as client:
        yield client


def test_api_keeps_operations_and_parameters(client):
    assert list_removed_names("api", public_names.describe_api(client)) == []


def test_cli_keeps_commands_and_options():
    assert list_removed_names("cli", public_names.describe_commands()) == []


def test_tasks_keep_method_names(client):
    """The error for an unknown method lists the valid ones."""
    methods_by_task = {}
    for task in list_released("methods"):
        query = {"territory": "Test", "method": "nonexistent"}
        error = client.post(f"/predict/{task}", params=query).json()
        assert error["code"] == "unknown_method"
        methods_by_task[task] = re.findall(r"\w+", error["message"])
    assert list_removed_names("methods", methods_by_task) == []


@pytest.mark.parametrize("kind", list_released("file_kinds"))
def test_file_kind_has_template(client, kind):
    response = client.get(f"/templates/{kind}")
    if kind == "terrain":  # A raster has no template.
        assert response.json()["code"] == "no_template"
    else:
        assert response.status_code == 200


def test_source_keeps_codes_as_string_literals():
    nodes = public_names.list_source_nodes()
    literals = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert list_removed_names("error_codes", literals) == []
    assert list_removed_names("question_codes", literals) == []


def test_metrics_keep_names(client):
    assert list_removed_names("metrics", public_names.list_metric_names(client)) == []


def test_json_models_keep_keys():
    """A model may be renamed or moved. A renamed field needs its released key as an alias."""
    current_key_sets = list(map(set, public_names.describe_json_models().values()))
    changed_models = [
        f"{release}: {model_name}"
        for release, names in NAMES_BY_RELEASE.items()
        for model_name, keys in names.get("json_models", {}).items()
        if not any(key_set.issuperset(keys) for key_set in current_key_sets)
    ]
    assert changed_models == []


def test_dashboard_keeps_page_paths():
    assert list_removed_names("page_paths", public_names.list_page_paths()) == []


@pytest.mark.parametrize("name", list_released("path_variables"))
def test_environment_variable_sets_storage_path(variables, name):
    assert Path(variables[name].removeprefix("sqlite:///")).exists()


@pytest.mark.parametrize("name", list_released("url_variables"))
def test_environment_variable_sets_invitation_url(variables, name):
    settings = variables | {name: "https://galegrid.example"}
    process = run_cli(variables["GALEGRID_HOME"], "user", "invite", "admin", **settings)
    assert process.stdout.startswith("https://galegrid.example/sign-in?key=")
