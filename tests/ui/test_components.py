"""The components that the task pages share, and the upload dialog's state."""

import pandas as pd
import pytest

from app.core.errors import AppError
from app.dashboard.upload_state import ControlId, UploadState
from app.i18n import LazyText, use_language
from app.ui import charts, explanation_panel, forecast_controls, formatting, tabs, widgets
from app.ui.grid import get_grid_rows
from app.ui.navigation import PageUrl
from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn
from app.ui.time_axis import TimeAxis


@pytest.mark.parametrize(
    ("href", "expected"),
    [("/loss", "list"), ("/loss?view=unknown", "list"), ("/loss?view=clusters", "clusters")],
)
def test_get_selected_tab_defaults_to_first_tab(href, expected):
    assert tabs.get_selected_tab(PageUrl.parse(href), ["list", "clusters"]) == expected


def test_build_link_tabs_keeps_query_and_marks_selected_tab():
    build_href = widgets.make_url_builder("/wind", territory=1, series=None, view="curve")

    tab_bar = tabs.build_link_tabs({"forecast": "Forecast", "curve": "Curve"}, "curve", build_href)

    assert [(link.href, link.className) for link in tab_bar.children] == [
        ("/wind?territory=1&view=forecast", ""),
        ("/wind?territory=1&view=curve", "current"),
    ]


def test_build_run_export_urls_adds_query_to_each_format():
    assert forecast_controls.build_run_export_urls(7, shape="days") == {
        "CSV": "/api/v1/runs/7/file?format=csv&shape=days",
        "XLSX": "/api/v1/runs/7/file?format=xlsx&shape=days",
    }


def test_build_explanation_keeps_header_after_error():
    def raise_error():
        raise AppError("no_model", LazyText("Model deleted"))

    header, warning = explanation_panel.build_explanation(["Header"], raise_error)

    assert header == "Header"
    assert warning.children[1] == "Model deleted"


def test_get_grid_rows_sorts_before_slicing():
    table = pd.DataFrame({"load": [1, 3, 2]}, index=["A", "B", "C"])
    request = {"sortModel": [{"colId": "load", "sort": "desc"}], "startRow": 1, "endRow": 2}

    response = get_grid_rows(request, table, [GridColumn("load", "Load", str)])

    assert response == {"rowData": [{"load": "2", "row": "C"}], "rowCount": 3}


def test_get_grid_rows_adds_severity_of_each_cell():
    table = pd.DataFrame({"load": [99, 8]})
    column = GridColumn(
        "load", "Load", str, 1, lambda row: SeverityLevel.MAJOR if row["load"] > 90 else None
    )

    response = get_grid_rows({"sortModel": [], "startRow": 0, "endRow": 2}, table, [column])

    assert [row["load:severity"] for row in response["rowData"]] == ["major", ""]


@pytest.mark.parametrize(
    ("count", "english", "chinese"),
    [
        (3_123_456, "3.12 M customers", "312 万户"),
        (999_999, "1 M customers", "100 万户"),
        (84_213, "84,200 customers", "8.42 万户"),
        (9_994, "9,990 customers", "9,990 户"),
        (123_456_789, "123 M customers", "1.23 亿户"),
        (1.2, "1 customer", "1 户"),
        (float("nan"), "–", "–"),
    ],
)
def test_format_customers_uses_magnitudes_of_language(count, english, chinese):
    assert formatting.format_customers(count) == english
    with use_language("zh"):
        assert formatting.format_customers(count) == chinese


@pytest.mark.parametrize(
    ("day", "expected_range", "line_count"),
    [(2, (pd.Timestamp("2026-07-03"), pd.Timestamp("2026-07-04")), 0), (4, None, 1), (9, None, 0)],
)
def test_time_axis_shows_now_and_tomorrow_only_within_data(day, expected_range, line_count):
    now = pd.Timestamp(2026, 7, day, 10)
    axis = TimeAxis(pd.Timestamp("2026-07-01"), pd.Timestamp("2026-07-05"), now, "tomorrow")

    layout = axis.apply_to(charts.build_figure([])).layout

    assert layout.xaxis.range == expected_range
    assert [shape.x0 for shape in layout.shapes] == [now] * line_count


def test_upload_state_drops_confirmations_after_column_change():
    upload = UploadState(file_name="storm.csv", answers={"resized": "yes", "unit": "knots"})
    control_id = ControlId(upload_control="column", key="v", initial_value="", column_index=0)

    updated = upload.apply_control_change(control_id, "wind_ms")

    assert updated.columns == {"v": "wind_ms"}
    assert updated.answers == {"unit": "knots"}
