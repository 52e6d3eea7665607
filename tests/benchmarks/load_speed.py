"""Measure load forecasts of simulated buses, through the CLI, the API and the page.

[OPENSTEF=PYTHON] python -m tests.benchmarks.load_speed
"""

import os
import statistics
import subprocess
from datetime import date
from pathlib import Path

import psutil

from app.tasks.load.simulate import Simulation
from tests.benchmarks.measurement import (
    SEED,
    TERRITORY_NAME,
    TERRITORY_OPTION,
    create_temporary_directory,
    measure_block,
    measure_command,
    measure_imports,
    measure_prediction,
    print_result,
)
from tests.support.browser import create_page, launch_chromium
from tests.support.harness import run_server

TODAY = date(2025, 7, 9)
IS_NEW_BUS_RENDERED = """previousTitle =>
    document.querySelector("#load-panel h2").textContent !== previousTitle
    && document.querySelector(".chart-load .scatterlayer path")"""


def get_cpu_seconds(process):
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system


def measure_training(home, simulation, peer_python):
    """Measure training on one series, and OpenSTEF's if `peer_python` is set."""
    measure_imports(home, load=simulation.generate_load(TODAY), weather=simulation.weather)
    print_result("CLI: train", measure_command(home, "train", "load", *TERRITORY_OPTION))
    with run_server(home) as server:
        (worker,) = psutil.Process(server.process.pid).children()
        for _ in range(2):  # The first iteration is a warm-up.
            initial_cpu_seconds = get_cpu_seconds(worker)
            with measure_block() as measurement:
                client = server.create_client(params={"territory": TERRITORY_NAME})
                client.post("/train/load").raise_for_status()
            cpu_seconds = get_cpu_seconds(worker) - initial_cpu_seconds
    print_result(
        "API: train, for all leads, with held-out scores", f"{measurement}, {cpu_seconds:.1f} CPU s"
    )
    if peer_python:
        script = Path(__file__).with_name("openstef_peer.py")
        command = [peer_python, script, home / "load.csv", home / "weather.csv"]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
        peer_cpu_seconds = float(output.split()[-1])
        print_result(
            "peer: OpenSTEF, for one lead",
            f"{peer_cpu_seconds:.1f} CPU s: {peer_cpu_seconds / cpu_seconds:.1f}x ours",
        )


def measure_page(browser, server):
    for label in ("first visit", "later visit, empty browser cache"):
        page = create_page(browser, server)
        with measure_block() as measurement:
            page.goto(f"{server.url}/load")
            page.locator(".chart-load .scatterlayer path").first.wait_for(state="attached")
            page.locator("#load-overload-risk .ag-row[row-index='9']", has_text="%").wait_for()
        print_result(f"page: {label}", measurement)

    durations = []
    for row_index in range(1, 8):
        previous_title = page.locator("#load-panel h2").first.inner_text()
        with measure_block() as measurement:
            page.locator(f"#load-overload-risk .ag-row[row-index='{row_index}']").click()
            page.wait_for_function(IS_NEW_BUS_RENDERED, arg=previous_title)
        durations.append(measurement.seconds)
    print_result(
        "page: bus click to chart and explanation (median)",
        f"{statistics.median(durations):.2f} s",
    )


def measure_forecasts(home, task_names, simulation, **tables):
    """Import `tables` with the simulated weather and limits, and measure the CLI and the page."""
    measure_imports(home, **tables, weather=simulation.weather, buses=simulation.generate_limits())
    for task_name in task_names:
        for label in ("train and forecast", "forecast again"):
            print_result(f"CLI: {label}, {task_name}", measure_prediction(home, task_name))
    with run_server(home) as server, launch_chromium() as browser:
        measure_page(browser, server)


def main():
    with create_temporary_directory() as directory:
        print("One curve, two years at 15 minutes")
        simulation = Simulation(TODAY, day_count=730, bus_count=1, seed=SEED)
        measure_training(directory / "single", simulation, os.environ.get("OPENSTEF"))

        print("1,000 buses, three years of daily peaks")
        simulation = Simulation(TODAY, day_count=1095, bus_count=1000, step_minutes=60, seed=SEED)
        measure_forecasts(
            directory / "peaks", ["peak"], simulation, peaks=simulation.generate_peaks()
        )

        print("100 buses, a year at 15 minutes")
        simulation = Simulation(TODAY, day_count=365, bus_count=100, seed=SEED)
        measure_forecasts(
            directory / "curves", ["peak", "load"], simulation, load=simulation.generate_load(TODAY)
        )


if __name__ == "__main__":
    main()
