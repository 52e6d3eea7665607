"""Replay one utility's hourly counts of a hurricane through the Storms page, in a real browser.

python -m tests.benchmarks.restoration_replay DATA_DIRECTORY [--first N] [--last N] [--step N]

The territory gets the other storms' tracks and counts. Each selected snapshot of the replayed storm
is then uploaded with the page's button, after the bulletins that had been issued by its time. The
headline must equal the snapshot's total, first from the counts alone and then with its forecast.
"""

import argparse
import statistics
import time
from pathlib import Path

from playwright.sync_api import expect

from tests.benchmarks.measurement import create_temporary_directory
from tests.benchmarks.restoration_accuracy import read_table
from tests.support.browser import (
    CHROMIUM_NAMES,
    choose_file,
    click_button,
    launch_chromium,
    open_page,
)
from tests.support.driver import create_driver
from tests.support.harness import run_server

TIMEOUT_MS = 90_000


def import_history(driver, directory, storm):
    driver.import_file("cells", (directory / "cells.csv").read_bytes(), yes=True)
    for file_type, file_name in (("track", "tracks.csv"), ("outages", "outages.csv.gz")):
        rows = read_table(directory / file_name, "time")
        driver.import_file(file_type, rows[rows["storm"] != storm], yes=True)


def replay_snapshot(page, path, snapshot_time, total):
    """Upload `path`, check the headline, and return the phase and the headline's last statistic."""
    choose_file(page, "Upload counts", path)
    previous_view = page.query_selector(".view")
    click_button(page, "Import")
    page.wait_for_function("view => !view.isConnected", arg=previous_view)
    if page.locator("#storm-view-bar .phase").inner_text() == "Approaching":
        page.get_by_role("link", name="Restoration", exact=True).click()
    statistic = page.locator("#live-headline .statistic")
    expect(statistic.first).to_contain_text(f"counted {snapshot_time:%m-%d %H:%M}")
    expect(statistic.first.locator("strong")).to_have_text(f"{total:,.0f}")
    phase = page.locator("#storm-view-bar .phase").inner_text()
    if phase != "Closed":
        expect(page.locator("#live-pending")).to_have_count(0)
        expect(page.locator("#live-reasons")).to_contain_text(f"Out now: {total:,.0f} of")
    expect(page.locator("#job-bar")).to_be_hidden()
    return phase, " ".join(statistic.last.inner_text().split())


def replay_storm(directory, storm, selection):
    counts = read_table(directory / "outages.csv.gz", "time")
    snapshots = list(counts[counts["storm"] == storm].groupby("time"))
    bulletins = read_table(directory / "forecast_tracks.csv.gz", "time", "issue_time")
    bulletins = bulletins[bulletins["storm"] == storm]
    print(f"{storm} has {len(snapshots)} snapshots; {len(snapshots[selection])} are replayed.")
    durations = []
    with create_temporary_directory() as home:
        driver = create_driver(home, zone="UTC", country="US")
        import_history(driver, directory, storm)
        with (
            run_server(home) as server,
            launch_chromium(names=("chromium-headless-shell", *CHROMIUM_NAMES)) as browser,
            open_page(browser, server, "/storms") as page,
        ):
            page.set_default_timeout(TIMEOUT_MS)
            for snapshot_time, rows in snapshots[selection]:
                is_issued = bulletins["issue_time"] <= snapshot_time
                if is_issued.any():
                    driver.import_file("track", bulletins[is_issued], yes=True)
                    bulletins = bulletins[~is_issued]
                if not durations:
                    page.goto(f"{server.url}/storms?storm={storm}")
                    page.wait_for_selector("#storm-headline")
                path = home / f"{snapshot_time:%Y%m%d-%H%M}.csv"
                rows.to_csv(path, index=False)
                total = rows["customers_out_now"].sum()
                start = time.perf_counter()
                phase, outlook = replay_snapshot(page, path, snapshot_time, total)
                durations.append(time.perf_counter() - start)
                print(
                    f"{snapshot_time:%m-%d %H:%M} {total:>9,.0f} {phase:<11} "
                    f"{durations[-1]:4.1f} s  {outlook}",
                    flush=True,
                )
    print(f"Every headline matched. The median snapshot took {statistics.median(durations):.1f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help="The directory that contains `fpl`.")
    parser.add_argument("--storm", default="Ian")
    parser.add_argument("--first", type=int, default=0, help="The index of the first snapshot.")
    parser.add_argument("--last", type=int, help="The index after the last snapshot.")
    parser.add_argument("--step", type=int, default=1, help="Replay every Nth snapshot.")
    arguments = parser.parse_args()
    expect.set_options(timeout=TIMEOUT_MS)
    selection = slice(arguments.first, arguments.last, arguments.step)
    replay_storm(arguments.directory / "fpl", arguments.storm, selection)


if __name__ == "__main__":
    main()
