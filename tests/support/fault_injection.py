"""A test server that injects faults into running jobs, and checks that no data is lost."""

import random
import resource
import time
from contextlib import ExitStack, suppress

import httpx
import pandas as pd
import psutil

from app.db import imports, jobs, runs
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.support.driver import create_driver
from tests.support.harness import run_server

OPERATIONS = ("import", "train", "predict")
EXPECTED_ERROR_CODES = ("interrupted", "no_database", "disk")


def wait_until(condition, timeout_seconds=120):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout_seconds} s"
        time.sleep(0.02)
    return result


class FaultInjectionServer(ExitStack):
    """A server process with a simulated territory, a trained model and a reference forecast."""

    def __init__(self, home, database_url=None, cell_count=2000, seed=0):
        super().__init__()
        self.driver = create_driver(home, url=database_url)
        self.db = self.driver.context.db
        self.random = random.Random(seed)
        self.simulation = Simulation(cell_count)
        history = pd.concat(map(self.simulation.generate_past_storm, PAST_STORMS))
        self.history_csv = history.to_csv(index=False)
        self.driver.import_file("cells", self.simulation.cells)
        self.driver.import_file("storm", self.history_csv)
        start_time = time.monotonic()
        _, self.expected_forecast = self.driver.forecast_storm(
            self.simulation.generate_weather("Yagi")
        )
        self.duration_seconds = dict.fromkeys(OPERATIONS, 0.2)
        self.duration_seconds["train"] = time.monotonic() - start_time
        self.environment = self.driver.context.settings.to_environment()
        self.start()

    def start(self):
        home = self.driver.context.settings.home
        self.web = self.enter_context(run_server(home, **self.environment))

    @property
    def processes(self):
        """The web process, followed by its child workers."""
        web_process = psutil.Process(self.web.process.pid)
        return [web_process, *web_process.children()]

    def submit_job(self, operation):
        """Submit a job through the API, and return its id."""
        if operation == "import":
            path = "/import/storm"
            files = {"file": ("past.csv", self.history_csv)}
        else:
            path = f"/{operation}/outage"
            files = None
        with self.web.create_client(params={"territory": "Test", "wait": False}) as client:
            return client.post(path, files=files).raise_for_status().json()["job"]

    def wait_for_status(self, job_id, *statuses):
        """Return the job once it has one of `statuses`."""

        def get_matching_job():
            job = jobs.get_job(self.db, job_id)
            return job if job.status in statuses else None

        return wait_until(get_matching_job)

    def run_trial(self, operation, inject_fault=None):
        """Run a job, call `inject_fault(self)` at a random time, and describe the outcome.

        A trial without a fault measures the job's duration, which bounds later injection times.
        """
        counts_before = self.verify_storage()
        job_id = self.submit_job(operation)
        self.wait_for_status(job_id, "running", "done")
        start_time = time.monotonic()
        if inject_fault:
            time.sleep(self.random.uniform(0, self.duration_seconds[operation]))
            inject_fault(self)
        job = self.wait_for_status(job_id, "done", "failed")
        if not inject_fault:
            self.duration_seconds[operation] = time.monotonic() - start_time

        counts_after = self.verify_storage()
        expected_counts = dict(counts_before)
        if job.status == "done":
            expected_counts[operation] += 1
        else:
            assert job.result["code"] in EXPECTED_ERROR_CODES, job.result
        assert counts_after["import"] == expected_counts["import"]
        assert counts_after["predict"] == expected_counts["predict"]
        assert counts_after["train"] >= expected_counts["train"]
        assert httpx.get(f"{self.web.url}/healthz").status_code == 200
        return f"{job.status} on attempt {job.attempts}"

    def verify_storage(self):
        """Assert that visible data is complete, and return the record count of each operation."""
        driver = self.driver
        import_count = len(imports.list_imports(self.db, driver.territory.id))
        snapshot = driver.snapshot
        # The cells and the forecast weather have one partition each; a past storm has two.
        assert len(snapshot.partitions) == 2 + 2 * len(PAST_STORMS) * (import_count - 2)
        for partition in snapshot.partitions[-6:]:
            assert len(snapshot.read_frame(partition)) == len(self.simulation.cells)
        forecast_runs = runs.list_runs(self.db, driver.territory.id, OUTAGE.name, "predict")
        latest_forecast = runs.read_result(self.db, forecast_runs[0])
        assert latest_forecast["share"].equals(self.expected_forecast["share"])
        model_store = driver.context.get_model_store(driver.territory, OUTAGE)
        versions = model_store.list_versions()
        for version in versions:
            assert model_store.read_files(version)
        return {"import": import_count, "predict": len(forecast_runs), "train": len(versions)}


def kill_and_restart(server):
    """Kill the web process and its workers, then start them again."""
    for process in server.processes:
        process.kill()
    server.close()
    server.start()


def simulate_full_disk(server):
    """Make file writes fail for two seconds. Unlike a small mount, this needs no privileges."""
    processes = server.processes
    _set_file_size_limit(processes, 0)
    time.sleep(2)
    _set_file_size_limit(processes, resource.RLIM_INFINITY)


def _set_file_size_limit(processes, max_bytes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(resource.RLIMIT_FSIZE, (max_bytes, resource.RLIM_INFINITY))


def make_database_crash(postgres):
    """Return a fault that crashes the `postgres` server and restarts it a second later."""

    def inject_fault(_server):
        postgres.simulate_crash()
        time.sleep(1)
        postgres.start()

    return inject_fault
