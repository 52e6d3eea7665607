"""Saves a storm's scenarios under a name, and compares them.

A saved scenario is a change to the track, so it applies to any of the storm's forecasts. The total
that it had when it was saved is kept with it.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from app.core.errors import AppError, NotFoundError
from app.core.names import is_same_name
from app.core.parameters import AreaLevel
from app.core.schema import RequestSchema, Schema
from app.db import storm_records, territories
from app.db.database import Database
from app.db.tables import Run, StormRecord
from app.i18n import LazyText
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.tasks.outage.schemas import AreaRow, LevelProbabilities
from app.tasks.outage.service import StormContext, to_area_rows
from app.tasks.storms.hazard import BASE_SCENARIO, Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm

RECORD_TYPE = "scenario"
MAX_NAME_LENGTH = 60
MAX_SAVED_COUNT = 50
MAX_COMPARED_COUNT = 4
WORST_AREA_COUNT = 3

type BulletinStatus = Literal["latest", "superseded", "undone"]


class ScenarioCreate(RequestSchema):
    name: str
    scenario: Scenario


class ScenarioContent(Schema):
    """The content of a record. The counts are those of the forecast that it was saved from."""

    name: str
    scenario: Scenario
    bulletin_id: Annotated[int, Field(alias="bulletin")]
    customers_out: int | None
    low: int | None
    high: int | None


class SavedScenario(ScenarioContent):
    record_id: Annotated[int, Field(alias="number")]
    storm: str
    run_id: Annotated[int | None, Field(alias="run")]
    bulletin_status: BulletinStatus
    author: str
    saved_at: datetime


class ScenarioResult(Schema):
    """One column of a comparison. `number` and `name` are null for the unchanged forecast."""

    record_id: Annotated[int | None, Field(alias="number")]
    name: str | None
    scenario: dict[str, float]
    """The non-zero parameters."""
    customers_out: int | None
    low: int | None
    high: int | None
    share: float | None
    response_level: str | None
    level_probabilities: LevelProbabilities | None
    worst_areas: list[AreaRow]


def _read_content(record: StormRecord) -> ScenarioContent:
    return ScenarioContent.model_validate(record.content)


def _describe_record(record: StormRecord, storm: Storm) -> SavedScenario:
    content = _read_content(record)
    bulletin_ids = [bulletin.id for bulletin in storm.bulletins]
    status: BulletinStatus = "undone"
    if content.bulletin_id in bulletin_ids:
        status = "latest" if content.bulletin_id == bulletin_ids[-1] else "superseded"
    return SavedScenario(
        **dict(content),
        record_id=record.id,
        storm=record.storm,
        run_id=record.run_id,
        bulletin_status=status,
        author=record.author,
        saved_at=record.created_at,
    )


def list_scenarios(db: Database, territory_id: int, storm: Storm) -> list[SavedScenario]:
    """Return the saved scenarios of `storm`, oldest first."""
    records = storm_records.list_records(db, territory_id, RECORD_TYPE, storm.name)
    return [_describe_record(record, storm) for record in records]


def get_scenario(db: Database, record_id: int) -> SavedScenario:
    record = storm_records.get_record(db, RECORD_TYPE, record_id)
    snapshot = Snapshot.load_current(db, territories.get_territory(db, record.territory_id))
    return _describe_record(record, StormRepository(snapshot).get_storm_or_empty(record.storm))


def _list_records(db: Database, run: Run) -> list[StormRecord]:
    return storm_records.list_records(db, run.territory_id, RECORD_TYPE, run.subject)


def _find_by_name(records: Sequence[StormRecord], name: str) -> StormRecord | None:
    matches = (record for record in records if is_same_name(_read_content(record).name, name))
    return next(matches, None)


def save_scenario(context: AppContext, run_id: int, body: ScenarioCreate) -> SavedScenario:
    """Save a scenario of the forecast `run_id`. A repeated request returns the first's result."""
    name = " ".join(body.name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        text = LazyText(
            "Give the scenario a name of 1 to {limit} characters.", limit=MAX_NAME_LENGTH
        )
        raise AppError("bad_name", text)
    if not body.scenario:
        text = LazyText("A scenario must change the track's position or strength.")
        raise AppError("empty_scenario", text)
    storm_context = StormContext.load(context, run_id, body.scenario)
    records = _list_records(context.db, storm_context.view.run)
    record = _find_by_name(records, name)
    if record is None:
        if len(records) >= MAX_SAVED_COUNT:
            text = LazyText(
                "A storm can have {limit} saved scenarios. Delete one first.", limit=MAX_SAVED_COUNT
            )
            raise AppError("too_many_scenarios", text)
        record = _add_record(storm_context, name)
    saved = _describe_record(record, storm_context.storm)
    if saved.scenario != body.scenario:
        text = LazyText(
            "{author} has saved another scenario as “{name}”. Choose another name.",
            author=saved.author,
            name=saved.name,
        )
        raise AppError("scenario_exists", text)
    return saved


def _add_record(storm_context: StormContext, name: str) -> StormRecord:
    """Store the scenario, and return the oldest record with `name`: a concurrent request's wins."""
    db = storm_context.context.db
    view = storm_context.view
    content = ScenarioContent(
        name=name,
        scenario=view.scenario,
        bulletin_id=view.summary.bulletin_id,
        customers_out=view.summary.customers_out,
        low=view.summary.low,
        high=view.summary.high,
    )
    record = StormRecord(
        territory_id=view.run.territory_id,
        record_type=RECORD_TYPE,
        storm=view.run.subject,
        run_id=view.run.id,
        content=content.to_json(),
    )
    record = storm_records.add_record(db, record)
    oldest = _find_by_name(_list_records(db, view.run), name) or record
    if oldest.id != record.id:
        storm_records.withdraw_record(db, record)
    return oldest


def delete_scenario(db: Database, record_id: int) -> None:
    storm_records.withdraw_record(db, storm_records.get_record(db, RECORD_TYPE, record_id))


def compare_scenarios(
    storm_context: StormContext, record_ids: Sequence[int]
) -> list[ScenarioResult]:
    """Return the forecast of `storm_context`, followed by each saved scenario applied to it.

    All results therefore have the same bulletin and model, whichever they were saved from.
    """
    record_ids = list(dict.fromkeys(record_ids))
    if len(record_ids) > MAX_COMPARED_COUNT:
        text = LazyText("Compare at most {limit} scenarios at a time.", limit=MAX_COMPARED_COUNT)
        raise AppError("too_many_scenarios", text)
    records = _list_records(storm_context.context.db, storm_context.view.run)
    contents = {record.id: _read_content(record) for record in records}
    for record_id in record_ids:
        if record_id not in contents:
            text = LazyText("This storm has no saved scenario {id}.", id=record_id)
            raise NotFoundError("unknown_record", text)
    results = [_get_result(storm_context, BASE_SCENARIO)]
    for record_id in record_ids:
        content = contents[record_id]
        result = _get_result(storm_context, content.scenario)
        results.append(result.model_copy(update={"record_id": record_id, "name": content.name}))
    return results


def _get_result(storm_context: StormContext, scenario: Scenario) -> ScenarioResult:
    """Return a cached result, because the cache of views may hold only one large forecast."""
    context = storm_context.context
    view = storm_context.view
    level = storm_context.level or "cell"
    thresholds = storm_context.response_levels.from_pct
    return context.caches.small.get(
        ("scenario result", view.run.id, view.revision, scenario, level, thresholds),
        lambda: _compute_result(context, view.run.id, scenario, level),
    )


def _compute_result(
    context: AppContext, run_id: int, scenario: Scenario, level: AreaLevel
) -> ScenarioResult:
    storm_context = StormContext.load(context, run_id, scenario, level)
    view = storm_context.view
    areas = storm_context.areas
    if level == "cell":  # The other levels are already sorted.
        areas = areas.nlargest(WORST_AREA_COUNT, view.impact_column)
    return ScenarioResult(
        record_id=None,
        name=None,
        scenario=scenario.changes,
        customers_out=view.summary.customers_out,
        low=view.summary.low,
        high=view.summary.high,
        share=view.summary.share,
        response_level=storm_context.response_level,
        level_probabilities=storm_context.level_probabilities,
        worst_areas=to_area_rows(areas[:WORST_AREA_COUNT]),
    )
