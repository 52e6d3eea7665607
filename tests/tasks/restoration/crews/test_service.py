"""Crew plans through the service, the API and the CLI, on a simulated storm."""

import io

import numpy as np
import pandas as pd
import pytest

from app.core.errors import AppError
from app.cyclone.field import WindFieldSampler
from app.cyclone.track import Track
from app.tasks.restoration.crews import service
from app.tasks.restoration.crews.chart import compute_progress
from app.tasks.restoration.crews.schemas import PlanRequest
from app.tasks.restoration.crews.workload import compute_safe_hours
from app.tasks.restoration.simulate import generate_tickets
from tests.support.cli import invoke_cli, invoke_cli_json
from tests.support.driver import create_driver
from tests.support.web_client import open_api_client
from tests.tasks.restoration.crews.helpers import (
    HOUR,
    SIMULATION,
    STORM,
    get_landfall,
    get_view,
    import_bulletin,
    import_snapshots,
    read_plan,
)


@pytest.fixture(scope="module")
def restoring(tmp_path_factory):
    """Import snapshots until 12 hours after landfall. Tests must import nothing more."""
    driver = import_bulletin(create_driver(tmp_path_factory.mktemp("home")))
    import_snapshots(driver, last_hour=12)
    return driver


def test_plan_progress_falls_from_customers_out_to_zero(restoring):
    result = service.create_plan(restoring.context, get_view(restoring), PlanRequest(crews=60))
    remaining = compute_progress(result.plan)["remaining"]
    assert remaining.iloc[0] == pytest.approx(result.summary.total.customers_out, rel=1e-3)
    assert remaining.is_monotonic_decreasing
    assert remaining.iloc[-1] < 1e-3 * remaining.iloc[0]


def test_plan_conserves_crews_and_waits_for_safe_wind(restoring):
    plan = read_plan(restoring, crews=60)
    view = get_view(restoring)
    fixes = restoring.snapshot.read_frame(view.counts.storm.tracks[0])
    cells = view.repository.cells
    sampler = WindFieldSampler(cells["lon"].to_numpy(), cells["lat"].to_numpy())
    cell_safe_from = sampler.summarize_passage(Track.from_fixes(fixes))["safe_from"]
    areas = view.get_areas("district")
    segment_safe_from = cell_safe_from.iloc[view.repository.segments["cell_row"]]
    safe_from = segment_safe_from.groupby(areas.names[areas.indices]).max()

    assert safe_from.max() > plan.origin
    assert sum(area.crews for area in plan.areas) == 60
    for shift in plan.shifts:
        assert sum(shift.crews.values()) + shift.standby == 60
        assert all(shift.start >= safe_from[name] for name in shift.crews)
    assert plan.total.jobs == pytest.approx(view.table["total_out"].sum() / 50, abs=1)


def test_counties_add_up_from_districts(restoring):
    districts = read_plan(restoring, crews=60)
    counties = read_plan(restoring, crews=60, level="county")
    assert counties.total == districts.total
    for county in counties.areas:
        parts = [area for area in districts.areas if area.area.startswith(county.area)]
        assert county.crews == sum(area.crews for area in parts)


def test_target_gives_fewest_crews(restoring):
    target = get_landfall() + 110 * HOUR
    plan = read_plan(restoring, target=str(target))
    assert plan.total.restored_90_at <= target
    assert read_plan(restoring, crews=plan.crews - 1).total.restored_90_at > target


@pytest.mark.parametrize(
    ("request_fields", "code"),
    [
        ({"target": "2020-01-01 08:00"}, "target_in_past"),
        ({"target": "soon"}, "bad_target"),
        ({"crews": 0}, "bad_crews"),
        ({"crews": 5, "target": "2030-01-01"}, "bad_plan_request"),
        ({}, "no_crews"),
    ],
)
def test_plan_rejects_request(restoring, request_fields, code):
    with pytest.raises(AppError) as exception_info:
        read_plan(restoring, **request_fields)
    assert exception_info.value.code == code


def test_target_before_wind_drops_names_earliest_time(restoring):
    earliest = read_plan(restoring, crews=100_000).total.restored_90_at
    with pytest.raises(AppError, match=f"earliest time is {earliest:%Y-%m-%d %H:%M}"):
        read_plan(restoring, target=str(get_landfall() + 13 * HOUR))


def test_area_unsafe_at_end_of_track_gets_no_crews(driver):
    import_bulletin(driver, last_fix_hours=3)
    import_snapshots(driver, last_hour=12)
    plan = read_plan(driver, crews=60)
    assert plan.shifts == []
    assert plan.total.restored_90_at is None
    assert "still unsafe" in plan.warnings[0]
    with pytest.raises(AppError, match="still unsafe"):
        read_plan(driver, target="2030-01-01 08:00")


@pytest.mark.parametrize(
    ("wind_ms", "hours_after_end", "expected"), [(40, 9, np.inf), (40, 24, 0), (16, 9, 15)]
)
def test_unsafe_point_is_released_once_storm_has_ended(wind_ms, hours_after_end, expected):
    times = pd.date_range("2024-09-06", periods=2, freq="6h")
    fixes = pd.DataFrame({"time": times, "lon": [111, 110], "lat": 20.0, "max_wind_ms": wind_ms})
    origin = times[-1] + hours_after_end * HOUR
    hours = compute_safe_hours(np.array([110.0]), np.array([20.5]), Track.from_fixes(fixes), origin)
    assert hours.tolist() == [expected]


def test_plan_before_landfall_includes_coming_outages(driver):
    import_bulletin(driver)
    import_snapshots(driver, last_hour=-12)
    plan = read_plan(driver, crews=60)
    assert plan.total.customers_out > 10_000
    assert plan.total.work_from > get_landfall()


def test_roster_sets_availability_moves_and_serves_critical_site_first(driver):
    import_bulletin(driver)
    import_snapshots(driver, last_hour=36)
    view = get_view(driver)
    assert service.get_crews_by_area(driver.context, view, "district") is None
    first, *_, last = read_plan(driver, crews=1).areas
    row = view.table["total_out"].iloc[view.find_segments("district", last.area)].idxmax()
    site = view.repository.cells.iloc[[view.repository.segments["cell_row"][row]]]
    driver.import_file("sites", site[["lon", "lat"]].assign(name="Hospital", priority="一级"))
    arrival = get_landfall() + 72 * HOUR
    driver.import_file("crews", f"area,crews,time\n{first.area},1,\n{first.area},40,{arrival}\n")

    plan = read_plan(driver)
    assert plan.shifts[0].crews == {last.area: 1}
    assert [move.to_json() for move in plan.moves] == [
        {"from_area": first.area, "to_area": last.area, "crews": 1}
    ]
    for shift in plan.shifts:
        assert shift.available == (41 if shift.start >= arrival else 1)
    assert service.get_crews_by_area(driver.context, view, "district").sum() == 1


def test_open_tickets_are_jobs_and_give_customers_per_job(driver):
    import_bulletin(driver)
    tickets = generate_tickets(SIMULATION, STORM)
    cutoff = get_landfall() + 48 * HOUR
    tickets["time_on"] = tickets["time_on"].where(tickets["time_on"] <= cutoff)
    driver.import_file("tickets", tickets, answers={"time": str(cutoff)}, yes=True)
    plan = read_plan(driver, crews=20)
    open_count = (~(tickets["time_on"] <= plan.origin)).sum()
    assert plan.basis.open_tickets == open_count
    assert plan.total.jobs == pytest.approx(open_count, abs=1)
    assert plan.basis.rates["customers_per_job"].to_json() == {
        "value": round(tickets["customers"].mean(), 1),
        "source": "tickets",
    }


def test_api_applies_rates_and_states_them_in_downloads(restoring):
    path = f"/restoration/runs/{get_view(restoring).run.id}/crews"
    with open_api_client(restoring) as client:
        assert len(client.get("/restoration/rates").json()["examples"]) == 4
        response = client.put("/restoration/rates", json={"shift_hours_per_day": 25})
        assert response.json()["code"] == "bad_rates"
        response = client.put("/restoration/rates", json={"crew_hours_per_job": 8})
        assert "crew_hours_per_job" not in response.json()["examples"]
        plan = client.get(path, params={"crews": 60}).json()
        query = {"crews": 60, "shape": "shifts", "format": "xlsx"}
        content = client.get(f"{path}/file", params=query).content
        table = pd.read_excel(io.BytesIO(content), engine="calamine")
        client.put("/restoration/rates", json={})
    assert plan["total"]["crew_hours"] == pytest.approx(8 * plan["total"]["jobs"], abs=1)
    assert "not measured crew data: Crew-hours per job 8 (set by an admin)" in table["basis"][0]
    shifts = table.groupby("start").agg({"crews": "sum", "standby": "first"})
    assert set(shifts.sum(axis="columns")) == {60}


def test_cli_prints_and_writes_plan(restoring, tmp_path):
    output_path = tmp_path / "plan.csv"
    arguments = ["crews", "plan", "-t", "Test", "--crews", "60"]
    home = restoring.context.settings.home
    summary = invoke_cli_json(home, *arguments, "--out", output_path)
    assert summary == read_plan(restoring, crews=60).to_json()
    assert pd.read_csv(output_path)["crews"].sum() == 60
    assert "not measured crew data" in invoke_cli(home, *arguments).stdout
