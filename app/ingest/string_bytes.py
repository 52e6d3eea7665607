"""Quick tests on the bytes of Arrow string columns, which rule out slower string kernels."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

LAST_SPACE_BYTE = ord(" ")


def _get_buffers(chunk: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    """Return the offsets of `chunk`, and the bytes. Those of non-ASCII characters are negative."""
    _, offsets, data = chunk.buffers()
    return (
        np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset),
        np.frombuffer(data or b"", np.int8),
    )


def _list_filled_buffers(
    column: pa.ChunkedArray,
) -> list[tuple[NDArray[np.int32], NDArray[np.int8]]]:
    buffers = (_get_buffers(chunk) for chunk in column.cast(pa.string()).chunks if len(chunk))
    return [(offsets, data[: offsets[-1]]) for offsets, data in buffers if offsets[-1] > offsets[0]]


def may_have_letters(column: pa.ChunkedArray) -> bool:
    """Return False if the values have only digits, spaces and the punctuation of numbers."""
    return any(
        data[offsets[0] :].view(np.uint8).max() >= ord("A")
        for offsets, data in _list_filled_buffers(column)
    )


def may_need_trimming(column: pa.ChunkedArray) -> bool:
    """Return False if no value starts or ends with whitespace or a non-ASCII character."""
    for offsets, data in _list_filled_buffers(column):
        if data[offsets[0] :].min() <= LAST_SPACE_BYTE:
            first_bytes = data.take(offsets[:-1], mode="clip")
            last_bytes = data.take(offsets[1:] - 1, mode="clip")
            if min(first_bytes.min(), last_bytes.min()) <= LAST_SPACE_BYTE:
                return True
    return False
