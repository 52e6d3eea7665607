"""Temporary storage, compression and streaming of data that may not fit in memory."""

import io
import threading
from collections.abc import Buffer, Iterable, Iterator
from compression import zstd
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

BLOCK_BYTES = 4 * 2**20
MAX_MEMORY_BYTES = 16 * 2**20
LENGTH_BYTES = 8
COMPRESSION_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    # A table's matches are in the preceding rows, so a tiny hash table loses little, and is faster.
    zstd.CompressionParameter.hash_log: 8,
}


class Spool:
    """An append-only sequence of records, which moves from memory to a file when it grows.

    Data is spooled before it is inserted, because a write transaction blocks SQLite's other
    writers. The file has no name, so the system deletes it even if the process is killed.
    """

    def __init__(self, file: SpooledTemporaryFile[bytes]) -> None:
        self._file = file

    def append(self, record: bytes) -> None:
        self._file.seek(0, io.SEEK_END)
        self._file.write(len(record).to_bytes(LENGTH_BYTES))
        self._file.write(record)

    def extend(self, records: Iterable[bytes]) -> None:
        for record in records:
            self.append(record)

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        while length := self._file.read(LENGTH_BYTES):
            yield self._file.read(int.from_bytes(length))

    def dump(self) -> Iterator[bytes]:
        """Return the serialized records in blocks, for `load`."""
        self._file.seek(0)
        return iter(partial(self._file.read, BLOCK_BYTES), b"")

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()

    def load(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self._file.write(block)


@contextmanager
def open_spool(directory: Path) -> Iterator[Spool]:
    with SpooledTemporaryFile(MAX_MEMORY_BYTES, dir=str(directory)) as file:
        yield Spool(file)


def compress_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Compress each of `blocks` as a Zstandard frame, which avoids a stream's buffering."""
    compressor = zstd.ZstdCompressor(options=COMPRESSION_OPTIONS)
    for block in blocks:
        yield compressor.compress(block, compressor.FLUSH_FRAME)
    yield compressor.flush()  # Without any block, the result is still a valid frame.


@contextmanager
def compress_in_background(blocks: Iterable[bytes], directory: Path) -> Iterator[Future[Spool]]:
    """Yield a future of the compressed `blocks`. Leaving the context stops the work."""
    stop_event = threading.Event()

    def compress() -> Spool:
        spool.extend(compress_blocks(takewhile(lambda _block: not stop_event.is_set(), blocks)))
        return spool

    with open_spool(directory) as spool, ThreadPoolExecutor(1) as executor:
        try:
            yield executor.submit(compress)
        finally:
            stop_event.set()


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        """`ZstdFile` requires this to seek forward, which it does by reading."""
        return True

    def readinto(self, buffer: Buffer) -> int:
        if byte_count := self._block.readinto(buffer):
            return byte_count
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)


def open_decompressed(blocks: Iterable[bytes]) -> closing[BinaryIO]:
    """Open the output of `compress_blocks` as a stream that can seek only forward."""
    return closing(cast(BinaryIO, zstd.ZstdFile(_BlockReader(blocks))))


def decompress_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    with open_decompressed(blocks) as stream:
        yield from iter(partial(stream.read, BLOCK_BYTES), b"")
