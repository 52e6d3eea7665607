"""Bounded reading of a ZIP archive's members. A member's name is never used as a path."""

import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from compression import zstd
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO, cast

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.encodings import EncodingDetector
from app.ingest.source import MAX_BYTES, SourceFile, create_too_large_error, prefix_location

ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
FIRST_NAME_OFFSET = 30
WORKBOOK_MEMBERS = (b"[Content_Types]", b"_rels/", b"docProps/", b"xl/", b"customXml/", b"mimetype")
MAX_MEMBER_COUNT = 5000
ENCRYPTED_FLAG = 0x1
UTF8_NAME_FLAG = 0x800
ARCHIVE_ERRORS = (
    EOFError,
    NotImplementedError,
    OSError,
    UnicodeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


def is_archive(source: SourceFile) -> bool:
    """Return whether `source` is a ZIP file other than a workbook."""
    prefix = source.read_prefix(2 * FIRST_NAME_OFFSET)
    is_workbook = prefix[FIRST_NAME_OFFSET:].startswith(WORKBOOK_MEMBERS)
    return prefix.startswith(ZIP_SIGNATURES) and not is_workbook


@contextmanager
def open_members(source: SourceFile) -> Iterator[list[SourceFile]]:
    """Yield the files in the archive `source`, or `[source]` if it is not an archive.

    A member is named by its path in the archive. Reading a damaged one raises `AppError`.
    """
    if not is_archive(source):
        yield [source]
        return
    with TemporaryFile() as file:  # The index is at the end, and `source` can only seek forward.
        _copy_content(source, file)
        with _reject_damaged_archive(source):
            archive = zipfile.ZipFile(file)
        members = [member for member in archive.infolist() if _is_data_file(member)]
        _validate_members(source, members)

        @contextmanager
        def open_member(member: zipfile.ZipInfo) -> Iterator[BinaryIO]:
            with _reject_damaged_archive(source), archive.open(member) as stream:
                yield cast(BinaryIO, stream)

        code_page = source.detector.code_page
        yield [
            SourceFile(
                _decode_name(member, code_page), partial(open_member, member), source.detector
            )
            for member in members
        ]


@contextmanager
def copy_to_directory(sources: Mapping[str, SourceFile]) -> Iterator[Path]:
    """Yield a temporary directory that holds only `sources`, under the caller's own file names."""
    with TemporaryDirectory(prefix="galegrid-") as directory:
        for file_name, source in sources.items():
            with Path(directory, file_name).open("wb") as file:
                _copy_content(source, file)
        yield Path(directory)


def _copy_content(source: SourceFile, file: BinaryIO) -> None:
    if source.is_larger_than(MAX_BYTES):
        raise create_too_large_error(source.name)
    with source.open() as stream:
        shutil.copyfileobj(stream, file)


@contextmanager
def _reject_damaged_archive(source: SourceFile) -> Iterator[None]:
    try:
        yield
    except ARCHIVE_ERRORS as error:
        text = LazyText("The archive is damaged or incomplete. Download or create it again.")
        raise AppError("unreadable", prefix_location(source.name, text)) from error


def _is_data_file(member: zipfile.ZipInfo) -> bool:
    """Return false for a directory, and for a hidden file such as a macOS resource fork."""
    return not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")


def _validate_members(source: SourceFile, members: list[zipfile.ZipInfo]) -> None:
    """Check the declared sizes, beyond which `zipfile` returns no data."""
    if len(members) > MAX_MEMBER_COUNT or sum(member.file_size for member in members) > MAX_BYTES:
        text = LazyText(
            "The archive is over a limit: {count:,} files, or {megabytes:,} MB when extracted. "
            "Leave out the files or the regions that are not needed.",
            count=MAX_MEMBER_COUNT,
            megabytes=MAX_BYTES // 1_000_000,
        )
        raise AppError("too_large", prefix_location(source.name, text))
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        text = LazyText("The archive has a password. Create it again without one.")
        raise AppError("unreadable", prefix_location(source.name, text))


def _decode_name(member: zipfile.ZipInfo, code_page: str) -> str:
    """Return the member's path. `zipfile` decodes one without the UTF-8 flag as code page 437."""
    if member.flag_bits & UTF8_NAME_FLAG or member.filename.isascii():
        return member.filename
    name = member.filename.encode("cp437", "replace")
    return name.decode(EncodingDetector(code_page).detect(name) or code_page, "replace")
