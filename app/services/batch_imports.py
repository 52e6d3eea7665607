"""Importing several uploads in order. A file that is rejected does not stop the later ones."""

import logging
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from app.core.errors import AppError
from app.core.schema import Schema
from app.db import staged_files
from app.db.database import DatabaseUnavailableError
from app.db.tables import Job, Territory
from app.ingest.prompts import ImportOptions
from app.jobs.execution import create_internal_error
from app.jobs.progress import JobCancelledError, Progress, scale_progress
from app.services.context import AppContext
from app.services.import_failure import ImportFailure
from app.services.imports import import_upload

logger = logging.getLogger(__name__)

AUTO_FILE_TYPE = "auto"
"""The KIND that stands for each file's detected type."""


class FileImportArguments(Schema):
    file_type: Annotated[str, Field(alias="kind")]
    upload_id: Annotated[str, Field(alias="upload")]
    options: ImportOptions


class BatchImportArguments(Schema):
    file_type: Annotated[str, Field(alias="kind")] = AUTO_FILE_TYPE
    files: list[FileImportArguments]
    """In the order of import."""


class BatchImportResult(Schema):
    import_ids: Annotated[list[int], Field(alias="imports")]


def list_batch_files(job: Job) -> Sequence[FileImportArguments]:
    """Return the files of a batch import, and none for any other job."""
    if job.arguments.get("kind") != AUTO_FILE_TYPE:
        return []
    return BatchImportArguments.model_validate(job.arguments).files


def import_batch(
    context: AppContext, territory: Territory, job: Job, progress: Progress
) -> BatchImportResult:
    """Import the staged files of `job`, each atomically, and store the failure of each other."""
    files = list_batch_files(job)
    import_ids = []
    for index, file in enumerate(files):
        file_progress = scale_progress(progress, index / len(files), (index + 1) / len(files))
        file_type = context.get_file_type(file.file_type)
        try:
            record = import_upload(
                context, territory, file_type, file.upload_id, file.options, file_progress
            )
        except DatabaseUnavailableError, JobCancelledError, OSError:
            raise
        except AppError as error:
            _record_failure(context, file, error)
        except Exception:
            logger.exception("unhandled exception in the import of upload %s", file.upload_id)
            _record_failure(context, file, create_internal_error(job))
        else:
            import_ids.append(record.id)
    return BatchImportResult(import_ids=import_ids)


def _record_failure(context: AppContext, file: FileImportArguments, error: AppError) -> None:
    failure = ImportFailure.from_error(error).to_json()
    options = file.options.model_dump()
    staged_files.record_failure(context.db, file.upload_id, file.file_type, options, failure)
