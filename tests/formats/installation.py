"""A simulated installation that uses every feature that stores data."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import shapely

from app.accounts import credentials, users
from app.accounts.roles import Role
from app.automation.alerts.evaluation import evaluate_territory
from app.automation.backups import run_backup
from app.automation.changes import ChangeTracker
from app.automation.feeds.runner import FeedPoller
from app.core import scope
from app.core.clock import use_fixed_time
from app.db import feeds, workers
from app.db.users import TOKEN
from app.ingest.source import SourceFile
from app.jobs.queue import JobQueue
from app.services import forecasting
from app.services.compaction import MIN_SOURCE_COUNT
from app.services.context import AppContext
from app.services.scheduling import JobScheduler
from app.services.territories import find_territory
from app.tasks.line_loss import simulate as line_loss
from app.tasks.load import simulate as load
from app.tasks.restoration import simulate as restoration
from app.tasks.setup import staging
from app.tasks.storms.simulate import PAST_STORMS, Simulation, generate_bulletin, read_best_track
from app.tasks.wind import simulate as wind
from tests.support.gis import create_geojson, create_geotiff
from tests.support.grids import GribWriter, create_storm_grib
from tests.support.harness import PASSWORD
from tests.support.web_client import open_client

TIMEZONE = "Asia/Shanghai"
STORM = "Yagi"
BEFORE_LANDFALL = datetime.fromisoformat("2024-09-06 09:00")
AFTER_LANDFALL = datetime.fromisoformat("2024-09-07 21:00")
COUNTY_BOUNDS = (109.9, 20.1, 110.4, 20.5)
GRID_BOUNDS = (109, 19.5, 111, 21.5)
SOURCE_URL_VARIABLE = "SIMULATED_SOURCE_URL"


class Installation:
    """Builds the data through the API, on a clock that advances by one second per action."""

    def __init__(self, context, client):
        self.context = context
        self.client = client
        self.local_time = BEFORE_LANDFALL
        self.county = Simulation(40, has_network=True)
        self.grid = load.Simulation(self.local_time.date(), 30, bus_count=1, step_minutes=60)

    @property
    def time(self):
        return self.local_time.replace(tzinfo=ZoneInfo(TIMEZONE))

    @contextmanager
    def use_author(self, author, delay_seconds=1):
        self.local_time += timedelta(seconds=delay_seconds)
        with use_fixed_time(self.time), scope.use_scope(author=author):
            yield

    def request(self, method, path, /, body=None, files=None, territory="Test", **query):
        headers = {"Idempotency-Key": self.local_time.isoformat()}
        query["territory"] = territory
        with self.use_author("admin"):
            response = self.client.request(
                method, f"/api/v1{path}", params=query, json=body, files=files, headers=headers
            )
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json() if response.content else None

    def import_file(self, kind, content, suffix="csv", **query):
        if isinstance(content, pd.DataFrame):
            content = to_csv(content.assign(simulated="yes"))
        files = {"file": (f"{kind}-simulated.{suffix}", content)}
        return self.request("POST", f"/import/{kind}", files=files, yes=True, **query)["import"]

    def predict(self, task, **query):
        return self.request("POST", f"/predict/{task}", **query)["run"]

    def create_user(self, name, role, territory_name=None):
        """Return an API token of the new user."""
        db = self.context.db
        with self.use_author("admin"):
            territory = find_territory(self.context, territory_name) if territory_name else None
            user = users.grant_role(db, users.build_user(db, name), role, territory)
            users.set_password(db, user, PASSWORD)
            return credentials.issue_credential(db, user, TOKEN, "scheduler")

    def add_territories(self):
        token = self.create_user("admin", Role.ADMIN)
        self.client.headers["Authorization"] = f"Bearer {token}"
        for name in ("Test", "Small"):
            body = {"name": name, "timezone": TIMEZONE, "country": "CN"}
            self.request("POST", "/territories", body)
        self.request("PUT", "/loss/thresholds", {"low_pct": 0.5, "high_pct": 4.5})
        self.request("PUT", "/outage/levels", {"from_pct": [90, 80, 70, 2]})
        self.request("PUT", "/restoration/rates", {"crew_hours_per_job": 3, "day_start_hour": 6})
        self.request("PUT", "/calendar", {"holidays": ["2024-09-09"], "workdays": ["2024-09-08"]})
        self.request("POST", "/channels", {"name": "Mail", "url_env": "SIMULATED_MAIL_URL"})

    def add_gis_files(self):
        """Build the cells of the territory "Small", which has no past storm, from transformers.

        Its files are marked as simulated only by name, since a GeoTIFF has no `simulated` column.
        """
        meters = self.county.generate_transformers().head(30)
        outline = shapely.box(*COUNTY_BOUNDS)
        boundaries = pd.DataFrame({"district": ["All"], "geometry": outline.wkt})
        line = shapely.linestrings(meters[["lon", "lat"]].to_numpy())
        lines = create_geojson({"feeder": ["F1"], "line_type": "overhead"}, [line])
        terrain = create_geotiff(COUNTY_BOUNDS, lambda lon, _: 500 * (lon - 109.8), size=50)
        self.import_file("meters", to_csv(meters), territory="Small")
        cell = {"cell_id": ["Polygon"], "customers": 100}
        cells = create_geojson(cell, [shapely.box(110.3, 20.4, 110.31, 20.41)])
        self.import_file("cells", cells, "geojson", territory="Small")
        self.import_file("boundaries", to_csv(boundaries), territory="Small")
        self.import_file("lines", lines, "geojson", territory="Small")
        self.import_file("terrain", terrain, "tif", territory="Small")
        writer = GribWriter.from_bounds(GRID_BOUNDS)
        ensemble = b"".join(
            writer.create_message(name, hour, 10 + hour + 5 * member, member=member)
            for name in ("u", "v")
            for hour in (0, 6)
            for member in (1, 2, 3)
        )
        self.import_file("storm", ensemble, "grib2", territory="Small", storm=STORM)
        self.predict("outage", territory="Small")

    def add_outage_forecasts(self):
        county = self.county
        station = {"storm": ["Nesat"], "lon": 110.2, "lat": 20.3, "gust_ms": 40}
        self.import_file("cells", county.cells)
        self.import_file("sites", county.generate_sites())
        self.import_file("storm", pd.concat(map(county.generate_past_storm, PAST_STORMS)))
        self.import_file("track", pd.concat(map(read_best_track, PAST_STORMS)))
        import_id = self.import_file("storm", county.generate_weather("Nesat"))
        self.request("POST", f"/imports/{import_id}/undo")
        self.import_file("stations", pd.DataFrame(station))
        self.import_file("storm", create_storm_grib(GRID_BOUNDS), "grib2", storm=STORM)
        run_id = self.predict("outage", storm=STORM, inputs="weather")
        self.request("POST", f"/runs/{run_id}/causes")
        self.import_file("track", generate_bulletin(STORM, 1, -75, 0.8))
        run_id = self.predict("outage", storm=STORM, inputs="track")
        scenario = {"north_km": 40, "east_km": -10, "stronger_pct": 5}
        body = {"name": "North", "scenario": scenario}
        self.request("POST", f"/outage/runs/{run_id}/scenarios", body)
        self.import_file("track", generate_bulletin(PAST_STORMS[0], 0))
        self.request("POST", "/backtest/outage", lead="12h", method="wind_curve")

    def add_load_forecasts(self):
        readings = self.grid.generate_load(BEFORE_LANDFALL)
        self.import_file("buses", self.grid.generate_limits(), covers="territory")
        self.import_file("weather", self.grid.weather)
        hours = pd.DataFrame({"time": pd.date_range("2024-09-05", periods=72, freq="h")})
        self.import_file("weather", hours.assign(temp_c=26 + hours["time"].dt.hour / 4))
        self.import_file("peaks", self.grid.generate_peaks().assign(series_id="B2"))
        for _, rows in readings.groupby(readings.index * MIN_SOURCE_COUNT // len(readings)):
            self.import_file("load", rows)  # The last import merges the partitions.
        for task in ("load", "peak"):
            self.forecast_automatically(task)
            self.request("POST", f"/backtest/{task}", method="last_week", series="B1")
        adjustment = {"start": "2024-09-08 08:00", "end": "2024-09-08 22:00", "reason": "工厂检修"}
        for change in ({"series": "B1", "change_mw": 2.5}, {"series": ["B1"], "change_pct": -5}):
            self.request("POST", "/load/adjustments", adjustment | change)

    def add_wind_forecasts(self):
        farm = wind.Simulation(BEFORE_LANDFALL, day_count=12, farm_count=1, step_minutes=60)
        self.import_file("farms", farm.build_farms().assign(lon=110.2, lat=20.3))
        self.import_file("wind", farm.build_readings())
        self.forecast_automatically("wind")
        self.request("POST", "/backtest/wind", method="persistence")

    def add_inspections(self):
        """Pin a model that is older than the last import, so that only the pin makes it serve."""
        periods = line_loss.Simulation(40).build_daily_periods(BEFORE_LANDFALL.date(), 5)
        is_last_day = periods["time"] == periods["time"].max()
        self.import_file("losses", periods[~is_last_day])
        version = self.request("POST", "/train/loss")["version"]
        self.request("POST", f"/models/loss/{version}/activate", pinned=True)
        self.import_file("losses", periods[is_last_day])
        self.predict("loss")
        self.request("POST", "/backtest/loss", method="mean")
        body = {"areas": ["T01", "T02", "T03"], "assignee": "Li", "due_date": "2024-09-06"}
        closed, cancelled, _ = self.request("POST", "/loss/inspections", body)
        result = {"outcome": "theft", "note": "Simulated", "recovered_kwh": 1200}
        self.request("POST", f"/loss/inspections/{closed['id']}/close", result)
        self.request("POST", f"/loss/inspections/{cancelled['id']}/cancel")

    def forecast_automatically(self, task_name):
        task = self.context.get_task(task_name)
        territory = find_territory(self.context, "Test")
        with self.use_author(scope.SYSTEM_AUTHOR):
            forecasting.predict(self.context, territory, task, task.routine_options)

    def add_restoration_records(self):
        county = self.county
        self.local_time = AFTER_LANDFALL
        self.import_file("tickets", restoration.generate_tickets(county, PAST_STORMS[0]))
        self.import_file("outages", restoration.generate_snapshots(county, PAST_STORMS[1], 336))
        self.import_file("outages", restoration.generate_snapshots(county, STORM, 24))
        self.import_file("crews", pd.DataFrame({"area": ["total"], "crews": 8}))
        self.request("POST", "/backtest/restoration", method="decay")
        for method in ("decay", "persistence"):
            self.predict("restoration", storm=STORM, method=method)
        run_id = self.predict("restoration", storm=STORM)
        body = {"run": run_id, "total_time": "2024-09-15 18:00", "note": "Simulated"}
        self.request("POST", "/situation/estimates", body)
        body = {"issuing_unit": "调度中心", "measures": "Simulated", "drafted_by": "Li"}
        self.request("POST", "/situation/reports", body, storm=STORM)

    def add_feeds(self, directory):
        """Add a directory feed with an imported and a held file, and a query feed."""
        weather = self.grid.weather.astype({"time": "str"})
        (directory / "weather-simulated.csv").write_bytes(to_csv(weather.head(3)))
        (directory / "invalid-simulated.csv").write_text("time,tmax_c\nnever,30\n")
        with closing(sqlite3.connect(directory / "source.sqlite")) as connection:
            weather.tail(3).to_sql("weather", connection, index=False)
        query = {"database_url_env": SOURCE_URL_VARIABLE, "query": "SELECT * FROM weather"}
        for body in (
            {"name": "files", "directory": str(directory), "pattern": "*.csv"},
            {"name": "rows", **query, "mark": "time"},
        ):
            body |= {"kind": "weather", "every": "1h", "options": {"yes": True}}
            self.request("POST", "/feeds", body, territory="Small")
        for feed in feeds.list_feeds(self.context.db):
            with self.use_author(scope.SYSTEM_AUTHOR):
                poller = FeedPoller(self.context, feed, ChangeTracker(self.context.db))
                poller.run(feed)
            with self.use_author(scope.SYSTEM_AUTHOR, delay_seconds=10):  # The files have settled.
                poller.run(feed)

    def add_worker_records(self, backup_directory):
        context = self.context
        settings = context.settings.model_copy(update={"backup_dir": backup_directory})
        with self.use_author(scope.SYSTEM_AUTHOR):
            workers.record_heartbeat(context.db, "simulated-worker")
            evaluate_territory(context, find_territory(context, "Test").id)
            run_backup(AppContext(settings, context.db, context.tasks))
        first_alert, *_ = self.request("GET", "/alerts")
        self.request("POST", f"/alerts/{first_alert['alert']}/acknowledge")

    def add_queued_jobs(self):
        """Leave a Setup page's import and a forecast in the queue, as at a shutdown."""
        context = self.context
        territory = find_territory(context, "Small")
        task = context.get_task("outage")
        source = SourceFile("sites-simulated.csv", to_csv(self.county.generate_sites()))
        with self.use_author("admin"), closing(JobQueue(context.db)) as queue:
            scheduler = JobScheduler(context.db, queue)
            staging.add_files(context, territory, [source])
            staging.submit_files(context, scheduler, territory.id)
            scheduler.refresh_forecast(territory.id, task, task.options_class(storm=STORM))


def to_csv(table):
    return table.to_csv(index=False).encode()


def build_installation(context, directory, monkeypatch):
    """Fill `context`, and return the dispatcher's API token and the time of the last action.

    The feeds' sources and the scheduled backup are written under `directory`.
    """
    feed_directory = directory / "feed"
    feed_directory.mkdir()
    monkeypatch.setenv(SOURCE_URL_VARIABLE, f"sqlite:///{feed_directory}/source.sqlite")
    with open_client(context, run_jobs=True) as client:
        installation = Installation(context, client)
        installation.add_territories()
        installation.create_user("viewer", Role.VIEWER, "Small")
        token = installation.create_user("dispatcher", Role.DISPATCHER, "Test")
        installation.add_gis_files()
        installation.add_outage_forecasts()
        installation.add_load_forecasts()
        installation.add_wind_forecasts()
        installation.add_inspections()
        installation.add_restoration_records()
        installation.add_feeds(feed_directory)
        installation.add_worker_records(directory / "backups")
        installation.add_queued_jobs()
    return token, installation.time
