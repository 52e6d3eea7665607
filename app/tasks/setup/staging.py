"""The files on the Setup page: adding them, changing their settings and submitting their import."""

import logging
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto

from app.core.errors import AppError
from app.db import jobs, staged_files
from app.db.locks import lock_territory
from app.db.staged_tables import StagedFile
from app.db.tables import Import, Job, Territory
from app.ingest.archives import open_members
from app.ingest.gis.reader import LAYER
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services.batch_imports import FileImportArguments, list_batch_files
from app.services.context import AppContext
from app.services.import_failure import ImportFailure
from app.services.scheduling import JobScheduler
from app.services.uploads import get_fallback_subject, open_upload, stage_upload
from app.tasks.setup import bundles
from app.tasks.setup.detection import Detection, detect_file_types, get_import_rank
from app.tasks.storms.importers.live import LIVE_FILE_TYPES
from app.tasks.storms.importers.track_selection import STORM_QUESTION

logger = logging.getLogger(__name__)

OUTAGE_TYPE_NAMES = ("storm", *(file_type.name for file_type in LIVE_FILE_TYPES))
"""The types whose tables can hold outage records."""


class FileStatus(Enum):
    UNRECOGNIZED = auto()
    READY = auto()
    IMPORTING = auto()
    NEEDS_CELLS = auto()
    NEEDS_OUTAGES = auto()
    """A track archive whose storms are selected by outage records that are not imported yet."""
    NEEDS_ANSWER = auto()
    FAILED = auto()
    IMPORTED = auto()
    UNDONE = auto()


@dataclass(frozen=True)
class SetupFile:
    staged: StagedFile
    record: Import | None
    is_queued: bool
    """Whether an unfinished job has the file."""
    has_pending_outages: bool
    """Whether the territory has a staged file of outage records that is not imported yet."""

    @property
    def options(self) -> ImportOptions:
        return ImportOptions.model_validate(self.staged.options)

    @property
    def layer_name(self) -> str | None:
        return self.options.answers.get(LAYER)

    @property
    def failure(self) -> ImportFailure | None:
        return ImportFailure.model_validate(self.staged.failure) if self.staged.failure else None

    @property
    def status(self) -> FileStatus:
        if self.record:
            return FileStatus.UNDONE if self.record.undone_at else FileStatus.IMPORTED
        if self.staged.file_type is None:
            return FileStatus.UNRECOGNIZED
        failure = self.failure
        if failure is None:  # A question stays on the page while a job tries its file again.
            return FileStatus.IMPORTING if self.is_queued else FileStatus.READY
        if failure.code == "no_cells":
            return FileStatus.NEEDS_CELLS
        if failure.code == STORM_QUESTION and self.has_pending_outages:
            return FileStatus.NEEDS_OUTAGES
        return FileStatus.FAILED if failure.choices is None else FileStatus.NEEDS_ANSWER


def list_files(context: AppContext, territory_id: int) -> list[SetupFile]:
    """Return the territory's staged files, in the order of import."""
    # A job that ends between the two queries has already stored the outcome of its files.
    queued_ids = {
        file.upload_id
        for job in jobs.list_unfinished_jobs(context.db, territory_id)
        for file in list_batch_files(job)
    }
    rows = staged_files.list_files(context.db, territory_id)
    has_pending_outages = any(
        staged.file_type in OUTAGE_TYPE_NAMES and not staged.is_grid and record is None
        for staged, record in rows
    )
    files = [
        SetupFile(staged, record, staged.upload_id in queued_ids, has_pending_outages)
        for staged, record in rows
    ]
    return sorted(
        files, key=lambda file: get_import_rank(file.staged.file_type, file.staged.is_grid)
    )


def add_files(context: AppContext, territory: Territory, sources: Sequence[SourceFile]) -> None:
    """Stage `sources` with their detected types. A part joins the parts that were added earlier."""
    with lock_territory(context.db, territory.id, resource="staging"):
        pending_files = [
            file
            for file in list_files(context, territory.id)
            if not file.record and not file.is_queued
        ]
        for key, parts in bundles.group_parts(sources).items():
            replaced_files = [file for file in pending_files if file.staged.bundle_key == key]
            previous = replaced_files[0] if replaced_files else None
            subject = previous.options.subject if previous else None
            with _open_parts(context, previous) as earlier_parts:
                _stage_bundle(context, territory, key, [*earlier_parts, *parts], subject)
            for file in replaced_files:
                staged_files.remove_file(context.db, file.staged.upload_id)


def _open_parts(
    context: AppContext, file: SetupFile | None
) -> AbstractContextManager[list[SourceFile]]:
    if file is None:
        return nullcontext([])
    source = open_upload(context, file.staged.upload_id)
    is_bundle = file.staged.part_names != [file.staged.file_name]
    return open_members(source) if is_bundle else nullcontext([source])


def _stage_bundle(
    context: AppContext,
    territory: Territory,
    key: str,
    parts: Sequence[SourceFile],
    subject: str | None,
) -> None:
    """Stage one file for each type that `parts` hold. A later part replaces one with its name."""
    parts_by_name = {part.name: part for part in parts}

    def add_file(detection: Detection | None, error: AppError | None = None) -> None:
        with source.open() as stream:
            upload_id = stage_upload(context, source.name, stream)
        file = StagedFile(
            territory_id=territory.id,
            upload_id=upload_id,
            file_name=source.name,
            part_names=sorted(parts_by_name),
            bundle_key=key,
            file_type=detection.file_type_name if detection else None,
            is_grid=bool(detection and detection.is_grid),
            options=(detection.select_layer(options) if detection else options).model_dump(),
            failure=ImportFailure.from_error(error).to_json() if error else None,
        )
        staged_files.add_file(context.db, file)

    with bundles.open_bundle(list(parts_by_name.values()), context.settings.home) as source:
        options = ImportOptions(subject=subject, fallback_subject=get_fallback_subject(source.name))
        try:
            detections = detect_file_types(context, territory, source, options)
        except AppError as error:
            add_file(None, error)
        except Exception:  # The user can still select the type, and the other files are staged.
            logger.exception("unhandled exception in the detection of a file's type")
            add_file(None)
        else:
            for detection in detections:
                add_file(detection)


def update_settings(
    context: AppContext, upload_id: str, file_type_name: str, options: ImportOptions
) -> None:
    file_type = context.get_file_type(file_type_name)
    staged_files.update_settings(context.db, upload_id, file_type.name, options.model_dump())


def change_file_type(context: AppContext, file: SetupFile, file_type_name: str) -> None:
    """Set the type, and discard the corrections and answers that were given for the other one."""
    options = ImportOptions(fallback_subject=file.options.fallback_subject)
    options = Detection(file_type_name, file.layer_name).select_layer(options)
    update_settings(context, file.staged.upload_id, file_type_name, options)


def submit_files(
    context: AppContext,
    scheduler: JobScheduler,
    territory_id: int,
    upload_ids: Collection[str] | None = None,
) -> Job | None:
    """Import the files with `upload_ids`, or all of them. Return None if there is none to import.

    The job also takes the failed files, which may have lacked one of these, and the files of
    unfinished jobs, which may have to come first. No file is imported twice.
    """
    arguments = [
        FileImportArguments(
            file_type=file.staged.file_type, upload_id=file.staged.upload_id, options=file.options
        )
        for file in list_files(context, territory_id)
        if file.staged.file_type
        and not file.record
        and (
            upload_ids is None
            or file.staged.upload_id in upload_ids
            or file.status is not FileStatus.READY
        )
    ]
    return scheduler.submit_batch_import(territory_id, arguments) if arguments else None
