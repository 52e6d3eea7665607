"""Routes for alerts and for the channels to which they are sent."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from app.accounts.roles import require_admin, require_dispatcher, require_viewer
from app.automation.alerts import channels, service
from app.automation.alerts.schemas import AlertRead, ChannelCreate, ChannelRead
from app.db.channels import delete_channel
from app.db.tables import MAX_ID, Territory
from app.services.territories import find_territory
from app.web.dependencies import ContextDependency, TerritoryDependency

router = APIRouter()


def get_optional_territory(
    context: ContextDependency,
    territory: Annotated[str | None, Query(description="By default, all territories.")] = None,
) -> Territory | None:
    return find_territory(context, territory) if territory else None


OptionalTerritory = Annotated[Territory | None, Depends(get_optional_territory)]
ChannelName = Annotated[str, Path(alias="channel")]


@router.get("/alerts")
@require_viewer
def list_alerts(
    context: ContextDependency,
    territory: TerritoryDependency,
    cleared: Annotated[bool, Query(description="List the last 1,000 cleared alerts.")] = False,
) -> list[AlertRead]:
    """List the open alerts: the unacknowledged first, and then by severity."""
    records = service.list_alerts(context.db, territory.id, cleared=cleared)
    return list(map(service.describe_alert, records))


@router.post("/alerts/{alert}/acknowledge")
@require_dispatcher
def acknowledge_alert(
    context: ContextDependency, alert_id: Annotated[int, Path(alias="alert", ge=1, le=MAX_ID)]
) -> AlertRead:
    """Acknowledge an alert. It stays open until its condition ends."""
    return service.describe_alert(service.acknowledge_alert(context.db, alert_id))


@router.get("/channels")
@require_admin
def list_channels(context: ContextDependency, territory: OptionalTerritory) -> list[ChannelRead]:
    return channels.describe_channels(context, territory)


@router.post("/channels", status_code=201)
@require_admin
def add_channel(
    context: ContextDependency, territory: TerritoryDependency, body: ChannelCreate
) -> ChannelRead:
    """Add a channel, whose Apprise URL is in the server's environment variable `url_env`."""
    return channels.describe_channel(context, channels.add_channel(context, territory, body))


@router.post("/channels/{channel}/test")
@require_admin
def send_test_message(
    context: ContextDependency, territory: OptionalTerritory, name: ChannelName
) -> ChannelRead:
    """Send a test message, and wait for the channel's server to accept it."""
    channels.send_test_message(context, channels.find_channel(context, territory, name))
    return channels.describe_channel(context, channels.find_channel(context, territory, name))


@router.delete("/channels/{channel}", status_code=204)
@require_admin
def remove_channel(
    context: ContextDependency, territory: OptionalTerritory, name: ChannelName
) -> None:
    """Remove a channel, and discard the messages that it has not received."""
    delete_channel(context.db, channels.find_channel(context, territory, name))
