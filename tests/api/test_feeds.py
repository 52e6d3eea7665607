"""The feed routes and commands."""

import json

import pytest

from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.services.territories import create_territory
from tests.automation.feeds.helpers import AMBIGUOUS_DATES, FeedDriver
from tests.support.cli import invoke_cli
from tests.support.web_client import create_bearer_header, open_api_client


@pytest.fixture
def feed(driver, tmp_path):
    """Return a feed that holds the files 1 and 2."""
    (tmp_path / "drop").mkdir()
    for series in "AB":
        (tmp_path / f"drop/{series}.csv").write_text(AMBIGUOUS_DATES.replace("A,", f"{series},"))
    feed = FeedDriver(driver, directory=str(tmp_path / "drop"))
    feed.receive_files()
    return feed


def test_routes_manage_feeds_within_the_users_territories(driver, feed, tmp_path):
    db = driver.context.db
    other_territory = create_territory(driver.context, "Other", "UTC", "CN")
    grant_role(db, build_user(db, "local"), Role.ADMIN, driver.territory)
    grant_role(db, build_user(db, "remote"), Role.ADMIN, other_territory)
    local_header = create_bearer_header(db, "local")
    remote_header = create_bearer_header(db, "remote")
    with open_api_client(driver) as client:
        body = {"name": "w", "kind": "wind", "directory": str(tmp_path), "options": {"unit": "kW"}}
        assert client.post("/feeds", json=body).json()["source"]["directory"] == str(tmp_path)
        assert client.post("/feeds", json=body).json()["code"] == "feed_exists"
        assert client.post("/feeds", json=body | {"options": {"units": "kW"}}).status_code == 422
        assert client.delete("/feeds/w").status_code == 204
        client.params = {}
        (description,) = client.get("/feeds", headers=local_header).json()
        assert description["held"] == 2
        assert description["source"] is None
        assert client.get("/feeds", headers=remote_header).json() == []
        assert client.get("/feeds/files/1/original", headers=remote_header).status_code == 404
        assert client.post("/feeds/files/1/retry", headers=remote_header).status_code == 404

        assert client.get("/feeds/files/1/original").text == AMBIGUOUS_DATES
        assert client.post("/feeds/files/1/retry", json={"answer": "mdy"}).status_code == 204
        assert client.post("/feeds/files/2/dismiss").status_code == 204
        feed.advance_clock()
        records = client.get("/feeds/scada/files").json()
    assert [record["status"] for record in records] == ["dismissed", "imported"]


def test_commands_manage_feeds(driver, feed, tmp_path):
    def run_command(*arguments):
        return invoke_cli(driver.context.settings.home, "feed", *arguments).stdout

    run_command(
        *("add", "sql", "-t", "Test", "--kind", "load", "--database-url-env", "UNSET_URL"),
        *("--query", "SELECT 1", "--every", "15min", "--unit", "kW"),
    )
    run_command("add", "w", "-t", "Test", "--kind", "wind", "--directory", tmp_path)
    run_command("remove", "w")
    descriptions = json.loads(run_command("list", "--json"))["feeds"]
    assert [(item["name"], item["status"]) for item in descriptions] == [
        ("scada", "waiting"),
        ("sql", "failing"),
    ]
    assert "choices dmy, mdy" in run_command("files", "scada", "--held")
    run_command("dismiss", 2)
    run_command("retry", 1, "--dates", "dmy")
    feed.advance_clock()
    assert feed.list_statuses() == [("A.csv", "imported"), ("B.csv", "dismissed")]
