"""Publishing an estimate of restoration, and its review."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from app.core.errors import AppError
from app.db import imports
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.estimates import service
from app.tasks.situation.estimates.review import Actuals, summarize_history
from app.tasks.situation.estimates.schemas import AreaEstimate, EstimateCreate
from app.tasks.situation.pages.estimates_tab import parse_time
from tests.support.web_client import open_api_client
from tests.tasks.situation.storm_replay import (
    LANDFALL,
    STORM,
    forecast_restoration,
    generate_counts,
    import_counts,
    load_repository,
    select_counts,
)

START = datetime.fromisoformat("2026-09-06 00:00")
HOUR = timedelta(hours=1)


def get_run(driver):
    return service.find_current_run(driver.context, driver.snapshot, STORM)


def publish_estimate(driver, key=None, **fields):
    request = EstimateCreate(**{"run_id": get_run(driver).id, **fields})
    return service.publish_estimate(driver.context, driver.territory, request, key)


def list_estimates(driver):
    return service.list_estimates(load_repository(driver), STORM)


def assert_refused(driver, code, **fields):
    count = len(list_estimates(driver))
    with pytest.raises(AppError) as exception_info:
        publish_estimate(driver, **fields)
    assert exception_info.value.code == code
    assert len(list_estimates(driver)) == count


def test_estimate_keeps_its_content_and_is_reviewed_against_later_counts(restoring_driver):
    driver = restoring_driver
    forecast_at = RESTORATION.read_summary(get_run(driver)).total.restored_90_at
    time = LANDFALL + 40 * HOUR
    estimate = publish_estimate(driver, total_time=time, note="Roads\0 are <b>closed</b>")
    assert estimate.note == "Roads are <b>closed</b>"
    assert estimate.counted_at == LANDFALL + 24 * HOUR
    assert estimate.total.customers_out_now == select_counts(24, 24)["customers_out_now"].sum()
    assert estimate.total.forecast_at == forecast_at
    assert estimate.total.status == "not_yet_reached"
    assert (
        sum(area.customers_out_now for area in estimate.areas) == estimate.total.customers_out_now
    )

    import_counts(driver, 30, 42)
    assert list_estimates(driver)[0].total.status == "overdue"

    last_import = import_counts(driver, 48, 480)
    total = list_estimates(driver)[0].total
    totals = generate_counts().groupby("time")["customers_out_now"].sum()
    last_above = totals[totals > totals.max() / 10].index[-1]
    assert last_above < total.actual_at <= last_above + 6 * HOUR
    assert total.error_hours == pytest.approx((time - total.actual_at) / HOUR, abs=0.051)
    for name in AreaEstimate.model_fields:
        assert getattr(total, name) == getattr(estimate.total, name)

    imports.undo_import(driver.context.db, driver.territory.id, last_import.id)
    assert list_estimates(driver)[0].total.status == "overdue"


def test_concurrent_repeats_of_a_form_store_one_estimate(restoring_driver):
    def submit_form(_):
        try:
            return publish_estimate(restoring_driver, "key").id
        except AppError as error:
            return error.code

    with ThreadPoolExecutor(3) as pool:
        results = set(pool.map(submit_form, range(3)))
    (estimate,) = list_estimates(restoring_driver)
    assert results - {"in_progress"} == {estimate.id}
    assert submit_form(None) == estimate.id


def test_superseded_forecast_and_unseen_estimate_are_questioned(restoring_driver):
    driver = restoring_driver
    run_id = get_run(driver).id
    import_counts(driver, 30, 30)
    assert_refused(driver, "forecast_superseded", key="key")
    forecast_restoration(driver)
    assert_refused(driver, "forecast_superseded", run_id=run_id)
    first = publish_estimate(driver, "key", run_id=run_id, accept_superseded=True)
    assert first.is_forecast_superseded

    assert_refused(driver, "estimate_superseded", previous_serial_number=0)
    assert not publish_estimate(driver, previous_serial_number=1).is_forecast_superseded
    numbers = [(item.serial_number, item.superseded_by) for item in list_estimates(driver)]
    assert numbers == [(2, None), (1, 2)]


def test_invalid_estimates_are_refused(restoring_driver):
    driver = restoring_driver
    assert_refused(driver, "bad_time", total_time=LANDFALL)
    assert_refused(driver, "bad_time", total_time=datetime.max.replace(tzinfo=UTC))
    assert_refused(driver, "unknown_area", area_times={"Nowhere": LANDFALL + 99 * HOUR})
    assert_refused(driver, "too_long", note="x" * 1001)
    import_counts(driver, 30, 480)
    forecast_restoration(driver)
    assert_refused(driver, "nothing_to_estimate")


def test_api_publishes_adjusted_draft(restoring_driver):
    with open_api_client(restoring_driver) as client:
        query = client.params.set("storm", "yagi")
        draft = client.get("/situation/estimates/draft", params=query).json()
        assert client.get("/situation/estimates", params=query).json() == []
        area = draft["areas"][0]
        later = pd.Timestamp(area["restored_90_at"], tz="Asia/Shanghai") + 5 * HOUR
        times = {area["area"]: later.tz_convert("UTC").isoformat()}
        response = client.post(
            "/situation/estimates", json={"run": draft["run"], "area_times": times}
        )
        assert response.status_code == 201
        estimate = client.get(f"/situation/estimates/{response.json()['id']}").json()
    assert estimate["author"].startswith("admin")
    assert estimate["level"] == "district"  # The territory has one county.
    assert estimate["total"]["restored_90_at"] == draft["total"]["restored_90_at"]
    for name in ("restored_90_at", "restored_90_early", "restored_90_late"):
        assert pd.Timestamp(estimate["areas"][0][name]) - pd.Timestamp(area[name]) == 5 * HOUR


def review_counts(counts, area="A", has_storm_passed=True, published_hour=0, now_hour=0):
    """Review an estimate of hour 25, from 15 to 26, against `counts` that are 10 hours apart."""
    times = pd.date_range(START, periods=len(counts), freq="10h")
    areas = summarize_history(pd.DataFrame({"A": counts}, times))
    estimate = AreaEstimate(
        area=area,
        customers_out_now=100,
        peak=100,
        forecast_at=START + 20 * HOUR,
        restored_90_at=START + 25 * HOUR,
        restored_90_early=START + 15 * HOUR,
        restored_90_late=START + 26 * HOUR,
    )
    actuals = Actuals(areas, times[-1], has_storm_passed)
    return actuals.review_estimate(estimate, START + published_hour * HOUR, START + now_hour * HOUR)


@pytest.mark.parametrize(
    ("counts", "actual_hour", "is_within_range"),
    [([100, 20, 0], 15, True), ([100, 5, 50, 0], 28, False), ([100, 10], 10, False)],
)
def test_review_scores_last_fall_to_a_tenth_of_peak(counts, actual_hour, is_within_range):
    review = review_counts(counts)
    assert review.actual_at == START + actual_hour * HOUR
    assert review.error_hours == 25 - actual_hour
    assert review.forecast_error_hours == 20 - actual_hour
    assert review.is_within_range is is_within_range


@pytest.mark.parametrize(
    ("counts", "options", "expected_status"),
    [
        ([100, 50], {"now_hour": 24}, "not_yet_reached"),
        ([100, 50], {"now_hour": 26}, "overdue"),
        ([100, 50], {"published_hour": 900, "now_hour": 901}, "not_yet_reached"),
        ([100, 50, 40, 30], {"published_hour": 900, "now_hour": 901}, "overdue"),
        ([10, 0], {"has_storm_passed": False}, "not_yet_reached"),
        ([0, 0], {}, "no_outage"),
        ([100, 0], {"area": "B"}, "no_counts"),
    ],
)
def test_review_of_open_estimate_has_no_error(counts, options, expected_status):
    review = review_counts(counts, **options)
    assert review.status == expected_status
    assert review.error_hours is None


def test_parse_time_accepts_typed_variants_and_rejects_a_date_alone():
    for text in ("2026-09-06 00:00", " 2026/9/6  0:00:00", "２０２６-09-06T00：00"):
        assert parse_time(text) == START
    with pytest.raises(AppError, match="2026-09-06"):
        parse_time("2026-09-06")
