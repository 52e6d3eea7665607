"""The stored arguments of jobs, and the service call that each job makes."""

from typing import Annotated

from pydantic import Field

from app.core.schema import Schema
from app.core.types import JsonObject
from app.db import runs, territories
from app.db.tables import Import, Job, Operation, Territory
from app.jobs.progress import Progress
from app.jobs.results import serialize_result
from app.services.batch_imports import FileImportArguments, import_batch, list_batch_files
from app.services.context import AppContext
from app.services.explanations import compute_main_causes
from app.services.forecasting import backtest, describe_run, predict
from app.services.imports import describe_import, import_upload
from app.services.training import train


class ImportArguments(Schema):
    """What the arguments of an import of one file and of a batch share."""

    file_type: Annotated[str, Field(alias="kind")]


class TaskArguments(Schema):
    """The arguments of a `train`, `predict` or `backtest` job."""

    task: str
    options: Annotated[JsonObject, Field(alias="query")]
    """The task's serialized `RunOptions`."""


class ExplainArguments(Schema):
    run_id: Annotated[int, Field(alias="run")]


def handle_job(context: AppContext, job: Job, progress: Progress) -> JsonObject:
    """Run `job`, and return its result in the stored form of `app.jobs.results`.

    A job that is resumed after a crash returns the import or run that it has already stored.
    """
    territory = territories.get_territory(context.db, job.territory_id)
    if list_batch_files(job):
        return import_batch(context, territory, job, progress).to_json()
    if job.operation == Operation.IMPORT:
        record = _import_upload(context, territory, job, progress)
        return serialize_result(lambda: describe_import(record).to_json())
    if stored_run := runs.find_run_by_job(context.db, job.id):
        return describe_run(context, stored_run).to_json()
    if job.operation == Operation.EXPLAIN:
        run_id = ExplainArguments.model_validate(job.arguments).run_id
        return describe_run(context, compute_main_causes(context, run_id, progress)).to_json()

    arguments = TaskArguments.model_validate(job.arguments)
    task = context.get_task(arguments.task)
    options = task.read_options(arguments.options)
    if job.operation == Operation.TRAIN:
        return train(context, territory, task, options, progress).to_json()
    create_run = predict if job.operation == Operation.PREDICT else backtest
    return describe_run(context, create_run(context, territory, task, options, progress)).to_json()


def _import_upload(
    context: AppContext, territory: Territory, job: Job, progress: Progress
) -> Import:
    arguments = FileImportArguments.model_validate(job.arguments)
    file_type = context.get_file_type(arguments.file_type)
    return import_upload(
        context, territory, file_type, arguments.upload_id, arguments.options, progress
    )
