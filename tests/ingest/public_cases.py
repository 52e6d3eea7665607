"""The public import cases, and a check of their results that works through any interface.

The files and their options are in the directory `cases` beside the public data. The expected
results are in public_cases.toml.
"""

import csv
import io
import math
import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path

import pandas as pd
import pytest

from app.core.errors import AppError
from app.core.parameters import ImportParameters
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services import exports, imports, territories

PREREQUISITE = re.compile(r"\(first: import (\w+) (\S+)\)")


@dataclass(frozen=True)
class Expectation:
    """What importing a case must store or report."""

    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str | float]] = ()
    """Values of `columns` that distinct exported rows must have. NaN is a blank value."""
    tolerance: float = 0.01
    row_count: int | None = None
    totals: dict[str, float] = field(default_factory=dict)
    """The sums of exported columns."""
    maximum: float | None = None
    """An upper bound of every exported number, which a stored missing-value code would exceed."""
    notes: str | None = None
    """A regular expression that the import report must match."""
    error: str | None = None
    """A regular expression that the error message must match. The import must then fail."""
    answers: dict[str, str] = field(default_factory=dict)
    """The questions that the import may ask, with their answers."""


EXPECTATIONS = {
    file_name: Expectation(**values)
    for file_name, values in tomllib.loads(
        Path(__file__).with_suffix(".toml").read_text("utf-8")
    ).items()
}


@dataclass(frozen=True)
class Upload:
    file_type: str
    path: Path
    options: Sequence[tuple[str, str]] = ()
    """`(name, value)` pairs, named like the API's query parameters."""


@dataclass(frozen=True)
class Case:
    upload: Upload
    prerequisites: Sequence[Upload]
    timezone: str
    country: str


@dataclass(frozen=True)
class ImportResult:
    message: str
    """The notes of the report, or the error message."""
    error_code: str | None = None


class ServiceInterface:
    """Calls the service functions in this process. A subclass imports through another interface."""

    def __init__(self, context):
        self.context = context

    def create_territory(self, name, timezone, country):
        territories.create_territory(self.context, name, timezone, country)

    def import_file(self, territory_name, upload):
        corrections = [value for name, value in upload.options if name == "column"]
        parameters = ImportParameters(**dict(upload.options) | {"column": corrections})
        try:
            record = imports.import_file(
                self.context,
                territories.find_territory(self.context, territory_name),
                self.context.get_file_type(upload.file_type),
                SourceFile(upload.path.name, upload.path.read_bytes()),
                ImportOptions.from_parameters(parameters),
            )
        except AppError as error:
            return ImportResult(str(error), error.code)
        return ImportResult("\n".join(imports.describe_import(record).notes))

    def export_csv(self, territory_name, file_type):
        territory = territories.find_territory(self.context, territory_name)
        return exports.export_data(
            self.context, territory, self.context.get_file_type(file_type), None, "csv"
        )


def read_cases(directory):
    """Return the cases that `directory`/index.tsv lists, by file name."""
    with (directory / "index.tsv").open(encoding="utf-8") as index_file:
        entries = list(csv.DictReader(index_file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {entry["file"]: _parse_case(directory, entry) for entry in entries}


def _parse_case(directory, entry):
    prerequisites = [
        Upload(file_type, directory / file_name)
        for file_type, file_name in PREREQUISITE.findall(entry["options"])
    ]
    arguments = [
        word for word in shlex.split(PREREQUISITE.sub("", entry["options"])) if word != "-"
    ]
    options = [
        (flag.removeprefix("--"), value) for flag, value in batched(arguments, 2, strict=True)
    ]
    upload = Upload(entry["kind"], directory / entry["file"], options)
    return Case(upload, prerequisites, *entry["territory"].split())


def check_case(interface, case):
    """Import `case` into a new territory through `interface`, and assert its expected result."""
    name = case.upload.path.name
    expectation = EXPECTATIONS[name]
    interface.create_territory(name, case.timezone, case.country)
    for prerequisite in case.prerequisites:
        result = interface.import_file(name, prerequisite)
        assert result.error_code is None, result.message

    upload = case.upload
    answers = dict(expectation.answers)
    result = interface.import_file(name, upload)
    while result.error_code in answers:
        answer = (result.error_code, answers.pop(result.error_code))
        upload = replace(upload, options=[*upload.options, answer])
        result = interface.import_file(name, upload)

    if expectation.error:
        assert result.error_code is not None, result.message
        assert re.search(expectation.error, result.message), result.message
        return
    assert result.error_code is None, f"{result.error_code}: {result.message}"
    if expectation.notes:
        assert re.search(expectation.notes, result.message), result.message
    content = interface.export_csv(name, upload.file_type)
    _check_export(pd.read_csv(io.BytesIO(content), dtype=str), expectation)


def _check_export(exported, expectation):
    description = f"the export is:\n{exported.to_string(max_rows=20, max_colwidth=30)}"
    if expectation.row_count is not None:
        assert len(exported) == expectation.row_count, description
    for name, total in expectation.totals.items():
        assert exported[name].astype(float).sum() == pytest.approx(total), description
    if expectation.maximum is not None:
        numbers = exported.apply(pd.to_numeric, errors="coerce")
        assert numbers.max(axis=None) <= expectation.maximum, description
    remaining = exported.reindex(columns=list(expectation.columns))
    for row in expectation.rows:
        matches = remaining
        for name, expected in zip(expectation.columns, row, strict=True):
            matches = matches[_match_values(matches[name], expected, expectation.tolerance)]
        assert len(matches), f"no row has {expectation.columns} = {row}; {description}"
        remaining = remaining.drop(index=matches.index[0])


def _match_values(values, expected, tolerance):
    if isinstance(expected, str):
        if values.name.endswith("time"):
            return pd.to_datetime(values) == pd.Timestamp(expected)
        return values == expected
    if math.isnan(expected):
        return values.isna()
    return (values.astype(float) - expected).abs() <= tolerance
