"""The HTML page, its scripts, and the layout that contains the first view."""

import gzip
import re
from pathlib import Path

import plotly.graph_objects as go
import pytest
from plotly.basedatatypes import BaseTraceType
from plotly.offline import get_plotlyjs_version

from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.services.territories import create_territory
from tests.support.driver import create_driver
from tests.support.web_client import create_bearer_header, open_client

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return create_driver(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def client(driver):
    db = driver.context.db
    grant_role(db, build_user(db, "li"), Role.DISPATCHER, driver.territory)
    with open_client(driver.context) as client:
        client.headers.update(create_bearer_header(db, "li"))
        yield client


def find_props(node, component_id):
    if isinstance(node, list):
        return next(filter(None, (find_props(child, component_id) for child in node)), None)
    if not isinstance(node, dict):
        return None
    props = node["props"]
    if props.get("id") == component_id:
        return props
    return find_props(props.get("children"), component_id)


def test_layout_contains_view_of_permitted_territory(driver, client):
    other_territory = create_territory(driver.context, "Secret", "UTC", "CN")
    href = f"http://localhost/data?territory={other_territory.id}"
    response = client.get("/live/layout", params={"href": href, "last_territory": "x"})
    layout = response.json()
    assert find_props(layout, "territory")["data"] == driver.territory.id
    assert find_props(layout, "url")["data"]["href"] == href
    assert find_props(layout, "page")["children"]["props"]["className"] == "view dispatcher"
    (notification,) = find_props(layout, "notifications")["sendNotifications"]
    assert "territory" in notification["message"]
    assert "Secret" not in response.text


def test_html_page_defers_heavy_scripts(client):
    html = client.get("/").text
    script_urls = " ".join(re.findall('<script src="([^"]+)"', html))
    assert "dash_mantine_components" in script_urls
    assert not re.search("/dcc/|leaflet|plotly|dash_table|polyfill", script_urls)
    assert re.findall('name="library-([^"]+)"', html) == ["plotly", "ag-grid", "dash_leaflet"]


def test_scripts_are_compressed_and_cached(client):
    urls = re.findall('"(/(?:bundles|_dash-component-suites)/[^"]+)"', client.get("/").text)
    assert len(urls) > 5
    for url in urls:
        first, repeated = client.get(url), client.get(url)
        uncompressed = client.get(url, headers={"Accept-Encoding": "identity"})
        assert first.content == repeated.content == uncompressed.content
        assert repeated.headers["content-encoding"] == "gzip"
        assert "content-encoding" not in uncompressed.headers
        assert "max-age=31536000" in repeated.headers["cache-control"]
        assert len(repeated.headers.get_list("x-request-id")) == 1
    assert client.get("/bundles/0123456789ab").status_code == 404


def test_plotly_bundle_has_version_of_python_package():
    bundle = gzip.decompress((ROOT / "static/vendor/plotly.min.js.gz").read_bytes()).decode()
    assert f'version="{get_plotlyjs_version()}"' in bundle, "Run `make vendor`."


def test_plotly_bundle_has_every_trace_type_in_use():
    source = "".join(path.read_text() for path in (ROOT / "app").rglob("*.py"))
    names = set(re.findall(r"\bgo\.([A-Z]\w+)\(", source))
    used_types = {name.lower() for name in names if issubclass(getattr(go, name), BaseTraceType)}
    bundled_types = re.findall(r'lib/(\w+)"\),', (ROOT / "packaging/plotly.js").read_text())
    assert used_types == {"scatter", *bundled_types}
