"""The inspection list: the latest period, the wording of findings, and filters and sorting."""

import io
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from app.tasks.line_loss import service
from app.tasks.line_loss.classification import (
    FINDING_LABELS,
    STATUS_LABELS,
    Thresholds,
    localize_areas,
    rank_areas,
)
from app.tasks.line_loss.dataset import LossData
from app.tasks.line_loss.pages import area_list
from app.tasks.line_loss.schemas import AreaFilters, AreaOrder
from app.tasks.line_loss.task import LOSS
from app.ui.grid import get_grid_rows
from tests.support.driver import create_driver
from tests.support.web_client import open_api_client
from tests.tasks.line_loss.helpers import build_monthly_periods


@pytest.fixture(scope="module")
def monthly_driver(tmp_path_factory):
    driver = create_driver(tmp_path_factory.mktemp("home"))
    driver.import_file("losses", build_monthly_periods())
    return driver


@pytest.fixture(scope="module")
def view(monthly_driver):
    run, _ = monthly_driver.run_task(task=LOSS)
    return service.get_view(monthly_driver.context, run.id)


@pytest.fixture
def listed_areas(view):
    return localize_areas(view.areas).set_index("name")


@pytest.mark.parametrize(
    ("name", "rate_pct", "status", "reason"),
    [
        ("high", 45, "High loss", "points above"),
        ("negative", -30, "Negative loss", "points below"),
        ("no supply", np.nan, "Not computable", "The supply is zero"),
    ],
)
def test_abnormal_latest_period_ranks_first_as_new_anomaly(
    listed_areas, name, rate_pct, status, reason
):
    area = listed_areas.loc[name]
    assert area["loss_rate_pct"] == pytest.approx(rate_pct, nan_ok=True)
    assert area["status"] == status
    assert area["finding"] == "new_anomaly"
    assert area["rank"] <= 3
    assert area["period"] == pd.Timestamp("2025-08-01")
    assert reason in area["reason"]


def test_area_without_supply_for_two_periods_ranks_above_ordinary_areas(listed_areas):
    area = listed_areas.loc["no supply twice"]
    assert area["finding"] == "no_reading"
    assert area["rank"] < listed_areas.loc[listed_areas["finding"] == "ordinary", "rank"].min()


def test_expected_loss_uses_load_of_latest_period(view, listed_areas):
    row = view.areas.index[view.areas["name"] == "load growth"][0]
    history = view.compute_history(row)["expected_pct"]
    assert history.iloc[-1] != pytest.approx(history.iloc[0], rel=0.05)
    expected_pct = listed_areas.loc["load growth", "expected_loss_pct"]
    assert expected_pct == pytest.approx(history.iloc[-1], abs=1e-3)
    assert view.loaded_run.explain([row]).total[0] == pytest.approx(expected_pct, abs=1e-3)


def test_released_run_options_rebuild_median_features(monthly_driver):
    dataset = LossData(monthly_driver.snapshot).build_input(LOSS.read_options({})).dataset
    power_kw = dataset.features["supplied_power_kw"][dataset.rows["name"] == "load growth"]
    first_period = build_monthly_periods().groupby("name").first()
    assert power_kw.item() == pytest.approx(first_period.loc["load growth", "supplied_power_kw"])


@pytest.mark.parametrize(
    ("rate_pct", "expected_pct", "finding", "reason"),
    [
        (9.6, 3.6, "inconclusive", "+6.0 points"),
        (10.4, 3.6, "inconclusive", "+6.8 points"),
        (0.5, 3.6, "inconclusive", "-3.1 points"),
        (4.2, 3.6, "ordinary", "Near what is expected"),
        (11, 9.5, "expected", "explain the loss"),
    ],
)
def test_reason_of_unflagged_area_agrees_with_its_rates(
    view, rate_pct, expected_pct, finding, reason
):
    table = view.loaded_run.table[:1].assign(
        loss_rate_pct=rate_pct, expected_loss_pct=expected_pct, flagged=0, new_anomaly=False
    )
    area = localize_areas(rank_areas(table, Thresholds())).iloc[0]
    assert area["finding"] == finding
    assert reason in area["reason"]


def sample_filters(rng, areas):
    """Return filters with up to two random values, of which some combinations match no area."""
    choices = {
        "office": areas["office"].unique(),
        "feeder": areas["feeder"].unique(),
        "cluster": areas["cluster"].astype(str).unique(),
        "status": list(STATUS_LABELS),
        "finding": list(FINDING_LABELS),
        "plane": ["0,9,-9,9", "-9,0,0,9"],
        "rates": ["0,100,2,50", "0,2,-50,2"],
    }
    names = rng.choice(list(choices), rng.integers(3), replace=False)
    return AreaFilters(**{str(name): str(rng.choice(choices[name])) for name in names})


@pytest.mark.slow
def test_list_headline_export_and_api_agree_under_any_filter_and_sort(monthly_driver, view):
    rng = np.random.default_rng(0)
    columns = area_list.list_grid_columns(view)
    sort_keys = get_args(AreaOrder.model_fields["sort"].annotation)
    assert {column.name for column in columns} <= set(sort_keys)
    with open_api_client(monthly_driver) as client:
        for _ in range(60):
            filters = sample_filters(rng, view.areas)
            order = AreaOrder(sort=rng.choice(sort_keys), order=rng.choice(["asc", "desc"]))
            areas = view.filter_areas(filters)
            sort_model = [{"colId": order.sort, "sort": order.order}]
            request = {"startRow": 0, "endRow": len(areas), "sortModel": sort_model}
            rows = get_grid_rows(request, areas, columns, area_list.label_areas)["rowData"]

            url = f"/loss/runs/{view.loaded_run.run.id}/file"
            response = client.get(url, params=filters.to_query() | order.model_dump())
            export = pd.read_csv(io.BytesIO(response.raise_for_status().content))
            export = export.rename(columns={"name": "label"})
            unexported_names = ("rank", "inspection", "finding")
            for column in (item for item in columns if item.name not in unexported_names):
                values = export.get(column.name, pd.Series(np.nan, export.index))
                assert [row[column.name] for row in rows] == list(
                    map(column.formatter or str, values)
                )

            for finding, (count, *_) in area_list.format_finding_statistics(view, areas).items():
                findings = view.areas.loc[[int(row["row"]) for row in rows], "finding"]
                assert int(count) == (findings == finding).sum()
