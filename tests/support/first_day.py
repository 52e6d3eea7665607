"""A simulated utility's files, as its GIS, its outage system and weather agencies export them."""

import numpy as np
import pandas as pd
import shapely

from tests.support.best_tracks import ArchiveStorm, format_cma_archive
from tests.support.gis import create_geotiff, create_shapefile_parts
from tests.support.grids import create_storm_grib

BOUNDS = (110.0, 20.4, 110.2, 20.6)
GRID_BOUNDS = (109, 19.5, 111, 21.5)
TRANSFORMER_COUNT = 400
OUTAGE_RATES = {
    ArchiveStorm("Alpha", "2021-07-18", lat=20.3, wind_ms=55): 0.6,
    ArchiveStorm("Bravo", "2022-08-10", lat=19.9, wind_ms=42): 0.25,
    ArchiveStorm("Charlie", "2023-09-16", lat=21.3, wind_ms=32): 0.06,
}
OTHER_STORMS = [ArchiveStorm("Remote", "2022-09-01", lat=30), ArchiveStorm("Early", "2019-08-01")]


def write_first_day_files(directory):
    """Write the files, and return their paths and the number of customers."""
    generator = np.random.default_rng(0)
    west, south, east, north = BOUNDS
    transformers = pd.DataFrame(
        {
            "台区编号": [f"T{number:03}" for number in range(TRANSFORMER_COUNT)],
            "用户数": generator.integers(20, 200, TRANSFORMER_COUNT),
        }
    )
    points = shapely.points(generator.uniform((west, south), (east, north), (len(transformers), 2)))
    contents = {
        **create_shapefile_parts(transformers, points, name="配变"),
        "dem.tif": create_geotiff(
            (west - 0.1, south - 0.1, east + 0.1, north + 0.1), lambda lon, _: 500 * (lon - 109.8)
        ),
        "停电记录.csv": _create_log(transformers, generator).to_csv(index=False).encode("gbk"),
        "CHBST.txt": format_cma_archive([*OTHER_STORMS, *OUTAGE_RATES]).encode(),
        "gfs.f000-012.grib2": create_storm_grib(GRID_BOUNDS, hours=range(0, 13, 3)),
        "gfs.f015-024.grib2": create_storm_grib(GRID_BOUNDS, hours=range(15, 25, 3)),
    }
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    return [directory / name for name in contents], transformers["用户数"].sum()


def _create_log(transformers, generator):
    """Return tickets that name no storm and no customers."""
    logs = []
    for storm, rate in OUTAGE_RATES.items():
        ids = transformers["台区编号"].sample(frac=rate, random_state=generator)
        minutes = generator.integers((0, 900), (600, 4000), (len(ids), 2))
        times = np.datetime64(f"{storm.day}T04:00") + minutes.astype("timedelta64[m]")
        logs.append(
            pd.DataFrame({"台区编号": ids, "停电时间": times[:, 0], "复电时间": times[:, 1]})
        )
    return pd.concat(logs)
