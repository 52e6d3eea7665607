"""The Parquet form of partitions."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from app.db import blobs


def test_categorical_is_read_as_text_with_statistics_by_row_group(monkeypatch):
    monkeypatch.setattr(blobs, "ROW_GROUP_SIZE", 2)
    frame = pd.DataFrame(
        {
            "series_id": ["a", "b", "c", "c"],
            "time": pd.date_range("2024-09-06", periods=4, tz="Asia/Shanghai", unit="ms"),
            "count": pd.array([1, None, 3, 4], "Int64"),
        }
    )
    content = blobs.to_parquet(frame.astype({"series_id": "category"}))
    pd.testing.assert_frame_equal(blobs.from_parquet(content), frame)
    assert blobs.read_table(content).schema == blobs.read_table(blobs.to_parquet(frame)).schema
    statistics = pq.read_metadata(pa.BufferReader(content)).row_group(0).column(0).statistics
    assert (statistics.min, statistics.max) == ("a", "b")
