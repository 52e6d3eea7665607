"""The list of everything that the workers run with no request from a user."""

from functools import partial

from app.automation.backups import list_backup_schedules
from app.automation.changes import ChangeTracker
from app.automation.feeds.runner import FeedRunner
from app.automation.forecasts import ForecastTrigger
from app.automation.retention import MAINTENANCE_INTERVAL, run_maintenance
from app.jobs.schedule import Schedule, ScheduleLister
from app.services.context import AppContext
from app.services.scheduling import JobScheduler


def create_schedule_lister(context: AppContext, scheduler: JobScheduler) -> ScheduleLister:
    """Return a function that lists the fixed schedules and those of the current feeds."""
    changes = ChangeTracker(context.db)
    feed_runner = FeedRunner(context, changes)
    maintenance = Schedule("maintenance", MAINTENANCE_INTERVAL, partial(run_maintenance, context))
    schedules = [maintenance, *list_backup_schedules(context)]
    if context.settings.automatic_forecasts:
        trigger = ForecastTrigger(context, scheduler, changes, feed_runner.is_receiving)
        schedules.append(trigger.schedule)
    return lambda: [*schedules, *feed_runner.list_schedules()]
