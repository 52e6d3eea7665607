"""Error responses. Every error has an `ErrorResponse` body."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from app.core.errors import AppError, NotFoundError
from app.i18n import LazyText
from app.ingest.source import truncate_text
from app.services.schemas import ErrorResponse

STATUS_BY_CODE = {
    "other_host": 400,
    "stranger": 401,
    "forbidden": 403,
    "other_site": 403,
    "cancelled": 409,
    "too_large": 413,
    "too_many_tries": 429,
    "internal": 500,
    "interrupted": 500,
    "no_database": 503,
    "disk": 507,
}
DEFAULT_STATUS = 422


def describe_error(error: AppError) -> ErrorResponse:
    return ErrorResponse.model_validate({**error.get_details(), "message": str(error)})


def create_error_response(error: AppError) -> JSONResponse:
    if isinstance(error, NotFoundError):
        status = 404
    else:
        status = STATUS_BY_CODE.get(error.code, DEFAULT_STATUS)
    return JSONResponse(describe_error(error).to_json(), status)


def create_unknown_route_error() -> NotFoundError:
    text = LazyText("There is no such route. They are listed in /api/v1/openapi.json.")
    return NotFoundError("unknown_route", text)


def _create_bad_request_error(detail: LazyText | str) -> AppError:
    return AppError("bad_request", LazyText("The request is not valid: {detail}.", detail=detail))


async def reject_unknown_parameters(request: Request) -> None:
    """Reject a query parameter that the route does not declare, except `territory`.

    FastAPI would ignore a misspelled `strom=Yagi`, and the response would be for another storm.
    """
    parameters = get_flat_params(request.scope["route"].dependant)
    valid_names = {"territory", *(parameter.alias for parameter in parameters)}
    if unknown_names := sorted(request.query_params.keys() - valid_names):
        detail = LazyText("this route takes no “{name}”", name=truncate_text(unknown_names[0]))
        raise _create_bad_request_error(detail)


def install_error_handlers(server: FastAPI) -> None:
    @server.exception_handler(AppError)
    async def handle_app_error(_request: Request, error: AppError) -> JSONResponse:
        return create_error_response(error)

    @server.exception_handler(RequestValidationError)
    async def handle_validation_error(
        _request: Request, error: RequestValidationError
    ) -> JSONResponse:
        details = [
            f"{' '.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()
        ]
        return create_error_response(_create_bad_request_error("; ".join(details)))

    @server.exception_handler(HTTPException)
    async def handle_http_error(_request: Request, error: HTTPException) -> JSONResponse:
        """Convert the framework's errors, such as a wrong method or a malformed body."""
        app_error: AppError
        if error.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
            app_error = create_unknown_route_error()
        else:
            app_error = _create_bad_request_error(error.detail.rstrip("."))
        return JSONResponse(describe_error(app_error).to_json(), error.status_code, error.headers)
