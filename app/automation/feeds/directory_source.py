"""The source of a feed that watches a directory. It never writes to that directory."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path

from app.automation.feeds.content import Content, replace_content, spool_content
from app.automation.feeds.directory_scanner import (
    SETTLE_TIME,
    Candidate,
    DirectoryScanner,
    compute_signature,
)
from app.automation.feeds.schemas import DirectoryConfig
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.db import feed_files, feeds
from app.db.feed_tables import Feed, FeedFile, FileStatus
from app.db.spool import BLOCK_BYTES
from app.i18n import LazyText
from app.ingest.source import create_too_large_error, prefix_location
from app.services.context import AppContext
from app.services.import_failure import ImportFailure

MAX_FILES_PER_COLLECTION = 50
BURST_GAP = SETTLE_TIME + timedelta(seconds=1)


class _FileChangedError(Exception):
    """The file was changed or deleted while it was read."""


def _to_stored_name(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8, which no database could store."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _create_directory_error(error: OSError) -> AppError:
    text = LazyText("The directory cannot be read: {reason}.", reason=error.strerror)
    return AppError("source_unavailable", text)


def _read_blocks(path: Path, signature: str, max_bytes: int) -> Iterator[bytes]:
    """Raise `_FileChangedError` unless the file has `signature` both before and after the read."""
    name = _to_stored_name(path.name)
    try:
        with path.open("rb") as stream:
            status = os.fstat(stream.fileno())
            if compute_signature(status) != signature:
                raise _FileChangedError
            if status.st_size > max_bytes:
                raise create_too_large_error(name)
            yield from iter(partial(stream.read, BLOCK_BYTES), b"")
        if compute_signature(path.lstat()) != signature:
            raise _FileChangedError
    except FileNotFoundError:
        raise _FileChangedError from None
    except OSError as error:
        text = LazyText("The file cannot be read: {reason}.", reason=error.strerror)
        raise AppError("file_unavailable", prefix_location(name, text)) from error


class DirectorySource:
    def __init__(self, context: AppContext, feed: Feed, config: DirectoryConfig) -> None:
        self._context = context
        self._directory = Path(config.directory)
        self._max_bytes = context.get_file_type(feed.file_type).max_bytes
        self._scanner = DirectoryScanner(
            self._directory, config.pattern, partial(self._find_signatures, feed)
        )

    @property
    def is_receiving(self) -> bool:
        discovered_at = self._scanner.discovered_at
        return discovered_at is not None and get_current_time() - discovered_at < BURST_GAP

    def _find_signatures(self, feed: Feed, names: Collection[str]) -> dict[str, str]:
        names_by_stored_name = {_to_stored_name(name): name for name in names}
        files = feed_files.find_latest_versions(self._context.db, feed, names_by_stored_name)
        return {names_by_stored_name[name]: file.signature for name, file in files.items()}

    def is_due(self, feed: Feed) -> bool:
        try:
            self._scanner.poll()
            return bool(feed.error or any(self._scanner.iter_complete_files()))
        except OSError as error:
            return feed.error != _create_directory_error(error).text.get_translations()

    def collect(self, feed: Feed) -> None:
        try:
            self._scanner.poll()
            complete_files = self._scanner.iter_complete_files()
            candidates = list(islice(complete_files, MAX_FILES_PER_COLLECTION))
        except OSError as error:
            feeds.record_error(self._context.db, feed, _create_directory_error(error))
            return
        feeds.record_error(self._context.db, feed, None)
        for candidate in candidates:
            with suppress(_FileChangedError):  # The scanner finds the change, and waits again.
                self._receive_file(feed, candidate)
                self._scanner.remove_candidate(candidate)

    def _receive_file(self, feed: Feed, candidate: Candidate) -> None:
        db = self._context.db
        name = _to_stored_name(candidate.path.name)
        previous = feed_files.find_latest_versions(db, feed, [name]).get(name)
        if previous and previous.signature == candidate.signature:
            return  # Another worker has received it.
        file = FeedFile(
            territory_id=feed.territory_id,
            feed_id=feed.id,
            name=name,
            signature=candidate.signature,
        )
        with ExitStack() as stack:
            content: Content | None = None
            try:
                blocks = _read_blocks(candidate.path, candidate.signature, self._max_bytes)
                content = stack.enter_context(spool_content(self._context, blocks))
                file.digest = content.digest
                file.size_bytes = content.size_bytes
            except AppError as error:
                file.status = FileStatus.HELD
                file.reason = ImportFailure.from_error(error).to_json()
            with feeds.begin_feed_update(db, feed) as session:
                latest = feed_files.find_latest_versions(db, feed, [name]).get(name)
                if latest and latest.digest == file.digest:
                    feed_files.set_signature(session, latest, candidate.signature)
                else:
                    feed_files.add_file(session, file, content.compressed_blocks if content else ())

    def refresh_content(self, file: FeedFile) -> bool:
        """Read a file of which there is no copy. Return False, since it may still be outdated."""
        if not feed_files.has_content(self._context.db, file):
            blocks = _read_blocks(self._directory / file.name, file.signature, self._max_bytes)
            try:
                replace_content(self._context, file, blocks)
            except _FileChangedError:
                text = LazyText("The file has since been changed or deleted.")
                raise AppError("file_unavailable", prefix_location(file.name, text)) from None
        return False
