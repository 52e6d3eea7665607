"""Drives a feed's poller in the test's thread, with a clock that the test advances."""

from datetime import timedelta

from app.automation.changes import ChangeTracker
from app.automation.feeds import files, health, service
from app.automation.feeds.runner import FeedPoller
from app.automation.feeds.schemas import FeedCreate
from app.core.clock import get_current_time, use_fixed_time
from app.db import feeds, imports

HEADER = "series_id,time,load_mw\n"
AMBIGUOUS_DATES = HEADER + "A,03/04/2024 00:00,7\nA,03/04/2024 00:15,7\n"


def build_readings(hour, value=10, series="A"):
    """Return a CSV file with one hour of quarter-hourly readings."""
    lines = (f"{series},2024-03-01 {hour:02}:{minute:02},{value}\n" for minute in (0, 15, 30, 45))
    return HEADER + "".join(lines)


class FeedDriver:
    def __init__(self, driver, name="scada", file_type="load", **fields):
        self.driver = driver
        self.context = driver.context
        self.now = get_current_time()
        request = FeedCreate(name=name, file_type=file_type, **fields)
        self.feed_id = service.add_feed(self.context, driver.territory, request).id
        self.restart()

    @property
    def feed(self):
        return feeds.find_feed(self.context.db, self.feed_id)

    def restart(self):
        """Discard the state of the worker."""
        with use_fixed_time(self.now):
            self.poller = FeedPoller(self.context, self.feed, ChangeTracker(self.context.db))

    def advance_clock(self, seconds=0):
        """Advance the clock, run the poller if it is due, and return whether it was."""
        self.now += timedelta(seconds=seconds)
        with use_fixed_time(self.now):
            if is_due := self.poller.is_due(self.feed):
                self.poller.run(self.feed)
        return is_due

    def receive_files(self, seconds=3):
        """Discover the new files, and import those that are complete `seconds` later."""
        self.advance_clock(3)
        self.advance_clock(seconds)

    def read_health(self):
        with use_fixed_time(self.now):
            return health.describe_feed(self.context, self.feed, with_source=True)

    def list_files(self):
        return files.list_files(self.context, self.feed, held_only=False)[::-1]

    def list_statuses(self):
        return [(file.name, file.status) for file in self.list_files()]

    def list_imported_names(self):
        records = imports.list_imports(self.context.db, self.driver.territory.id)
        return [record.file_name for record in reversed(records)]

    def list_loads(self):
        return self.driver.export_stored("load")["load_mw"].tolist()
