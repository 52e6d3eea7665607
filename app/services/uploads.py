"""Staging and previewing an upload. Its import reuses the preview's plan, and so parses nothing."""

import io
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from functools import cache, partial
from hashlib import sha256
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO

import orjson

from app.core.clock import get_current_time
from app.core.errors import NotFoundError
from app.core.schema import Schema
from app.db import imports, uploads
from app.db.spool import BLOCK_BYTES, Spool, compress_blocks, open_decompressed, open_spool
from app.db.tables import Territory
from app.ingest.prompts import ImportOptions
from app.ingest.source import MAX_STREAMED_BYTES, SourceFile, create_too_large_error, remove_nul
from app.services.context import AppContext
from app.services.file_type import FileType
from app.services.import_preview import ImportPreview, build_report, preview_import
from app.services.schemas import ImportReport

MAX_BUFFERED_BYTES = 2**26
PLAN_LIFETIME = timedelta(minutes=15)
"""A plan also depends on the clock, which decides whether a reading is in the future."""


class PlanHeader(Schema):
    """The first line of a stored plan. The spool of its partitions follows."""

    inputs_digest: str
    created_at: datetime
    report: ImportReport


def wrap_stream(file_name: str | None, stream: BinaryIO) -> SourceFile:
    """Wrap a request's seekable file. Each `open` rewinds it, so only one reader may be active."""

    def rewind() -> AbstractContextManager[BinaryIO]:
        stream.seek(0)
        return nullcontext(stream)

    return SourceFile(file_name or "upload", rewind)


def stage_upload(
    context: AppContext, file_name: str, stream: BinaryIO, max_bytes: int = MAX_STREAMED_BYTES
) -> str:
    """Store the seekable `stream` for any worker to read, and return the upload id."""
    if stream.seek(0, io.SEEK_END) > max_bytes:
        raise create_too_large_error(file_name)
    stream.seek(0)
    with open_spool(context.settings.home) as spool:
        spool.extend(compress_blocks(iter(partial(stream.read, BLOCK_BYTES), b"")))
        return uploads.add_upload(context.db, remove_nul(file_name), spool)


def open_upload(context: AppContext, upload_id: str) -> SourceFile:
    """Return a staged file, whose content is read on demand.

    A parser opens a file a dozen times, so one of up to `MAX_BUFFERED_BYTES` is fetched only once.
    """

    def open_stream() -> AbstractContextManager[BinaryIO]:
        return open_decompressed(uploads.iter_content(context.db, upload_id))

    @cache
    def read_small_content() -> bytes | None:
        with open_stream() as stream:
            content = stream.read(MAX_BUFFERED_BYTES + 1)
        return content if len(content) <= MAX_BUFFERED_BYTES else None

    def open_content() -> AbstractContextManager[BinaryIO]:
        content = read_small_content()
        return open_stream() if content is None else io.BytesIO(content)

    return SourceFile(uploads.get_file_name(context.db, upload_id), open_content)


def get_fallback_subject(file_name: str) -> str:
    """Return the name of the storm or series of a page's upload that names none."""
    return PurePath(file_name.removesuffix(".gz")).stem


def _compute_inputs_digest(
    context: AppContext, territory: Territory, file_type: FileType, options: ImportOptions
) -> str:
    """Hash what a plan depends on, apart from the file and the clock."""
    inputs = [
        [territory.id, territory.timezone, territory.country, territory.subdivision],
        territory.settings,
        imports.get_data_version(context.db, territory.id),
        file_type.name,
        options.model_dump(),
    ]
    return sha256(orjson.dumps(inputs, option=orjson.OPT_SORT_KEYS)).hexdigest()


def preview_upload(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    upload_id: str,
    options: ImportOptions,
    source: SourceFile | None = None,
) -> ImportPreview:
    """Preview a staged file, and store the plan of a valid one for `load_plan`.

    `source` is the result of `open_upload`, if the caller has already read from it.
    """
    # These are read first, so that a change during the preview invalidates the plan.
    inputs_digest = _compute_inputs_digest(context, territory, file_type, options)
    created_at = get_current_time()
    source = source or open_upload(context, upload_id)
    with open_spool(context.settings.home) as spool:
        preview = preview_import(context, territory, file_type, source, options, spool)
        if not preview.error:
            report = build_report(preview, file_type)
            header = PlanHeader(inputs_digest=inputs_digest, created_at=created_at, report=report)
            header_line = header.model_dump_json().encode() + b"\n"
            uploads.replace_plan(context.db, upload_id, chain([header_line], spool.dump()))
    return preview


def load_plan(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    upload_id: str,
    options: ImportOptions,
    partitions: Spool,
) -> ImportReport | None:
    """Load the previewed plan into `partitions`, and return its report, unless it is outdated."""
    try:
        blocks = uploads.iter_plan(context.db, upload_id)
        head = next(blocks)
        while b"\n" not in head:
            head += next(blocks)
        header_line, _, first_block = head.partition(b"\n")
        header = PlanHeader.model_validate_json(header_line)
        if get_current_time() - header.created_at > PLAN_LIFETIME:
            return None
        if header.inputs_digest != _compute_inputs_digest(context, territory, file_type, options):
            return None
        partitions.load(chain([first_block], blocks))
    except NotFoundError:
        partitions.clear()
        return None
    return header.report
