"""Imports of unmodified public files, compared with cleaned copies of the same data."""

import pandas as pd
import pytest

from app.cyclone.field import WindFieldSampler
from app.cyclone.track import Track
from tests.support.driver import assert_import_fails, create_driver

pytestmark = pytest.mark.slow


@pytest.fixture
def read_published(public_data):
    return lambda file_name: (public_data / "as-published" / file_name).read_bytes()


@pytest.mark.parametrize(
    ("file_name", "file_type", "reference_pattern", "series_id", "columns"),
    [
        ("Area1_Load.csv", "load", "china-regions/load*", "Area1", ["load_mw"]),
        (
            "Area1_Argument.csv",
            "weather",
            "china-regions/weather*",
            "Area1",
            ["tmax_c", "tmin_c", "rh_pct", "rain_mm"],
        ),
        ("Rathmines 132_11kV FY2023.csv", "load", "ausgrid/load*", "Rathmines", ["load_mw"]),
        (
            "farm03.csv",
            "wind",
            "china-wind/wind*",
            "farm03",
            ["power_kw", "wind_ms", "nwp_wind_ms", "nwp_temp_c"],
        ),
        ("turbine_T1.csv", "wind", "turkey-turbine/wind*", "T1", ["power_kw", "wind_ms"]),
    ],
)
def test_import_series_matches_cleaned_copy(
    driver, read_published, public_data, file_name, file_type, reference_pattern, series_id, columns
):
    answers = {"encoding": "cp1252"} if file_name == "turbine_T1.csv" else {}
    driver.import_file(file_type, read_published(file_name), subject=series_id, answers=answers)
    actual = driver.export_stored(file_type)
    reference = pd.read_csv(next(public_data.glob(reference_pattern)), parse_dates=["time"])
    expected = reference[reference["series_id"].str.contains(series_id)]
    merged = actual.merge(expected, on="time", suffixes=("", "_expected"))
    assert 0.95 * len(actual) > 1000
    assert len(merged) > 0.95 * len(actual)
    for name in columns:
        assert (merged[name] - merged[f"{name}_expected"]).abs().quantile(0.99) < 0.06


@pytest.mark.parametrize("file_name", ["taipower_train_utf8.csv", "taipower_train_big5.csv"])
def test_import_wide_taipower_counts_matches_cleaned_copy(
    driver, read_published, taiwan, file_name
):
    driver.import_file("cells", (taiwan / "cells.csv").read_bytes())
    driver.import_file("storm", read_published(file_name), yes=True)
    expected = pd.read_csv(taiwan / "storms.csv.gz")
    merged = driver.export_stored("storm").merge(
        expected, on=["storm", "cell_id"], suffixes=("", "_expected")
    )
    assert len(merged) == 8 * 7851
    assert (merged["customers_out"] == merged["customers_out_expected"]).all()


@pytest.mark.parametrize(
    ("file_name", "file_type", "missing_columns"),
    [
        ("windy_day.csv", "wind", "power_kw"),
        ("eaglei_MCC.csv", "cells", "lon, lat"),
        ("taipower_poles_penghu_cr_tabs.csv", "cells", "lon, lat"),
    ],
)
def test_import_error_names_missing_columns(
    driver, read_published, file_name, file_type, missing_columns
):
    error = assert_import_fails(driver, file_type, read_published(file_name), subject="A")
    assert error.code == "missing_column"
    assert missing_columns in str(error)


@pytest.mark.parametrize(
    ("file_name", "storm", "fix_count", "max_wind_ms"),
    [("jma_bst_2015_2021.txt", "Soudelor", 59, 59.2), ("aal032023_excerpt.dat", None, 31, 28.3)],
)
def test_import_reads_agency_track(
    driver, read_published, file_name, storm, fix_count, max_wind_ms
):
    driver.import_file("track", read_published(file_name), subject=storm)
    fixes = driver.export_stored("track")
    assert len(fixes) == fix_count
    assert round(fixes["max_wind_ms"].max(), 1) == max_wind_ms


def test_tracks_of_two_agencies_give_similar_wind_fields(tmp_path, read_published, taiwan):
    cells = pd.read_csv(taiwan / "cells.csv")
    mean_peaks = []
    for file_name in ("CH2014BST.txt", "bwp102014.dat"):
        driver = create_driver(tmp_path / file_name)
        driver.import_file("track", read_published(file_name), subject="Matmo")
        track = Track.from_fixes(driver.export_stored("track"))
        sampler = WindFieldSampler(cells["lon"].to_numpy(), cells["lat"].to_numpy())
        mean_peaks.append(sampler.compute_sheltered_peak(track).mean())
    assert mean_peaks[0] == pytest.approx(mean_peaks[1], rel=0.05)
