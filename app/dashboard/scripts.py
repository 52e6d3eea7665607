"""The scripts and stylesheet of the dashboard's HTML page.

static/web/loader.js loads AG Grid, Leaflet and Plotly when a response first contains their
components. It finds their URLs in the page's `meta` elements.
"""

import gzip
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from importlib.resources import files
from typing import Any, override

from dash import Dash
from fastapi import APIRouter, HTTPException, Response

from app.accounts.roles import allow_anonymous
from app.web.static_cache import BUNDLE_PREFIX

OMITTED_SCRIPTS = ("dash_leaflet", "dash/dcc", "dash/dash_table", "dash/deps/polyfill")
"""Path prefixes of the scripts that Dash would add to the page, but that are deferred or unused."""
SCRIPT_PATTERN = r'<script src="/_dash-component-suites/{prefix}[^"]+"></script>'
FAVICON_TAG = '<link rel="icon" href="/assets/favicon.ico">'
DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Bundle:
    content: bytes
    media_type: str = "text/javascript"

    @cached_property
    def url(self) -> str:
        """A path that changes with `content`, so that browsers may cache it for ever."""
        return BUNDLE_PREFIX + sha256(self.content).hexdigest()[:DIGEST_LENGTH]


@dataclass(frozen=True)
class Bundles:
    script: Bundle
    stylesheet: Bundle
    libraries: Mapping[str, Bundle]
    """Each deferred library with the chunks that it would otherwise request one after another."""

    @classmethod
    def read(cls) -> Bundles:
        vendor = files("app.static") / "vendor"
        regenerator = (vendor / "regenerator.min.js").read_bytes()
        leaflet = _read_files("dash_leaflet", "dash_leaflet.js", "async-GeoJSON.js")
        return cls(
            script=Bundle(regenerator + _concatenate_web_files(".js")),
            stylesheet=Bundle(_concatenate_web_files(".css"), "text/css"),
            libraries={
                "plotly": Bundle(gzip.decompress((vendor / "plotly.min.js.gz").read_bytes())),
                "ag-grid": Bundle(gzip.decompress((vendor / "ag-grid.min.js.gz").read_bytes())),
                "dash_leaflet": Bundle(leaflet),
            },
        )

    def create_router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)
        bundles = (self.script, self.stylesheet, *self.libraries.values())
        bundles_by_url = {bundle.url: bundle for bundle in bundles}

        @router.get(BUNDLE_PREFIX + "{digest}")
        @allow_anonymous
        async def read_bundle(digest: str) -> Response:
            bundle = bundles_by_url.get(BUNDLE_PREFIX + digest)
            if bundle is None:
                raise HTTPException(404)
            headers = {"Cache-Control": "public, max-age=31536000, immutable"}
            return Response(bundle.content, media_type=bundle.media_type, headers=headers)

        return router


def _read_files(package: str, *paths: str) -> bytes:
    return b"\n;".join((files(package) / path).read_bytes() for path in paths)


def _concatenate_web_files(extension: str) -> bytes:
    paths = sorted((files("app.static") / "web").iterdir(), key=lambda path: path.name)
    return b"\n".join(path.read_bytes() for path in paths if path.name.endswith(extension))


class DeferringDash(Dash):
    """A Dash application whose HTML page loads only the scripts that every view needs."""

    def __init__(self, bundles: Bundles, **options: Any) -> None:
        self._bundles = bundles
        super().__init__(
            assets_folder=str(files("app.static") / "web"),
            include_assets_files=False,
            external_stylesheets=[bundles.stylesheet.url],
            **options,
        )

    @override
    def interpolate_index(self, *_arguments: str, **parts: str) -> str:
        for prefix in OMITTED_SCRIPTS:
            pattern = SCRIPT_PATTERN.format(prefix=prefix)
            parts["scripts"], match_count = re.subn(pattern, "", parts["scripts"])
            assert match_count, f"Dash has no script under {prefix}"
        # The first script requests the view, so that the server renders it while the others load.
        parts["scripts"] = f'<script src="{self._bundles.script.url}"></script>{parts["scripts"]}'
        for library, bundle in self._bundles.libraries.items():
            parts["metas"] += f'\n<meta name="library-{library}" content="{bundle.url}">'
        parts["favicon"] = FAVICON_TAG
        return str(super().interpolate_index(**parts))  # type: ignore[no-untyped-call]
