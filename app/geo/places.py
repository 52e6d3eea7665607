"""Cities and towns from GeoNames. static/README.md describes the file."""

from functools import cache
from importlib.resources import files

import pandas as pd

from app.geo.land import BoundingBox

COORDINATE_RESOLUTION_DEG = 0.005
"""The unit of the file's coordinates."""


@cache
def _load_places() -> pd.DataFrame:
    with (files("app.static") / "geo" / "places.parquet").open("rb") as source:
        places = pd.read_parquet(source)
    places[["lon", "lat"]] = places[["lon", "lat"]] * COORDINATE_RESOLUTION_DEG
    places["population"] = 2 ** (places.pop("population_class") / 4)
    return places.sort_values("population", ascending=False, kind="stable")


def list_places(bounds: BoundingBox) -> pd.DataFrame:
    """Return `name, chinese_name, lon, lat, population` within `bounds`, the largest first."""
    west, south, east, north = bounds
    places = _load_places()
    return places[places["lon"].between(west, east) & places["lat"].between(south, north)]
