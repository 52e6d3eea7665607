"""Wide files, which have one column per time of day or per series."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.helpers import parse_load_file
from tests.support.driver import assert_import_fails

HEADER_STYLES = ("start", "end", "compact", "numbered", "chinese numbered")


def format_interval_header(style, index, step_minutes):
    start_hour, start_minute = divmod(index * step_minutes, 60)
    end_hour, end_minute = divmod((index + 1) * step_minutes, 60)
    return {
        "start": f"{start_hour}:{start_minute:02}",
        "end": f"{end_hour:02}:{end_minute:02}",
        "compact": f"T{start_hour:02}{start_minute:02}",
        "numbered": f"P{index + 1}",
        "chinese numbered": f"{index + 1}点",
    }[style]


def build_wide_csv(bus_count):
    names = [
        f"Substation {number:05} main transformer low-voltage busbar" for number in range(bus_count)
    ]
    return f"time,{','.join(names)}\n2024-09-06 08:00{',1.5' * bus_count}\n"


@given(
    point_count=st.sampled_from([24, 48, 96]),
    style=st.sampled_from(HEADER_STYLES),
    row_order=st.permutations(range(3)),
    blank_index=st.integers(0, 23),
)
def test_time_headers_melt_to_interval_starts(point_count, style, row_order, blank_index):
    step_minutes = 1440 // point_count
    days = pd.date_range("2024-02-28", periods=3, name="日期")
    values = np.arange(3.0 * point_count).reshape(3, point_count)
    values[1, blank_index] = np.nan
    headers = [format_interval_header(style, index, step_minutes) for index in range(point_count)]
    text = pd.DataFrame(values, days, headers).iloc[row_order].assign(日最大=999).to_csv()
    actual = parse_load_file(text).set_index("time")["load_mw"]
    times = pd.date_range(days[0], periods=3 * point_count, freq=f"{step_minutes}min")
    assert actual.to_dict() == pd.Series(values.ravel(), times).dropna().to_dict()


def test_time_headers_continue_past_midnight():
    headers = ",".join(f"{hour % 24}:00" for hour in range(8, 32))
    frame = parse_load_file(f"date,{headers}\n2024-09-06{',1' * 24}")
    assert frame["time"].tolist() == list(pd.date_range("2024-09-06 08:00", periods=24, freq="h"))


def test_thousands_of_long_series_headers_are_parsed():
    assert parse_load_file(build_wide_csv(3000))["series_id"].nunique() == 3000


def test_series_headers_over_column_limit_are_rejected(driver):
    assert assert_import_fails(driver, "load", build_wide_csv(30_000)).code == "too_large"


def test_series_header_may_share_prefix_with_other_quantity():
    text = "time,Factory,Tempe,Volta,Voltage,temp_1\n2024-09-06 08:00,1,2,3,230,25\n"
    assert parse_load_file(text)["series_id"].tolist() == ["Factory", "Tempe", "Volta"]
