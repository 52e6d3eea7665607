"""Unusual home paths, output encodings, system media types and the Compose deployment."""

import json
import mimetypes
import re
import subprocess
from pathlib import Path

import pytest
from fastapi import FastAPI, Request
from starlette.testclient import TestClient
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from app.core.settings import DATABASE_FILE_NAME, Settings
from app.db import territories
from app.db.misplaced_database import recover_misplaced_database
from app.services import backups
from app.services.context import AppContext
from app.services.territories import create_territory
from tests.support.driver import create_driver
from tests.support.harness import COMMAND, build_environment, run_server
from tests.support.web_client import ORIGIN, open_api_client

COMPOSE_PATH = Path(__file__).parents[2] / "docker-compose.yml"


def create_old_driver(home):
    """Create a driver whose database URL is unescaped, as in release 0.1.0."""
    return create_driver(home, "Old", url=f"sqlite:///{home}/{DATABASE_FILE_NAME}")


def list_territory_names(context):
    return [territory.name for territory in territories.list_territories(context.db)]


@pytest.mark.parametrize("name", ["a?b", "a%20b", "a#b 电网"])
def test_database_and_backup_stay_inside_home(tmp_path, name):
    settings = Settings(home=tmp_path / name)
    context = AppContext.open(settings, ())
    create_territory(context, "Test", "UTC", "CN")
    backup_path = backups.create_safety_backup(settings, context.db, "test")
    restored = AppContext.open(settings.create_demo_settings(), ())
    backups.restore_backup(restored.settings, restored.db, backup_path, replace=False)
    assert list_territory_names(restored) == ["Test"]
    assert (settings.home / DATABASE_FILE_NAME).is_file()
    assert list(tmp_path.iterdir()) == [settings.home]


@pytest.mark.parametrize("name", ["a?b", "a%20b"])
def test_recover_misplaced_database_copies_it_once(tmp_path, name, caplog):
    (tmp_path / "a b").mkdir()
    old_driver = create_old_driver(tmp_path / name)  # Its write-ahead log is not checkpointed.
    settings = Settings(home=tmp_path / name)
    recover_misplaced_database(settings)
    assert old_driver.context.db.engine.url.database in caplog.text

    create_territory(AppContext.open(settings, ()), "New", "UTC", "CN")
    recover_misplaced_database(settings)
    assert list_territory_names(AppContext.open(settings, ())) == ["Old", "New"]
    assert list_territory_names(old_driver.context) == ["Old"]


def test_recover_misplaced_database_ignores_new_home(tmp_path):
    create_driver(tmp_path / "a b", "Unrelated")
    settings = Settings(home=tmp_path / "a%20b")
    settings.home.mkdir()
    recover_misplaced_database(settings)
    assert list_territory_names(AppContext.open(settings, ())) == []


@pytest.mark.server
def test_server_runs_job_on_recovered_database(tmp_path):
    home = tmp_path / "a?b%20c"
    create_old_driver(home)
    with run_server(home) as server, server.create_client() as client:
        files = {"file": ("limits.csv", "series_id,limit_mw\nA,60\n")}
        assert client.post("/import/buses?territory=Old", files=files).status_code == 200


@pytest.mark.server
def test_commands_escape_characters_that_output_encoding_lacks(tmp_path):
    name = "电网 Cañón 🌀"
    create_driver(tmp_path, name)

    def list_territories(*options):
        environment = build_environment(tmp_path, PYTHONIOENCODING="cp936")
        return subprocess.check_output([*COMMAND, "territory", "list", *options], env=environment)

    assert r"电网 Ca\xf1ón \U0001f300" in list_territories().decode("cp936")
    assert list(json.loads(list_territories("--json"))) == [name]


def test_static_files_ignore_system_media_types(driver, monkeypatch):
    mimetypes.init()
    for extension in (".js", ".css"):
        monkeypatch.setitem(mimetypes.types_map, extension, "text/plain")
    expected_types = {
        "/assets/url.js": "text/javascript",
        "/assets/shell.css": "text/css",
        "/_dash-component-suites/dash/html/dash_html_components.min.js": "text/javascript",
    }
    with open_api_client(driver) as client:
        for path, expected_type in expected_types.items():
            assert client.get(ORIGIN + path).headers["content-type"].startswith(expected_type)


@pytest.mark.parametrize(
    ("peer_address", "expected_address"), [("172.18.0.1", "192.0.2.7"), ("10.0.0.9", "10.0.0.9")]
)
def test_compose_trusts_forwarded_address_from_docker_gateway(peer_address, expected_address):
    pattern = r"FORWARDED_ALLOW_IPS: \$\{FORWARDED_ALLOW_IPS:-(.+)\}"
    (default_value,) = re.findall(pattern, COMPOSE_PATH.read_text())
    application = FastAPI()

    @application.get("/")
    def get_client_address(request: Request):
        return request.client.host

    client = TestClient(
        ProxyHeadersMiddleware(application, default_value), client=(peer_address, 1)
    )
    assert client.get("/", headers={"X-Forwarded-For": "192.0.2.7"}).json() == expected_address
