"""FastAPI dependencies and parameter types that routers share."""

import inspect
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPBearer

from app.core.parameters import ParameterInfo, build_keyword_parameters
from app.db.tables import MAX_ID, Territory
from app.services.context import AppContext
from app.services.task import ForecastTask
from app.services.territories import find_territory
from app.web.state import WebState

BEARER_SCHEME = HTTPBearer(
    scheme_name="token", description="An API token from `galegrid user token`.", auto_error=False
)

IdPath = Annotated[int, Path(ge=1, le=MAX_ID)]


async def get_state(request: Request) -> WebState:
    state: WebState = request.app.state.web_state
    return state


StateDependency = Annotated[WebState, Depends(get_state)]


async def get_context(state: StateDependency) -> AppContext:
    return state.context


ContextDependency = Annotated[AppContext, Depends(get_context)]


def get_territory(
    context: ContextDependency,
    territory: Annotated[str, Query(description="The territory's name.")],
) -> Territory:
    return find_territory(context, territory)


TerritoryDependency = Annotated[Territory, Depends(get_territory)]


async def get_task(context: ContextDependency, task: str) -> ForecastTask:
    return context.get_task(task)


TaskDependency = Annotated[ForecastTask, Depends(get_task)]


def _annotate_query_parameter(value_type: Any, name: str, info: ParameterInfo) -> Any:
    return Annotated[value_type, Query(alias=name, description=info.description)]


def bind_query_parameters(group: type[Any]) -> Any:
    """Return a dependency that reads a group of `app.core.parameters` from the query string."""

    async def read_parameters(**values: object) -> object:
        return group(**values)

    parameters = build_keyword_parameters(group, _annotate_query_parameter)
    read_parameters.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return Depends(read_parameters)
