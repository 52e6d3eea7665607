"""Reading and validating a file, and planning its import. Nothing is stored."""

import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256

import pandas as pd

from app.core.errors import AppError
from app.core.names import join_names
from app.db import imports
from app.db.spool import Spool
from app.db.tables import Import, Territory
from app.i18n import JoinedText, LazyText
from app.ingest.batches import truncate_text_file
from app.ingest.columns import ColumnMapping, merge_corrections, normalize_header
from app.ingest.encodings import ENCODING_QUESTION, EncodingDetector
from app.ingest.prompts import ImportOptions, ImportPrompts, InputRequiredError
from app.ingest.source import SourceFile, truncate_text
from app.ingest.units import DATE_ORDER
from app.jobs.progress import Progress, discard_progress
from app.services.context import AppContext
from app.services.file_type import FileType, ImportPlan
from app.services.import_parsing import FileParser
from app.services.import_planning import ImportPlanner, PlanConsumer
from app.services.schemas import ImportedColumn, ImportReport
from app.services.snapshot import Snapshot

MAX_LISTED_HEADERS = 8
REUSABLE_ANSWERS = (
    "dates",
    "decimal",
    "unit",
    "averaging",
    "rates",
    "duplicates",
)
"""Questions about the source system's format, whose answers also apply to its next file."""
ROW_COUNT_LABELS = {
    "skipped": LazyText("Rows skipped, as totals, notes or rows with no value"),
    "identical": LazyText("Repeated rows, counted once"),
    "disagreeing": LazyText("Rows that disagree with an earlier one, of which the last stands"),
    "added": LazyText("Rows added to another row with the same key"),
    "incomplete": LazyText("Sums that lack a part"),
    "highest": LazyText("Rows merged with another row with the same key, keeping the highest"),
    "accumulated": LazyText("Rows whose rain was added to the total"),
    "coded": LazyText("Codes for a missing value, such as -9999"),
}


@dataclass
class ImportPreview:
    """How a file would be imported. With an `error`, only the earlier stages are filled in."""

    prompts: ImportPrompts
    mappings: Sequence[ColumnMapping] = ()
    samples: list[list[str]] = field(default_factory=list)
    """The first values of each column."""
    positions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `lon` and `lat` of the rows, if the file has them."""
    is_binary: bool = False
    """Whether `mappings` describe the variables of a binary format, which take no corrections."""
    row_count: int = 0
    plan: ImportPlan = field(default_factory=ImportPlan)
    error: AppError | None = None
    row_counts: Counter[str] = field(default_factory=Counter)
    """By the keys of `ROW_COUNT_LABELS`."""
    saved_corrections: dict[str, str] = field(default_factory=dict)
    """The column corrections that are reused from an earlier import."""
    detector: EncodingDetector = field(default_factory=EncodingDetector)


def read_report(record: Import) -> ImportReport:
    return ImportReport.model_validate(record.report)


def compute_headers_key(headers: Iterable[str]) -> str:
    signature = "\n".join(sorted(filter(None, map(normalize_header, headers))))
    return sha256(signature.encode(errors="replace")).hexdigest()[:16]


def _find_previous_report(
    context: AppContext, territory: Territory, file_type: FileType, headers: Sequence[str]
) -> ImportReport | None:
    """Return the report of the newest import of this type with the same headers, if not undone."""
    headers_key = compute_headers_key(headers)
    list_imports = partial(
        imports.list_imports_by_headers, context.db, territory.id, file_type.name
    )
    for record in list_imports(headers_key, limit=1) or list_imports(None, limit=None):
        report = read_report(record)
        if compute_headers_key(column.header for column in report.columns) == headers_key:
            return report
    return None


def _create_parser(
    context: AppContext,
    snapshot: Snapshot,
    file_type: FileType,
    source: SourceFile,
    preview: ImportPreview,
) -> FileParser:
    """Create a parser that reuses the corrections and answers of the last file like `source`."""
    territory = snapshot.territory
    options = preview.prompts.options

    def load_saved_corrections(headers: list[str]) -> dict[str, str]:
        if report := _find_previous_report(context, territory, file_type, headers):
            preview.saved_corrections = report.corrections
            # The options of this import take precedence over the saved ones.
            preview.prompts.restore_answers(report.answers)
            options.columns = dict(merge_corrections(report.corrections, options.columns))
        return preview.saved_corrections

    stated_encoding = options.answers.get(ENCODING_QUESTION)
    preview.detector = EncodingDetector.create(territory.country, stated_encoding)
    source = replace(source, detector=preview.detector)
    return FileParser(source, file_type, snapshot, preview.prompts, load_saved_corrections)


def preview_mappings(
    context: AppContext,
    snapshot: Snapshot,
    file_type: FileType,
    source: SourceFile,
    options: ImportOptions,
) -> Sequence[ColumnMapping]:
    """Return the column mappings of `source`. Of a text file, only the first rows are read.

    A file in a binary format has no headers, and so no mappings.
    """
    if file_type.is_binary_file(source):
        return ()
    preview = ImportPreview(ImportPrompts(options.model_copy()))
    parser = _create_parser(context, snapshot, file_type, source, preview)
    parser.source = truncate_text_file(parser.source)
    parser.read_whole_file()
    return parser.mappings


def preview_import(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    source: SourceFile,
    options: ImportOptions,
    spool: Spool | None = None,
    progress: Progress = discard_progress,
) -> ImportPreview:
    """Parse and validate `source`, and append its partitions to `spool`.

    An error in the file is returned in the preview.
    """
    preview = ImportPreview(ImportPrompts(options.model_copy()))
    snapshot = Snapshot.load_current(context.db, territory)
    parser = _create_parser(context, snapshot, file_type, source, preview)
    parser.progress = progress
    planner = ImportPlanner(file_type, snapshot, parser.errors)
    try:
        with (
            closing(parser.iter_tables(context.settings.home)) as tables,
            _encode_in_background(spool) as encode_plan,
        ):
            preview.plan = planner.plan_groups(tables, encode_plan)
    except AppError as error:
        # The frames of a traceback would keep the parsed file in memory.
        traceback.clear_frames(error.__traceback__)
        preview.error = parser.errors.combine_with(error)
        preview.plan.partitions = planner.plan.partitions if planner.plan else []
    preview.mappings = [
        ColumnMapping(mapping.header) if mapping.name in preview.plan.unused_columns else mapping
        for mapping in parser.mappings
    ]
    preview.samples = parser.samples
    preview.is_binary = parser.is_binary
    preview.positions = planner.positions
    preview.row_count = parser.row_count
    preview.row_counts = parser.row_counts + planner.row_counts
    if preview.error is None:
        preview.plan.notes += [*parser.notes, *_build_notes(preview)]
    elif not isinstance(preview.error, InputRequiredError):
        _add_encoding_hint(preview.error, preview)
    return preview


@contextmanager
def _encode_in_background(spool: Spool | None) -> Iterator[PlanConsumer]:
    """Yield a function that encodes a group's partitions while the next group is planned."""
    pending: list[Future[None]] = []

    def encode(plan: ImportPlan, simulated: bool) -> None:
        if spool is not None:
            for partition in plan.partitions:
                spool.extend(imports.encode_partition(partition, simulated=simulated))

    def wait() -> None:
        while pending:
            pending.pop().result()

    def submit(plan: ImportPlan, simulated: bool) -> None:
        wait()
        pending.append(executor.submit(encode, plan, simulated))

    with ThreadPoolExecutor(1) as executor:
        yield submit
        wait()


def _add_encoding_hint(error: AppError, preview: ImportPreview) -> None:
    """Suggest another code page if none of the headers that depend on it was recognized."""
    mappings = [mapping for mapping in preview.mappings if not mapping.header.isascii()]
    if any(mapping.column and mapping.wide_key is None for mapping in mappings):
        return
    encoding = preview.detector.legacy_encoding
    if encoding and (mappings or error.code == "unknown_header"):
        hint = LazyText(
            "The text was read as {encoding}. If that has garbled the headers, "
            "give the file's encoding (--encoding).",
            encoding=encoding,
        )
        error.text = JoinedText([error.text, hint], "\n")


def _build_conversion_notes(mappings: Sequence[ColumnMapping]) -> list[LazyText]:
    notes = {}
    for mapping in mappings:
        column = mapping.column
        unit = mapping.unit
        if not column or not unit or column.units is DATE_ORDER or unit == column.units[0]:
            continue
        notes[column.name, unit.name] = LazyText(
            "{label}: converted from {old} to {new}.",
            label=column.label,
            old=unit.name,
            new=column.units[0].name,
        )
    return list(notes.values())


def _build_notes(preview: ImportPreview) -> list[LazyText]:
    """Describe the skipped rows, unit conversions and unused columns."""
    notes = [
        LazyText("{label}: {count:,}.", label=label, count=preview.row_counts[key])
        for key, label in ROW_COUNT_LABELS.items()
        if preview.row_counts[key]
    ]
    notes += _build_conversion_notes(preview.mappings)
    wide_headers = [mapping.header for mapping in preview.mappings if mapping.wide_key is not None]
    if wide_headers:
        text = LazyText(
            "A wide file: its values are in {count:,} columns, from “{first}” to “{last}”.",
            count=len(wide_headers),
            first=truncate_text(wide_headers[0]),
            last=truncate_text(wide_headers[-1]),
        )
        notes.append(text)
    unused_headers = [
        truncate_text(mapping.header)
        for mapping in preview.mappings
        if mapping.header and not mapping.name
    ]
    if unused_headers:
        headers = join_names(unused_headers, MAX_LISTED_HEADERS)
        notes.append(LazyText("Columns not used on their own: {headers}.", headers=headers))
    if preview.saved_corrections:
        notes.append(LazyText("Columns were corrected as in the last file with these headers."))
    return notes


def build_report(preview: ImportPreview, file_type: FileType) -> ImportReport:
    options = preview.prompts.options
    reusable_codes = (*REUSABLE_ANSWERS, *file_type.input_format.reusable_answers)
    columns = [
        ImportedColumn(
            header=mapping.header,
            column=mapping.name,
            unit=mapping.unit.name if mapping.unit else None,
        )
        for mapping in preview.mappings
    ]
    return ImportReport(
        row_count=preview.row_count,
        superseded_count=preview.plan.superseded_count,
        skipped_count=preview.row_counts["skipped"],
        identical_count=preview.row_counts["identical"],
        conflicting_count=preview.row_counts["disagreeing"],
        corrections=options.columns,
        answers=preview.prompts.export_answers(reusable_codes),
        subjects=preview.plan.subjects,
        forecast_subject=preview.plan.forecast_subject,
        columns=columns,
        notes=[note.get_translations() for note in preview.plan.notes],
    )
