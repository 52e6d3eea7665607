"""The byte tests never rule out a column that the string kernels would match."""

import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given
from hypothesis import strategies as st

from app.ingest.string_bytes import may_have_letters, may_need_trimming

CHUNKS = st.lists(st.lists(st.text("1 .a\t　计", max_size=3), max_size=4), max_size=3)


@given(CHUNKS, st.integers(0, 3))
def test_byte_tests_have_no_false_negatives(chunks, offset):
    column = pa.chunked_array(chunks, pa.string())[offset:]
    values = column.to_pylist()
    assert may_need_trimming(column) or pc.utf8_trim_whitespace(column).to_pylist() == values
    assert may_have_letters(column) or not any(map(str.isalpha, "".join(values)))


def test_byte_tests_rule_out_times():
    column = pa.chunked_array([["2024-09-06 08:00", "", "2024-09-06 08:15"]])
    assert not may_need_trimming(column)
    assert not may_have_letters(column)
