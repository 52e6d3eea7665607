"""The routes and commands of alerts and channels."""

import json

import pytest

from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.core.errors import AppError
from app.services.territories import create_territory
from tests.automation.alerts import servers
from tests.automation.alerts.helpers import (
    UNSET_VARIABLE,
    apply_findings,
    create_condition,
    import_limits,
    import_readings,
)
from tests.support.cli import invoke_cli
from tests.support.web_client import create_bearer_header, open_api_client


def test_routes_list_acknowledge_and_manage_channels(driver):
    db = driver.context.db
    apply_findings(driver, create_condition())
    other_territory = create_territory(driver.context, "Other", "UTC", "CN")
    grant_role(db, build_user(db, "outsider"), Role.ADMIN, other_territory)
    outsider = create_bearer_header(db, "outsider")
    with open_api_client(driver) as client:
        (alert,) = client.get("/alerts").json()
        assert (alert["type"], alert["subject"], alert["severity"]) == ("overload", "B1", "warning")
        assert alert["raised_at"].endswith("+00:00")
        chinese_alerts = client.get("/alerts", headers={"Accept-Language": "zh"}).json()
        assert chinese_alerts[0]["message"] == "删除 B1？"
        body = {"name": "Mail", "url_env": UNSET_VARIABLE}
        assert client.post("/channels", json=body).json()["pending"] == 1
        assert client.post("/channels", json=body).json()["code"] == "channel_exists"

        client.params = {}
        assert client.post("/alerts/1/acknowledge", headers=outsider).status_code == 404
        assert client.get("/channels", headers=outsider).json() == []
        assert client.delete("/channels/Mail", headers=outsider).status_code == 404
        assert client.post("/alerts/1/acknowledge").json()["acknowledged_by"].startswith("admin")
        assert client.post("/channels/mail/test").json()["code"] == "delivery_failed"
        assert client.delete("/channels/Mail").status_code == 204
        assert client.get("/channels").json() == []


def test_commands_list_acknowledge_and_manage_channels(driver, monkeypatch):
    def run_command(command):
        return invoke_cli(driver.context.settings.home, *command.split())

    assert run_command("alert list -t Test").stdout == "No open alerts.\n"
    import_limits(driver, B1=100)
    import_readings(driver, B1=120)
    assert run_command("alert list -t Test").stdout.startswith("1  critical  overload  ")
    run_command("alert acknowledge 1")
    (alert,) = json.loads(run_command("alert list -t Test --json").stdout)["alerts"]
    assert alert["acknowledged_at"]

    create_territory(driver.context, "Other", "UTC", "CN")
    for name in ("Test", "Other"):
        result = run_command(f"channel add hook -t {name} --url-env {UNSET_VARIABLE}")
        assert "is not set here" in result.stderr
    with pytest.raises(AppError, match="Several territories"):
        run_command("channel test hook")
    run_command("channel remove hook -t Other")
    with servers.run_webhook_server() as webhook:
        monkeypatch.setenv(UNSET_VARIABLE, webhook.url)
        run_command("channel test hook")
    assert [payload["title"] for payload in webhook.payloads] == ["[Galegrid] Test: Test message"]
    assert f"territory Test, url_env {UNSET_VARIABLE}" in run_command("channel list").stdout
