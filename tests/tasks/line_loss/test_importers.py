import pandas as pd
import pytest

from app.i18n import use_page_wording
from app.ingest.prompts import InputRequiredError
from tests.support.driver import assert_import_fails
from tests.tasks.line_loss.helpers import create_simulation, replace_energies_with_rates


def test_import_prompts_for_unit_of_ambiguous_rates(driver, areas):
    table = replace_energies_with_rates(areas)
    table["loss_rate_pct"] /= 10
    assert isinstance(assert_import_fails(driver, "losses", table), InputRequiredError)
    driver.import_file("losses", table, answers={"rates": "percent"})
    stored_rates = driver.export_stored("losses")["loss_rate_pct"]
    assert stored_rates.tolist() == pytest.approx(table["loss_rate_pct"].tolist())


def test_import_keeps_custom_feature_only_if_requested(driver, areas):
    driver.import_file("losses", areas.assign(Age=1, Other=2), columns={"Age": "feature"})
    stored = driver.export_stored("losses")
    assert "age" in stored
    assert "other" not in stored


def test_missing_column_error_names_labels_on_page_and_keys_elsewhere(driver):
    error = assert_import_fails(driver, "losses", "transformer_id,meter_count\nT1,20\n")
    assert "for loss_rate_pct, or supplied_kwh and sold_kwh." in str(error)
    with use_page_wording():
        assert "for Loss rate, or Energy supplied and Energy sold." in str(error)


def test_import_of_energies_keeps_stored_features(driver):
    areas = create_simulation(30).build_single_period()
    driver.import_file("losses", areas)
    expected = driver.export_stored("losses").assign(sold_kwh=1.0)
    driver.import_file("losses", areas[["transformer_id", "supplied_kwh"]].assign(sold_kwh=1.0))
    pd.testing.assert_frame_equal(driver.export_stored("losses"), expected)


@pytest.mark.parametrize("secondary_columns", [["supplied_kwh"], ["supplied_kwh", "sold_kwh"]])
def test_import_prompts_for_multiplier_and_restores_energies(driver, secondary_columns):
    areas = create_simulation(30).build_single_period()
    table = areas.assign(倍率=[1, 40, 120] * 10)
    table[secondary_columns] = table[secondary_columns].div(table["倍率"], axis=0)

    assert assert_import_fails(driver, "losses", table).code == "multiplier"
    driver.import_file("losses", table, yes=True)

    energies = ["supplied_kwh", "sold_kwh"]
    pd.testing.assert_frame_equal(driver.export_stored("losses")[energies], areas[energies])


def test_import_keeps_energies_if_multiplier_is_ignored(driver):
    areas = create_simulation(30).build_single_period()
    driver.import_file("losses", areas.assign(倍率=40), columns={"倍率": "ignore"})
    assert driver.export_stored("losses")["supplied_kwh"].equals(areas["supplied_kwh"])
