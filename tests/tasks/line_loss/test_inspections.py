"""Assigning and closing inspections, and the hit rate."""

import io
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from plotly.io.json import to_json_plotly

from app.accounts.roles import Role
from app.accounts.users import build_user, grant_role
from app.core.clock import get_current_time, use_fixed_time
from app.core.errors import AppError
from app.db import audit, imports, inspections
from app.jobs.queue import JobQueue
from app.services import backups
from app.tasks.line_loss import service as loss_service
from app.tasks.line_loss.inspections import service
from app.tasks.line_loss.inspections.log import InspectionLog
from app.tasks.line_loss.inspections.schemas import (
    AssignmentUpdate,
    InspectionCreate,
    InspectionResult,
)
from app.tasks.line_loss.pages.layout import build_layout
from app.tasks.line_loss.schemas import AreaFilters
from app.tasks.line_loss.task import LOSS
from app.ui.navigation import PageUrl
from app.web.state import WebState
from tests.support.cli import invoke_cli_json
from tests.support.driver import create_driver, open_context
from tests.support.web_client import create_bearer_header, open_api_client
from tests.tasks.line_loss.helpers import create_simulation

NOW = datetime(2025, 3, 10, 2, tzinfo=UTC)
DUE_DATE = date(2025, 3, 12)
FORMULA = '=HYPERLINK("x")'


def rank_month(driver, month="2025-03-01"):
    """Import a month of 80 areas, and return the forecast."""
    areas = create_simulation(80).build_single_period()
    driver.import_file("losses", areas.assign(time=month))
    run, _ = driver.run_task(task=LOSS)
    return run


def get_view(driver, run):
    return loss_service.get_view(driver.context, run.id)


def assign(driver, *area_ids, assignee="Team 1", due_date=DUE_DATE):
    request = InspectionCreate(areas=list(area_ids), assignee=assignee, due_date=due_date)
    return service.assign_inspections(driver.context, driver.territory, request)


def close(driver, item, outcome, **fields):
    result = InspectionResult(outcome=outcome, **fields)
    return service.close_inspection(driver.context, item.id, result)


def assert_fails(expected_code, function, *arguments, **options):
    with pytest.raises(AppError) as raised:
        function(*arguments, **options)
    assert raised.value.code == expected_code


def load_log(driver):
    return InspectionLog.load(driver.context, driver.territory)


@pytest.fixture
def fixed_clock():
    with use_fixed_time(NOW):
        yield


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    """Return a driver and its list. Each test inspects areas of its own."""
    driver = create_driver(tmp_path_factory.mktemp("home"))
    return driver, rank_month(driver)


@pytest.mark.usefixtures("fixed_clock")
def test_inspection_life_cycle_is_guarded_and_audited(ranked):
    driver, run = ranked
    context = driver.context
    first_id, second_id = get_view(driver, run).areas["transformer_id"][:2]
    for expected_code, area_ids, options in [
        ("bad_area_count", [], {}),
        ("unknown_area", [first_id, "nowhere"], {}),
        ("bad_assignee", [first_id], {"assignee": " "}),
        ("bad_due_date", [first_id], {"due_date": date(2025, 3, 9)}),
    ]:
        assert_fails(expected_code, assign, driver, *area_ids, **options)
    (item,) = assign(driver, first_id, first_id.lower())
    assert_fails("already_assigned", assign, driver, second_id, first_id)
    assert second_id not in load_log(driver).open_items

    with use_fixed_time(NOW + timedelta(days=2, hours=14)):  # Midnight in the territory.
        update = AssignmentUpdate(assignee="Team  2", due_date=DUE_DATE, revision=1)
        assert service.reassign_inspection(context, item.id, update).is_overdue
        for state in ("open", "overdue"):
            areas = get_view(driver, run).filter_areas(AreaFilters(inspection=state))
            assert areas["assignee"].tolist() == ["Team 2"]
    assert_fails("inspection_changed", service.reassign_inspection, context, item.id, update)

    assert_fails("bad_note", close, driver, item, "other")
    for outcome, energy_kwh in [("theft", -1), ("theft", float("nan")), ("no_fault", 5)]:
        assert_fails("bad_recovered_energy", close, driver, item, outcome, recovered_kwh=energy_kwh)
    correction = InspectionResult(outcome="meter_fault")
    assert_fails("wrong_inspection_state", service.correct_inspection, context, item.id, correction)
    close(driver, item, "theft", note="Bypass", recovered_kwh=1200)
    assert_fails("wrong_inspection_state", close, driver, item, "no_fault")
    for _ in range(2):
        assert service.correct_inspection(context, item.id, correction).revision == 4

    (later_item,) = assign(driver, first_id)
    assert_fails("already_assigned", service.reopen_inspection, context, item.id)
    service.cancel_inspection(context, later_item.id)
    assert service.reopen_inspection(context, item.id).outcome is None
    service.cancel_inspection(context, item.id)
    entries = audit.list_entries(context.db, 8)[::-1]
    assert [entry.action.removesuffix("_inspection") for entry in entries] == [
        *("assign", "reassign", "close", "correct"),
        *("assign", "cancel", "reopen", "cancel"),
    ]
    assert entries[2].detail == f"#{item.id} theft {first_id} 1200 kWh Bypass"


@pytest.mark.slow
@pytest.mark.usefixtures("fixed_clock")
def test_inspections_survive_a_race_a_later_month_an_undo_and_a_restore(tmp_path, database_url):
    driver = create_driver(tmp_path / "home", url=database_url)
    db = driver.context.db
    first_run = rank_month(driver)
    area_ids = get_view(driver, first_run).areas["transformer_id"][:2].tolist()
    closed_item, open_item = assign(driver, *area_ids)

    stale_record = inspections.get_inspection(db, closed_item.id)
    close(driver, closed_item, "theft")
    stale_record.state = "cancelled"
    assert_fails(
        "inspection_changed", inspections.save_inspection, db, stale_record, "cancel_inspection"
    )
    duplicate = inspections.get_inspection(db, closed_item.id)
    duplicate.state = "open"
    duplicate.transformer_id = open_item.transformer_id
    assert_fails(
        "inspection_changed", inspections.save_inspection, db, duplicate, "reopen_inspection"
    )

    def list_states(run):
        return (
            get_view(driver, run).areas.set_index("transformer_id")["inspection"][area_ids].tolist()
        )

    assert list_states(first_run) == ["closed", "open"]
    with use_fixed_time(NOW + timedelta(days=60)):
        assert list_states(rank_month(driver, "2025-04-01")) == ["unassigned", "overdue"]

    for record in imports.list_imports(db, driver.territory.id):
        imports.undo_import(db, driver.territory.id, record.id)
    assert_fails("no_forecast", assign, driver, area_ids[0])
    with closing(JobQueue(db)) as queue:
        state = WebState(driver.context, queue)
        page = to_json_plotly(build_layout(state, driver.territory, PageUrl("/loss", {})))
    assert "This area is not in the current inspection list." in page
    assert "Close inspection" in page
    close(driver, open_item, "no_fault")
    backups.create_backup(driver.context.settings, db, tmp_path / "backup.zip", replace=False)
    restored = open_context(tmp_path / "restored")
    backups.restore_backup(restored.settings, restored.db, tmp_path / "backup.zip", replace=False)
    log = InspectionLog.load(restored, driver.territory)
    assert log.items == load_log(driver).items
    assert log.hit_rates.overall.hit_rate_pct == 50


def test_hit_rate_counts_outcomes_that_confirm_each_finding(ranked):
    driver, run = ranked
    with use_fixed_time(NOW):
        (template,) = assign(driver, get_view(driver, run).areas["transformer_id"].iloc[2])
        service.cancel_inspection(driver.context, template.id)
    cases = [
        ("unexplained", "theft"),
        ("unexplained", "other"),
        ("unexplained", "technical_loss"),
        ("unexplained", None),
        ("too_low", "no_fault"),
        ("expected", "technical_loss"),
        ("expected", "theft"),
        ("ordinary", "meter_fault"),
    ]
    items = [
        template.model_copy(
            update={
                "finding": finding,
                "outcome": outcome,
                "state": "closed" if outcome else "open",
            }
        )
        for finding, outcome in cases
    ]
    report = InspectionLog(driver.territory, items, version=0).hit_rates
    assert (report.overall.hit_count, report.overall.closed_count) == (3, 6)
    assert {name: rate.hit_rate_pct for name, rate in report.by_finding.items()} == {
        "unexplained": 66.7,
        "too_low": 0,
        "expected": 50,
        "ordinary": 100,
    }


@pytest.mark.slow
def test_api_and_cli_share_inspections_and_export_text_as_text(ranked, tmp_path):
    driver, run = ranked
    db = driver.context.db
    area_id = get_view(driver, run).areas["transformer_id"].iloc[3]
    due_date = str(get_current_time().date() + timedelta(days=3))

    def run_command(*arguments):
        return invoke_cli_json(driver.context.settings.home, "inspection", *arguments)

    created = run_command("assign", area_id, "-t", "Test", "--to", FORMULA, "--due", due_date)
    number = created["inspections"][0]["id"]
    with open_api_client(driver) as client:
        body = {"outcome": "theft", "note": FORMULA, "recovered_kwh": 1500.5}
        url = f"/loss/inspections/{number}/close"
        other_territory = create_driver(driver.context.settings.home, name="Other").territory
        user = grant_role(db, build_user(db, "Li"), Role.VIEWER, driver.territory)
        grant_role(db, user, Role.DISPATCHER, other_territory)
        client.params = {}
        response = client.post(url, json=body, headers=create_bearer_header(db, "Li"))
        assert response.json()["code"] == "unknown_inspection"
        assert client.post(url, json=body).raise_for_status().json()["state"] == "closed"

        query = {"territory": "Test", "area": area_id}
        listed = client.get("/loss/inspections", params=query).json()
        assert listed == run_command("list", "-t", "Test", "--area", area_id)["inspections"]
        hit_rates = client.get("/loss/inspections/hit-rate", params={"territory": "Test"}).json()
        assert hit_rates == run_command("hit-rate", "-t", "Test")
        assert hit_rates["overall"]["recovered_kwh"] == 1500.5

        response = client.get("/loss/inspections/file", params=query)
        (row,) = pd.read_csv(io.BytesIO(response.content)).to_dict("records")
        assert (row["assignee"], row["note"]) == (f"'{FORMULA}", f"'{FORMULA}")
        assert (row["outcome"], row["due_date"]) == ("Theft", due_date)
        response = client.get(f"/loss/runs/{run.id}/file", params={"inspection": "closed"})
        (row,) = pd.read_csv(io.BytesIO(response.content)).to_dict("records")
        assert (row["transformer_id"], row["assignee"]) == (area_id, f"'{FORMULA}")

    path = tmp_path / "inspections.xlsx"
    run_command("list", "-t", "Test", "--state", "closed", "--out", str(path))
    assert pd.read_excel(path, engine="calamine")["note"].tolist() == [FORMULA]
    run_command("list", "-t", "Other", "--out", str(path))
    assert pd.read_excel(path, engine="calamine").empty
