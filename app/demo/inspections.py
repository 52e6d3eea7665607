"""The demo's simulated line loss inspections: closed, open and overdue."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from app.core.scope import SYSTEM_AUTHOR
from app.db.inspection_tables import Inspection, InspectionState
from app.db.inspections import add_inspections, save_inspection
from app.demo.seeder import DemoSeeder
from app.tasks.line_loss.inspections.log import InspectionLog
from app.tasks.line_loss.inspections.schemas import Outcome
from app.tasks.line_loss.simulate import Simulation

TEAMS = ("一班 Team 1", "二班 Team 2")
PLAN = (
    (3, None),
    (-2, Outcome.THEFT),
    (-1, None),
    (-2, Outcome.METER_FAULT),
    (5, None),
    (-1, Outcome.NO_FAULT),
    (-3, Outcome.WRONG_MAPPING),
)
"""Each inspection's due date in days from today, and its outcome if it is closed."""
ASSIGNMENT_AGE = timedelta(days=4)
CLOSING_AGE = timedelta(days=1)


def seed_inspections(seeder: DemoSeeder, simulation: Simulation) -> None:
    """Add inspections of areas with a large simulated fault, unless the territory has any."""
    if InspectionLog.load(seeder.context, seeder.territory).items:
        return
    now = seeder.start_time.replace(tzinfo=ZoneInfo(seeder.territory.timezone))
    areas = simulation.ground_truth.nlargest(len(PLAN), "fault_pct").to_dict("records")
    records = [
        Inspection(
            territory_id=seeder.territory.id,
            is_simulated=True,
            transformer_id=area["transformer_id"],
            office=area["office"],
            feeder=area["feeder"],
            finding="unexplained",
            loss_rate_pct=area["technical_pct"] + area["fault_pct"],
            expected_loss_pct=area["technical_pct"],
            assignee=TEAMS[index % len(TEAMS)],
            due_date=seeder.today + timedelta(days=due_days),
            state=InspectionState.OPEN,
            created_at=now - ASSIGNMENT_AGE,
        )
        for index, (area, (due_days, _)) in enumerate(zip(areas, PLAN, strict=True))
    ]
    add_inspections(seeder.context.db, records)
    for record, (_, outcome) in zip(records, PLAN, strict=True):
        if outcome:
            record.state = InspectionState.CLOSED
            record.outcome = outcome
            record.closed_by = SYSTEM_AUTHOR
            record.closed_at = now - CLOSING_AGE
            save_inspection(seeder.context.db, record, "close_inspection")
