"""Serialization of named arrays as npz without pickle, so that a model file cannot run code."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_npz(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_npz(data: bytes) -> dict[str, NDArray[Any]]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))
