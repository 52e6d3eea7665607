"""Runs, cycles and sorted ids give the same encoding as hashing each row."""

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.ingest import dictionary_encoding

TEXTS = st.lists(st.sampled_from(["", "a", "b", "ab", "甲"]), min_size=1, max_size=4)


@given(TEXTS, st.integers(1, 9), st.integers(1, 4), TEXTS | st.just([]), st.integers(0, 20))
@example(["", "a", "ab"], 1, 1, ["甲"], 2)
@example(["a", "b"], 1, 1, ["b"], 2)
def test_encode_column_numbers_texts_in_order_of_appearance(
    texts, run_length, cycle_count, tail, offset
):
    values = [text for text in texts for _ in range(run_length)] * cycle_count + tail
    column = pa.chunked_array([values[:offset], values[offset:]], pa.string())
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(dictionary_encoding, "MIN_PATTERN_ROWS", 1)
        distinct, codes = dictionary_encoding.encode_column(column)
    assert distinct.to_pylist() == list(dict.fromkeys(values))
    assert distinct.take(codes).to_pylist() == values
