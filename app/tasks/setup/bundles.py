"""Joining loose files that form one data set: a shapefile's parts, or a model run's files."""

import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from app.core.errors import AppError
from app.ingest.grids.files import has_grid_signature, iter_fields
from app.ingest.source import SourceFile
from app.ingest.time_text import DAY_SECONDS

SHAPEFILE_SUFFIXES = (
    *(".shp", ".shx", ".dbf", ".prj", ".cpg"),
    *(".sbn", ".sbx", ".qix", ".qpj", ".qmd", ".shp.xml"),
)
NAME_SEPARATOR = re.compile(r"[._ -]")


def group_parts(sources: Sequence[SourceFile]) -> dict[str, list[SourceFile]]:
    """Return `sources` by a key that only the parts of one data set share."""
    groups = defaultdict(list)
    for source in sources:
        groups[_get_bundle_key(source)].append(source)
    return dict(groups)


def _find_shapefile_stem(file_name: str) -> str | None:
    for suffix in SHAPEFILE_SUFFIXES:
        if file_name.lower().endswith(suffix):
            return file_name[: -len(suffix)]
    return None


def _get_bundle_key(source: SourceFile) -> str:
    if stem := _find_shapefile_stem(source.name):
        return f"shapefile {stem.casefold()}"
    with suppress(AppError):  # A damaged file stays on its own, and spoils no other.
        if has_grid_signature(source) and (key := _find_run_key(source)):
            return key
    return f"file {source.name}"


def _find_run_key(source: SourceFile) -> str | None:
    """Identify a grid's model run. A reanalysis states none, and is identified by its first day."""
    with closing(iter_fields(source)) as fields:
        field = next(fields, None)
    if field is None:
        return None
    if field.step.issue_time is None:
        return f"day {field.step.time // DAY_SECONDS}"
    return f"run {field.step.issue_time}"


@contextmanager
def open_bundle(parts: Sequence[SourceFile], temporary_directory: Path) -> Iterator[SourceFile]:
    """Yield a ZIP archive of `parts`, or the only part if it is complete on its own."""
    stem = _find_shapefile_stem(parts[0].name)
    if len(parts) == 1 and not stem:
        yield parts[0]
        return
    with TemporaryDirectory(dir=temporary_directory) as directory:
        path = Path(directory, "bundle.zip")
        with zipfile.ZipFile(path, "w") as archive:
            for part in parts:
                with (
                    part.open() as stream,
                    archive.open(part.name, "w", force_zip64=True) as member,
                ):
                    shutil.copyfileobj(stream, member)
        yield SourceFile(f"{stem or _find_shared_stem(parts)}.zip", lambda: path.open("rb"))


def _find_shared_stem(parts: Sequence[SourceFile]) -> str:
    """Return the whole words with which all names start, or else the stem of the first name."""
    name = parts[0].name
    for separator in reversed(list(NAME_SEPARATOR.finditer(name, 1))):
        if all(part.name.startswith(name[: separator.end()]) for part in parts):
            return name[: separator.start()]
    return PurePath(name).stem
