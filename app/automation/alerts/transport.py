"""Sends a message through Apprise, in a subprocess that runs `apprise_process`.

The subprocess can be killed when a server hangs. Only its exit code is read, so that neither a log
nor an error can contain the channel's URL.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Literal

from app.i18n import LazyText

type NotifyType = Literal["info", "success", "warning", "failure"]

SEND_TIMEOUT_SECONDS = 45


@dataclass(frozen=True)
class Message:
    """Plain text."""

    title: str
    body: str
    notify_type: NotifyType


class DeliveryFailure(IntEnum):
    """Each value is an exit code of the subprocess. The lowercase names are stored."""

    MISSING_VARIABLE = 10
    INVALID_URL = 11
    UNREACHABLE = 12
    TIMEOUT = 13
    CERTIFICATE = 14
    AUTHENTICATION = 15
    REJECTED = 16
    PARTIAL = 17

    def describe(self, url_variable: str) -> LazyText:
        match self:
            case DeliveryFailure.MISSING_VARIABLE:
                return LazyText("The environment variable {name} is not set.", name=url_variable)
            case DeliveryFailure.INVALID_URL:
                return LazyText(
                    "The environment variable {name} does not hold an Apprise URL.",
                    name=url_variable,
                )
            case DeliveryFailure.UNREACHABLE:
                return LazyText("The channel's server cannot be reached. Check its host and port.")
            case DeliveryFailure.TIMEOUT:
                return LazyText("The channel's server did not respond in time.")
            case DeliveryFailure.CERTIFICATE:
                return LazyText("The TLS connection failed. Check the server's certificate.")
            case DeliveryFailure.AUTHENTICATION:
                return LazyText("The channel's server rejected the credentials in the URL.")
            case DeliveryFailure.REJECTED:
                return LazyText("The channel's server did not accept the message.")
            case DeliveryFailure.PARTIAL:
                return LazyText("Only some recipients accepted the message. Check the others.")


def has_url(url_variable: str) -> bool:
    return bool(os.environ.get(url_variable, "").strip())


def send_message(url_variable: str, message: Message) -> DeliveryFailure | None:
    """Send `message` to the URL in the environment variable `url_variable`. None is a success."""
    return _run_process(url_variable, message)


def check_url(url_variable: str) -> DeliveryFailure | None:
    """Parse the URL in the environment variable `url_variable`, and send nothing."""
    return _run_process(url_variable, None)


def _run_process(url_variable: str, message: Message | None) -> DeliveryFailure | None:
    if not has_url(url_variable):
        return DeliveryFailure.MISSING_VARIABLE
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "app.automation.alerts.apprise_process", url_variable],
            input=json.dumps(asdict(message) if message else None).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=SEND_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return DeliveryFailure.TIMEOUT
    if process.returncode in DeliveryFailure:
        return DeliveryFailure(process.returncode)
    return DeliveryFailure.REJECTED if process.returncode else None
