"""Inject faults at random times into import, training and forecast jobs.

sudo python -m tests.benchmarks.durability [TRIAL_COUNT] [FAULT ...]

The faults are `kill`, `disk` and `restart`. `disk` mounts a small tmpfs, which needs root.
"""

import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress

from tests.benchmarks.measurement import create_temporary_directory, print_result
from tests.support import postgres
from tests.support.fault_injection import (
    OPERATIONS,
    FaultInjectionServer,
    kill_and_restart,
    make_database_crash,
)


def fill_disk(server):
    """Keep the disk full for a random duration, refilling any space that is freed."""
    filler_path = server.driver.context.settings.home / "filler"
    deadline = time.monotonic() + server.random.choice([0.5, 2, 8])
    with filler_path.open("wb", buffering=0) as file:
        while time.monotonic() < deadline:
            with suppress(OSError):
                while file.write(bytes(2**20)):
                    pass
            time.sleep(0.01)
    filler_path.unlink()


def run_trials(fault_name, trial_count):
    with ExitStack() as stack:
        home = stack.enter_context(create_temporary_directory())
        database_url = None
        if fault_name == "disk":
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", home], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", home])
            inject_fault = fill_disk
        elif fault_name == "restart":
            database_server = stack.enter_context(postgres.run_postgres())
            database_url = database_server.create_database()
            inject_fault = make_database_crash(database_server)
        else:
            inject_fault = kill_and_restart
        server = stack.enter_context(FaultInjectionServer(home, database_url))
        server.run_trial("predict")
        # Imports run last, because they change the history and therefore the model.
        for operation in reversed(OPERATIONS):
            server.run_trial(operation)
            outcomes = Counter(
                server.run_trial(operation, inject_fault) for _ in range(trial_count)
            )
            print_result(f"{fault_name}, during {operation}", dict(outcomes))


def main(trial_count=20, *fault_names):
    for fault_name in fault_names or ("kill", "disk", "restart"):
        run_trials(fault_name, int(trial_count))


if __name__ == "__main__":
    main(*sys.argv[1:])
