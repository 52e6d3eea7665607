"""Finds the files of a directory that are new or changed, and are no longer being written.

It polls, because a network share sends no change notifications.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from app.core.clock import get_current_time

SETTLE_TIME = timedelta(seconds=2.5)
"""How long the size and timestamps of a file must be unchanged before it is read."""
UNTERMINATED_SETTLE_TIME = timedelta(seconds=10)
"""The same for a text file without a final line break."""
TRUNCATED_SETTLE_TIME = timedelta(minutes=1)
"""The same for a file that is empty, or whose last line has fewer fields than the previous one."""
OPEN_SETTLE_TIME = timedelta(minutes=10)
"""The same for a file that a process on this host has open for writing."""
FULL_SCAN_DUTY_CYCLE = 0.005
"""The fraction of the time that is spent on checking every file, however many there are."""
MAX_FULL_SCAN_INTERVAL = timedelta(minutes=15)
MTIME_RESOLUTION = timedelta(seconds=2)
RECENT_FILE_COUNT = 100
TAIL_BYTES = 2**16
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
IGNORED_PREFIXES = (".", "~")
IGNORED_SUFFIXES = (
    *(".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".temp", ".bak", "~"),
    *(".swp", ".lock", ".lck", ".md5", ".sha256", ".ok", ".done", "thumbs.db", "desktop.ini"),
)

type SignatureLookup = Callable[[Collection[str]], Mapping[str, str]]
"""Returns the signature with which each of the file names was last received, if it ever was."""


@dataclass(frozen=True)
class Candidate:
    path: Path
    signature: str
    modified_ns: int
    observed_at: datetime
    """When this signature was first seen. The file's own timestamps are from another clock."""


def compute_signature(status: os.stat_result) -> str:
    """Include the change time, which reveals an overwrite that preserves the other two values."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class DirectoryScanner:
    """A poll costs one `stat` of the directory and of each recent file while nothing arrives."""

    def __init__(self, directory: Path, pattern: str, find_signatures: SignatureLookup) -> None:
        self._directory = directory
        self._pattern = pattern.casefold()
        self._find_signatures = find_signatures
        self._names: set[str] = set()
        self._signatures: dict[str, str] = {}
        self._candidates: dict[str, Candidate] = {}
        self._recent_names: deque[str] = deque(maxlen=RECENT_FILE_COUNT)
        self._directory_signature = ""
        self._relist_at: datetime | None = None
        self._full_scan_at = get_current_time()
        self.discovered_at: datetime | None = None
        """When a new or changed file was last found."""

    def poll(self) -> None:
        """Look for new and changed files. Raise OSError if the directory cannot be listed."""
        now = get_current_time()
        start_time = time.perf_counter()
        is_full_scan = now >= self._full_scan_at
        directory_signature = compute_signature(self._directory.stat())
        has_changed = directory_signature != self._directory_signature
        names = set(self._recent_names)
        if is_full_scan or has_changed or (self._relist_at and now >= self._relist_at):
            listed_names = set(os.listdir(self._directory))  # noqa: PTH208  Paths are 10x slower.
            for name in self._names - listed_names:
                self._signatures.pop(name, None)
            names |= listed_names if is_full_scan else listed_names - self._names
            self._names = listed_names
            # A second change within the resolution of its timestamps leaves the signature as it is.
            self._relist_at = now + MTIME_RESOLUTION if has_changed else None
            self._directory_signature = directory_signature
        statuses = {
            name: status
            for name in filter(self._is_selected, names)
            if (status := self._stat_file(name))
            and compute_signature(status) != self._signatures.get(name)
        }
        scan_seconds = time.perf_counter() - start_time
        try:
            self._add_candidates(statuses, now)
        except BaseException:
            self._full_scan_at = now
            raise
        if is_full_scan:
            interval = timedelta(seconds=scan_seconds / FULL_SCAN_DUTY_CYCLE)
            self._full_scan_at = now + min(interval, MAX_FULL_SCAN_INTERVAL)

    def _is_selected(self, name: str) -> bool:
        name = name.casefold()
        is_ignored = name.startswith(IGNORED_PREFIXES) or name.endswith(IGNORED_SUFFIXES)
        return not is_ignored and fnmatchcase(name, self._pattern)

    def _stat_file(self, name: str) -> os.stat_result | None:
        """Return None unless `name` is a regular file. A link could expose any file of the host."""
        with suppress(FileNotFoundError):
            status = os.lstat(f"{self._directory}{os.sep}{name}")
            return status if stat.S_ISREG(status.st_mode) else None
        return None

    def _add_candidates(self, statuses: Mapping[str, os.stat_result], now: datetime) -> None:
        received_signatures = self._find_signatures(statuses) if statuses else {}
        for name, status in sorted(statuses.items(), key=lambda item: item[1].st_mtime_ns):
            signature = compute_signature(status)
            self._signatures[name] = signature
            if name in self._recent_names:
                self._recent_names.remove(name)
            self._recent_names.append(name)
            if signature != received_signatures.get(name):
                path = self._directory / name
                self._candidates[name] = Candidate(path, signature, status.st_mtime_ns, now)
                self.discovered_at = now

    def iter_complete_files(self) -> Iterator[Candidate]:
        """Yield the candidates that are no longer being written, by modification time and name."""
        now = get_current_time()
        list_open_paths = cache(_list_paths_open_for_writing)
        settled = [
            (candidate.modified_ns, name, candidate)
            for name, candidate in self._candidates.items()
            if now - candidate.observed_at >= SETTLE_TIME
        ]
        for _, name, candidate in sorted(settled):
            status = self._stat_file(name)
            if status is None:
                self._signatures.pop(name, None)
                self.remove_candidate(candidate)
            elif compute_signature(status) != candidate.signature:
                self._add_candidates({name: status}, now)
            elif str(candidate.path.resolve()) in list_open_paths():
                if now - candidate.observed_at >= OPEN_SETTLE_TIME:
                    yield candidate
            elif now - candidate.observed_at >= _select_settle_time(candidate.path, status.st_size):
                yield candidate

    def remove_candidate(self, candidate: Candidate) -> None:
        del self._candidates[candidate.path.name]


def _select_settle_time(path: Path, size_bytes: int) -> timedelta:
    if size_bytes == 0:
        return TRUNCATED_SETTLE_TIME
    try:
        with path.open("rb") as stream:
            stream.seek(max(size_bytes - TAIL_BYTES, 0))
            tail = stream.read(TAIL_BYTES)
    except OSError:  # Windows denies access to a file that is being copied.
        return TRUNCATED_SETTLE_TIME
    if path.suffix.lower() not in TEXT_SUFFIXES or tail.rstrip(b"\0").endswith((b"\n", b"\r")):
        return SETTLE_TIME
    lines = tail.splitlines()
    field_counts = [sum(map(line.count, (b",", b";", b"\t"))) for line in lines[-2:]]
    is_truncated = len(lines) < 2 or field_counts[1] < field_counts[0]
    return TRUNCATED_SETTLE_TIME if is_truncated else UNTERMINATED_SETTLE_TIME


def _list_paths_open_for_writing() -> set[str]:
    """Read Linux's /proc, which shows an unprivileged user only that user's own processes."""
    paths = set()
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if link.lstat().st_mode & stat.S_IWUSR:
                paths.add(str(link.readlink()))
    return paths
