"""The web process: one FastAPI application with the API and the dashboard, and a child worker."""

import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI

from app.accounts import credentials
from app.api import metrics
from app.api.admin import health_router
from app.api.router import fallback_router, router
from app.automation.alerts.monitor import run_server_monitor
from app.core.errors import AppError
from app.core.runtime import configure_logging, freeze_loaded_objects, register_media_types
from app.core.settings import Settings
from app.dashboard.application import mount_dashboard
from app.db import users
from app.i18n import LazyText
from app.jobs.queue import JobQueue
from app.services.context import AppContext
from app.tasks.registry import TASKS
from app.web import middleware, sign_in
from app.web.authorization import AuthorizationDependency
from app.web.errors import install_error_handlers
from app.web.state import SampleStormFactory, WebState
from app.worker import spawn_child_worker


def create_server(state: WebState) -> FastAPI:
    register_media_types()
    authorization = AuthorizationDependency(state.context.db)
    server = FastAPI(
        title="Galegrid",
        version=version("galegrid"),
        dependencies=[Depends(authorization)],
        # This also disables the documentation pages, which load scripts from the internet.
        openapi_url=None,
    )
    server.state.web_state = state
    install_error_handlers(server)
    for included_router in (sign_in.router, health_router, metrics.router, router, fallback_router):
        server.include_router(included_router)

    middleware.install_route_error_middleware(server)
    server.state.dash = mount_dashboard(server, state)
    authorization.callbacks = server.state.dash.callback_map
    middleware.install_middleware(server, state, server.state.dash.csp_hashes())
    return server


def serve(
    context: AppContext,
    host: str,
    port: int,
    *,
    login_path: str | None = None,
    sample_storm: SampleStormFactory | None = None,
    on_ready: Callable[[str, WebState], None] = lambda _url, _state: None,
) -> None:
    """Print the server's URL, and serve until the process is stopped.

    The URL ends with `login_path`. With no `login_path` and no users, it is an invitation that
    creates the first admin. `on_ready` is called with that URL in a background thread.
    """
    configure_logging()
    with (
        _open_listener(host, port) as listener,
        closing(JobQueue(context.db)) as queue,
        spawn_child_worker(context.settings),
        run_server_monitor(context),
    ):
        threading.Thread(target=context.warm_up, daemon=True).start()
        state = WebState(context, queue, sample_storm)
        server = create_server(state)
        freeze_loaded_objects()
        url = context.settings.url.rstrip("/") or _build_local_url(host, listener.getsockname()[1])
        if login_path or users.list_users(context.db):
            url += login_path or "/"
            print(f"Galegrid is at {url}", flush=True)
        else:
            url += credentials.create_login_path(context.db, None)
            print(f"Create the first admin at this one-time link: {url}", flush=True)
        threading.Thread(target=on_ready, args=[url, state], daemon=True).start()
        config = uvicorn.Config(
            server, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=3
        )
        uvicorn.Server(config).run([listener])


def serve_demo(port: int, model_dir: Path | None, *, open_browser: bool) -> None:
    """Seed the simulated demo territory, and serve it on the loopback interface."""
    from app import demo

    context = AppContext.open(Settings().create_demo_settings(model_dir), TASKS)
    demo.seed_demo(context)

    def finish_start_up(url: str, state: WebState) -> None:
        if open_browser:
            webbrowser.open(url)
        demo.submit_remaining_forecasts(context, state.scheduler)

    serve(
        context,
        "127.0.0.1",
        port,
        login_path=demo.create_login_path(context),
        sample_storm=demo.create_sample_storm,
        on_ready=finish_start_up,
    )


def _build_local_url(host: str, port: int) -> str:
    if host == "0.0.0.0":
        host = "127.0.0.1"
    elif ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _open_listener(host: str, port: int) -> socket.socket:
    """Listen before the server starts, so that the URL accepts connections once it is printed."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        text = LazyText(
            "Cannot listen on {host}, port {port}: {reason}. Choose another port (--port).",
            host=host,
            port=port,
            reason=error.strerror,
        )
        raise AppError("no_port", text) from error
