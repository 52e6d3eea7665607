"""Measure a backup's time and memory at two database sizes, and scheduled backups by two workers.

python -m tests.benchmarks.backups
"""

import os
import subprocess
import time

from app.db import chunks
from app.db.tables import Import
from tests.benchmarks.measurement import create_temporary_directory, measure_command, print_result
from tests.support.driver import create_driver
from tests.support.harness import COMMAND, build_environment, run_server

IMPORT_BYTES = 200_000
IMPORT_COUNTS = (500, 5000)
OBSERVATION_SECONDS = 130


def add_imports(driver, import_count):
    """Store imports whose originals are random bytes, which do not compress."""
    for _ in range(import_count):
        record = Import(
            territory_id=driver.territory.id,
            file_type="load",
            file_name="load.csv",
            report={},
        )
        with driver.context.db.begin_transaction() as session:
            chunks.add_row(session, Import.original, record, [os.urandom(IMPORT_BYTES)])


def measure_backup(import_count):
    with create_temporary_directory() as home:
        add_imports(create_driver(home), import_count)
        measurement = measure_command(home, "backup", home / "backup.zip")
        print_result(f"backup of {import_count * IMPORT_BYTES / 1e6:,.0f} MB", measurement)


def count_scheduled_backups():
    with create_temporary_directory() as home:
        create_driver(home)
        variables = {"GALEGRID_BACKUP_DIR": str(home / "scheduled")}
        environment = build_environment(home, **variables)
        with (
            subprocess.Popen([*COMMAND, "worker"], env=environment) as worker,
            run_server(home, **variables),
        ):
            time.sleep(OBSERVATION_SECONDS)
            worker.terminate()
        file_count = len(list((home / "scheduled").iterdir()))
        print_result(f"files that two workers wrote in {OBSERVATION_SECONDS} s", file_count)


def main():
    for import_count in IMPORT_COUNTS:
        measure_backup(import_count)
    count_scheduled_backups()


if __name__ == "__main__":
    main()
