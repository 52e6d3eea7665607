"""NUL characters, very long rows and open-ended wind forces."""

import json

import numpy as np
import pytest
import shapely

from app.services import exports
from app.tasks.storms.repository import StormRepository
from tests.ingest.helpers import build_workbook, parse_storm_file
from tests.support.driver import create_driver

NUL_CSV = "sto\0rm,cell_id,gust_ms\n摩羯\0,0\x001,3\x000\n"


@pytest.mark.parametrize(
    "content",
    [
        NUL_CSV.encode(),
        NUL_CSV.encode() + b"\0" * 500,
        NUL_CSV.encode("utf-16"),
        build_workbook({"Sheet": [line.split(",") for line in NUL_CSV.splitlines()]}),
    ],
    ids=["utf-8", "padded", "utf-16", "xlsx"],
)
def test_nul_is_removed_from_headers_and_values(content):
    assert parse_storm_file(content).to_dict("records") == [
        {"storm": "摩羯", "cell_id": "01", "gust_ms": 30}
    ]


def test_nul_does_not_reach_database(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    driver.import_file("cells", "cell_id,lon,lat,customers\n01,110.1,20.3,5\n")
    record = driver.import_file("storm", NUL_CSV, name="a\0.csv")
    driver.import_file("storm", "cell_id,gust_ms\n01,31\n", subject="摩\0羯")
    geometry = json.loads(shapely.to_geojson(shapely.box(110, 20, 111, 21)))
    feature = {"properties": {"na\0me": "A\0"}, "geometry": geometry}
    driver.import_file("boundaries", json.dumps(feature))
    assert record.file_name == "a.csv"
    assert [storm.name for storm in StormRepository(driver.snapshot).storms] == ["摩羯"]
    assert driver.export_stored("cells")["district"].tolist() == ["A"]


def test_boundaries_export_with_long_row_round_trips(driver, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 70_000, endpoint=False)
    polygon = shapely.Polygon(np.column_stack([110 + np.cos(angles), 20 + np.sin(angles)]))
    feature = {"properties": {"name": "A"}, "geometry": json.loads(shapely.to_geojson(polygon))}
    driver.import_file("boundaries", json.dumps(feature))
    file_type = driver.context.get_file_type("boundaries")
    content = exports.export_data(driver.context, driver.territory, file_type, None, "csv")
    assert len(content) > 2_400_000
    destination = create_driver(tmp_path / "destination")
    destination.import_file("boundaries", content)
    assert destination.export_stored("boundaries").equals(driver.export_stored("boundaries"))


def test_force_above_17_is_read_as_next_band():
    frame = parse_storm_file("cell_id,风速\n1,17级\n2,17级以上\n3,17級以上(每秒65公尺)\n")
    assert frame["max_wind_ms"].round(1).tolist() == [58.6, 63.8, 65]
