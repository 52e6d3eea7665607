"""Parsing of dates and times."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.ingest.times import AmbiguousDateError, parse_times

TIME_FORMATS = (
    "%Y-%m-%d %H:%M",
    "%Y/%m/%d %I:%M %p",
    "%d%b%Y %H:%M",
    "%Y%m%d%H%M",
    "%Y.%m.%d %H:%M:00",
)
NAIVE_DATETIMES = st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1))  # noqa: DTZ001


def parse_to_iso(*texts, date_order="auto"):
    """Parse `texts` as one column, and return an ISO string or "invalid" for each."""
    times, invalid_mask = parse_times(pa.chunked_array([texts]), date_order, "Asia/Shanghai")
    return [
        "invalid" if is_invalid else str(time)
        for time, is_invalid in zip(times, invalid_mask, strict=True)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-09-06 08:00", "2024-09-06T08:00:00"),
        ("2024-09-06T08:00:30", "2024-09-06T08:00:30"),
        ("2024/9/6 8:00", "2024-09-06T08:00:00"),
        ("２０２４年９月６日", "2024-09-06T00:00:00"),
        ("2024年9月6日 8时15分", "2024-09-06T08:15:00"),
        ("2024/9/6 下午 01:30:00", "2024-09-06T13:30:00"),
        ("20120101", "2012-01-01T00:00:00"),
        ("201201010015", "2012-01-01T00:15:00"),
        ("01MAY2022", "2022-05-01T00:00:00"),
        ("6-Sep-24 12:15 AM", "2024-09-06T00:15:00"),
        ("Sep 6, 2024", "2024-09-06T00:00:00"),
        ("2024-09-06 24:00", "2024-09-07T00:00:00"),
        ("2024-09-06T00:00:00Z", "2024-09-06T08:00:00"),
        ("2024-09-06 10:00:00+10:00", "2024-09-06T08:00:00"),
        ("2024年9月", "2024-09-01T00:00:00"),
        ("202409", "2024-09-01T00:00:00"),
        ("45541.25", "2024-09-06T06:00:00"),
        ("13/01/2024", "2024-01-13T00:00:00"),
        ("", "NaT"),
        ("2024-02-30", "invalid"),
        ("2024-09-06 25:00", "invalid"),
        ("0024-09-06", "invalid"),
        ("soon", "invalid"),
    ],
)
def test_parse_times_handles_common_formats(text, expected):
    assert parse_to_iso(text) == [expected]


def test_parse_times_infers_date_order_from_entire_column():
    assert parse_to_iso("01/02/2024", "01/13/2024")[0] == "2024-01-02T00:00:00"
    assert parse_to_iso("01/02/2024", "13/02/2024")[0] == "2024-02-01T00:00:00"


def test_parse_times_uses_explicit_date_order():
    assert parse_to_iso("01/02/2024", date_order="dmy") == ["2024-02-01T00:00:00"]


def test_parse_times_raises_for_ambiguous_date_order():
    with pytest.raises(AmbiguousDateError):
        parse_to_iso("01/02/2024", "02/02/2024")


@given(st.lists(st.tuples(NAIVE_DATETIMES, st.sampled_from(TIME_FORMATS)), min_size=1, max_size=5))
def test_parse_times_handles_mixed_formats_in_one_column(rows):
    texts = [time.strftime(time_format) for time, time_format in rows]
    expected = [str(np.datetime64(time, "m").astype("datetime64[s]")) for time, _ in rows]
    assert parse_to_iso(*texts) == expected
