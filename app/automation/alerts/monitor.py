"""The threads that evaluate the rules, watch the workers and deliver the outbox.

They use no job queue, because they must report a queue that has stopped. Any number of processes
may run them at once.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from app.automation.alerts import delivery
from app.automation.alerts.conditions import Rule
from app.automation.alerts.evaluation import RULES, evaluate_territory
from app.automation.alerts.rules import workers
from app.core.clock import get_current_time
from app.db import changes, territories
from app.db.workers import list_live_workers, read_heartbeat_ages
from app.services.context import AppContext

logger = logging.getLogger(__name__)

DELIVERY_INTERVAL_SECONDS = 1
RULE_CHECK_INTERVAL_SECONDS = 2
WORKER_CHECK_INTERVAL_SECONDS = 5
CLEANUP_INTERVAL_SECONDS = 3600
MAX_CHECK_GAP = timedelta(seconds=20)
WORKER_START_TIMEOUT = timedelta(seconds=60)
WORKER_RESTART_TIMEOUT = timedelta(seconds=15)
POLLED_RULE_INTERVAL = timedelta(seconds=10)
DATA_RULE_INTERVAL = timedelta(minutes=1)
"""With no new data, a rule still runs this often, because data ages and forecast events pass."""
DATA_TABLES = frozenset({"adjustments", "imports", "territories"})


class RuleMonitor:
    """Evaluates a rule in a territory when its inputs have changed, or its interval has passed."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._last_runs: dict[tuple[int, Rule], tuple[int, datetime]] = {}
        """The input revision and time of the last evaluation, by territory id and rule."""

    def check_rules(self) -> None:
        for territory in territories.list_territories(self._context.db):
            revisions = changes.read_revisions(self._context.db, territory.id)
            now = get_current_time()
            due_runs = {}
            for rule in RULES:
                revision = _sum_input_revisions(rule, revisions)
                interval = DATA_RULE_INTERVAL if rule.tasks else POLLED_RULE_INTERVAL
                last_revision, last_time = self._last_runs.get((territory.id, rule), (None, now))
                if revision != last_revision or abs(now - last_time) >= interval:
                    due_runs[territory.id, rule] = (revision, now)
            if due_runs:
                evaluate_territory(self._context, territory.id, [rule for _, rule in due_runs])
                self._last_runs |= due_runs


def _sum_input_revisions(rule: Rule, revisions: Mapping[str, int]) -> int:
    """Sum the change counters, by topic, of what `rule` reads."""
    run_topics = {f"runs/{task}" for task in rule.tasks}
    return sum(
        revision
        for topic, revision in revisions.items()
        if topic in run_topics or topic.partition("/")[0] in DATA_TABLES
    )


class WorkerMonitor:
    """Evaluates the rule on workers in every territory."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._watched_since = get_current_time()
        self._checked_at = self._watched_since
        self._required_at = self._watched_since + WORKER_START_TIMEOUT
        self._evaluated_inputs: object = None

    def check_workers(self) -> None:
        """Evaluate the rule if its inputs have changed, and otherwise once a minute."""
        ages = read_heartbeat_ages(self._context.db)
        now = get_current_time()
        # A suspended host or an unavailable database has delayed the heartbeats too.
        if now - self._checked_at > MAX_CHECK_GAP:
            self._watched_since = now
            self._required_at = now + WORKER_START_TIMEOUT
        if list_live_workers(self._context.db):
            self._required_at = now + WORKER_RESTART_TIMEOUT
        inputs = (
            {name: age > workers.DEAD_WORKER_TIMEOUT for name, age in ages.items()},
            now < self._required_at,
            (now - self._watched_since) // DATA_RULE_INTERVAL,
        )
        if inputs != self._evaluated_inputs:
            rule = workers.create_rule(self._watched_since, self._required_at)
            for territory in territories.list_territories(self._context.db):
                evaluate_territory(self._context, territory.id, [rule])
            self._evaluated_inputs = inputs
        self._checked_at = get_current_time()


@contextmanager
def _run_periodically(function: Callable[[], object], interval_seconds: float) -> Iterator[None]:
    stop_event = threading.Event()

    def run_loop() -> None:
        has_failed = False
        while not stop_event.wait(interval_seconds):
            try:
                function()
                has_failed = False
            except Exception as error:  # noqa: BLE001  The loop must survive any error.
                if not has_failed:
                    logger.warning("The alert monitor failed, and will retry: %s", error)
                has_failed = True

    threading.Thread(target=run_loop, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


@contextmanager
def run_worker_monitor(context: AppContext) -> Iterator[None]:
    """Evaluate the rules and deliver the outbox, until the context exits."""
    with (
        _run_periodically(RuleMonitor(context).check_rules, RULE_CHECK_INTERVAL_SECONDS),
        _run_periodically(partial(delivery.start_deliveries, context), DELIVERY_INTERVAL_SECONDS),
        _run_periodically(
            partial(delivery.delete_expired_entries, context), CLEANUP_INTERVAL_SECONDS
        ),
    ):
        yield


@contextmanager
def run_server_monitor(context: AppContext) -> Iterator[None]:
    """Raise alerts on dead workers and deliver the outbox, until the context exits."""
    with (
        _run_periodically(WorkerMonitor(context).check_workers, WORKER_CHECK_INTERVAL_SECONDS),
        _run_periodically(partial(delivery.start_deliveries, context), DELIVERY_INTERVAL_SECONDS),
    ):
        yield
