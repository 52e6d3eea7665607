"""The demo: a simulated county that opens on a finished outage map."""

from app.accounts import credentials
from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.core import scope
from app.core.scope import SYSTEM_AUTHOR
from app.db import users
from app.db.tables import Operation
from app.db.territories import list_territories
from app.demo import outage, series
from app.demo.outage import create_sample_storm
from app.demo.seeder import DemoSeeder
from app.services.context import AppContext
from app.services.scheduling import JobScheduler
from app.services.territories import create_territory

__all__ = ["create_login_path", "create_sample_storm", "seed_demo", "submit_remaining_forecasts"]

TERRITORY_NAME = "徐闻 Xuwen (模拟 simulated)"
USER_NAME = "demo"
BACKGROUND_TASKS = ("peak", "wind", "loss")


@scope.use_scope(author=SYSTEM_AUTHOR)
def seed_demo(context: AppContext) -> None:
    """Add the data and forecasts that are missing, which also completes an interrupted start."""
    territories = list_territories(context.db)
    if territories:
        territory = territories[0]
    else:
        territory = create_territory(context, TERRITORY_NAME, "Asia/Shanghai", "CN")
    seeder = DemoSeeder(context, territory)
    outage.seed_storms(seeder)
    series.seed_load(seeder)
    series.seed_wind(seeder)
    series.seed_line_loss(seeder)


@scope.use_scope(author=SYSTEM_AUTHOR)
def create_login_path(context: AppContext) -> str:
    """Create a link that signs in the demo's admin, who has no password. It replaces the last."""
    db = context.db
    user = next((user for user in users.list_users(db) if user.name == USER_NAME), None)
    if user is None:
        user = grant_role(db, build_user(db, USER_NAME), Role.ADMIN, None)
    return credentials.create_login_path(db, user, users.LOGIN_LINK)


@scope.use_scope(author=SYSTEM_AUTHOR)
def submit_remaining_forecasts(context: AppContext, scheduler: JobScheduler) -> None:
    """Queue the forecasts that the first page does not need."""
    territory = list_territories(context.db)[0]
    for task in map(context.get_task, BACKGROUND_TASKS):
        if not context.get_model_store(territory, task).list_versions():
            scheduler.submit_task(territory.id, Operation.PREDICT, task, task.routine_options)
