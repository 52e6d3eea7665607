"""The review of a forecast against the outcome, and the agreement of its figures."""

import io

import numpy as np
import pandas as pd
import pytest

from app.services import exports
from app.services.forecasting import describe_run
from app.tasks.outage.presentation import headline, tables
from app.tasks.outage.presentation.report import render_report
from app.tasks.outage.service import StormContext, describe_situation
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.simulate import PAST_STORMS
from app.ui import formatting
from tests.support.driver import make_small_territory
from tests.tasks.outage.helpers import (
    PASSED_FIX_INDEX,
    STORM,
    generate_agency_bulletin,
    generate_outcome,
    import_track_history,
    load_current_forecast,
    refresh_forecasts,
)


@pytest.fixture
def forecast_driver(driver):
    """Return a driver with a forecast of `STORM` from weather that is too weak."""
    simulation = make_small_territory()
    driver.import_history(simulation, PAST_STORMS[:1])
    driver.forecast_storm(simulation.generate_weather(STORM, 0.8))
    return driver


def read_export(storm_context, layout):
    content = exports.export_run(storm_context.context, storm_context.view.run, "csv", layout)
    return pd.read_csv(io.BytesIO(content))


def test_review_is_of_issued_forecast_and_lists_error_by_bulletin(forecast_driver):
    issued = load_current_forecast(forecast_driver).view
    observed_weather = make_small_territory().generate_weather(STORM)
    forecast_driver.forecast_storm(observed_weather, answers={"weather": "observed"})
    outcome = generate_outcome()
    forecast_driver.import_file("storm", outcome)
    storm_context = load_current_forecast(forecast_driver)
    review = describe_situation(storm_context).review
    expected_error = issued.summary.customers_out / outcome["customers_out"].sum() - 1
    assert storm_context.view.run.id == issued.run.id
    assert review.relative_error == pytest.approx(expected_error)
    assert [bulletin.is_ex_ante for bulletin in review.bulletins] == [True, False]
    assert review.bulletins[0].relative_error == review.relative_error
    hindsight = StormContext.load(forecast_driver.context, review.bulletins[1].run_id)
    assert "Review of a hindcast" in render_report(hindsight)
    report = render_report(storm_context)
    assert "Review of the forecast as issued" in report
    assert "not the latest" not in report
    assert f"<td>{expected_error:+.0%}</td>" in report


def test_review_skips_track_that_was_issued_after_storm_passed(driver):
    import_track_history(driver, PAST_STORMS[:1])
    for fix_index in (0, 1, PASSED_FIX_INDEX):
        driver.import_file("track", generate_agency_bulletin(fix_index))
    expected_run_id = refresh_forecasts(driver).bulletin_totals["run"][1]
    driver.import_file("storm", generate_outcome())
    assert load_current_forecast(driver).view.run.id == expected_run_id


def test_report_has_reported_total_and_exports_have_capped_counts(forecast_driver):
    outcome = generate_outcome()
    outcome["customers_out"] *= 3
    forecast_driver.import_file("storm", outcome, yes=True)
    storm_context = load_current_forecast(forecast_driver)
    capped = np.minimum(outcome["customers_out"], make_small_territory().cells["customers"])
    report = render_report(storm_context)
    assert f"{outcome['customers_out'].sum():,.0f} customers were actually cut off" in report
    assert f"{capped.sum():,.0f} out, with each count capped" in report
    assert read_export(storm_context, "rows")["actual"].tolist() == capped.tolist()
    assert read_export(storm_context, "districts")["actual"].sum() == capped.sum()


def test_partial_counts_are_compared_with_forecast_of_same_cells(forecast_driver):
    outcome = generate_outcome()[::4]
    forecast_driver.import_file("storm", outcome, answers={"unlisted": "unknown"}, yes=True)
    storm_context = load_current_forecast(forecast_driver)
    cells = storm_context.view.cells
    expected = cells[::4].groupby("district")["customers_out"].sum()
    districts = storm_context.view.districts.set_index("district").loc[expected.index]
    np.testing.assert_allclose(districts["compared_out"], expected)
    np.testing.assert_allclose(districts["miss"], districts["compared_out"] - districts["actual"])
    column_names = [column.name for column in tables.list_columns(storm_context, "districts")]
    assert column_names[-3:] == ["compared_out", "actual", "miss"]
    exported = read_export(storm_context, "districts").set_index("district").loc[expected.index]
    np.testing.assert_allclose(exported["compared_out"], expected, atol=0.5)
    assert storm_context.review.compared_out == round(expected.sum())
    assert storm_context.review.actual == outcome["customers_out"].sum()


def test_source_names_method_and_training_time_of_model(forecast_driver):
    storm_context = load_current_forecast(forecast_driver)
    card = storm_context.view.loaded_run.model.card
    time = formatting.format_local_datetime(card.trained_at, forecast_driver.territory)
    expected = f"model: {OUTAGE.estimators[card.method].label}, trained {time}"
    assert expected in headline.describe_source(storm_context)


@pytest.mark.slow
def test_total_interval_and_level_agree_in_every_output(driver):
    rng = np.random.default_rng(0)
    import_track_history(driver)
    for trial in range(4):
        storm = f"Storm {trial}"
        strength = rng.uniform(0.5, 1.2)
        if trial % 2:
            weather = make_small_territory().generate_weather(STORM, strength).assign(storm=storm)
            driver.import_file("storm", weather.sample(frac=0.7, random_state=rng), yes=True)
        else:
            bulletin = generate_agency_bulletin(rng.integers(3), storm, strength=strength)
            driver.import_file("track", bulletin)
        storm_context = refresh_forecasts(driver, storm)
        summary = storm_context.view.summary
        total = summary.customers_out
        level = ResponseLevels().get_level(total / summary.customers)
        situation = describe_situation(storm_context)
        run = describe_run(driver.context, storm_context.view.run)
        for output in (situation, situation.bulletins[-1], run):
            assert output.customers_out == total
            assert output.low == summary.low
            assert output.high == summary.high
        assert situation.response_level == level
        assert round(sum(row.customers_out or 0 for row in situation.districts)) == total
        assert round(read_export(storm_context, "rows")["customers_out"].sum()) == total
        columns = ["customers_out", "low", "high"]
        exported = read_export(storm_context, "districts")[columns]
        np.testing.assert_allclose(exported, storm_context.view.districts[columns], atol=0.5)
        report = render_report(storm_context)
        assert f"<strong>{formatting.format_customers(total)}</strong>" in report
        assert headline.format_approximate_range(summary.low, summary.high) in report
        level_text = f"Level {level}" if level else "No response"
        assert f"<strong>{level_text}</strong>Suggested response" in report
