"""Importing a file or a staged upload. An import is atomic."""

from collections.abc import Callable
from functools import partial

from app.db import imports, uploads
from app.db.locks import lock_territory
from app.db.spool import BLOCK_BYTES, Spool, compress_in_background, open_spool
from app.db.tables import Import, Territory
from app.i18n import LazyText, select_translation
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile, create_too_large_error
from app.jobs.progress import Progress, discard_progress
from app.services.compaction import compact_after_import
from app.services.context import AppContext
from app.services.file_type import FileType
from app.services.import_preview import (
    build_report,
    compute_headers_key,
    preview_import,
    read_report,
)
from app.services.schemas import ImportHeader, ImportRead, ImportReport
from app.services.uploads import load_plan, open_upload

type StoreHook = Callable[[imports.Transaction, Import], None]


def import_file(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    source: SourceFile,
    options: ImportOptions,
    progress: Progress = discard_progress,
    *,
    on_store: StoreHook = lambda _session, _record: None,
) -> Import:
    """Validate and store `source`. `on_store` runs last in the import's transaction.

    A plan depends on the stored data, so the territory is locked from planning to commit.
    """
    if source.is_larger_than(file_type.max_bytes):
        raise create_too_large_error(source.name)
    with (
        lock_territory(context.db, territory.id, partial(_report_waiting, progress)) as session,
        open_spool(context.settings.home) as partitions,
        compress_in_background(source.iter_blocks(BLOCK_BYTES), context.settings.home) as original,
    ):
        report = _plan_import(context, territory, file_type, source, options, partitions, progress)
        progress(0.8, LazyText("Storing {file}", file=source.name))
        record = _create_record(territory, file_type, source, report)
        imports.add_import(session, record, original.result(), partitions)
        on_store(session, record)
    compact_after_import(context, territory, file_type)
    return record


def import_upload(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    upload_id: str,
    options: ImportOptions,
    progress: Progress = discard_progress,
) -> Import:
    """Import a staged file once, with the plan of its preview if that is still valid.

    The upload is deleted on success. A rejected one stays in the database until it expires.
    """
    with (
        lock_territory(context.db, territory.id, partial(_report_waiting, progress)) as session,
        open_spool(context.settings.home) as partitions,
    ):
        if record := imports.find_import_by_upload(context.db, upload_id):
            return record
        source = open_upload(context, upload_id)
        report = load_plan(
            context, territory, file_type, upload_id, options, partitions
        ) or _plan_import(context, territory, file_type, source, options, partitions, progress)
        progress(0.8, LazyText("Storing {file}", file=source.name))
        record = _create_record(territory, file_type, source, report)
        record.upload_id = upload_id
        original = uploads.iter_content(context.db, upload_id)
        imports.add_import(session, record, original, partitions)
    compact_after_import(context, territory, file_type)
    return record


def _report_waiting(progress: Progress) -> None:
    progress(0.0, LazyText("Waiting for another import"))


def _plan_import(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    source: SourceFile,
    options: ImportOptions,
    partitions: Spool,
    progress: Progress,
) -> ImportReport:
    """Append the file's partitions to `partitions` and return its report, or raise its error."""
    progress(0.1, LazyText("Reading {file}", file=source.name))
    preview = preview_import(context, territory, file_type, source, options, partitions, progress)
    if preview.error:
        raise preview.error
    return build_report(preview, file_type)


def _create_record(
    territory: Territory, file_type: FileType, source: SourceFile, report: ImportReport
) -> Import:
    return Import(
        territory_id=territory.id,
        upload_id=None,
        file_type=file_type.name,
        file_name=source.name,
        undone_at=None,
        headers_key=compute_headers_key(column.header for column in report.columns),
        report=report.to_json(),
    )


def describe_import(record: Import) -> ImportRead:
    """Return `record` as the API and `--json` show it."""
    report = read_report(record)
    header = ImportHeader(
        import_id=record.id,
        file_type=record.file_type,
        file_name=record.file_name,
        author=record.author,
        imported_at=record.created_at.isoformat(),
        undone=record.undone_at is not None,
    )
    notes = [select_translation(note) for note in report.notes]
    return ImportRead.model_validate({**dict(header), **dict(report), "notes": notes})
