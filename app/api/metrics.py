"""The route that Prometheus scrapes."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app.accounts.roles import Permission, Role
from app.automation.metrics import StateCollector
from app.web.dependencies import StateDependency

router = APIRouter(include_in_schema=False)
require_global_viewer = Permission(Role.VIEWER, all_territories=True)


@router.get("/metrics")
@require_global_viewer
def read_metrics(state: StateDependency) -> Response:
    content = generate_latest(StateCollector(state.context))
    content += generate_latest(state.request_metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_PLAIN_0_0_4)
