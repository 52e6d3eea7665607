"""`FileType`: the columns, layouts and validation of one kind of importable file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from app.core.errors import AppError
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import (
    DEFAULT_INPUT_FORMAT,
    CustomReader,
    InputFormat,
    reject_corrupt_file,
)
from app.ingest.source import MAX_BYTES, MAX_STREAMED_BYTES, SourceFile
from app.services.snapshot import Snapshot


@dataclass
class ImportPlan:
    """What importing a file would store."""

    partitions: list[PartitionCreate] = field(default_factory=list)
    notes: list[LazyText] = field(default_factory=list)
    superseded_count: int = 0
    """The number of stored rows that the file replaces."""
    unused_columns: list[str] = field(default_factory=list)
    """Columns that were recognized, but that this file type does not store."""
    affects_training: bool = False
    """Whether the file changes the training data."""
    forecast_subject: str | None = None
    """The subject that needs a forecast after the import."""
    summaries: list[object] = field(default_factory=list)
    """What `FileType.check_plan` needs to know of each group of series."""

    def list_summaries[Summary](self, summary_class: type[Summary]) -> list[Summary]:
        return [summary for summary in self.summaries if isinstance(summary, summary_class)]

    def merge(self, other: ImportPlan) -> ImportPlan:
        """Add the plan of a later group. To bound memory, its partitions are not kept."""
        notes = {str(note): note for note in (*self.notes, *other.notes)}
        return replace(
            self,
            partitions=self.partitions or other.partitions,
            notes=list(notes.values()),
            superseded_count=self.superseded_count + other.superseded_count,
            summaries=[*self.summaries, *other.summaries],
        )

    @property
    def subjects(self) -> list[str]:
        """The distinct subjects of the partitions, in order."""
        subjects = (partition.subject for partition in self.partitions if partition.subject)
        return list(dict.fromkeys(subjects))


@dataclass(frozen=True)
class CoverageEntry:
    """A stored storm, series or table, as the Data page lists it."""

    name: LazyText | str
    detail: LazyText | None = None
    spans: Sequence[Sequence[int]] = ()
    """The first and last day number of each period that has data."""


@dataclass(frozen=True)
class BinaryFormat:
    """A format that is not a table, such as a raster. It is sampled where the territory needs."""

    matches: Callable[[SourceFile], bool]
    """Recognizes the format from the first bytes of a file."""
    parse: Callable[[SourceFile, Snapshot, ImportPrompts], ParsedTable]
    """Returns the table for `FileType.plan_import`, as a `SampledTable`."""


@dataclass(frozen=True)
class FileType:
    name: str
    """The public name: KIND in the CLI and the API."""
    label: LazyText
    description: LazyText
    columns: tuple[ColumnSpec, ...]
    example: Mapping[str, tuple[str | float | None, ...]]
    """The template's rows, by column name."""
    plan_import: Callable[[ParsedTable, Snapshot, ImportPrompts], ImportPlan]
    """Validates a parsed file against the stored data. It writes nothing."""
    export: Callable[[Snapshot, str | None], pd.DataFrame]
    """Returns the stored rows of one subject, or of all subjects for None."""
    subject_label: LazyText | None = None
    """The label of the subject's name field, if this file type has a subject."""
    input_format: InputFormat = DEFAULT_INPUT_FORMAT
    create_reader: Callable[[Snapshot], CustomReader] | None = None
    """Replaces `input_format.read` with a reader that depends on the stored data."""
    binary_format: BinaryFormat | None = None
    is_planned_by_series: bool = False
    """Whether `plan_import` can take a large file in groups of whole series."""
    check_plan: Callable[[ImportPlan, ParsedTable, Snapshot], None] = lambda *_arguments: None
    """Validates and describes the merged plan of all groups. The table only locates errors."""
    list_coverage: Callable[[Snapshot], list[CoverageEntry]] = lambda _snapshot: []
    get_stored_step: Callable[[Snapshot, Sequence[str]], int | None] = lambda _snapshot, _names: (
        None
    )
    """Returns the minutes between the stored readings of the named series."""
    get_stored_label: Callable[[Snapshot, Sequence[str]], str | None] = lambda *_arguments: None
    """Returns the time label of the last file of the named series."""

    @property
    def max_bytes(self) -> int:
        return MAX_STREAMED_BYTES if self.is_planned_by_series else MAX_BYTES

    def is_binary_file(self, source: SourceFile) -> bool:
        """Return whether `source`, which may be compressed with gzip, is in `binary_format`."""
        with reject_corrupt_file(source):
            return bool(self.binary_format and self.binary_format.matches(source.decompress()))


def create_nothing_stored_error() -> AppError:
    """Create the error of a `FileType.export` function that has no partition to read."""
    return AppError("nothing_stored", LazyText("No such file has been imported here yet."))
