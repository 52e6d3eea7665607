import numpy as np
import pandas as pd
import pytest

from app.db import imports
from app.tasks.storms.areas import group_segments
from app.tasks.storms.network import build_network, read_supply_points
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import Simulation

HEADER = "台区编号,经度,纬度,用户数,供电所,馈线,变电站\n"
TRANSFORMERS = HEADER + (
    "001,110.1011,20.3011,60,东所,F1,甲站\n"
    "002,110.1012,20.3012,30,东所,F2,甲站\n"
    "003,110.1013,20.3013,10,东所,F1,甲站\n"
    "004,110.1300,20.3011,50,西所,F2,甲站\n"
)


def read_network(driver):
    return StormRepository(driver.snapshot).network


def sum_customers(driver, level):
    segments = read_network(driver).segments
    areas = group_segments(segments, level)
    return dict(zip(areas.names, areas.sum(segments["customers"]), strict=True))


def test_meters_import_divides_cell_by_feeder(driver):
    driver.import_file("meters", TRANSFORMERS)
    network = read_network(driver)
    assert network.segments[["cell_row", "feeder", "customers"]].to_numpy().tolist() == [
        [0, "F1", 70],
        [0, "F2", 30],
        [1, "F2", 50],
    ]
    assert network.transformers["segment_row"].tolist() == [0, 1, 0, 2]
    assert driver.export_stored("cells")["feeder"].tolist() == ["F1", "F2"]
    assert sum_customers(driver, "office") == {"东所": 100, "西所": 50}


def test_meters_export_imports_to_same_segments(driver):
    driver.import_file("meters", TRANSFORMERS)
    expected = read_network(driver).segments
    exported = driver.export_stored("meters")
    assert exported["transformer_id"].tolist() == ["001", "002", "003", "004"]
    assert exported["feeder"].tolist() == ["F1", "F2", "F1", "F2"]
    driver.import_file("meters", exported, yes=True)
    pd.testing.assert_frame_equal(read_network(driver).segments, expected)


def test_later_cells_file_scales_segments_and_renames_main_feeder(driver):
    driver.import_file("meters", TRANSFORMERS)
    cells = driver.export_stored("cells")
    driver.import_file("cells", cells.assign(customers=[200, 50], feeder=["F9", "F2"]))
    assert sum_customers(driver, "feeder") == {"F9": 140, "F2": 110}


def test_second_meters_import_replaces_its_cells_until_undone(driver):
    driver.import_file("meters", TRANSFORMERS)
    content = HEADER + "001,110.1011,20.3011,80,东所,F3,甲站\n"
    record = driver.import_file("meters", content, yes=True)
    assert sum_customers(driver, "feeder") == {"F3": 80, "F2": 50}
    assert sorted(read_network(driver).transformers["transformer_id"]) == ["001", "004"]
    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert sum_customers(driver, "feeder") == {"F1": 70, "F2": 80}


def test_moved_transformer_is_counted_once(driver):
    driver.import_file("meters", TRANSFORMERS)
    driver.import_file("meters", HEADER + "002,110.2,20.3,35,东所,F2,甲站\n", yes=True)
    assert sum_customers(driver, "feeder") == {"F1": 70, "F2": 85}
    assert driver.export_stored("cells")["transformers"].sum() == 4


def test_transformer_with_meters_in_two_cells_has_all_its_customers(driver):
    meters = "户号,台区,经度,纬度,馈线\n1,T,110.1011,20.3,F\n2,T,110.13,20.3,F\n3,T,110.13,20.3,F\n"
    driver.import_file("meters", meters)
    network = read_network(driver)
    assert network.segments["customers"].tolist() == [1, 2]
    assert network.transformers[["customers", "segment_row"]].to_numpy().tolist() == [[3, 1]]


def test_names_are_qualified_only_where_ambiguous(driver):
    cells = (
        "cell_id,lon,lat,customers,county,office,feeder,substation\n"
        "1,110.10,20.3,1,A,Town,F1,North\n"
        "2,110.11,20.3,2,A,Town,F1,South\n"
        "3,110.12,20.3,4,A,Port,Border,North\n"
        "4,110.13,20.3,8,B,Town,Border,North\n"
        "5,110.14,20.3,16,A,Port,Main,East\n"
        "6,110.14,21.3,32,C,,Main,East\n"
        "7,110.15,20.3,64,A,Port,F2,\n"
        "8,110.16,20.3,128,B,Town,F2,\n"
    )
    driver.import_file("cells", cells)
    assert sum_customers(driver, "office") == {"A Town": 3, "Port": 84, "B Town": 136, "": 32}
    assert sum_customers(driver, "feeder") == {
        "North F1": 1,
        "South F1": 2,
        "Border": 12,
        "A Main": 16,
        "C Main": 32,
        "A F2": 64,
        "B F2": 128,
    }


def test_custom_features_of_first_release_are_read_as_labels(driver):
    cells = pd.DataFrame(
        {"cell_id": ["a", "b"], "lon": 110.1, "lat": 20.3, "customers": 5.0, "供电所": "东所"}
    ).assign(feeder=[101.0, np.nan])
    segments = build_network(cells, read_supply_points(driver.snapshot)).segments
    assert segments["office"].tolist() == ["东所", "东所"]
    assert segments["feeder"].fillna("").tolist() == ["101", ""]


def test_simulated_segments_add_up_to_cells_and_feeders(driver):
    transformers = Simulation(300).generate_transformers()
    driver.import_file("meters", transformers)
    cells = StormRepository(driver.snapshot).cells
    segments = read_network(driver).segments
    assert len(segments) > len(cells)
    assert segments.groupby("cell_row")["customers"].sum().tolist() == cells["customers"].tolist()
    expected = transformers.groupby("feeder")["customers"].sum().to_dict()
    assert sum_customers(driver, "feeder") == pytest.approx(expected)


def test_simulation_network_only_adds_columns():
    cells = Simulation(300).cells
    network_cells = Simulation(300, has_network=True).cells
    pd.testing.assert_frame_equal(network_cells[cells.columns], cells)
    assert set(network_cells) - set(cells) == {"county", "office", "feeder", "substation"}
