"""Routes for a territory's corrections to the public holiday calendar."""

from fastapi import APIRouter

from app.accounts.roles import require_admin, require_viewer
from app.services.calendars import CalendarOverrides, CalendarRead, describe_calendar
from app.web.dependencies import ContextDependency, TerritoryDependency

router = APIRouter(prefix="/calendar")


@router.get("")
@require_viewer
def get_calendar(context: ContextDependency, territory: TerritoryDependency) -> CalendarRead:
    """Get the holidays and workdays that override the built-in calendar."""
    return describe_calendar(context.db, territory.id)


@router.put("")
@require_admin
def set_calendar(
    context: ContextDependency, territory: TerritoryDependency, overrides: CalendarOverrides
) -> CalendarRead:
    """Replace both lists. An omitted one is cleared. A change makes load forecasts stale."""
    overrides.save(context.db, territory)
    return describe_calendar(context.db, territory.id)
