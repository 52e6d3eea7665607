"""The API responses that are recorded beside a release's backup."""

from collections import defaultdict
from urllib.parse import urlencode

from sqlalchemy import func, select

from app.db.account_tables import AuditEntry
from app.db.tables import Operation, Run
from app.db.territories import get_territory
from app.i18n import LANGUAGES
from tests.formats.installation import STORM
from tests.formats.responses import collect_responses, drop_keys, fetch_response

UNSTABLE_KEYS = {"folder", "verdict", "labels", "message", "why", "notice", "warnings"}
"""The keys of local paths and translatable messages."""
TERRITORY_PATHS = (
    "/alerts",
    "/calendar",
    "/channels",
    "/load/adjustments",
    "/load/watch",
    "/load/record?series=B1",
    "/load/what-if?series=B1&warmer_c=3",
    "/loss/inspections",
    "/loss/inspections/hit-rate",
    "/loss/thresholds",
    "/outage/levels",
    f"/outage/scenarios?storm={STORM}",
    "/restoration/rates",
    f"/situation/estimates?storm={STORM}",
    "/situation/reports",
    "/wind/fleet",
)
"""Requested for the territory "Test"."""
RUN_PATHS_BY_TASK = {
    "outage": ("/outage/runs/{}/situation", "/runs/{}/file?level=feeder"),
    "restoration": (
        "/restoration/runs/{}/curve?lead=2d",
        "/restoration/runs/{}/reasons",
        "/restoration/runs/{}/crews",
    ),
    "loss": ("/loss/runs/{}/file",),
}
"""Requested for the forecasts of each task's default method."""


def build_url(path, **query):
    query_string = urlencode({name: value for name, value in query.items() if value})
    return f"{path}{'&' if '?' in path else '?'}{query_string}"


def iter_territory_urls(context, client, territory):
    """Yield `(category, url)` for the imports and the models of the territory named `territory`."""
    url = build_url("/imports", territory=territory)
    yield "imports", url
    import_ids_by_kind = {record["kind"]: record["import"] for record in client.get(url).json()}
    for kind, import_id in import_ids_by_kind.items():
        yield "exports", build_url(f"/export/{kind}", territory=territory)
        yield "original_files", build_url(f"/imports/{import_id}/original", territory=territory)
    for task in context.tasks:
        url = build_url(f"/models/{task.name}", territory=territory)
        for model in client.get(url).json():
            yield "model_cards", url
            for view in ("scoreboard", "shap", "workings"):
                path = f"/models/{task.name}/{model['version']}/{view}"
                yield "diagnostics", build_url(path, territory=territory)


def iter_run_urls(context, client, run):
    """Yield `(category, url)` for a stored run."""
    yield "run_summaries", f"/runs/{run.id}"
    yield "run_files", f"/runs/{run.id}/file"
    is_default_method = run.method == context.get_task(run.task).estimators.default
    if run.operation != Operation.PREDICT or not is_default_method or not run.model_version:
        return
    for path in RUN_PATHS_BY_TASK.get(run.task, ()):
        yield "run_views", path.format(run.id)
    if run.task != "restoration":
        columns = fetch_response(client, f"/runs/{run.id}/file")["body"]["columns"]
        row_ids = columns.get("cell_id") or columns.get("transformer_id") or columns["time"]
        series_id = columns.get("series_id", [None])[-1]
        path = f"/runs/{run.id}/reasons"
        yield "explanations", build_url(path, row=row_ids[-1], series=series_id)


def iter_urls(context, client, runs, last_audit_id):
    yield "records", f"/audit?before={last_audit_id}"
    yield "records", "/territories"
    yield "records", "/feeds"
    for report in client.get("/situation/reports?territory=Test").json():
        for language in LANGUAGES:
            yield "records", f"/situation/reports/{report['id']}/file?language={language}"
    for feed in client.get("/feeds").json():
        yield "records", f"/feeds/{feed['name']}/files"
    for path in TERRITORY_PATHS:
        yield "records", build_url(path, territory="Test")
    for territory in client.get("/territories").json():
        yield from iter_territory_urls(context, client, territory["name"])
    for run in runs:
        yield from iter_run_urls(context, client, run)


def build_forecast_url(context, run):
    """Return the URL that repeats the forecast `run`."""
    options = context.get_task(run.task).read_options(run.options).model_dump(by_alias=False)
    query = {name: options.get(name) for name in ("method", "storm", "inputs", "lead")}
    territory = get_territory(context.db, run.territory_id)
    return build_url(f"/predict/{run.task}", territory=territory.name, **query)


def drop_loss_reasons(value):
    """Return `value` without the `reason` of transformer areas, which is a translatable message."""
    if isinstance(value, dict):
        keys = {"reason"} if "transformer_id" in value else set()
        return {key: drop_loss_reasons(item) for key, item in value.items() if key not in keys}
    return list(map(drop_loss_reasons, value)) if isinstance(value, list) else value


def record_responses(context, client):
    """Return the result of `collect_responses` for all that `context` stores."""
    with context.db.begin_transaction() as session:
        runs = session.scalars(select(Run).order_by(Run.id)).all()
        last_audit_id = session.scalar(select(func.max(AuditEntry.id)))
    urls_by_category = defaultdict(dict)
    for category, url in iter_urls(context, client, runs, last_audit_id):
        urls_by_category[category][url] = None
    forecast_urls = [
        build_forecast_url(context, run) for run in runs if run.operation == Operation.PREDICT
    ]
    results = collect_responses(context, client, urls_by_category, forecast_urls)

    for responses in results["responses"].values():
        for url, response in responses.items():
            assert response["status"] == 200, f"GET {url}: {response}"
    for url, forecast in results["forecasts"].items():
        assert "file" in forecast, f"POST {url}: {forecast}"
        forecast["summary"] = drop_keys(forecast["summary"], {"run"})
    assert set(results["jobs"].values()) == {"done"}, results["jobs"]
    return drop_loss_reasons(drop_keys(results, UNSTABLE_KEYS))
