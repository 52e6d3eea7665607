"""Simulates open pages that follow new data, with the requests that static/web/live.js makes."""

import io
import random
import time
from dataclasses import dataclass, field

import pandas as pd

POLL_INTERVAL_SECONDS = 2
MAX_PAGE_AGE_SECONDS = 60
MAX_FORECAST_WAIT_SECONDS = 4
REFILL_INPUTS = (".request",)


@dataclass
class OpenPage:
    """One browser tab, with `(request type, seconds, is_error)` for each of its requests."""

    client: object
    href: str
    territory_id: int
    recording: list
    """The requests with which a browser opened the page."""
    samples: list = field(default_factory=list)
    update_times: dict = field(default_factory=dict)
    """The `time.monotonic()` at which the page first displayed each `(topic, revision)`."""

    def _request(self, request_type, method, path, **options):
        start_time = time.perf_counter()
        response = self.client.request(method, path, **options)
        self.samples.append((request_type, time.perf_counter() - start_time, response.is_error))
        return response

    def _fetch(self, request_type, path, **query):
        params = {"territory_id": self.territory_id, **query}
        return self._request(request_type, "GET", path, params=params).json()

    def _reload_rows(self):
        for method, path, body in self.recording:
            if body and any(name in body["changedPropIds"][0] for name in REFILL_INPUTS):
                self._request("grid rows", method, path, json=body)

    def follow_changes(self, deadline, seed):
        rng = random.Random(seed)
        time.sleep(rng.uniform(0, 10))
        start_time = time.monotonic()
        source = self._fetch("refresh", "/live/page", href=self.href)["source"]
        self.samples.clear()
        # The pages were opened at different times, so their periodic refreshes are spread out.
        due_time = time.monotonic() + rng.uniform(0, MAX_PAGE_AGE_SECONDS)
        is_waiting = False
        while time.monotonic() < deadline:
            # As in the browser, a refresh does not shift the times of the later polls.
            time.sleep((start_time - time.monotonic()) % POLL_INTERVAL_SECONDS)
            revisions = self._fetch("poll", "/live/changes")["revisions"]
            changes = revisions.items() - source["revisions"].items()
            has_new_data = any(topic in source["topics"] for topic, _ in changes)
            if not has_new_data and time.monotonic() < due_time:
                continue
            render = self._fetch("refresh", "/live/page", href=self.href)
            source = render["source"]
            if render["job_id"] and not is_waiting:
                is_waiting = True
                due_time = time.monotonic() + MAX_FORECAST_WAIT_SECONDS
                continue
            if has_new_data or is_waiting:
                self._reload_rows()
            is_waiting = False
            due_time = time.monotonic() + MAX_PAGE_AGE_SECONDS
            for change in source["revisions"].items():
                self.update_times.setdefault(change, time.monotonic())


def build_new_data(client):
    """Return a revised bulletin and a day of revised readings for the demo, as CSV by file kind."""

    def export(kind):
        return pd.read_csv(io.BytesIO(client.get(f"/export/{kind}").content), encoding="utf-8-sig")

    track = export("track")
    track = track[track["issue_time"] == track["issue_time"].dropna().max()]
    readings = export("load")
    readings = readings[readings["time"].isin(sorted(set(readings["time"]))[-4:])]
    tables = {
        "track": track.assign(lat=track["lat"] + 0.2),
        "load": readings.assign(load_mw=readings["load_mw"] * 1.02),
    }
    return {kind: table.to_csv(index=False) for kind, table in tables.items()}
