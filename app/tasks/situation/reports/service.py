"""Drafts, issues and lists situation reports."""

from datetime import timedelta

from app.core.clock import get_current_time, get_local_time
from app.core.errors import AppError, NotFoundError
from app.db import storm_records
from app.db.tables import StormRecord, Territory
from app.i18n import LANGUAGES, LazyText, get_language, use_language
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.tasks.situation import records
from app.tasks.situation.levels import list_report_levels, resolve_level
from app.tasks.situation.reports.content import build_report
from app.tasks.situation.reports.facts import ReportFacts
from app.tasks.situation.reports.schemas import (
    Report,
    ReportContent,
    ReportDetails,
    ReportForm,
    ReportRead,
)
from app.tasks.storms.repository import StormRepository
from app.ui.document import Block, Paragraph

RECORD_TYPE = "report"
MAX_NAME_LENGTH = 100
MAX_MEASURES_LENGTH = 10_000
REPEAT_WINDOW = timedelta(minutes=10)
FIELD_LABELS = {
    "issuing_unit": LazyText("Issuing unit"),
    "measures": LazyText("Measures taken"),
    "drafted_by": LazyText("Drafted by"),
    "checked_by": LazyText("Checked by"),
    "approved_by": LazyText("Approved by"),
}


def get_max_length(field_name: str) -> int:
    return MAX_MEASURES_LENGTH if field_name == "measures" else MAX_NAME_LENGTH


def complete_form(repository: StormRepository, storm_name: str, form: ReportForm) -> ReportForm:
    """Validate `form`, and fill its nulls from earlier reports. A sign-off is not reused."""
    for name, label in FIELD_LABELS.items():
        records.check_length(getattr(form, name) or "", get_max_length(name), label)
    db = repository.snapshot.db
    territory = repository.snapshot.territory

    def read_last_form(storm: str | None) -> ReportForm:
        record = storm_records.find_latest_record(db, territory.id, RECORD_TYPE, storm)
        return describe_report(record).form if record else ReportForm()

    previous = read_last_form(storm_name)
    level = form.level
    if level is None and previous.level in list_report_levels(repository.segments):
        level = previous.level
    changes = {
        "level": resolve_level(repository.segments, level),
        "measures": (previous.measures or "") if form.measures is None else form.measures,
    }
    if form.issuing_unit is None:
        changes["issuing_unit"] = read_last_form(None).issuing_unit or territory.name
    return form.model_copy(update=changes)


def _read_facts(
    context: AppContext,
    repository: StormRepository,
    storm_name: str,
    form: ReportForm,
    outage_run_id: int | None = None,
) -> tuple[ReportFacts, ReportForm]:
    storm = repository.find_storm(storm_name)
    form = complete_form(repository, storm.name, form)
    assert form.level is not None
    return ReportFacts(context, repository, storm, form.level, outage_run_id), form


def draft_report(
    context: AppContext,
    repository: StormRepository,
    storm_name: str,
    form: ReportForm,
    outage_run_id: int | None = None,
) -> Report:
    """Build a report in the current language, without storing it."""
    facts, form = _read_facts(context, repository, storm_name, form, outage_run_id)
    return build_report(facts, form, get_local_time(facts.territory.timezone))


def issue_report(
    context: AppContext,
    territory: Territory,
    storm_name: str,
    form: ReportForm,
    idempotency_key: str | None = None,
) -> ReportRead:
    """Store the report of the current data in every language, with the next serial number."""
    repository = StormRepository(Snapshot.load_current(context.db, territory))
    facts, form = _read_facts(context, repository, storm_name, form)
    if not form.issuing_unit:
        raise AppError("no_issuing_unit", LazyText("Give the issuing unit."))

    def build_content() -> tuple[ReportContent, int | None]:
        time = get_local_time(territory.timezone)
        translations = {}
        for code in LANGUAGES:
            with use_language(code):
                translations[code] = build_report(facts, form, time)
        content = ReportContent(
            storm=facts.storm.name,
            phase=facts.phase,
            simulated=facts.is_simulated,
            counted_at=facts.totals.counted_at if facts.totals else None,
            form=form,
            translations=translations,
        )
        return content, facts.outage_context.view.run.id if facts.outage_context else None

    return describe_report(
        records.store_once(
            repository.snapshot, RECORD_TYPE, facts.storm.name, idempotency_key, build_content
        )
    )


def reject_repeat(
    context: AppContext, repository: StormRepository, storm_name: str, form: ReportForm
) -> None:
    """Raise AppError if `form` adds nothing to a report that was issued within `REPEAT_WINDOW`."""
    territory_id = repository.snapshot.territory.id
    record = storm_records.find_latest_record(context.db, territory_id, RECORD_TYPE, storm_name)
    if record is None or get_current_time() - record.created_at > REPEAT_WINDOW:
        return
    issued = read_issued_report(record)
    draft = draft_report(context, repository, storm_name, form)
    has_names = form.drafted_by or form.checked_by or form.approved_by
    if has_names and draft.sign_off != issued.sign_off:
        return
    is_same_unit = draft.issuing_unit == issued.issuing_unit
    if is_same_unit and _list_statements(draft) == _list_statements(issued):
        text = LazyText(
            "{author} has just issued report No. {number} with the same content.",
            author=record.author,
            number=record.serial_number,
        )
        raise AppError("repeated_record", text)


def _list_statements(report: Report) -> list[Block]:
    """Return the blocks of `report` except the dimmed ones, which include the time of writing."""
    return [
        block
        for section in report.sections
        for block in section.blocks
        if not (isinstance(block, Paragraph) and block.style == "dimmed")
    ]


def describe_report(record: StormRecord) -> ReportRead:
    return ReportRead(
        **dict(ReportDetails.model_validate(record.content)),
        id=record.id,
        serial_number=record.serial_number,
        author=record.author,
        issued_at=record.created_at,
    )


def list_reports(repository: StormRepository, storm_name: str | None) -> list[ReportRead]:
    """Return the issued reports of a storm, or of all storms, newest first."""
    stored = records.list_records(repository, RECORD_TYPE, storm_name)
    return [describe_report(record) for record in reversed(stored)]


def find_record(repository: StormRepository, storm_name: str, serial_number: int) -> StormRecord:
    for record in records.list_records(repository, RECORD_TYPE, storm_name):
        if record.serial_number == serial_number:
            return record
    text = LazyText("{storm} has no report No. {number}.", storm=storm_name, number=serial_number)
    raise NotFoundError("unknown_record", text)


def read_issued_report(record: StormRecord) -> Report:
    """Return the stored text of `record` in the current language."""
    report = ReportContent.model_validate(record.content).translations[get_language()]
    return report.model_copy(update={"serial_number": record.serial_number})
