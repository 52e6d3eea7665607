"""A job's response has the status and the language of a direct route's."""

import re

import pytest

from tests.support.web_client import open_api_client

CHINESE = {"Accept-Language": "zh"}
CELLS = "cell_id,lon,lat,customers\nA,110.1,20.3,5\n"


@pytest.fixture
def client(driver):
    with open_api_client(driver, run_jobs=True) as client:
        yield client


def is_chinese(text):
    return re.search(r"[\u4e00-\u9fff]", text) is not None


def test_not_found_error_equals_that_of_direct_route(driver, client):
    driver.import_file("cells", CELLS)
    query = {"territory": driver.territory.name, "storm": "Nesat"}
    job_response = client.post("/predict/outage", params=query, headers=CHINESE)
    direct_response = client.get("/export/storm", params=query, headers=CHINESE)
    assert job_response.status_code == 404
    assert job_response.json() == direct_response.json()
    assert is_chinese(job_response.json()["message"])


def test_import_notes_follow_request_language(client):
    files = {"file": ("cells.csv", CELLS + "A,110.1,20.3,5\n")}
    result = client.post("/import/cells", files=files, headers=CHINESE).json()
    assert result == client.get("/imports", headers=CHINESE).json()[0]
    assert is_chinese(result["notes"][0])


def test_file_errors_follow_language_of_each_request(driver, client):
    files = {"file": ("cells.csv", CELLS + "B,110.2,20.3,many\nC,110.3,north,5\n")}
    error = client.post("/import/cells", files=files, headers=CHINESE).json()
    assert [is_chinese(fault["message"]) for fault in error["faults"]] == [True, True]

    query = {"territory": driver.territory.name, "wait": False}
    path = f"/jobs/{client.post('/import/cells', files=files, params=query).json()['job']}"
    assert client.get(path, headers=CHINESE).json()["result"]["faults"] == error["faults"]
    english_result = client.get(path).json()["result"]
    assert set(english_result) == {"code", "faults"}
    assert not is_chinese(english_result["faults"][0]["message"])
