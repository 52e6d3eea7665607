"""ASGI middleware: request context, security checks and headers, and authentication."""

import logging
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from secrets import token_hex
from urllib.parse import unquote, urlsplit

from babel import negotiate_locale
from fastapi import FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.accounts.credentials import Principal, authenticate, current_principal
from app.core.errors import AppError
from app.core.scope import get_scope, use_scope
from app.db import users
from app.db.database import Database
from app.i18n import LANGUAGES, LazyText, tr, use_language, use_page_wording
from app.ingest.source import MAX_STREAMED_BYTES, create_too_large_error
from app.services.file_type import FileType
from app.web import sign_in
from app.web.authorization import CALLBACK_PATH
from app.web.dependencies import BEARER_SCHEME
from app.web.errors import create_error_response
from app.web.request_metrics import RequestMetrics
from app.web.state import WebState
from app.web.static_cache import SCRIPT_PREFIXES, StaticCacheMiddleware

logger = logging.getLogger(__name__)

PUBLIC_PATHS = (sign_in.SIGN_IN_PATH, "/healthz")
STATIC_PREFIXES = ("/assets/", *SCRIPT_PREFIXES)
IMPORT_PREFIX = "/api/v1/import/"
UPLOAD_PREFIXES = ("/uploads", IMPORT_PREFIX)
MULTIPART_OVERHEAD_BYTES = 100_000
MAX_UPLOAD_BODY_BYTES = MAX_STREAMED_BYTES + MULTIPART_OVERHEAD_BYTES
MAX_BODY_BYTES = 2_000_000
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; script-src 'self' {script_hashes}; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


class HttpMiddleware(ABC):
    """A base class that handles HTTP requests, passes lifespan events on, and drops WebSockets."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self.handle_request(Request(scope), receive, send)
        elif scope["type"] == "lifespan":
            await self.app(scope, receive, send)

    @abstractmethod
    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None: ...


def _negotiate_language(request: Request) -> str:
    """Return the language in the cookie, else the best match in `Accept-Language`, else English."""
    header_entries = request.headers.get("accept-language", "").split(",")
    preferences = [request.cookies.get("language", "").lower()]
    preferences += [entry.strip()[:2].lower() for entry in header_entries]
    return negotiate_locale(preferences, LANGUAGES, aliases={}) or "en"


class RequestContextMiddleware(HttpMiddleware):
    """Sets the request id, the language and an empty scope, and logs writes and failures."""

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        request_id = token_hex(4)
        path = request.scope["path"]

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
                is_write = request.method != "GET" and path != CALLBACK_PATH
                if is_write or message["status"] >= 400:
                    # The query string is never logged, since it may hold an invitation's secret.
                    logger.info("%s %r %d", request.method, path, message["status"])
            await send(message)

        with (
            use_language(_negotiate_language(request)),
            use_page_wording(not path.startswith("/api/")),
            use_scope(author="?", territories=frozenset(), request_id=request_id),
        ):
            await self.app(request.scope, receive, send_and_log)


class MetricsMiddleware(HttpMiddleware):
    """Records the duration of each request."""

    def __init__(self, app: ASGIApp, server: FastAPI, metrics: RequestMetrics) -> None:
        super().__init__(app)
        self._metrics = metrics
        # A route's own path lacks the prefixes of the routers that include it.
        self._paths = {
            id(route.original_route): route.path for route in iter_route_contexts(server.routes)
        }

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()
        status = HTTPStatus.INTERNAL_SERVER_ERROR

        async def send_and_track(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(request.scope, receive, send_and_track)
        finally:
            path = self._paths.get(id(request.scope.get("route")))
            seconds = time.perf_counter() - start_time
            self._metrics.record_request(request.method, path, status, seconds)


class SecurityHeadersMiddleware(HttpMiddleware):
    def __init__(self, app: ASGIApp, script_hashes: Sequence[str]) -> None:
        super().__init__(app)
        policy = CONTENT_SECURITY_POLICY.format(script_hashes=" ".join(script_hashes))
        self._headers = {
            "Content-Security-Policy": policy,
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._headers)
                if not request.scope["path"].startswith(STATIC_PREFIXES):
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        await self.app(request.scope, receive, send_with_headers)


class ErrorMiddleware(HttpMiddleware):
    """Converts an exception to the standard error body, and logs it unless it is an AppError."""

    def __init__(self, app: ASGIApp, skipped_path: str | None = None) -> None:
        super().__init__(app)
        self._skipped_path = skipped_path

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        path = request.scope["path"]
        if path == self._skipped_path:
            await self.app(request.scope, receive, send)
            return
        has_started = False

        async def send_and_track(message: Message) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        try:
            await self.app(request.scope, receive, send_and_track)
            return
        except AppError as error:
            response = create_error_response(error)
        except Exception:
            logger.exception("%s %r failed", request.method, path)
            request_id = get_scope().request_id
            text = LazyText("Something went wrong. The log has request {id}.", id=request_id)
            response = create_error_response(AppError("internal", text))
        if not has_started:
            await response(request.scope, receive, send)


def _get_content_length(request: Request) -> int:
    """Return the declared size of the body in bytes, or 0 if it is not declared."""
    header = request.headers.get("content-length", "")
    return int(header) if header.isdecimal() else 0


class RequestValidationMiddleware(HttpMiddleware):
    """Rejects an unknown host, a cross-origin request, an oversized body and a NUL in the URL."""

    def __init__(self, app: ASGIApp, public_url: str, file_types: Sequence[FileType]) -> None:
        super().__init__(app)
        self._body_limits = {
            IMPORT_PREFIX + file_type.name: file_type.max_bytes + MULTIPART_OVERHEAD_BYTES
            for file_type in file_types
        }
        self._public_url = public_url.rstrip("/")
        self._host_names = {
            "localhost",
            socket.gethostname().lower(),
            urlsplit(self._public_url).hostname,
        }

    def _is_allowed_host(self, host: str) -> bool:
        """Allow known names, and IP addresses, to which DNS rebinding does not apply."""
        with suppress(ValueError):
            host_name = urlsplit(f"//{host}").hostname or ""
            return host_name in self._host_names or bool(ip_address(host_name))
        return False

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        host = request.headers.get("host", "")
        if not self._is_allowed_host(host):
            text = LazyText("To reach Galegrid by this name, set GALEGRID_URL.")
            raise AppError("other_host", text)
        origin = request.headers.get("origin")
        if origin and origin != self._public_url and origin.partition("://")[2] != host:
            raise AppError("other_site", LazyText("Requests from other sites are refused."))
        limit = self._body_limits.get(request.scope["path"], MAX_UPLOAD_BODY_BYTES)
        if _get_content_length(request) > limit:
            raise create_too_large_error(tr("Upload"))
        # PostgreSQL cannot store NUL in text.
        if "\0" in request.scope["path"] + unquote(request.scope["query_string"]):
            raise AppError("bad_address", LazyText("This address is not valid."))
        await self.app(request.scope, receive, send)


def _is_navigation(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


class AuthenticationMiddleware(HttpMiddleware):
    """Identifies the user by bearer token or session cookie, except on public paths."""

    def __init__(self, app: ASGIApp, db: Database) -> None:
        super().__init__(app)
        self._db = db

    async def _find_principal(self, request: Request) -> Principal | None:
        if bearer := await BEARER_SCHEME(request):
            token = bearer.credentials.strip()
            return await run_in_threadpool(authenticate, self._db, token, users.TOKEN)
        if cookie := request.cookies.get(sign_in.get_cookie_name(request)):
            # static/web/connection.js adds the parameter to the poll after a user's input.
            is_active = _is_navigation(request) or "active" in request.query_params
            return await run_in_threadpool(
                authenticate, self._db, cookie, users.SESSION, is_active=is_active
            )
        return None

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        path = request.scope["path"]
        if path in PUBLIC_PATHS or path.startswith(STATIC_PREFIXES):
            await self.app(request.scope, receive, send)
        elif principal := await self._find_principal(request):
            with current_principal.set(principal), use_scope(author=principal.author):
                await self.app(request.scope, receive, send)
        elif _is_navigation(request):
            response = sign_in.render_form(f"{path}?{request.url.query}", status_code=401)
            await response(request.scope, receive, send)
        else:
            raise AppError("stranger", LazyText("Sign in, or send an API token."))


class BodyLimitMiddleware(HttpMiddleware):
    """Limits the size of a request body. Upload routes have a higher limit.

    Starlette's `RequestBodyLimitMiddleware` would respond with plain text instead of JSON.
    """

    async def handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        is_upload = request.scope["path"].startswith(UPLOAD_PREFIXES)
        limit = MAX_UPLOAD_BODY_BYTES if is_upload else MAX_BODY_BYTES
        received_bytes = 0

        def check_size(byte_count: int) -> None:
            if byte_count > limit:
                text = LazyText("The request body exceeds {limit:,} bytes.", limit=limit)
                raise AppError("too_large", text)

        async def receive_and_count() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            check_size(received_bytes)
            return message

        async def send_if_within_limit(message: Message) -> None:
            if received_bytes <= limit:
                await send(message)

        check_size(_get_content_length(request))
        await self.app(request.scope, receive_and_count, send_if_within_limit)
        # FastAPI and Dash catch an error in `receive`, and their response has been dropped.
        check_size(received_bytes)


def install_route_error_middleware(server: FastAPI) -> None:
    """Catch the exceptions of routes. Call this before Dash adds its middleware, which hides them.

    Dash callbacks are skipped: they use exceptions for control flow, and have their own handler.
    """
    server.add_middleware(ErrorMiddleware, skipped_path=CALLBACK_PATH)


def install_middleware(server: FastAPI, state: WebState, script_hashes: Sequence[str]) -> None:
    """Add the outer middleware, innermost first. Call this after Dash has added its middleware."""
    context = state.context
    server.add_middleware(GZipMiddleware, compresslevel=4)
    server.add_middleware(StaticCacheMiddleware)
    server.add_middleware(BodyLimitMiddleware)
    server.add_middleware(AuthenticationMiddleware, db=context.db)
    server.add_middleware(
        RequestValidationMiddleware, public_url=context.settings.url, file_types=context.file_types
    )
    server.add_middleware(ErrorMiddleware)
    server.add_middleware(SecurityHeadersMiddleware, script_hashes=script_hashes)
    server.add_middleware(RequestContextMiddleware)
    server.add_middleware(MetricsMiddleware, server=server, metrics=state.request_metrics)
