from unittest.mock import Mock

from app.tasks.situation.pages import headline, notices
from app.tasks.situation.phase import Phase
from app.tasks.situation.status import list_open_storms, select_default_storm
from tests.tasks.situation.storm_replay import STORM, import_counts, load_repository, select_counts


def get_default_status(driver):
    return select_default_storm(driver.context, load_repository(driver))


def test_closed_storm_stays_the_default_and_is_not_open(restoring_driver):
    assert get_default_status(restoring_driver).phase is Phase.RESTORING
    import_counts(restoring_driver, 30, 480)

    status = get_default_status(restoring_driver)

    assert (status.storm.name, status.phase) == (STORM, Phase.CLOSED)
    assert list_open_storms(status.context, status.repository) == []


def test_failed_forecast_shows_its_reason_beside_the_new_counts(restoring_driver):
    import_counts(restoring_driver, 48, 48)
    status = get_default_status(restoring_driver)
    state = Mock()
    state.scheduler.find_forecast_failure.return_value.message = {"en": "The disk is full."}

    (notice,) = notices.refresh_restoration(state, status)

    assert "The disk is full." in str(notice)
    assert notices.RETRY_BUTTON_ID in str(notice)
    state.scheduler.refresh_forecast.assert_not_called()
    total = select_counts(48, 48)["customers_out_now"].sum()
    assert f"Strong(children='{total:,}'" in str(headline.build_headline(status))
