import pytest

from app.services.current_forecast import StaleReason
from app.tasks.line_loss import service
from app.tasks.line_loss.schemas import AreaFilters
from app.tasks.line_loss.task import LOSS
from tests.support.driver import create_driver
from tests.tasks.line_loss.helpers import create_simulation

AREA_COUNT = 90


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    """Return the view of a forecast of three feeders, with no `office` column."""
    driver = create_driver(tmp_path_factory.mktemp("home"))
    areas = create_simulation(AREA_COUNT).build_single_period()
    driver.import_file("losses", areas.drop(columns="office"))
    run, _ = driver.run_task(task=LOSS, method="mean")
    return service.get_view(driver.context, run.id)


def test_filter_areas_combines_column_and_box_filters(view):
    areas = view.filter_areas(AreaFilters(feeder="F02", rates="0,100,2,4"))
    is_expected = (view.areas["feeder"] == "F02") & view.areas["loss_rate_pct"].between(2, 4)
    assert is_expected.any()
    assert areas.index.tolist() == view.areas.index[is_expected].tolist()


def test_filter_areas_skips_ignored_filter(view):
    assert len(view.filter_areas(AreaFilters(feeder="F02"), ignore="feeder")) == AREA_COUNT


@pytest.mark.parametrize("query", [{"office": "East"}, {"plane": "1,2"}, {"rates": "a,b,c,d"}])
def test_filter_areas_matches_nothing_for_absent_column_or_malformed_box(view, query):
    assert view.filter_areas(AreaFilters(**query)).empty


def test_current_forecast_becomes_stale_after_import(driver):
    areas = create_simulation(AREA_COUNT).build_single_period()
    driver.import_file("losses", areas)
    run, _ = driver.run_task(task=LOSS)
    assert not service.get_current_loss_forecast(driver.context, driver.territory).needs_refresh

    driver.import_file("losses", areas.assign(sold_kwh=areas["sold_kwh"] - 1))
    forecast = service.get_current_loss_forecast(driver.context, driver.territory)
    assert forecast.run.id == run.id
    assert forecast.stale_reason is StaleReason.DATA_CHANGED
