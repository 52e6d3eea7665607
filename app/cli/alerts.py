"""The `galegrid alert` and `galegrid channel` commands."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from app.cli.console import print_summary
from app.cli.options import JsonOption, OptionalTerritoryOption, TerritoryOption, open_context
from app.i18n import Language

if TYPE_CHECKING:
    from app.db.tables import Territory
    from app.services.context import AppContext

alert_cli = Typer(help="List and acknowledge alerts.", no_args_is_help=True)
channel_cli = Typer(help="Manage the channels to which alerts are sent.", no_args_is_help=True)


def _find_optional_territory(context: AppContext, name: str | None) -> Territory | None:
    from app.services.territories import find_territory

    return find_territory(context, name) if name else None


@alert_cli.command("list")
def list_alerts(
    territory_name: TerritoryOption,
    cleared: Annotated[bool, Option("--cleared", help="List the last 1,000 cleared ones.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Evaluate the alert rules on the current data, and list the open alerts."""
    from app.automation.alerts import service
    from app.automation.alerts.evaluation import evaluate_territory
    from app.automation.alerts.messages import format_message, to_single_line
    from app.services.territories import find_territory
    from app.ui.formatting import format_local_datetime

    context = open_context()
    territory = find_territory(context, territory_name)
    evaluate_territory(context, territory.id)
    alerts = service.list_alerts(context.db, territory.id, cleared=cleared)
    if as_json:
        print_summary({"alerts": [service.describe_alert(item).to_json() for item in alerts]}, True)
        return
    for alert in alerts:
        time = format_local_datetime(alert.raised_at, territory)
        fields = [str(alert.id), alert.severity, alert.alert_type, time, format_message(alert)]
        if alert.acknowledged_by:
            fields.append(f"Acknowledged by {alert.acknowledged_by}.")
        print("  ".join(map(to_single_line, fields)))
    if not alerts:
        print("No cleared alerts." if cleared else "No open alerts.")


@alert_cli.command("acknowledge")
def acknowledge_alert(
    number: Annotated[int, Argument(help="The first column of `alert list`.")],
    as_json: JsonOption = False,
) -> None:
    """Acknowledge an alert. It stays open until its condition ends."""
    from app.automation.alerts import service

    alert = service.acknowledge_alert(open_context(with_tasks=False).db, number)
    print_summary(service.describe_alert(alert).to_json(), as_json)


@channel_cli.command("add")
def add_channel(
    name: str,
    territory_name: TerritoryOption,
    url_variable: Annotated[
        str,
        Option("--url-env", metavar="VARIABLE", help="The variable that holds an Apprise URL."),
    ],
    language: Annotated[Language, Option(help="The language of its messages.")] = "en",
    min_severity: Annotated[
        Literal["info", "warning", "critical"], Option(help="The lowest severity to send.")
    ] = "warning",
    as_json: JsonOption = False,
) -> None:
    """Send a territory's alerts to e-mail, a webhook or a chat service."""
    from app.automation.alerts import channels, transport
    from app.automation.alerts.schemas import ChannelCreate, Severity
    from app.services.territories import find_territory

    context = open_context(with_tasks=False)
    request = ChannelCreate(
        name=name, url_variable=url_variable, language=language, min_severity=Severity(min_severity)
    )
    channel = channels.add_channel(context, find_territory(context, territory_name), request)
    if not transport.has_url(channel.url_variable):
        warning = f"Warning: {channel.url_variable} is not set here. Set it for the server."
        print(warning, file=sys.stderr)
    print_summary(channels.describe_channel(context, channel).to_json(), as_json)


@channel_cli.command("list")
def list_channels(
    territory_name: OptionalTerritoryOption = None, as_json: JsonOption = False
) -> None:
    """List the channels, each with its pending alerts and its last error."""
    from app.automation.alerts import channels

    context = open_context(with_tasks=False)
    descriptions = channels.describe_channels(
        context, _find_optional_territory(context, territory_name)
    )
    if descriptions or as_json:
        print_summary({"channels": [item.to_json() for item in descriptions]}, as_json)
    else:
        print("No channels.")


@channel_cli.command("test")
def send_test_message(name: str, territory_name: OptionalTerritoryOption = None) -> None:
    """Send a test message, with the URL in this command's environment."""
    from app.automation.alerts import channels

    context = open_context(with_tasks=False)
    channel = channels.find_channel(
        context, _find_optional_territory(context, territory_name), name
    )
    channels.send_test_message(context, channel)
    print(f"Sent a test message to {channel.name}")


@channel_cli.command("remove")
def remove_channel(name: str, territory_name: OptionalTerritoryOption = None) -> None:
    """Remove a channel, and discard the messages that it has not received."""
    from app.automation.alerts import channels
    from app.db.channels import delete_channel

    context = open_context(with_tasks=False)
    channel = channels.find_channel(
        context, _find_optional_territory(context, territory_name), name
    )
    delete_channel(context.db, channel)
    print(f"Removed {channel.name}")
