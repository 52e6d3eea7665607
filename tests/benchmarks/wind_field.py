"""Compare the wind field with CLIMADA's, in speed and in value, and with Taiwan's stations.

[CLIMADA=PYTHON] python -m tests.benchmarks.wind_field [DATA_DIRECTORY]
"""

import os
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from app.cyclone.ensemble import MEMBER_COUNT, generate_ensemble_tracks
from app.cyclone.field import WindFieldSampler
from app.cyclone.profile import KNOT_MS, ONE_TO_TEN_MINUTES
from app.cyclone.track import Track
from app.tasks.storms.simulate import Simulation
from tests.benchmarks.measurement import (
    PROVINCE_CELL_COUNT,
    SEED,
    create_temporary_directory,
    print_result,
)
from tests.support.driver import create_driver

HOUR_COUNT = 73
START_DATE = "2024-09-05"


def build_hourly_fixes():
    """Return a track across the simulated province, with 1-minute mean winds as in CLIMADA."""
    progress = np.linspace(0, 1, HOUR_COUNT)
    wind_knots = 115 - 55 * progress**2
    return pd.DataFrame(
        {
            "time": pd.date_range(START_DATE, periods=HOUR_COUNT, freq="h"),
            "lon": 116 - 11 * progress,
            "lat": 19.5 + 4.5 * progress,
            "max_wind_ms": wind_knots * KNOT_MS,
            "pressure_hpa": 1010 - (wind_knots / 6.7) ** (1 / 0.644),
            "rmax_km": 30 + 20 * progress,
            "wind_averaging_min": 1,
        }
    )


def format_errors(predicted_ms, reference_ms):
    errors = predicted_ms - reference_ms
    rmse = np.sqrt((errors**2).mean())
    correlation = np.corrcoef(predicted_ms, reference_ms)[0, 1]
    return f"bias {errors.mean():+.1f} m/s, RMSE {rmse:.1f}, r {correlation:.2f}"


def run_climada(peer_python, fixes, lon, lat):
    """Return CLIMADA's run time in seconds, and its peak wind in m/s at each location."""
    with create_temporary_directory() as directory:
        track_path = directory / "track.csv"
        locations_path = directory / "locations.npy"
        output_path = directory / "peaks.npy"
        fixes.to_csv(track_path)
        np.save(locations_path, [lon, lat])
        script = Path(__file__).with_name("climada_peer.py")
        command = [peer_python, script, track_path, locations_path, output_path]
        seconds = float(subprocess.check_output(command).split()[-1])
        return seconds, np.load(output_path)


def measure_wind_field(cell_count, peer_python):
    """Measure one track and an ensemble, and compare with CLIMADA if `peer_python` is set."""
    fixes = build_hourly_fixes()
    lon, lat = Simulation(cell_count, SEED).cells[["lon", "lat"]].to_numpy().T.copy()

    def compute_field():
        return WindFieldSampler(lon, lat).summarize_passage(Track.from_fixes(fixes))

    def compute_ensemble_peaks():
        sampler = WindFieldSampler(lon, lat)
        members = generate_ensemble_tracks(Track.from_fixes(fixes, np.datetime64(START_DATE)))
        return [sampler.compute_sheltered_peak(member) for member in members]

    field_seconds = min(timeit.repeat(compute_field, number=1, repeat=2))
    member_seconds = timeit.timeit(compute_ensemble_peaks, number=1) / MEMBER_COUNT
    print_result(f"{HOUR_COUNT} hours, {cell_count:,} cells: all columns", f"{field_seconds:.2f} s")
    print_result(f"peak wind, for each of {MEMBER_COUNT} tracks", f"{member_seconds:.3f} s")
    if not peer_python:
        return

    peer_seconds, peer_peaks_ms = run_climada(peer_python, fixes, lon, lat)
    print_result(
        "peer: CLIMADA, Holland 1980",
        f"{peer_seconds:.1f} s: {peer_seconds / field_seconds:.0f}x ours, "
        f"{peer_seconds / member_seconds:.0f}x a track",
    )
    peaks_ms = compute_field()["peak_wind_ms"].to_numpy() / ONE_TO_TEN_MINUTES
    has_wind = peer_peaks_ms > 0
    print_result(
        f"against CLIMADA's nonzero winds (mean {peer_peaks_ms[has_wind].mean():.1f} m/s)",
        format_errors(peaks_ms[has_wind], peer_peaks_ms[has_wind]),
    )


def compare_with_stations(directory):
    stations = pd.read_csv(directory / "stations.csv")
    with create_temporary_directory() as home:
        driver = create_driver(home, "Taiwan", "Asia/Taipei", "TW")
        driver.import_file("track", (directory / "tracks.csv").read_bytes())
        for storm_name, rows in stations.groupby("storm"):
            track = Track.from_fixes(driver.export_stored("track", storm_name))
            sampler = WindFieldSampler(rows["lon"].to_numpy(), rows["lat"].to_numpy())
            stations.loc[rows.index, "predicted_ms"] = sampler.compute_sheltered_peak(track)
    for column in ("max_wind_ms", "gust_ms"):
        rows = stations[stations[column] > 0]
        print_result(
            f"against {len(rows):,} stations' {column} (mean {rows[column].mean():.1f})",
            format_errors(rows["predicted_ms"], rows[column]),
        )


def main(data_directory=None):
    measure_wind_field(PROVINCE_CELL_COUNT, os.environ.get("CLIMADA"))
    if data_directory:
        compare_with_stations(Path(data_directory) / "taiwan")


if __name__ == "__main__":
    main(*sys.argv[1:])
