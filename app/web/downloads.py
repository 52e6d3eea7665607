"""File download responses."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from app.ingest.writers import OUTPUT_FORMATS

BINARY_MEDIA_TYPE = "application/octet-stream"


def describe_download(*file_formats: str) -> dict[str, Any]:
    """Return the route decorator arguments that document a file response in the OpenAPI schema.

    Without `file_formats`, the file is arbitrary binary data.
    """
    media_types = [OUTPUT_FORMATS[name].media_type for name in file_formats] or [BINARY_MEDIA_TYPE]
    content = {
        media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in media_types
    }
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _build_attachment_headers(stem: str, suffix: str) -> dict[str, str]:
    name_parts = [re.sub(r"\W+", "-", text).strip("-") for text in (stem, suffix)]
    file_name = ".".join(filter(None, name_parts))
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name)}"}


def create_attachment(content: bytes, stem: str, suffix: str, media_type: str) -> Response:
    return Response(content, headers=_build_attachment_headers(stem, suffix), media_type=media_type)


def create_download_response(
    content: bytes, stem: str, file_format: str, *, simulated: bool = False
) -> Response:
    """Send an exported table. The file name of simulated data says so."""
    if simulated:
        stem += " simulated"
    return create_attachment(content, stem, file_format, OUTPUT_FORMATS[file_format].media_type)


def create_raw_download_response(file_name: str, blocks: Iterable[bytes]) -> Response:
    """Send a user's file unchanged."""
    path = PurePath(file_name)
    headers = _build_attachment_headers(path.stem, path.suffix)
    return StreamingResponse(blocks, headers=headers, media_type=BINARY_MEDIA_TYPE)
