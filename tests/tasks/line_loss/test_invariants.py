"""Seeded properties: a ranking depends on neither the import order nor areas with no supply."""

import numpy as np
import pandas as pd
import pytest

from app.tasks.line_loss import service
from app.tasks.line_loss.task import LOSS
from tests.support.driver import create_driver
from tests.tasks.line_loss.helpers import build_monthly_periods

pytestmark = pytest.mark.slow

RESULT_COLUMNS = ["loss_rate_pct", "expected_loss_pct", "score", "flagged", "status", "finding"]


@pytest.fixture(scope="module")
def periods():
    return build_monthly_periods().query("time >= '2025-06-01'")


def rank_after_imports(driver, *tables):
    for table in tables:
        driver.import_file("losses", table)
    run, _ = driver.run_task(task=LOSS)
    return service.get_view(driver.context, run.id).areas.set_index("transformer_id")


@pytest.fixture(scope="module")
def expected(tmp_path_factory, periods):
    return rank_after_imports(create_driver(tmp_path_factory.mktemp("home")), periods)


def test_import_order_of_periods_does_not_change_ranking(driver, periods, expected):
    shuffled = periods.sample(frac=1, random_state=0)
    months = [rows for _, rows in shuffled.groupby("time")]
    order = [2, *np.random.default_rng(0).permutation(2)]
    areas = rank_after_imports(driver, *(months[index] for index in order))
    pd.testing.assert_frame_equal(areas, expected, check_exact=True)


def test_dead_areas_change_no_other_status_or_expected_loss(driver, periods, expected):
    dead_rows = periods.sample(12, random_state=0).assign(supplied_kwh=0, sold_kwh=0)
    dead_rows["transformer_id"] += " dead"
    areas = rank_after_imports(driver, pd.concat([periods, dead_rows]))
    live_areas = areas[areas.index.isin(expected.index)]
    pd.testing.assert_frame_equal(live_areas[RESULT_COLUMNS], expected[RESULT_COLUMNS])
