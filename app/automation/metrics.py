"""The state of jobs, data, forecasts, feeds, alerts and backups, as Prometheus gauges.

The values come from the database, so every web process reports the same. A label is a territory, a
configured name or a fixed term, and never a series, a storm, a file or a user.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from prometheus_client.core import GaugeMetricFamily

from app.automation.alerts.schemas import Severity
from app.automation.backups import find_backup_failure
from app.automation.feeds.health import list_feed_health
from app.core.clock import get_current_time
from app.db import alerts, channels, jobs, scheduled_backups, statistics, territories, workers
from app.db.backup_tables import BackupStatus
from app.db.tables import Operation
from app.services.context import AppContext

RECENT_JOB_PERIOD = timedelta(hours=1)
FINAL_STATUSES = ("done", "failed", "cancelled")


def _create_gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"galegrid_{name}", description, labels=labels)


def _compute_age_seconds(time: datetime) -> float:
    return max((get_current_time() - time).total_seconds(), 0)


class StateCollector:
    """A Prometheus collector for one scrape."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._db = context.db
        self._territory_names = {
            territory.id: territory.name for territory in territories.list_territories(self._db)
        }

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._collect_queue()
        yield from self._collect_finished_jobs()
        yield from self._collect_ages()
        yield from self._collect_feeds()
        yield from self._collect_alerts()
        yield from self._collect_deliveries()
        yield from self._collect_backups()

    def _collect_queue(self) -> list[GaugeMetricFamily]:
        worker_count = _create_gauge("workers", "Workers with a recent heartbeat.")
        worker_count.add_metric([], len(workers.list_live_workers(self._db)))
        job_count = _create_gauge(
            "jobs", "Queued and running jobs.", "territory", "operation", "status"
        )
        queue_age = _create_gauge(
            "queue_age_seconds", "Age of the oldest queued job, or 0.", "territory"
        )
        for territory_id, name in self._territory_names.items():
            counts = statistics.count_unfinished_jobs(self._db, territory_id)
            _add_job_counts(job_count, name, counts, jobs.UNFINISHED_STATUSES)
            times = [count.oldest_time for count in counts if count.status == "queued"]
            queue_age.add_metric([name], max(map(_compute_age_seconds, times), default=0))
        return [worker_count, job_count, queue_age]

    def _collect_finished_jobs(self) -> list[GaugeMetricFamily]:
        description = "Finished jobs that were submitted in the last hour."
        job_count = _create_gauge("recent_jobs", description, "territory", "operation", "status")
        since = get_current_time() - RECENT_JOB_PERIOD
        for territory_id, name in self._territory_names.items():
            counts = statistics.count_recent_jobs(self._db, territory_id, since)
            _add_job_counts(job_count, name, counts, FINAL_STATUSES)
        return [job_count]

    def _collect_ages(self) -> list[GaugeMetricFamily]:
        data_age = _create_gauge(
            "data_age_seconds", "Time since rows were last imported.", "territory", "kind"
        )
        forecast_age = _create_gauge(
            "forecast_age_seconds", "Time since the last forecast was made.", "territory", "task"
        )
        for territory_id, name in self._territory_names.items():
            for kind, import_time in statistics.get_import_times(self._db, territory_id).items():
                data_age.add_metric([name, kind], _compute_age_seconds(import_time))
            for task in self._context.tasks:
                if time := statistics.find_forecast_time(self._db, territory_id, task.name):
                    forecast_age.add_metric([name, task.name], _compute_age_seconds(time))
        return [data_age, forecast_age]

    def _collect_feeds(self) -> list[GaugeMetricFamily]:
        labels = ("territory", "feed")
        age = _create_gauge("feed_age_seconds", "Time since a file was last imported.", *labels)
        is_failing = _create_gauge("feed_failing", "1 if the source cannot be read.", *labels)
        is_silent = _create_gauge("feed_silent", "1 if new data is overdue.", *labels)
        file_count = _create_gauge("feed_files", "Held and pending files.", *labels, "status")
        for territory_id, name in self._territory_names.items():
            for health in list_feed_health(self._context, territory_id):
                values = [name, health.feed.name]
                if health.last_data_at:
                    age.add_metric(values, _compute_age_seconds(health.last_data_at))
                is_failing.add_metric(values, int(health.error is not None))
                is_silent.add_metric(values, int(health.is_silent))
                file_count.add_metric([*values, "held"], health.held_count)
                file_count.add_metric([*values, "pending"], health.pending_count)
        return [age, is_failing, is_silent, file_count]

    def _collect_alerts(self) -> list[GaugeMetricFamily]:
        labels = ("territory", "severity")
        open_count = _create_gauge("open_alerts", "Open alerts.", *labels)
        unacknowledged_count = _create_gauge(
            "unacknowledged_alerts", "Open alerts that nobody has acknowledged.", *labels
        )
        counts = {
            (count.territory_id, count.severity): (count.open_count, count.acknowledged_count)
            for count in alerts.count_open_alerts(self._db)
        }
        for territory_id, name in self._territory_names.items():
            for severity in Severity:
                total, acknowledged = counts.get((territory_id, severity), (0, 0))
                open_count.add_metric([name, severity], total)
                unacknowledged_count.add_metric([name, severity], total - acknowledged)
        return [open_count, unacknowledged_count]

    def _collect_deliveries(self) -> list[GaugeMetricFamily]:
        labels = ("territory", "channel")
        pending = _create_gauge("pending_deliveries", "Alerts that are yet to be sent.", *labels)
        failures = _create_gauge("delivery_failures", "Consecutive failed attempts.", *labels)
        age = _create_gauge("delivery_age_seconds", "Time since the last delivery.", *labels)
        pending_counts = channels.count_pending_alerts(self._db)
        for territory_id, name in self._territory_names.items():
            for channel in channels.list_channels(self._db, territory_id):
                pending.add_metric([name, channel.name], pending_counts.get(channel.id, 0))
                failures.add_metric([name, channel.name], channel.failure_count)
                if channel.last_sent_at:
                    age.add_metric([name, channel.name], _compute_age_seconds(channel.last_sent_at))
        return [pending, failures, age]

    def _collect_backups(self) -> list[GaugeMetricFamily]:
        has_failed = _create_gauge("backup_failed", "1 if the last scheduled backup failed.")
        has_failed.add_metric([], int(find_backup_failure(self._db) is not None))
        age = _create_gauge("backup_age_seconds", "Age of the last complete scheduled backup.")
        size = _create_gauge("backup_size_bytes", "Size of the last complete scheduled backup.")
        if backup := scheduled_backups.find_last_backup(self._db, BackupStatus.DONE):
            age.add_metric([], _compute_age_seconds(backup.started_at))
            size.add_metric([], backup.size_bytes or 0)
        return [has_failed, age, size]


def _add_job_counts(
    gauge: GaugeMetricFamily,
    territory_name: str,
    counts: list[statistics.JobCount],
    statuses: tuple[str, ...],
) -> None:
    """Add a sample for every operation and status, so that a series does not vanish at zero."""
    counts_by_label = {(count.operation, count.status): count.job_count for count in counts}
    for operation in Operation:
        for status in statuses:
            job_count = counts_by_label.get((operation, status), 0)
            gauge.add_metric([territory_name, operation, status], job_count)
