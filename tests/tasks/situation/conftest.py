"""A territory whose storm is approaching, and one whose storm is being restored."""

import pytest

from tests.support.driver import create_driver
from tests.tasks.situation import storm_replay


@pytest.fixture(scope="session")
def approaching_template(tmp_path_factory):
    """Return a driver with an outage forecast. Do not modify its data."""
    driver = storm_replay.import_approaching_storm(create_driver(tmp_path_factory.mktemp("home")))
    driver.run_task(storm=storm_replay.STORM)
    return driver


@pytest.fixture(scope="session")
def restoring_template(approaching_template, tmp_path_factory):
    driver = storm_replay.copy_driver(
        approaching_template, tmp_path_factory.mktemp("home") / "copy"
    )
    storm_replay.import_counts(driver, -12, 24)
    storm_replay.forecast_restoration(driver)
    return driver


@pytest.fixture
def restoring_driver(restoring_template, tmp_path):
    """Return a driver with the counts up to a day after landfall, and both forecasts."""
    return storm_replay.copy_driver(restoring_template, tmp_path / "copy")
