"""The actions of `every_feature`: a page, a callback, an API request or a command.

An action raises AssertionError if the product refuses it. In a path or a body, `{TASK}` is the
number of the task's last run through the API.
"""

import shlex
import time
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from tests.support.harness import run_cli

POLL_INTERVAL_SECONDS = 0.1
POLL_TIMEOUT_SECONDS = 120
ERROR_NOTIFICATION = '"autoClose":false'


@dataclass
class Session:
    home: Path
    """Also the directory of the input files."""
    client: httpx.Client
    run_ids: dict[str, int] = field(default_factory=dict)
    props_by_id: dict[str, dict] = field(default_factory=dict)
    """The components of the page that was opened last."""

    def __post_init__(self):
        self.callbacks = self.send_request("GET", "/_dash-dependencies").json()

    def send_request(self, method, url, **arguments):
        response = self.client.request(method, url, **arguments)
        assert response.is_success, f"{url}: {response.text}"
        assert ERROR_NOTIFICATION.encode() not in response.content, f"{url}: an error is shown"
        return response


@dataclass
class Page:
    """The first response of a page, which holds the shell and the view."""

    href: str
    interface = "Page"

    def run(self, session):
        props_by_id = {}

        def index_component(item):
            if isinstance(item.get("props", {}).get("id"), str):
                props_by_id[item["props"]["id"]] = item["props"]
            return item

        query = {"href": self.href, "last_territory": 1}
        response = session.send_request("GET", "/live/layout", params=query)
        assert "job-placeholder" not in response.text, f"{self.href} has no forecast"
        response.json(object_hook=index_component)
        view = props_by_id["page"]["children"]["props"]["children"]["props"]
        assert view.get("className") != "warning", f"{self.href}: {view}"
        session.props_by_id = props_by_id


@dataclass
class Callback:
    """A change to the last page. The first key of `values` is the callback's `ID.PROPERTY`."""

    values: dict[str, object]
    interface = "Page"

    def run(self, session):
        def get_key(dependency):
            return f"{dependency['id']}.{dependency['property']}"

        def add_value(dependency):
            if dependency["id"].startswith("{"):  # A wildcard, for which no value is sent.
                return []
            displayed = session.props_by_id.get(dependency["id"], {}).get(dependency["property"])
            return dependency | {"value": self.values.get(get_key(dependency), displayed)}

        trigger = next(iter(self.values))
        callback = next(
            item
            for item in session.callbacks
            if not item["clientside_function"] and trigger in map(get_key, item["inputs"])
        )
        body = {
            "output": callback["output"],
            "outputs": [],
            "inputs": list(map(add_value, callback["inputs"])),
            "state": list(map(add_value, callback["state"])),
            "changedPropIds": [trigger],
        }
        session.send_request("POST", "/_dash-update-component", json=body)


@dataclass
class Fetch:
    """A request that a page's script sends. With `file_name`, it is an upload."""

    path: str
    file_name: str | None = None
    interface = "Page"

    def run(self, session):
        url = self.path.format_map(session.run_ids)
        if self.file_name:
            files = {"files": (self.file_name, (session.home / self.file_name).read_bytes())}
            session.send_request("POST", url, files=files)
        else:
            session.send_request("GET", url)


@dataclass
class Api:
    """`METHOD PATH`, where a path with no leading slash is under `/api/v1/`."""

    request: str
    body: dict | None = None
    file_name: str | None = None
    until_text: str = ""
    """The request is repeated until its response contains this text."""
    interface = "API"

    def run(self, session):
        method, path = self.request.format_map(session.run_ids).split()
        url = httpx.URL("/api/v1/").join(path)
        arguments = {}
        if self.body is not None:
            arguments["json"] = {
                key: value.format_map(session.run_ids) if isinstance(value, str) else value
                for key, value in self.body.items()
            }
        if self.file_name:
            content = (session.home / self.file_name).read_bytes()
            arguments["files"] = {"file": (self.file_name, content)}
        deadline = time.monotonic() + POLL_TIMEOUT_SECONDS
        response = session.send_request(method, url, **arguments)
        while self.until_text.encode() not in response.content:
            assert time.monotonic() < deadline, f"{path} has no {self.until_text}"
            time.sleep(POLL_INTERVAL_SECONDS)
            response = session.send_request(method, url, **arguments)
        if path.startswith("predict/"):
            session.run_ids[url.path.rpartition("/")[2]] = response.json()["run"]


@dataclass
class Cli:
    """The arguments of a `galegrid` process, whose working directory is the home."""

    command: str
    interface = "CLI"

    def run(self, session):
        with chdir(session.home):
            result = run_cli(session.home, *shlex.split(self.command))
        assert result.returncode == 0, f"{self.command}: {result.stderr}"
