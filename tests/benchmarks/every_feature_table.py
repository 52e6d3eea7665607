"""The rows of `every_feature`, in the order in which they run."""

import pandas as pd

from tests.benchmarks.every_feature_actions import Api, Callback, Cli, Fetch, Page
from tests.benchmarks.every_feature_inputs import (
    CLOSED_STORM,
    COMING_STORM,
    FEED_FILE_COUNT,
    LIVE_STORM,
    OTHER_PAST_STORM,
)

TERRITORY_NAMES = ("T", "SetupPage", "SetupApi", "SetupCli")
"""In the order of their ids."""
COMING_PAGE = f"/storms?storm={COMING_STORM}"
LIVE_PAGE = f"/storms?storm={LIVE_STORM}"
LIVE_QUERY = f"territory=T&storm={LIVE_STORM}"
LIVE_OPTIONS = f"-t T --storm {LIVE_STORM}"


def list_features(inputs, home):
    """Return the actions by feature. The times of one interface's actions are added."""
    return (
        _list_storm_inputs()
        | _list_outage_features()
        | _list_restoration_features(inputs)
        | _list_series_features(inputs)
        | _list_line_loss_features(inputs)
        | _list_operation_features(home)
    )


def _build_import(kind, stem, territory_name="T"):
    return Api(f"POST import/{kind}?territory={territory_name}&yes=true", file_name=f"{stem}.csv")


def _list_storm_inputs():
    return {
        "Import cells with feeders, sites, tracks, crews and final counts": [
            _build_import("cells", "cells"),
            _build_import("sites", "sites"),
            _build_import("crews", "crews"),
            _build_import("track", "past-tracks"),
            _build_import("storm", "past-counts"),
        ],
        "Import a past storm's tickets": [
            _build_import("tickets", f"tickets-{CLOSED_STORM}"),
            Cli(f"import tickets tickets-{OTHER_PAST_STORM}.csv -t T --yes"),
        ],
        "Import two bulletins and seven snapshots": [
            _build_import("track", "live-track"),
            _build_import("outages", "earlier-counts"),
            _build_import("track", "coming-track"),
        ],
        "Import one more snapshot": [
            Cli("import outages previous-counts.csv -t T"),
            _build_import("outages", "latest-counts"),
        ],
    }


def _list_outage_features():
    return {
        "Train the outage model, and forecast": [Api(f"POST predict/outage?{LIVE_QUERY}")],
        "Outage forecast by feeder": [
            Cli(f"predict outage -t T --storm {COMING_STORM} --level feeder --out out.csv"),
            Api(f"POST predict/outage?territory=T&storm={COMING_STORM}"),
            Api("GET runs/{outage}/file?level=feeder"),
            Page(f"{COMING_PAGE}&level=feeder"),
        ],
        "Outage forecast by office": [
            Callback({"storm-area-level.value": "office"}),
            Api("GET outage/runs/{outage}/situation?level=office"),
        ],
        "Scenario": [
            Page(f"{COMING_PAGE}&north_km=40"),
            Api("GET outage/runs/{outage}/situation?north_km=-40"),
        ],
        "Save a scenario, and compare it": [
            Callback({"storm-save-scenario.n_clicks": 1, "storm-scenario-name.value": "North"}),
            Callback({"storm-tabs.value": "scenarios"}),
            Api(
                "POST outage/runs/{outage}/scenarios",
                {"name": "Stronger", "scenario": {"stronger_pct": 10}},
            ),
            Api("GET outage/runs/{outage}/comparison?scenario=1&scenario=2"),
        ],
        "Forecast report": [Api("GET outage/runs/{outage}/report?language=zh")],
        "Map names, and a tile of borders": [
            Fetch("/storms/basemap/1/details"),
            Fetch("/storms/basemap/1/borders/8/206/113.png"),
        ],
        "Map search": [Fetch("/storms/basemap/1/search?query=F2")],
        "Export the outage forecast as XLSX": [Api("GET runs/{outage}/file?format=xlsx")],
        "Export the outage forecast as GeoJSON": [Api("GET runs/{outage}/file?format=geojson")],
    }


def _list_restoration_features(inputs):
    target = (inputs.now + pd.Timedelta(days=7)).isoformat(timespec="minutes")
    run_path = "GET restoration/runs/{restoration}"
    return {
        "Train the restoration model": [Api("POST train/restoration?territory=T")],
        "Restoration forecast": [
            Cli(f"predict restoration {LIVE_OPTIONS} --out out.csv"),
            Api(f"POST predict/restoration?{LIVE_QUERY}"),
            Page(LIVE_PAGE),
        ],
        "Restoration by feeder": [
            Page(f"{LIVE_PAGE}&level=feeder"),
            Api(f"{run_path}/areas?level=feeder"),
        ],
        "A county's restoration curve and explanation": [
            Page(f"{LIVE_PAGE}&area_level=county&area=C01"),
            Api(f"{run_path}/curve?level=county&area=C02"),
            Api(f"{run_path}/reasons?level=county&area=C02"),
        ],
        "Export the restoration curves": [Api("GET runs/{restoration}/file?shape=curves")],
        "Crew plan": [
            Page(f"{LIVE_PAGE}&view=crews"),
            Api(f"{run_path}/crews?crews={200 * inputs.scale}"),
            Cli(f"crews plan {LIVE_OPTIONS} --out out.xlsx"),
        ],
        "Fewest crews for a target, by feeder": [
            Page(f"{LIVE_PAGE}&view=crews&crew_level=feeder&target={target}"),
            Api(f"{run_path}/crews?level=feeder&target={target}:30"),
        ],
        "Draft an estimate by feeder": [
            Page(f"{LIVE_PAGE}&view=estimates&estimate_level=feeder"),
            Api(f"GET situation/estimates/draft?{LIVE_QUERY}&level=feeder"),
        ],
        "Publish it, and list the estimates": [
            Api(
                "POST situation/estimates?territory=T", {"run": "{restoration}", "level": "feeder"}
            ),
            Page(f"{LIVE_PAGE}&view=estimates"),
            Api(f"GET situation/estimates?{LIVE_QUERY}"),
        ],
        "Situation report as HTML": [Api(f"GET situation/reports/draft?{LIVE_QUERY}")],
        "Situation report by district as Word": [
            Api(f"GET situation/reports/draft?{LIVE_QUERY}&level=district&format=docx"),
            Cli(f"report {LIVE_OPTIONS} --level district --out out.docx"),
        ],
        "Issue a report": [
            Page(f"{LIVE_PAGE}&view=reports"),
            Callback({"report-issue.n_clicks": 1}),
            Api(f"POST situation/reports?{LIVE_QUERY}", {"issuing_unit": "Dispatch"}),
        ],
        "Review of a closed storm": [
            Page(f"/storms?storm={CLOSED_STORM}&view=review"),
            Api(f"GET situation/reports/draft?territory=T&storm={OTHER_PAST_STORM}"),
        ],
    }


def _list_series_features(inputs):
    bus_ids = inputs.buses.bus_ids
    start = inputs.now + pd.Timedelta(days=1)
    period = {"start": str(start), "end": str(start + pd.Timedelta(hours=4))}
    form = {f"load-{name}.value": value for name, value in period.items()} | {
        "load-change.value": "-5%",
        "load-other-series.value": bus_ids[1::2],
        "load-reason.value": "Test",
    }
    return {
        "Import buses, weather, load, farms and wind": [
            _build_import(kind, kind) for kind in ("buses", "weather", "load", "farms", "wind")
        ],
        "Train the load and peak models": [
            Api("POST train/load?territory=T"),
            Api("POST train/peak?territory=T"),
        ],
        "Load forecast in a storm": [
            Cli("predict load -t T --out out.csv"),
            Api("POST predict/load?territory=T"),
        ],
        "Peak forecast in a storm": [Api("POST predict/peak?territory=T")],
        "Overload list": [
            Page(f"/load?series={bus_ids[0]}&tab=adjust"),
            Api("GET load/watch?territory=T"),
        ],
        "Adjust half of the buses": [
            Callback({"load-adjust.n_clicks": 1} | form),
            Api(
                "POST load/adjustments?territory=T",
                period | {"series": bus_ids[2::2], "change_pct": 5, "reason": "Test"},
            ),
        ],
        "Overload list with those adjustments": [
            Page("/load"),
            Api("GET load/watch?territory=T"),
        ],
        "Export the load forecast as XLSX": [Api("GET runs/{load}/file?format=xlsx&shape=days")],
        "Train the wind model": [Api("POST train/wind?territory=T")],
        "72-hour wind forecast in a storm": [
            Cli("predict wind -t T --lead 72h --out out.csv"),
            Api("POST predict/wind?territory=T&lead=72h"),
            Page("/wind"),
        ],
        "Export the wind fleet's total": [Api("GET wind/fleet/file?territory=T")],
    }


def _list_line_loss_features(inputs):
    count = inputs.get_count("inspections")
    area_ids = inputs.loss_areas.ground_truth["transformer_id"].tolist()
    due_date = str((inputs.now + pd.Timedelta(days=7)).date())
    form = {"count": count, "assignee": "Team 3", "due": due_date}
    return {
        "Import losses, train and rank": [
            _build_import("losses", "losses"),
            Api("POST predict/loss?territory=T"),
            Page("/loss"),
        ],
        "Assign inspections": [
            Api(
                "POST loss/inspections?territory=T",
                {"areas": area_ids[:count], "assignee": "Team 1", "due_date": due_date},
            ),
            Cli(f"inspection assign {' '.join(area_ids[-count:])} -t T --to 2 --due {due_date}"),
            Callback(
                {"loss-batch.n_clicks": 1}
                | {f"loss-batch-{name}.value": value for name, value in form.items()}
            ),
        ],
        "Close an inspection, and list them": [
            Api("POST loss/inspections/1/close", {"outcome": "theft"}),
            Page("/loss?view=inspections"),
            Api("GET loss/inspections?territory=T"),
            Cli("inspection close 2 --outcome no_fault"),
        ],
        "Export the inspection list as XLSX": [Api("GET loss/runs/{loss}/file?format=xlsx")],
    }


def _list_operation_features(home):
    feed = {"name": "SCADA", "kind": "load", "directory": str(home / "feed")}
    return {
        "Alerts, which the command also evaluates": [
            Cli("alert list -t T"),
            Page("/alerts"),
            Api("GET alerts?territory=T"),
        ],
        "Acknowledge an alert": [Api("POST alerts/1/acknowledge"), Cli("alert acknowledge 2")],
        "Overview": [Page("/")],
        "Stored data; export of the tickets": [
            Page("/data"),
            Api(f"GET export/tickets?territory=T&storm={CLOSED_STORM}"),
        ],
        "Models": [Page("/models"), Api("GET models/outage?territory=T")],
        "Admin: the audit log": [Page("/admin"), Api("GET audit")],
        "`/metrics`": [Api("GET /metrics")],
        "Backup": [Cli("backup backup.zip")],
        "Setup: the missing inputs": [Page("/setup")],
        "Setup: detect a transformer file; the API and the command also import it": [
            Fetch("/uploads/staged?territory_id=2", "transformers.csv"),
            Page("/setup?territory=2"),
            _build_import("auto", "transformers", "SetupApi"),
            Cli("import auto transformers.csv -t SetupCli --yes"),
        ],
        f"A new feed imports {FEED_FILE_COUNT} files": [
            Api("POST feeds?territory=T", feed),
            Api("GET imports?territory=T", until_text=f"load-{FEED_FILE_COUNT - 1}.csv"),
        ],
        "Feeds": [Page("/data?view=feeds"), Api("GET feeds?territory=T"), Cli("feed list")],
    }
