"""The Prometheus endpoint."""

from dataclasses import replace
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.automation.backups import run_backup
from app.automation.feeds.schemas import FeedCreate
from app.automation.feeds.service import add_feed
from app.core.clock import get_current_time, use_fixed_time
from app.db.tables import Operation
from app.tasks.load.task import LOAD
from tests.support.driver import create_driver
from tests.support.web_client import create_bearer_header, open_client

TERRITORY_NAME = '徐闻 "A"'


def parse_samples(text):
    """Return the values by `(name, label values in the order of the label names)`."""
    return {
        (
            sample.name.removeprefix("galegrid_"),
            *(value for _, value in sorted(sample.labels.items())),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_report_state_and_request_durations(tmp_path, database_url):
    driver = create_driver(tmp_path / "home", TERRITORY_NAME, url=database_url)
    context = driver.context
    with use_fixed_time(get_current_time() - timedelta(hours=2)):
        driver.import_file("cells", "cell_id,lon,lat,customers\nA,110.1,20.3,5\n")
    (tmp_path / "drop").mkdir()
    request = FeedCreate(name="scada", file_type="load", directory=str(tmp_path / "drop"))
    add_feed(context, driver.territory, request)
    settings = context.settings.model_copy(update={"backup_dir": tmp_path / "backups"})
    run_backup(replace(context, settings=settings))
    (backup_path,) = settings.backup_dir.iterdir()
    grant_role(context.db, build_user(context.db, "prometheus"), Role.VIEWER, None)

    with open_client(context) as client:
        scheduler = client.app.state.web_state.scheduler
        with use_fixed_time(get_current_time() - timedelta(minutes=10)):
            scheduler.submit_task(driver.territory.id, Operation.TRAIN, LOAD, LOAD.routine_options)
        assert client.get("/metrics").status_code == 401
        client.headers.update(create_bearer_header(context.db, "prometheus"))
        for number in range(3):
            client.get(f"/api/v1/runs/{number + 1}")
            client.request(f"METHOD{number}", f"/path{number}")
        response = client.get("/metrics")

    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    samples = parse_samples(response.text)
    assert samples["workers",] == 0
    assert samples["jobs", "train", "queued", TERRITORY_NAME] == 1
    assert samples["jobs", "predict", "queued", TERRITORY_NAME] == 0
    assert samples["queue_age_seconds", TERRITORY_NAME] == pytest.approx(600, abs=100)
    assert samples["data_age_seconds", "cells", TERRITORY_NAME] == pytest.approx(7200, abs=100)
    assert samples["feed_files", "scada", "held", TERRITORY_NAME] == 0
    assert samples["open_alerts", "critical", TERRITORY_NAME] == 0
    assert samples["backup_failed",] == 0
    assert samples["backup_size_bytes",] == backup_path.stat().st_size
    request_counts = {
        key[1:]: count
        for key, count in samples.items()
        if key[0] == "http_request_duration_seconds_count"
    }
    assert request_counts["GET", "/api/v1/runs/{number}", "4xx"] == 3
    assert [count for key, count in request_counts.items() if key[0] == "other"] == [3]
