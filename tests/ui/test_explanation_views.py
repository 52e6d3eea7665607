"""The digits and the feature values in contribution bars and waterfalls."""

import pytest

from app.modeling.diagnostics import ShapSample
from app.tasks.load.task import LOAD
from app.tasks.outage.task import OUTAGE
from app.tasks.wind.task import WIND
from app.ui import formatting, shap_views
from app.ui.contribution_bars import NumberFormat, build_contribution_bars


@pytest.mark.parametrize(
    ("task", "feature", "value", "expected"),
    [
        (LOAD, "weekday", 1.0, "Monday"),
        (LOAD, "weekday", 7, "Sunday"),
        (LOAD, "season", 10.0, "October"),
        (LOAD, "holiday", 0.0, "no holiday"),
        (LOAD, "holiday", 7.0, "7-day holiday"),
        (LOAD, "sky", 0.5, "Cloudy"),
        (WIND, "hour", 13.75, "13:45"),
        (OUTAGE, "season", 10, "10"),  # A user-defined column.
    ],
)
def test_format_measurement_decodes_built_in_columns(task, feature, value, expected):
    assert formatting.format_measurement(value, task.find_column(feature)) == expected


@pytest.mark.parametrize(
    ("baseline", "contributions", "expected"),
    [
        (5.2, [30.1, -2.1], ["5%", "+30", "-2", "0", "33%"]),
        (5.2, [-4.5, -0.3], ["5.2%", "-4.5", "-0.3", "0", "0.4%"]),
        (5.2, [0.04, -0.02], ["5.20%", "+0.04", "-0.02", "0", "5.22%"]),
    ],
)
def test_contribution_bars_add_decimals_for_small_values(baseline, contributions, expected):
    table = build_contribution_bars(
        ("Baseline", baseline),
        [("Feature", value) for value in contributions],
        ("Total", baseline + sum(contributions)),
        NumberFormat(0, "%"),
    )
    assert [row.children[-1].children for row in table.children.children] == expected


def test_waterfall_shows_small_steps_with_digits_and_labels():
    sample = ShapSample(
        rows=["Cell"],
        values={"sheltered_wind_ms": [12.0], "poles": [40], "towers": [1]},
        contributions={"sheltered_wind_ms": [-0.0042], "poles": [0.0003], "towers": [1e-8]},
        baseline=[0.01],
    )
    figure = shap_views._build_waterfall(OUTAGE, sample, "0").figure
    assert figure.data[0].text == ("1.000", "-0.420", "+0.030", "0", "0.610")
    assert figure.layout.yaxis.ticktext[1].endswith("from the track 12 m/s")
