"""Compute a wind field with CLIMADA, in CLIMADA's environment, and print the seconds taken.

PYTHON tests/benchmarks/climada_peer.py HOURLY_TRACK.csv LOCATIONS.npy PEAKS.npy

LOCATIONS.npy has the rows `lon` and `lat`. PEAKS.npy receives each location's peak wind in m/s.
"""

import sys
import time

import numpy as np
import pandas as pd
import xarray as xr
from climada.hazard import Centroids, TCTracks, TropCyclone

REPEAT_COUNT = 2


def build_track(fixes):
    """Convert `fixes` to a CLIMADA track, which uses knots and nautical miles."""
    variables = pd.DataFrame(
        {
            "time_step": 1.0,
            "max_sustained_wind": fixes["max_wind_ms"] * 3600 / 1852,
            "central_pressure": fixes["pressure_hpa"],
            "environmental_pressure": 1010.0,
            "radius_max_wind": fixes["rmax_km"] / 1.852,
            "basin": "WP",
        }
    )
    return xr.Dataset(
        data_vars={name: ("time", variables[name].to_numpy(copy=True)) for name in variables},
        coords={
            "time": fixes["time"].to_numpy(),
            "lon": ("time", fixes["lon"].to_numpy(copy=True)),
            "lat": ("time", fixes["lat"].to_numpy(copy=True)),
        },
        attrs={
            "max_sustained_wind_unit": "kn",
            "central_pressure_unit": "mb",
            "name": "peer",
            "sid": "peer",
            "orig_event_flag": True,
            "category": 4,
        },
    )


def main(track_path, locations_path, output_path):
    track = build_track(pd.read_csv(track_path, parse_dates=["time"]))
    lon, lat = np.load(locations_path)
    centroids = Centroids(lat=lat, lon=lon)
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.perf_counter()
        hazard = TropCyclone.from_tracks(
            TCTracks([track]), centroids, model="H1980", ignore_distance_to_coast=True
        )
        durations.append(time.perf_counter() - start_time)
    np.save(output_path, hazard.intensity.toarray()[0])
    print(min(durations))


if __name__ == "__main__":
    main(*sys.argv[1:])
