"""An uploaded file, its size limits, and error messages that locate a row or column in it."""

import codecs
import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, cast

from app.core.errors import AppError
from app.i18n import JoinedText, LazyText
from app.ingest.encodings import EncodingDetector

MAX_BYTES = 1_500_000_000
"""The size limit of a file that is read at once, both as uploaded and after decompression."""
MAX_STREAMED_BYTES = 20_000_000_000
"""The size limit of a file that is read in batches. Its rows and cells are not limited."""
MAX_ROWS = 50_000_000
MAX_CELLS = 200_000_000
MAX_WORKBOOK_CELLS = 40_000_000
MAX_COLUMNS = 5_000
MAX_QUOTED_LENGTH = 60
GZIP_SIGNATURE = b"\x1f\x8b"
TEXT_CHECK_BYTES = 1000
DECODE_BLOCK_BYTES = 2**23

type StreamOpener = Callable[[], AbstractContextManager[BinaryIO]]


def remove_nul(text: str) -> str:
    """Remove NUL characters, which are invisible and which PostgreSQL cannot store."""
    return text.replace("\0", "")


@dataclass(frozen=True)
class SourceFile:
    name: str
    content: bytes | StreamOpener
    """An opener returns a new stream on each call, in which it is possible to seek forward."""
    detector: EncodingDetector = field(default_factory=EncodingDetector)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", remove_nul(self.name))

    @classmethod
    def from_path(cls, path: Path) -> SourceFile:
        return cls(path.name, lambda: path.open("rb"))

    def open(self) -> AbstractContextManager[BinaryIO]:
        if isinstance(self.content, bytes):
            return nullcontext(io.BytesIO(self.content))
        return self.content()

    def read_prefix(self, byte_count: int) -> bytes:
        with self.open() as stream:
            return stream.read(byte_count)

    def iter_blocks(self, block_bytes: int) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(partial(stream.read, block_bytes), b"")

    def is_larger_than(self, byte_count: int) -> bool:
        """Check the size without buffering the content, even for a compressed stream."""
        with self.open() as stream:
            stream.seek(byte_count)
            return bool(stream.read(1))

    @property
    def is_text(self) -> bool:
        """Whether the file starts like text, in any encoding."""
        return bool(EncodingDetector().detect(self.read_prefix(TEXT_CHECK_BYTES)))

    @cached_property
    def data(self) -> bytes:
        """The whole content. Raises `AppError` if it exceeds `MAX_BYTES`."""
        if self.is_larger_than(MAX_BYTES):
            raise create_too_large_error(self.name)
        with self.open() as stream:
            return stream.read()

    def decompress(self) -> SourceFile:
        """Return the content of a gzip file, or any other file unchanged."""

        @contextmanager
        def open_gzip() -> Iterator[BinaryIO]:
            # The default mode is that of `stream`, and a request's temporary file is writable.
            with self.open() as stream, gzip.GzipFile(fileobj=stream, mode="rb") as decompressed:
                yield cast(BinaryIO, decompressed)

        is_gzip = self.read_prefix(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE
        return replace(self, content=open_gzip) if is_gzip else self

    def read_head(self, byte_count: int) -> str:
        """Decode the first `byte_count` bytes, replacing invalid sequences."""
        text = self.data[:byte_count].decode(self._detect_encoding(self.data), "replace")
        return remove_nul(text).removeprefix("\ufeff")

    def read_utf8(self) -> bytes:
        """Return the whole text in UTF-8, without NUL characters."""
        if self.is_larger_than(MAX_BYTES):
            raise create_too_large_error(self.name)
        text = io.BytesIO()
        text.writelines(self.iter_utf8(DECODE_BLOCK_BYTES))
        return text.getvalue()

    def iter_utf8(self, block_bytes: int) -> Iterator[bytes]:
        """Yield the text in blocks.

        ASCII blocks pass through in UTF-8, and at the start, where they cannot reveal the encoding.
        """
        decoder = None
        is_ascii_unchanged = True
        for block in self.iter_blocks(block_bytes):
            if is_ascii_unchanged and block.isascii() and b"\0" not in block:
                yield block
                continue
            encoding = self._detect_encoding(block)
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            if text := decoder.decode(block):
                yield remove_nul(text).removeprefix("\ufeff").encode()
            pending_bytes, _ = decoder.getstate()
            is_ascii_unchanged = encoding.startswith("utf-8") and not pending_bytes
        if decoder and (text := decoder.decode(b"", final=True)):
            yield text.encode()

    def _detect_encoding(self, data: bytes) -> str:
        if encoding := self.detector.detect(data):
            return encoding
        raise create_unreadable_error(self.name)


class LocatedText(JoinedText):
    """A `message` with its location, of which `column` is the header."""

    def __init__(self, full_text: LazyText, message: LazyText, column: str | None) -> None:
        super().__init__([full_text])
        self.message = message
        self.column = column


def prefix_location(
    file_name: str, text: LazyText, row: int | None = None, column: str | None = None
) -> LazyText:
    """Prefix `text` with `file_name`, the 1-based `row` number and the `column` header."""
    location: LazyText | str = file_name
    if row is not None:
        location = LazyText("{location}, row {row}", location=location, row=row)
    if column is not None:
        location = LazyText(
            "{location}, column “{column}”", location=location, column=truncate_text(column)
        )
    return LocatedText(LazyText("{location}: {text}", location=location, text=text), text, column)


def truncate_text(value: object) -> str:
    """Format `value` as one line of at most `MAX_QUOTED_LENGTH` characters, for a message."""
    text = " ".join(str(value).split())
    return text if len(text) <= MAX_QUOTED_LENGTH else text[: MAX_QUOTED_LENGTH - 1] + "…"


def create_unreadable_error(file_name: str) -> AppError:
    text = LazyText(
        "This is not a table that can be read. Save it again as CSV (UTF-8) or XLSX. "
        "If it is text in another country's code page, give its encoding (--encoding)."
    )
    return AppError("unreadable", prefix_location(file_name, text))


def create_too_large_error(file_name: str) -> AppError:
    text = LazyText(
        "The file is over a limit: {megabytes:,} MB, {rows:,} rows, {columns:,} columns or "
        "{cells:,} cells ({workbook:,} in a workbook). A text file of load, peaks, wind or "
        "weather may have {gigabytes:,} GB. "
        "Split it, as into one file a storm or a year.",
        megabytes=MAX_BYTES // 1_000_000,
        gigabytes=MAX_STREAMED_BYTES // 1_000_000_000,
        rows=MAX_ROWS,
        columns=MAX_COLUMNS,
        cells=MAX_CELLS,
        workbook=MAX_WORKBOOK_CELLS,
    )
    return AppError("too_large", prefix_location(file_name, text))
