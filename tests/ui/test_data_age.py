from datetime import UTC, datetime, timedelta

import pytest

from app.core.clock import use_fixed_time
from app.db.tables import Territory
from app.ui.widgets import build_data_age


@pytest.mark.parametrize(
    ("hour", "expected_text", "expected_class"),
    [
        (2, "Data as of 2024-08-14 02:00, 8 hours ago", "warning"),
        (9, "Data as of 2024-08-14 09:00, 1 hour ago", "dimmed"),
        (11, "Data as of 2024-08-14 11:00", "dimmed"),
        (23, "Data is dated 2024-08-14 23:00, which is in the future", "warning"),
    ],
)
def test_build_data_age_never_describes_future_as_past(hour, expected_text, expected_class):
    territory = Territory(timezone="Asia/Shanghai")
    data_time = datetime.fromisoformat(f"2024-08-14 {hour:02}:00")
    with use_fixed_time(datetime(2024, 8, 14, 2, 5, tzinfo=UTC)):
        component = build_data_age(data_time, timedelta(hours=4), territory)
    children = component.children
    assert (children if isinstance(children, str) else children[1]) == expected_text
    assert component.className == expected_class
