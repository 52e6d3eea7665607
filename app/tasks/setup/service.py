"""Importing files whose type is stated or detected, for the CLI and the API."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from app.core.errors import AppError
from app.db.database import DatabaseUnavailableError
from app.db.tables import Import, Territory
from app.i18n import LazyText
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile, prefix_location
from app.jobs.progress import Progress, discard_progress, scale_progress
from app.services.batch_imports import AUTO_FILE_TYPE
from app.services.context import AppContext
from app.services.file_type import FileType
from app.services.imports import import_file
from app.services.uploads import get_fallback_subject
from app.tasks.setup import bundles
from app.tasks.setup.detection import detect_file_types, get_import_rank


@dataclass(frozen=True)
class PendingImport:
    source: SourceFile
    file_type: FileType
    options: ImportOptions
    is_grid: bool = False


def _list_imports(
    context: AppContext, territory: Territory, kind: str, source: SourceFile, options: ImportOptions
) -> list[PendingImport]:
    """Return one import for each type in `source`. `kind` is a type's name or `auto`."""
    if kind != AUTO_FILE_TYPE:
        return [PendingImport(source, context.get_file_type(kind), options)]
    options = options.model_copy(update={"fallback_subject": get_fallback_subject(source.name)})
    return [
        PendingImport(
            source,
            context.get_file_type(item.file_type_name),
            item.select_layer(options),
            item.is_grid,
        )
        for item in detect_file_types(context, territory, source, options)
    ]


def resolve_import(
    context: AppContext, territory: Territory, kind: str, source: SourceFile, options: ImportOptions
) -> PendingImport:
    """Return the only import of `source`, or raise `AppError` if it holds several types."""
    pending = _list_imports(context, territory, kind, source, options)
    if len(pending) > 1:
        text = LazyText(
            "The file has layers of several kinds: {kinds}. Import it once as each kind.",
            kinds=", ".join(item.file_type.name for item in pending),
        )
        raise AppError("unknown_kind", prefix_location(source.name, text))
    return pending[0]


def import_files(
    context: AppContext,
    territory: Territory,
    kind: str,
    sources: Sequence[SourceFile],
    options: ImportOptions,
    progress: Progress = discard_progress,
) -> tuple[list[Import], list[AppError]]:
    """Import `sources` in the order that their types need. Return the imports and the errors.

    Loose parts are joined first. Each import is atomic, and an error stops no other.
    """
    if kind != AUTO_FILE_TYPE:
        context.get_file_type(kind)  # An unknown kind is one error, and not one for each file.
    records = []
    errors = []
    with ExitStack() as stack:
        pending: list[PendingImport] = []
        for parts in bundles.group_parts(sources).values():
            source = stack.enter_context(bundles.open_bundle(parts, context.settings.home))
            try:
                pending += _list_imports(context, territory, kind, source, options)
            except AppError as error:
                errors.append(error)
        pending.sort(key=lambda item: get_import_rank(item.file_type.name, item.is_grid))
        for index, item in enumerate(pending):
            file_progress = scale_progress(
                progress, index / len(pending), (index + 1) / len(pending)
            )
            try:
                records.append(
                    import_file(
                        context, territory, item.file_type, item.source, item.options, file_progress
                    )
                )
            except DatabaseUnavailableError:
                raise
            except AppError as error:
                errors.append(error)
    return records, errors
