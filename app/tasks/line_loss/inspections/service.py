"""Assigning, closing and exporting inspections, for the page, the API and the CLI."""

from collections.abc import Hashable, Mapping
from datetime import date, timedelta
from typing import Any

import pandas as pd

from app.core import scope
from app.core.clock import get_current_time, get_local_time
from app.core.errors import AppError, NotFoundError
from app.core.names import resolve_name
from app.db import audit, inspections, territories
from app.db.inspection_tables import Inspection, InspectionState
from app.db.tables import Territory
from app.i18n import LazyText
from app.services.context import AppContext
from app.services.exports import serialize_table
from app.tasks.line_loss import service as loss_service
from app.tasks.line_loss.inspections.log import InspectionLog, describe_inspection
from app.tasks.line_loss.inspections.schemas import (
    AssignmentUpdate,
    InspectionCreate,
    InspectionFilters,
    InspectionRead,
    InspectionResult,
    Outcome,
)
from app.tasks.line_loss.inspections.table import to_export_table

MAX_ASSIGNED_AREAS = 500
MAX_ASSIGNEE_LENGTH = 60
MAX_NOTE_LENGTH = 1000
MAX_DUE_PERIOD = timedelta(days=366)
MAX_RECOVERED_KWH = 1e9


def _validate_assignee(assignee: str) -> str:
    """Return `assignee` with its whitespace collapsed."""
    name = " ".join(assignee.split())
    if not 0 < len(name) <= MAX_ASSIGNEE_LENGTH:
        text = LazyText(
            "Name a person or a team, in up to {limit} characters.", limit=MAX_ASSIGNEE_LENGTH
        )
        raise AppError("bad_assignee", text)
    return name


def create_due_date_error() -> AppError:
    return AppError("bad_due_date", LazyText("Give a due date from today to a year ahead."))


def _validate_due_date(due_date: date, today: date) -> date:
    if not today <= due_date <= today + MAX_DUE_PERIOD:
        raise create_due_date_error()
    return due_date


def _get_today(context: AppContext, territory_id: int) -> date:
    return get_local_time(territories.get_territory(context.db, territory_id).timezone).date()


def _require_no_open_inspection(log: InspectionLog, transformer_id: str) -> None:
    if item := log.open_items.get(transformer_id):
        text = LazyText(
            "{area} is already assigned to {assignee}, in inspection {id}.",
            area=transformer_id,
            assignee=item.assignee,
            id=item.id,
        )
        raise AppError("already_assigned", text)


def _copy_area(area: Mapping[Hashable, Any]) -> Inspection:
    """Return an inspection with the values of a row of `LossView.areas`."""
    values = {name: value for name, value in area.items() if pd.notna(value)}
    return Inspection(
        transformer_id=values["transformer_id"],
        name=values.get("name"),
        office=values.get("office"),
        feeder=values.get("feeder"),
        period=values["period"].date() if "period" in values else None,
        finding=values["finding"],
        loss_rate_pct=values.get("loss_rate_pct"),
        expected_loss_pct=values.get("expected_loss_pct"),
    )


def assign_inspections(
    context: AppContext, territory: Territory, request: InspectionCreate
) -> list[InspectionRead]:
    """Open an inspection of each area of the current list, or raise AppError and open none."""
    if not 0 < len(request.areas) <= MAX_ASSIGNED_AREAS:
        text = LazyText("Assign from 1 to {limit} areas at a time.", limit=MAX_ASSIGNED_AREAS)
        raise AppError("bad_area_count", text)
    today = _get_today(context, territory.id)
    assignee = _validate_assignee(request.assignee)
    due_date = _validate_due_date(request.due_date, today)
    run = loss_service.get_current_loss_forecast(context, territory).run
    if run is None:
        raise NotFoundError("no_forecast", LazyText("There is no inspection list yet."))
    view = loss_service.get_view(context, run.id)
    rows_by_id = dict(zip(view.areas["transformer_id"], view.areas.index, strict=True))
    label = LazyText("transformer area")
    area_ids = (resolve_name(rows_by_id, name, "unknown_area", label) for name in request.areas)
    rows = list(dict.fromkeys(rows_by_id[area_id] for area_id in area_ids))
    records = list(map(_copy_area, view.areas.loc[rows].to_dict("records")))
    for record in records:
        _require_no_open_inspection(view.inspections, record.transformer_id)
        record.territory_id = territory.id
        record.is_simulated = run.is_simulated
        record.state = InspectionState.OPEN
        record.assignee = assignee
        record.due_date = due_date
    inspections.add_inspections(context.db, records)
    return [describe_inspection(record, today) for record in records]


def _create_state_error(record: Inspection) -> AppError:
    match record.state:
        case InspectionState.OPEN:
            text = LazyText("Inspection {id} is still open.", id=record.id)
        case InspectionState.CLOSED:
            text = LazyText(
                "{user} has already closed inspection {id}. Correct or reopen it instead.",
                user=record.closed_by,
                id=record.id,
            )
        case _:
            text = LazyText("Inspection {id} has been cancelled. Reopen it first.", id=record.id)
    return AppError("wrong_inspection_state", text)


def _get_record(
    context: AppContext, inspection_id: int, *states: InspectionState, revision: int | None = None
) -> Inspection:
    """Return the inspection, or raise AppError unless it has `revision` and one of `states`."""
    record = inspections.get_inspection(context.db, inspection_id)
    if record.state not in states:
        raise _create_state_error(record)
    if revision not in (None, record.revision):
        raise inspections.create_conflict_error()
    return record


def _save_record(context: AppContext, record: Inspection, action: str) -> InspectionRead:
    inspections.save_inspection(context.db, record, action)
    return describe_inspection(record, _get_today(context, record.territory_id))


def reassign_inspection(
    context: AppContext, inspection_id: int, request: AssignmentUpdate
) -> InspectionRead:
    """Change an open inspection's assignee or due date. An overdue one may keep its date."""
    record = _get_record(context, inspection_id, InspectionState.OPEN, revision=request.revision)
    if request.assignee is not None:
        record.assignee = _validate_assignee(request.assignee)
    if request.due_date and request.due_date != record.due_date:
        today = _get_today(context, record.territory_id)
        record.due_date = _validate_due_date(request.due_date, today)
    return _save_record(context, record, "reassign_inspection")


def cancel_inspection(context: AppContext, inspection_id: int) -> InspectionRead:
    record = _get_record(context, inspection_id, InspectionState.OPEN)
    record.state = InspectionState.CANCELLED
    return _save_record(context, record, "cancel_inspection")


def create_energy_error() -> AppError:
    text = LazyText(
        "The recovered energy must be from 0 to {limit:,.0f} kWh.", limit=MAX_RECOVERED_KWH
    )
    return AppError("bad_recovered_energy", text)


def _apply_result(record: Inspection, result: InspectionResult) -> None:
    note = result.note.strip()
    if len(note) > MAX_NOTE_LENGTH:
        text = LazyText("A note may have up to {limit:,} characters.", limit=MAX_NOTE_LENGTH)
        raise AppError("bad_note", text)
    if result.outcome is Outcome.OTHER and not note:
        raise AppError("bad_note", LazyText("Describe the other fault in the note."))
    if not 0 <= (result.recovered_kwh or 0) <= MAX_RECOVERED_KWH:
        raise create_energy_error()
    if result.recovered_kwh and result.outcome is Outcome.NO_FAULT:
        text = LazyText("An inspection that found no fault cannot have recovered energy.")
        raise AppError("bad_recovered_energy", text)
    record.outcome = result.outcome
    record.note = note or None
    record.recovered_kwh = result.recovered_kwh


def close_inspection(
    context: AppContext, inspection_id: int, result: InspectionResult
) -> InspectionRead:
    record = _get_record(context, inspection_id, InspectionState.OPEN, revision=result.revision)
    _apply_result(record, result)
    record.state = InspectionState.CLOSED
    record.closed_by = scope.get_author()
    record.closed_at = get_current_time()
    return _save_record(context, record, "close_inspection")


def correct_inspection(
    context: AppContext, inspection_id: int, result: InspectionResult
) -> InspectionRead:
    """Replace a closed inspection's result. The audit log keeps the earlier one."""
    record = _get_record(context, inspection_id, InspectionState.CLOSED, revision=result.revision)
    _apply_result(record, result)
    return _save_record(context, record, "correct_inspection")


def reopen_inspection(context: AppContext, inspection_id: int) -> InspectionRead:
    """Undo a closing or a cancellation. The audit log keeps the discarded result."""
    record = _get_record(context, inspection_id, InspectionState.CLOSED, InspectionState.CANCELLED)
    territory = territories.get_territory(context.db, record.territory_id)
    _require_no_open_inspection(InspectionLog.load(context, territory), record.transformer_id)
    record.state = InspectionState.OPEN
    record.outcome = None
    record.note = None
    record.recovered_kwh = None
    record.closed_by = None
    record.closed_at = None
    return _save_record(context, record, "reopen_inspection")


def export_inspections(
    context: AppContext, log: InspectionLog, filters: InspectionFilters, file_format: str
) -> bytes:
    """Export the inspections that match `filters`, and record that in the audit log."""
    items = log.filter_items(filters)
    table = to_export_table(items, log.territory)
    is_simulated = any(item.is_simulated for item in items)
    content = serialize_table(table, file_format, simulated=is_simulated)
    audit.record_event(context.db, "export_inspections", log.territory.id, len(items))
    return content
