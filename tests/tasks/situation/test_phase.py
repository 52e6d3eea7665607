from datetime import datetime, timedelta

import pytest

from app.tasks.situation.phase import CountTotals, Phase, StormProgress, WindPeriod, classify_phase

LANDFALL = datetime.fromisoformat("2024-09-06 22:00")
CUSTOMERS = 100_000


def get_time(hour):
    return LANDFALL + timedelta(hours=hour)


def make_totals(hour, out_now, peak_hour, peak):
    return CountTotals(get_time(hour), out_now, get_time(peak_hour), peak, CUSTOMERS)


WIND = WindPeriod(get_time(-6), get_time(10))


@pytest.mark.parametrize(
    ("totals", "issue_hour", "expected"),
    [
        pytest.param(None, -24, Phase.APPROACHING, id="no counts"),
        pytest.param(None, 0, Phase.UNDER_WAY, id="bulletin during the gale"),
        pytest.param(make_totals(-12, 0, -20, 900), -24, Phase.APPROACHING, id="background"),
        pytest.param(make_totals(-12, 5000, -12, 5000), -24, Phase.UNDER_WAY, id="early outages"),
        pytest.param(make_totals(-2, 50, -2, 50), -24, Phase.UNDER_WAY, id="gale has come"),
        pytest.param(make_totals(2, 100, -2, 40_000), -24, Phase.UNDER_WAY, id="lull"),
        pytest.param(make_totals(12, 60_000, 12, 60_000), -24, Phase.UNDER_WAY, id="still rising"),
        pytest.param(make_totals(24, 50_000, 8, 60_000), -24, Phase.RESTORING, id="falling"),
        pytest.param(make_totals(96, 3000, 8, 60_000), -24, Phase.RESTORING, id="95% restored"),
        pytest.param(make_totals(200, 500, 8, 60_000), -24, Phase.CLOSED, id="99% restored"),
        pytest.param(make_totals(-12, 0, -20, 90), 24, Phase.RESTORING, id="count predates wind"),
    ],
)
def test_classify_phase_with_track(totals, issue_hour, expected):
    progress = StormProgress(totals, WIND, get_time(issue_hour), has_bulletin=True)
    assert classify_phase(progress) == expected


@pytest.mark.parametrize(
    ("progress", "expected"),
    [
        (StormProgress(make_totals(0, 90, 0, 90)), Phase.UNDER_WAY),
        (StormProgress(make_totals(0, 90, 0, 90), has_bulletin=True), Phase.APPROACHING),
        (StormProgress(make_totals(3, 58_000, 0, 60_000)), Phase.UNDER_WAY),
        (StormProgress(make_totals(30, 20_000, 0, 60_000)), Phase.RESTORING),
        (StormProgress(make_totals(30, 20_000, 0, 60_000), has_feed_ended=True), Phase.CLOSED),
        (StormProgress(make_totals(30, 50_000, 0, 60_000), has_feed_ended=True), Phase.RESTORING),
    ],
)
def test_classify_phase_without_track(progress, expected):
    assert classify_phase(progress) == expected
