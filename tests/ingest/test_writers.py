"""Serialization to CSV, XLSX and GeoJSON."""

import io
import json
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from app.core.errors import AppError
from app.ingest.writers import to_csv, to_geojson, to_xlsx
from tests.ingest.helpers import parse_storm_file

NAMES = st.text("ab=+-@'\",\n<>风0", min_size=1).map(str.strip).filter(bool)
ELEVATIONS = st.floats(-400, 8000)


@given(st.lists(st.tuples(NAMES, ELEVATIONS), min_size=1), st.sampled_from([to_csv, to_xlsx]))
def test_export_round_trips(rows, serialize):
    expected = pd.DataFrame(rows, columns=["name", "elevation_m"])
    if serialize is to_xlsx:  # The importer strips the apostrophe of CSV escaping from XLSX too.
        expected["name"] = expected["name"].str.replace("'", "x")
    actual = parse_storm_file(serialize(expected))
    assert actual["name"].tolist() == expected["name"].tolist()
    np.testing.assert_allclose(
        actual["elevation_m"], expected["elevation_m"], rtol=1e-14, atol=1e-300
    )


def test_export_escapes_formulas_but_not_negative_numbers():
    frame = pd.DataFrame({"name": ["=1+1", "{=2}", "-5"], "@x": [-1.5, np.nan, 3]})
    lines = to_csv(frame).decode("utf-8-sig").splitlines()
    assert lines == ["name,'@x", '"\'=1+1",-1.5', '"{=2}",', '"-5",3']
    sheet_xml = zipfile.ZipFile(io.BytesIO(to_xlsx(frame))).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet_xml


def test_to_xlsx_keeps_types_and_text():
    time = datetime.fromisoformat("2026-09-06 09:15")
    expected = {
        "text": [" <r>&</r> ", "_x0041_", "a\x01\r\nb", ""],
        "number": [1.5, "", -3, "inf"],
        "is_set": [True, False, True, False],
        "time": [time, "", time, time],
        "category": ["a", "b", "", "a"],
    }
    frame = pd.DataFrame(expected, index=list("wxyz")).assign(
        number=[1.5, np.nan, -3, np.inf],
        time=pd.to_datetime([time, None, time, time]),
        category=pd.Categorical(["a", "b", None, "a"]),
    )
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(to_xlsx(frame)))
    columns = zip(*workbook.get_sheet_by_index(0, load_merged_cells=False).to_python(), strict=True)
    assert {name: values for name, *values in columns} == expected


def test_to_geojson_writes_longitude_first_and_nan_as_null():
    frame = pd.DataFrame({"name": ['a"\n'], "lon": [110.5], "lat": [20.25], "share": [np.nan]})
    feature = pd.read_json(io.BytesIO(to_geojson(frame)))["features"][0]
    assert feature["geometry"]["coordinates"] == [110.5, 20.25]
    assert feature["properties"] == {"name": 'a"\n', "share": None}


def test_geojson_export_of_farm_without_coordinates_has_null_geometry(driver):
    driver.import_file("farms", "series_id,capacity_mw,lon,lat\nA,48,110.5,20.5\nB,30,,\n")
    features = json.loads(to_geojson(driver.export_stored("farms")))["features"]
    assert [feature["geometry"] for feature in features] == [
        {"type": "Point", "coordinates": [110.5, 20.5]},
        None,
    ]


def test_to_geojson_falls_back_from_outline_to_point_to_null():
    frame = pd.DataFrame(
        {
            "name": ["outline", "point", "neither"],
            "geometry": ["POLYGON ((0 0, 1 0, 1 1, 0 0))", None, None],
            "lon": [0.5, 2, 3],
            "lat": [0.5, 2, None],
        }
    )
    outline, point, neither = json.loads(to_geojson(frame))["features"]
    assert outline["geometry"]["type"] == "Polygon"
    assert point["geometry"]["coordinates"] == [2, 2]
    assert neither["geometry"] is None


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_to_xlsx_rejects_value_over_cell_limit(dtype):
    longest_value = "x" * 32_767
    content = to_xlsx(pd.DataFrame({"geometry": [longest_value, None]}, dtype=dtype))
    assert pd.read_excel(io.BytesIO(content), engine="calamine").iat[0, 0] == longest_value
    with pytest.raises(AppError, match="“geometry” has a value of over 32,767 characters"):
        to_xlsx(pd.DataFrame({"geometry": [longest_value + "x", None]}, dtype=dtype))
