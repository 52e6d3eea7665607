"""`WebState`: the objects that the web process shares between pages and routes."""

from collections.abc import Callable

from app.accounts.login import PasswordAuthenticator
from app.jobs.queue import JobQueue
from app.services.context import AppContext
from app.services.scheduling import JobScheduler
from app.web.request_metrics import RequestMetrics

type SampleStormFactory = Callable[[], tuple[str, bytes]]
"""Returns the name and the CSV content of the demo's sample storm."""


class WebState:
    def __init__(
        self, context: AppContext, queue: JobQueue, sample_storm: SampleStormFactory | None = None
    ) -> None:
        self.context = context
        self.scheduler = JobScheduler(context.db, queue)
        self.authenticator = PasswordAuthenticator(context.db)
        self.request_metrics = RequestMetrics()
        self.sample_storm = sample_storm
