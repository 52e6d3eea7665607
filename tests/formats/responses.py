"""Opening a release's data with the current code, and reading and comparing its API responses."""

import csv
import hashlib
import io
import math
import shutil
from contextlib import contextmanager, nullcontext
from operator import itemgetter

import lxml.html

from app.core.clock import use_fixed_time
from app.db import jobs
from tests.support.driver import open_context
from tests.support.harness import PASSWORD
from tests.support.web_client import ORIGIN, open_client, run_job

BACKUP_FILE_NAME = "backup.zip"
EXPECTED_FILE_NAME = "expected.json.gz"
HASHED_CATEGORIES = ("exports", "original_files")
RELATIVE_TOLERANCE = 1e-5
# Forecasts are rounded to 4 decimals, and another CPU may round the last one differently.
ABSOLUTE_TOLERANCE = 1.5e-4


def list_differences(expected, actual, path="response"):
    """Return a line for each difference between two JSON values. `actual` may have extra keys."""
    differences = []
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key == "header" and isinstance(value, list):  # A later release may add columns.
                header = [name for name in actual[key] if name in value]
                differences += list_differences(value, header, f"{path}[{key!r}]")
            elif key in actual:
                differences += list_differences(value, actual[key], f"{path}[{key!r}]")
            else:
                differences.append(f"{path}: key {key!r} is missing from {actual!r:.200}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, value in enumerate(expected):
            differences += list_differences(value, actual[index], f"{path}[{index}]")
    elif not is_equal(expected, actual):
        differences.append(f"{path}: expected {expected!r:.200}, got {actual!r:.200}")
    return differences


def is_equal(expected, actual):
    if isinstance(expected, float) and isinstance(actual, int | float):
        return math.isclose(
            expected, actual, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
        )
    return expected == actual


def drop_keys(value, keys):
    """Return the JSON `value` without `keys`, at any depth."""
    if isinstance(value, dict):
        return {key: drop_keys(item, keys) for key, item in value.items() if key not in keys}
    return [drop_keys(item, keys) for item in value] if isinstance(value, list) else value


def parse_cell(column, text):
    """Return `text` as a float if it is a number and `column` is not an identifier."""
    try:
        return text if column.endswith("_id") else float(text)
    except ValueError:
        return text


def parse_csv(content):
    reader = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    rows = list(reader)
    columns = {name: [parse_cell(name, row[name]) for row in rows] for name in reader.fieldnames}
    return {"header": reader.fieldnames, "columns": columns}


def fetch_response(client, url, *, hashed=False):
    """Return the status and the body of `GET url`: as JSON, a digest, texts or CSV columns."""
    response = client.get(url)
    if response.headers["content-type"] == "application/json":
        body = response.json()
        if isinstance(body, dict) and "reasons" in body:
            # The API sorts by contribution, and the order of ties depends on the CPU.
            body["reasons"].sort(key=itemgetter("input"))
    elif hashed:
        body = {"sha256": hashlib.sha256(response.content).hexdigest()}
    elif response.headers["content-type"].startswith("text/html"):
        body = {"texts": lxml.html.fromstring(response.text).xpath("//h2/text() | //td/text()")}
    else:
        body = parse_csv(response.content)
    return {"status": response.status_code, "body": body}


def run_forecast(client, url):
    """Return the summary of `POST url` and, if it succeeds, its result file."""
    response = client.post(url)
    forecast = {"summary": response.json()}
    if response.is_success:
        forecast["file"] = fetch_response(client, f"/runs/{forecast['summary']['run']}/file")
    return forecast


def sign_in(client, user_name):
    """Replace the client's session with one that the stored password of `user_name` opens."""
    client.cookies.clear()
    response = client.post(f"{ORIGIN}/sign-in", data={"name": user_name, "password": PASSWORD})
    assert response.status_code == 303, response.text


@contextmanager
def open_backup(backup_path, home, time):
    """Upgrade a backup in place, since it has the layout of a home directory.

    Yield the context and an admin's client for `/api/v1`. A `time` of None is the current time.
    """
    shutil.unpack_archive(backup_path, home)
    context = open_context(home)
    clock = use_fixed_time(time) if time else nullcontext()
    with clock, open_client(context, run_jobs=True) as client:
        client.base_url = f"{ORIGIN}/api/v1"
        sign_in(client, "admin")
        yield context, client


def collect_responses(context, client, urls_by_category, forecast_urls):
    """Read the stored data, then forecast with the stored models, then run the queued jobs."""
    queued_jobs = jobs.list_unfinished_jobs(context.db)
    responses = {
        category: {
            url: fetch_response(client, url, hashed=category in HASHED_CATEGORIES) for url in urls
        }
        for category, urls in urls_by_category.items()
    }
    forecasts = {url: run_forecast(client, url) for url in forecast_urls}
    for job in queued_jobs:
        run_job(context, job.id)
    statuses = {job.id: jobs.get_job(context.db, job.id).status for job in queued_jobs}
    return {"responses": responses, "forecasts": forecasts, "jobs": statuses}
