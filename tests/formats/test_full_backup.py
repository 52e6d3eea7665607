"""Each release's data gives the API responses that it gave in that release.

`VERSION/backup.zip` holds simulated data. `expected.json.gz` holds that release's responses, by
category and URL, without local paths and translatable messages. Never regenerate either file from
later code: describe an intended difference in `intended_changes.py` instead.
"""

import gzip
import json
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pytest
from starlette.testclient import TestClient

from app.db import chunks
from app.db.copy_database import TRANSIENT_TABLES
from app.services.backups import restore_backup
from app.tasks.line_loss.intervals import ResidualMixture
from tests.db.test_upgrade import open_backup_database, read_all_rows
from tests.formats.intended_changes import is_storm_wind_url, normalize_first_release
from tests.formats.responses import (
    BACKUP_FILE_NAME,
    EXPECTED_FILE_NAME,
    collect_responses,
    list_differences,
    open_backup,
    sign_in,
)
from tests.support.driver import open_context

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent
RELEASE_NAMES = sorted(path.parent.name for path in ROOT.glob(f"*/{EXPECTED_FILE_NAME}"))
FIRST_RELEASE = "0.1.0-full"
use_first_release = pytest.mark.parametrize("release", [FIRST_RELEASE], indirect=True)


class Release(NamedTuple):
    directory: Path
    client: TestClient
    expected: dict
    actual: dict
    """Collected before any test adds a run, so that test order is irrelevant."""


@pytest.fixture(scope="module", params=RELEASE_NAMES)
def release(request, tmp_path_factory):
    directory = ROOT / request.param
    expected = json.loads(gzip.decompress((directory / EXPECTED_FILE_NAME).read_bytes()))
    time = datetime.fromisoformat(expected["time"]) if "time" in expected else None
    home = tmp_path_factory.mktemp("home")
    with open_backup(directory / BACKUP_FILE_NAME, home, time) as (context, client):
        actual = collect_responses(context, client, expected["responses"], expected["forecasts"])
        yield Release(directory, client, expected, actual)


@pytest.mark.parametrize("section", ["responses", "forecasts", "jobs"])
def test_stored_data_gives_released_results(release, section):
    """A forecast's summary names the model version, so retraining is a difference too."""
    expected = release.expected
    actual = release.actual
    if release.directory.name == FIRST_RELEASE:
        expected = normalize_first_release(expected)
        actual = normalize_first_release(actual)
    assert list_differences(expected.get(section, {}), actual[section], section) == []


def test_restore_keeps_every_row_and_model_file(release, tmp_path):
    backup_path = release.directory / BACKUP_FILE_NAME
    released_db = open_backup_database(backup_path, tmp_path / "released")
    context = open_context(tmp_path / "restored")
    restore_backup(context.settings, context.db, backup_path, replace=False)

    rows_by_table = read_all_rows(context.db, released_db)
    assert rows_by_table["audit"].pop().action == "restore"
    for name, expected_rows in read_all_rows(released_db).items():
        if name not in TRANSIENT_TABLES:
            assert rows_by_table[name] == expected_rows, name
    with ZipFile(backup_path) as archive:
        for name in archive.namelist():
            if name.startswith("models/"):
                assert (context.settings.home / name).read_bytes() == archive.read(name)


def test_chunk_size_is_that_of_stored_blobs():
    """No fixture has so large a blob. A reader takes a shorter chunk for the last one."""
    assert chunks.CHUNK_SIZE == 32 * 2**20


@pytest.mark.parametrize(
    ("user", "expected_territories"),
    [("dispatcher", {"Test"}), ("viewer", {"Small"}), ("admin", {"Test", "Small"})],
)
def test_stored_password_gives_access_to_granted_territories(release, user, expected_territories):
    sign_in(release.client, user)
    territories = release.client.get("/territories").json()
    assert {territory["name"] for territory in territories} == expected_territories


def test_stored_viewer_role_forbids_forecasting(release):
    sign_in(release.client, "viewer")
    assert release.client.post("/predict/outage?territory=Small").status_code == 403


def test_stored_token_has_its_label_and_the_dispatcher_role(release):
    client = release.client
    client.cookies.clear()
    headers = {"Authorization": f"Bearer {release.expected['token']}"}
    summary = client.post("/predict/loss?territory=Test", headers=headers).json()
    assert summary["author"] == "dispatcher (scheduler)"
    assert client.get("/audit", headers=headers).status_code == 403


@use_first_release
def test_stored_loss_calibration_is_read_whole(release):
    with ZipFile(release.directory / BACKUP_FILE_NAME) as archive:
        for url, forecast in release.expected["forecasts"].items():
            if url.startswith("/predict/loss"):
                card_name = f"models/1/loss/{forecast['summary']['model']}/card.json"
                calibration = json.loads(archive.read(card_name))["calibration"]
                assert ResidualMixture.model_validate(calibration).to_json() == calibration


@use_first_release
def test_stored_wind_model_gives_released_forecast_without_storm(release):
    sign_in(release.client, "admin")
    for url in filter(is_storm_wind_url, release.expected["forecasts"]):
        run_id = release.actual["forecasts"][url]["summary"]["run"]
        columns = release.expected["forecasts"][url]["file"]["body"]["columns"]
        rows = list(zip(columns["series_id"], columns["time"], columns["forecast"], strict=True))
        for series_id, time, expected_kw in rows[::8]:
            query = {"series": series_id, "row": time}
            row = release.client.get(f"/runs/{run_id}/reasons", params=query).json()["forecast"]
            actual_kw = row["forecast"] - row.get("typhoon_kw", 0)
            assert actual_kw == pytest.approx(expected_kw, abs=0.02)
