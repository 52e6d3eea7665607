"""The web application in the test's process, with no socket and no worker."""

from contextlib import closing, contextmanager
from functools import partial

from starlette.testclient import TestClient

from app.accounts import credentials
from app.accounts.roles import Role
from app.accounts.users import build_user, find_user, grant_role
from app.db import users
from app.jobs.execution import execute_job
from app.jobs.queue import JobQueue
from app.main import create_server
from app.services.job_handlers import handle_job
from app.web.state import WebState

ORIGIN = "http://127.0.0.1"


def run_job(context, job_id):
    """Execute a queued job in this thread, as a worker would."""
    execute_job(context.db, partial(handle_job, context), job_id)


class EagerJobQueue(JobQueue):
    """A queue that executes each job as it is submitted."""

    def __init__(self, context):
        super().__init__(context.db)
        self._context = context

    def submit(self, territory_id, operation, arguments):
        job = super().submit(territory_id, operation, arguments)
        run_job(self._context, job.id)
        return job


def create_bearer_header(db, user_name):
    """Issue an API token to a user, and return the header that sends it."""
    token = credentials.issue_credential(db, find_user(db, user_name), users.TOKEN)
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def open_client(context, *, run_jobs=False, configure_server=None):
    """Yield an anonymous client. Submitted jobs stay queued unless `run_jobs` is true.

    `configure_server` is called with the FastAPI application before it starts.
    """
    queue = EagerJobQueue(context) if run_jobs else JobQueue(context.db)
    with closing(queue):
        server = create_server(WebState(context, queue))
        if configure_server:
            configure_server(server)
        with TestClient(server, ORIGIN, follow_redirects=False) as client:
            yield client


@contextmanager
def open_api_client(driver, *, run_jobs=False):
    """Yield a global admin's client for `/api/v1`, whose default territory is the driver's."""
    db = driver.context.db
    grant_role(db, build_user(db, "admin"), Role.ADMIN, None)
    with open_client(driver.context, run_jobs=run_jobs) as client:
        client.base_url = f"{ORIGIN}/api/v1"
        client.headers.update(create_bearer_header(db, "admin"))
        client.params = {"territory": driver.territory.name}
        yield client
