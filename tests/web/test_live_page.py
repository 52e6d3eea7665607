"""The renders that users share: for the refresh of an open page, and for opening a page."""

import re
from unittest.mock import Mock

import pytest

from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.core.clock import get_current_time, use_fixed_time
from app.db.jobs import list_unfinished_jobs
from app.jobs.execution import cancel_job
from app.services.territories import create_territory
from app.tasks.situation.pages import layout
from tests.support.driver import create_driver
from tests.support.web_client import create_bearer_header, open_client
from tests.tasks.situation import storm_replay


@pytest.fixture
def driver(tmp_path):
    driver = create_driver(tmp_path)
    db = driver.context.db
    storm_replay.import_simulated(driver, "cells", storm_replay.SIMULATION.cells)
    storm_replay.import_counts(driver, -12, 12)
    storm_replay.forecast_restoration(driver)
    for name, role in (("li", Role.DISPATCHER), ("wang", Role.DISPATCHER), ("wall", Role.VIEWER)):
        grant_role(db, build_user(db, name), role, driver.territory)
    other_territory = create_territory(driver.context, "Other", "UTC", "CN")
    grant_role(db, build_user(db, "outsider"), Role.DISPATCHER, other_territory)
    return driver


def test_shared_render_keeps_users_roles_keys_and_territories_apart(driver):
    db = driver.context.db
    with open_client(driver.context) as client:

        def request_page(user_name, **headers):
            query = {"territory_id": driver.territory.id, "href": "/storms?view=reports"}
            headers |= create_bearer_header(db, user_name)
            return client.get("/live/page", params=query, headers=headers)

        keys = [re.findall("form-key-\\w+", request_page(name).text) for name in ("li", "wang")]
        assert len({*keys[0], *keys[1]}) == 2
        assert request_page("wall").json()["view"]["props"]["className"] == "view viewer"
        assert "Issue report" not in request_page("li", **{"Accept-Language": "zh"}).text
        assert request_page("outsider").status_code == 404
        assert request_page("li").json()["job_id"] is None
        storm_replay.import_counts(driver, 18, 24)
        assert "Restoring" in request_page("li").text


def test_opened_page_is_shared_until_its_data_changes(driver, monkeypatch):
    build_view = Mock(wraps=layout._build_view)
    monkeypatch.setattr(layout, "_build_view", build_view)
    names = ("li", "wang", "wall", "outsider")
    headers = {name: create_bearer_header(driver.context.db, name) for name in names}
    with use_fixed_time(get_current_time()), open_client(driver.context) as client:

        def open_page(user_name):
            query = {"href": f"/storms?view=reports&territory={driver.territory.id}"}
            return client.get("/live/layout", params=query, headers=headers[user_name]).text

        documents = [open_page(name) for name in ("li", "wang")]
        assert build_view.call_count == 1
        assert len(set(re.findall("form-key-\\w+", "".join(documents)))) == 2
        assert "Issue report" in documents[1]
        assert "Issue report" not in open_page("outsider")
        assert "view viewer" in open_page("wall")
        assert build_view.call_count == 2
        storm_replay.import_counts(driver, 18, 24)
        assert "Restoring" not in documents[0]
        assert "Restoring" in open_page("li")


def test_shared_render_notifies_each_user_and_does_not_outlive_its_job(driver):
    db = driver.context.db
    driver.import_file("storm", storm_replay.SIMULATION.generate_weather("Nesat"), yes=True)
    href = f"/storms?storm=Nesat&territory={driver.territory.id}"
    with use_fixed_time(get_current_time()), open_client(driver.context) as client:
        client.headers.update(create_bearer_header(db, "li"))

        def open_page(href):
            return client.get("/live/layout", params={"href": href}).text

        def refresh_page(href):
            query = {"href": href, "territory_id": driver.territory.id}
            return client.get("/live/page", params=query).json()

        open_page(href)
        (first_job,) = list_unfinished_jobs(db, driver.territory.id)
        assert refresh_page(href)["job_id"] == first_job.id
        cancel_job(db, first_job.id)
        assert refresh_page(href)["job_id"] is None
        document = open_page(href)
        (second_job,) = list_unfinished_jobs(db, driver.territory.id)
        assert second_job.id in document

        unknown_href = href.replace("Nesat", "Absent")
        assert "has no storm" not in str(refresh_page(unknown_href))
        for _ in range(2):
            assert "has no storm" in open_page(unknown_href)
