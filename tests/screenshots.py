"""Take screenshots of the demo.

python -m tests.screenshots                  rewrites the pictures in docs/images
python -m tests.screenshots --all DIRECTORY  writes every view in each language, theme and size
"""

import argparse
import io
import re
import tempfile
from itertools import product
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from PIL import Image

from app.dashboard.routing import PAGES
from app.db import jobs
from tests.support.browser import create_page, launch_chromium
from tests.support.driver import open_context
from tests.support.fault_injection import wait_until
from tests.support.harness import run_server
from tests.support.page_checks import LAPTOP, MONITOR, PHONE, list_layout_faults_at, open_view

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs/images"
LOCALES_BY_LANGUAGE = {"en": "en-US", "zh": "zh-CN"}
STORM_NAMES = ("Yagi", "演练 Drill B", "演练 Drill A", "Rammasun")
"""The demo's storms that are approaching, under way, restoring and closed."""
HREFS_BY_PICTURE = {
    "overview": "/",
    "setup": "/setup",
    "load": "/load",
    "wind": "/wind",
    "loss": "/loss",
    "alerts": "/alerts",
    "data": "/data",
    "storms-forecast": "/storms?storm=Yagi",
    "storms-explanation": "/storms?storm=Yagi&cell=0839",
    "storms-restoration": "/storms?storm=演练 Drill A",
    "storms-crews": "/storms?storm=演练 Drill A&view=crews",
    "storms-review": "/storms?storm=Rammasun",
}
HAS_LOADED_TILES = "() => !document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')"
TRANSITION_MS = 500


def capture_image(page, viewport):
    """Print the layout faults of `page` at the size of `viewport`, and return its screenshot."""
    for fault in list_layout_faults_at(page, viewport, timeout_seconds=3):
        print(page.url, fault, flush=True)
    page.wait_for_timeout(TRANSITION_MS)
    page.wait_for_function(HAS_LOADED_TILES, polling=100)
    return Image.open(io.BytesIO(page.screenshot(animations="disabled")))


def write_pictures(page, language):
    for name, href in HREFS_BY_PICTURE.items():
        open_view(page, href)
        image = capture_image(page, LAPTOP)
        image.save(IMAGE_DIRECTORY / f"{name}.{language}.png", optimize=True)


def open_each_view(page):
    """Open each page, each storm and each of their link tabs in turn, and yield a name for it."""
    hrefs = [item.path for item in PAGES if item.path != "/storms"]
    hrefs += [f"/storms?storm={name}" for name in STORM_NAMES]
    for href in (*hrefs, "/wind?series=W1"):
        name = re.sub(r"\W+", "-", href).strip("-") or "overview"
        open_view(page, href)
        links = page.locator(".view .tabs > a:not(.current)").all()
        tab_hrefs = [link.get_attribute("href") for link in links]
        yield name
        for tab_href in tab_hrefs:
            open_view(page, tab_href)
            yield "-".join([name, *parse_qs(urlsplit(tab_href).query).get("view", ())])


def write_all_views(page, language, output_directory):
    output_directory.mkdir(exist_ok=True)
    for name in open_each_view(page):
        for viewport, theme in product((MONITOR, PHONE, LAPTOP), ("light", "dark")):
            page.emulate_media(color_scheme=theme)
            path = output_directory / f"{name}.{language}.{theme}.{viewport['width']}.png"
            capture_image(page, viewport).save(path, compress_level=1)


def main(home, output_directory):
    with run_server(home, "demo", "--no-browser") as server, launch_chromium() as browser:
        db = open_context(home / "demo").db
        for language, locale in LOCALES_BY_LANGUAGE.items():
            with create_page(browser, server, locale=locale) as page:
                page.goto(server.url)
                page.locator(".view").wait_for()
                wait_until(lambda: not jobs.list_unfinished_jobs(db))
                if output_directory:
                    write_all_views(page, language, output_directory)
                else:
                    write_pictures(page, language)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--all", type=Path)
    parser.add_argument("--home", type=Path, help="Reuse the demo in this directory.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        main(arguments.home or Path(directory), arguments.all)
