"""Backtests of the bulletins as they were issued, and the track errors that they show."""

import numpy as np
import pandas as pd
import pytest

from app.core.errors import AppError
from app.core.parameters import BacktestParameters
from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS
from app.tasks.outage.backtest import sum_area_outcomes
from app.tasks.outage.lead_metrics import OUTCOME_COLUMNS, score_intervals
from app.tasks.outage.service import StormContext
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.simulate import PAST_STORMS, generate_bulletin
from tests.tasks.outage.helpers import (
    STORM,
    generate_agency_bulletin,
    import_past_bulletins,
    import_track_history,
)

METHOD = "wind_curve"


def test_backtest_scores_the_bulletin_that_was_current_at_the_lead(driver):
    import_track_history(driver, (*PAST_STORMS, STORM))  # Intervals need three training storms.
    with pytest.raises(AppError, match="issued 12h before landfall"):
        driver.run_task("backtest", lead="12h", method=METHOD)
    import_past_bulletins(driver, strength=0.7)
    name = PAST_STORMS[0]
    issued_bulletin = StormRepository(driver.snapshot).find_storm(name).bulletins[-2]
    # This one is issued within 12 hours of landfall.
    driver.import_file("track", generate_bulletin(name, 4, strength=1.3), yes=True)

    run, table = driver.run_task("backtest", lead="12h", method=METHOD)
    expected, _ = driver.run_task(
        storm=name, inputs="track", bulletin_id=issued_bulletin.id, method=METHOD
    )
    totals = table.groupby("storm")[["customers_out", "actual"]].sum()
    log_errors = np.log(totals["customers_out"] / totals["actual"])
    leads = pd.DataFrame(run.summary["leads"]).set_index("lead_h")
    assert totals.loc[name, "customers_out"] == pytest.approx(
        expected.summary["customers_out"], abs=1
    )
    assert list(leads.index) == [24, 12]
    assert leads.loc[12, "storms"] == len(PAST_STORMS)
    assert leads.loc[12, "error_factor"] == pytest.approx(np.exp(log_errors.abs().mean()), rel=1e-3)

    cells = driver.export_stored("cells")[["cell_id", "district"]]
    groups = table.merge(cells).groupby(["storm", "district"])
    districts = (
        groups[["customers", "customers_out", "actual"]]
        .sum()
        .join(groups[["district_low", "district_high"]].first())
    )
    affected = districts.query("customers_out >= 0.01 * customers")
    is_covered = affected["actual"].between(affected["district_low"], affected["district_high"])
    assert leads.loc[12, "area_coverage"] == pytest.approx(is_covered.mean())


def test_interval_scores_match_hand_computed_values():
    # Level IV begins at 10 customers out, and the other levels are far above every interval.
    levels = ResponseLevels(from_pct=(100, 99, 98, 1))
    rows = [
        (1000, 10, 5, 20, 15),  # Level IV has a probability of 0.5, and is reached.
        (1000, 20, 10, 60, 5),  # It has a probability of 0.9, and is not reached.
        (1000, 0, 0, 0, 0),
        (1000, 10, None, None, 10),
    ]
    outcomes = pd.DataFrame(rows, columns=OUTCOME_COLUMNS)
    scores = score_intervals(outcomes, outcomes, levels)
    assert scores.coverage == pytest.approx(2 / 3)
    assert scores.level_brier == pytest.approx((0.5**2 + 0.9**2) / 12)
    assert scores.area_coverage == 0.5
    assert scores.area_width_ratio == 5


def test_sum_area_outcomes_scales_interval_to_counted_cells():
    table = pd.DataFrame(
        {"customers": [100, 200], "customers_out": [10, 30], "actual": [12, np.nan]}
    ).assign(district_low=20, district_high=80, district_chance=0)
    areas = sum_area_outcomes(table, pd.DataFrame({"district": ["A", "A"]}))
    assert areas.loc["A", OUTCOME_COLUMNS].tolist() == [100, 10, 5, 20, 12]
    assert sum_area_outcomes(table, table[[]]).empty


@pytest.mark.parametrize("lead", ["8d", "soon"])
def test_parse_options_rejects_invalid_lead(lead):
    with pytest.raises(AppError, match="lead"):
        OUTAGE.parse_options(BacktestParameters(lead=lead))


def test_poor_past_bulletins_widen_forecast_and_its_scenarios(driver):
    import_track_history(driver)
    driver.import_file("track", generate_agency_bulletin(0))
    default_run, _ = driver.run_task(storm=STORM, inputs="track", method=METHOD)
    import_past_bulletins(driver, north_km=200)
    run, _ = driver.run_task(storm=STORM, inputs="track", method=METHOD)
    default = OUTAGE.read_summary(default_run)
    measured = OUTAGE.read_summary(run)
    scenario = StormContext.load(driver.context, run.id, Scenario(east_km=1)).view.summary
    assert default.track_errors == DEFAULT_TRACK_ERRORS
    assert measured.track_errors.cross_km_per_h > 2 * DEFAULT_TRACK_ERRORS.cross_km_per_h
    assert measured.customers_out == default.customers_out
    assert measured.low < default.low
    assert scenario.track_errors == measured.track_errors
