"""The schemas that all tasks share: run options and summaries, and the services' results."""

from typing import Annotated

from pydantic import ConfigDict, Field

from app.core.schema import Schema, is_none
from app.core.types import JsonObject
from app.modeling.card import ModelDescription


class RunOptions(Schema):
    """The options of training, a forecast or a backtest. A task's subclass adds its options.

    Field names match those in `app.core.parameters`. A storm or series field has the alias
    `subject`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: str | None = None
    """None for the active model's method."""


class RunSummary(Schema):
    """The base of every run's summary. The service that stores the run sets these fields."""

    simulated: bool = False


class ForecastSummary(RunSummary):
    """The base of a forecast's summary. `predict` sets these fields."""

    history_digest: Annotated[str, Field(alias="history")] = ""
    """The digest of the training data at the time of the forecast."""
    held_out: bool = False
    """Whether the subject's outcome was already known, and was excluded from training."""
    previous_model: Annotated[str | None, Field(alias="earlier_model")] = None
    """The model version of the subject's previous forecast, if it differs from this one's."""
    missing_pinned_columns: list[str] = Field(default_factory=list)
    """The columns that the input lacks for the pinned version, which therefore did not serve."""


class CausesSummary(RunSummary):
    """The summary of a run that holds the main cause of each row of a forecast."""

    forecast_run_id: Annotated[int, Field(alias="forecast")]


class RunRead(Schema):
    """A stored run. `get_run_schema` extends it with the fields of a summary."""

    run_id: Annotated[int, Field(alias="run")]
    task: str
    method: str
    model_version: Annotated[str | None, Field(alias="model")]
    author: str
    issued_at: str
    """In ISO 8601."""


class Contribution(Schema):
    feature: Annotated[str, Field(alias="input")]
    value: float | int | str | bool | None
    contribution: float


class RowExplanation(Schema):
    """The SHAP values of one forecast row. With the baseline, they add up to its forecast."""

    row: Annotated[JsonObject, Field(alias="forecast")]
    """The row of the forecast table, by column name."""
    baseline: float
    contributions: Annotated[list[Contribution], Field(alias="reasons")]
    """In descending order of magnitude."""


class ModelVersionRead(ModelDescription):
    version: str
    active: bool
    pinned: bool
    directory: Annotated[str, Field(alias="folder")]


class TerritoryRead(Schema):
    id: int
    name: str
    timezone: str
    country: str
    subdivision: str | None


class ImportedColumn(Schema):
    header: str
    column: str | None
    """The canonical column, or null if the file's column is not used."""
    unit: str | None


class ImportReport[Note = dict[str, str]](Schema):
    """What an import did. A stored note holds its text by language code."""

    row_count: Annotated[int, Field(alias="rows")]
    superseded_count: Annotated[int, Field(alias="superseded")]
    """Stored rows that this file replaces."""
    skipped_count: Annotated[int, Field(alias="skipped")]
    """Rows of totals, footnotes, and rows with no value."""
    identical_count: Annotated[int, Field(alias="identical")]
    """Exact duplicates of another row."""
    conflicting_count: Annotated[int, Field(alias="disagreeing")]
    """Rows with the key of an earlier row and other values."""
    corrections: dict[str, str]
    answers: dict[str, str]
    """The answers that are reused for the next file with the same headers."""
    subjects: list[str]
    forecast_subject: Annotated[str | None, Field(alias="to_forecast")]
    """The subject that now needs a forecast."""
    columns: list[ImportedColumn]
    notes: list[Note]


class ImportHeader(Schema):
    import_id: Annotated[int, Field(alias="import")]
    file_type: Annotated[str, Field(alias="kind")]
    file_name: Annotated[str, Field(alias="file")]
    author: str
    imported_at: str
    """In ISO 8601."""
    undone: bool


class ImportRead(ImportReport[str], ImportHeader):
    """An import with its report, and its notes in the current language."""


class ErrorResponse(Schema):
    """The body of every 4xx and 5xx response of the API."""

    code: str
    """A stable identifier, such as `unknown_territory`."""
    message: str
    """In the language of the `Accept-Language` header."""
    choices: Annotated[list[str] | None, Field(exclude_if=is_none)] = None
    """For a question about a file: the valid answers, to send as the parameter named by `code`."""
    rows: Annotated[list[int] | None, Field(exclude_if=is_none)] = None
    """For an error in a file: the row numbers."""
    errors: Annotated[list[ErrorResponse] | None, Field(alias="faults", exclude_if=is_none)] = None
    """For an invalid file: every error that was found."""
