"""The database's copy of a received file, from which any worker can import it."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.db import feed_files
from app.db.feed_tables import FeedFile
from app.db.spool import Spool, compress_blocks, open_decompressed, open_spool
from app.ingest.source import SourceFile
from app.services.context import AppContext


@dataclass(frozen=True)
class Content:
    compressed_blocks: Spool
    digest: str
    size_bytes: int


@contextmanager
def spool_content(context: AppContext, blocks: Iterable[bytes]) -> Iterator[Content]:
    """Read `blocks` into temporary storage, so that a slow source holds no transaction open."""
    digest = hashlib.sha256()
    size_bytes = 0

    def measure_blocks() -> Iterator[bytes]:
        nonlocal size_bytes
        for block in blocks:
            digest.update(block)
            size_bytes += len(block)
            yield block

    with open_spool(context.settings.home) as spool:
        spool.extend(compress_blocks(measure_blocks()))
        yield Content(spool, digest.hexdigest(), size_bytes)


def replace_content(context: AppContext, file: FeedFile, blocks: Iterable[bytes]) -> None:
    with spool_content(context, blocks) as content, context.db.begin_transaction() as session:
        if feed_files.update_file(
            session, file, digest=content.digest, size_bytes=content.size_bytes
        ):
            feed_files.replace_blocks(session, file, content.compressed_blocks)
            file.digest = content.digest


def open_content(context: AppContext, file: FeedFile) -> SourceFile:
    return SourceFile(
        file.name, lambda: open_decompressed(feed_files.iter_blocks(context.db, file))
    )
