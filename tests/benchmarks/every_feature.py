"""Time each feature through the page, the API and the CLI, at a usual size and at ten times it.

python -m tests.benchmarks.every_feature [SCALE ...]

Each time is one wall time, against a running server and worker. A page's is the server's response
to `/live/layout` or to a callback, without a browser. A command's includes its start-up. The
interfaces share the server's caches, so the first action of a row has the coldest.
"""

import sys
from collections import Counter

from tests.benchmarks.every_feature_actions import Api, Session
from tests.benchmarks.every_feature_inputs import TIMEZONE, Inputs
from tests.benchmarks.every_feature_table import TERRITORY_NAMES, list_features
from tests.benchmarks.measurement import create_temporary_directory, measure_block
from tests.support.harness import run_server

SCALES = (1, 10)
INTERFACES = ("Page", "API", "CLI")


def measure_features(inputs, home):
    """Return the seconds by feature and interface."""
    seconds = {}
    with run_server(home) as server, server.create_client(base="") as client:
        session = Session(home, client)
        for name in TERRITORY_NAMES:
            body = {"name": name, "timezone": TIMEZONE, "country": "CN"}
            Api("POST territories", body).run(session)
        for feature, actions in list_features(inputs, home).items():
            seconds[feature] = Counter()
            for action in actions:
                with measure_block() as measurement:
                    action.run(session)
                seconds[feature][action.interface] += measurement.seconds
    return seconds


def print_table(results):
    """Print a Markdown table, in which a cell has one time for each of `results`."""
    print(f"| Feature, in seconds | {' | '.join(INTERFACES)} |")
    print("| --- " * (len(INTERFACES) + 1) + "|")
    for feature, seconds in results[0].items():
        cells = [
            " / ".join(f"{result[feature][name]:.2f}" for result in results if name in seconds)
            for name in INTERFACES
        ]
        print(f"| {feature} | {' | '.join(cells)} |")


def main(scales):
    results = []
    for scale in scales:
        inputs = Inputs(scale)
        with create_temporary_directory() as home:
            print(f"Simulated: {inputs.write_files(home)}", flush=True)
            results.append(measure_features(inputs, home))
    print_table(results)


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or SCALES)
