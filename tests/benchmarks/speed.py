"""Run the speed benchmarks, each in a new process. This is `make speed`."""

import subprocess
import sys
import time

MODULE_NAMES = (
    "page_speed",
    "storm_map",
    "outage_model",
    "wind_field",
    "storm_track",
    "gridded_weather",
    "restoration_speed",
    "load_speed",
    "wind_speed",
    "loss_speed",
    "large_files",
    "gis_speed",
    "feed_latency",
    "viewers",
    "every_feature",
)


def main():
    failed_names = []
    for name in MODULE_NAMES:
        print(f"== {name} at {time.strftime('%X')}", flush=True)
        result = subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"])
        if result.returncode != 0:
            failed_names.append(name)
    if failed_names:
        sys.exit(f"Failed: {', '.join(failed_names)}")


if __name__ == "__main__":
    main()
