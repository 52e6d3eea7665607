"""A cache of compressed scripts, which would otherwise be compressed for every browser."""

from http import HTTPStatus

from cachetools import LRUCache
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUNDLE_PREFIX = "/bundles/"
SCRIPT_PREFIXES = (BUNDLE_PREFIX, "/_dash-component-suites/")
"""The responses under these paths are public, and constant while the server runs."""
MAX_CACHED_RESPONSES = 40


class StaticCacheMiddleware:
    """Replays the successful responses to unconditional requests for scripts."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._responses: LRUCache[tuple[str, bool], list[Message]] = LRUCache(MAX_CACHED_RESPONSES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_script = scope.get("method") == "GET" and scope["path"].startswith(SCRIPT_PREFIXES)
        if not is_script or "if-none-match" in Headers(scope=scope):
            await self.app(scope, receive, send)
            return
        key = (scope["path"], "gzip" in Headers(scope=scope).get("accept-encoding", ""))
        messages = self._responses.get(key)
        if messages is None:
            messages = await self._record_response(scope, receive)
            if messages[0]["status"] == HTTPStatus.OK:
                self._responses[key] = messages
        for message in messages:
            await send(dict(message))  # Outer middleware replaces the message's headers.

    async def _record_response(self, scope: Scope, receive: Receive) -> list[Message]:
        messages: list[Message] = []

        async def record(message: Message) -> None:
            messages.append(message)

        await self.app(scope, receive, record)
        return messages
