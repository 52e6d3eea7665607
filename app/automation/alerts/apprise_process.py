"""The subprocess of `transport`, and the only importer of Apprise.

Its argument names the variable with the URL. It reads a `Message`, or null, as JSON from standard
input, and exits with 0 or a `DeliveryFailure`.
"""

import json
import logging
import os
import re
import sys
from logging.handlers import BufferingHandler
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode

from app.automation.alerts.transport import DeliveryFailure, Message

MAX_LOG_RECORDS = 10_000
DEFAULT_SOCKET_TIMEOUT_SECONDS = 20
"""Replaces Apprise's default, after which a slow server would receive a message twice."""
VERBATIM_SCHEMES = frozenset({"form", "json", "mailto", "xml"})
"""The services that give no meaning to any character of a text."""
FULL_WIDTH_MARKUP = str.maketrans("<>@", "＜＞＠")
"""Chat services read mentions such as `@all`, `<!channel>` and `<at>` even in plain text."""
FAILURE_PATTERNS = {
    DeliveryFailure.TIMEOUT: r"timed out",
    DeliveryFailure.CERTIFICATE: r"CERTIFICATE_VERIFY_FAILED|SSLError|\[SSL|STARTTLS",
    DeliveryFailure.AUTHENTICATION: r"error=40[13]\b|\(53[045],",
    DeliveryFailure.UNREACHABLE: r"\[(Errno|WinError) -?\d+\]",
}
"""Matched against Apprise's log, in this order."""


def neutralize_markup(text: str) -> str:
    """Return `text` with no mention and no Markdown link, for a chat service."""
    return text.translate(FULL_WIDTH_MARKUP).replace("](", "] (")


def _send_to_service(service: Any, message: Message) -> DeliveryFailure | None:
    """Send `message` to one Apprise plugin. Apprise escapes it if that takes HTML or Markdown."""
    title = message.title
    body = message.body
    if VERBATIM_SCHEMES.isdisjoint(service.schemas()):
        title = neutralize_markup(title)
        body = neutralize_markup(body)
    if service.overflow_mode == OverflowMode.UPSTREAM:  # The service would reject a long digest.
        service.overflow_mode = OverflowMode.TRUNCATE
    for name in ("socket_connect_timeout", "socket_read_timeout"):
        if getattr(service, name) == getattr(type(service), name):
            setattr(service, name, DEFAULT_SOCKET_TIMEOUT_SECONDS)

    # Apprise returns one status for all recipients, but a plugin reports each one that accepts.
    accepted_recipients = []
    mark_delivered = service.mark_delivered

    def record_delivery(recipient: object, per_message: bool = False) -> None:
        accepted_recipients.append(recipient)
        mark_delivered(recipient, per_message)

    service.mark_delivered = record_delivery
    log = BufferingHandler(MAX_LOG_RECORDS)
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(log)
    if Apprise(service).notify(body, title, message.notify_type, NotifyFormat.TEXT):
        return None
    return DeliveryFailure.PARTIAL if accepted_recipients else _classify_failure(log.buffer)


def _classify_failure(records: list[logging.LogRecord]) -> DeliveryFailure:
    """Match the warnings and socket errors. Other debug records hold the message's own text."""
    errors = "\n".join(
        record.getMessage()
        for record in records
        if record.levelno >= logging.WARNING or str(record.msg).startswith("Socket Exception")
    )
    matches = (
        failure for failure, pattern in FAILURE_PATTERNS.items() if re.search(pattern, errors)
    )
    return next(matches, DeliveryFailure.REJECTED)


def send_to_url(url: str, message: Message | None) -> DeliveryFailure | None:
    """Send `message` to each service in `url`, or only parse `url` if `message` is None."""
    asset = AppriseAsset(app_id="Galegrid", app_desc="Galegrid", interpret_emojis=False)
    services = Apprise(asset=asset)
    if not services.add(url) or not len(services):
        return DeliveryFailure.INVALID_URL
    if message is None:
        return None
    failures = [_send_to_service(service, message) for service in services]
    if None in failures and any(failures):
        return DeliveryFailure.PARTIAL
    return failures[0]


def main() -> None:
    fields = json.load(sys.stdin)
    sys.exit(send_to_url(os.environ[sys.argv[1]].strip(), Message(**fields) if fields else None))


if __name__ == "__main__":
    main()
