"""Reads raster tiles from an MBTiles file, which is an SQLite database."""

import html
import io
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from app.core.errors import AppError
from app.i18n import LazyText

IMAGE_FORMATS = ("PNG", "JPEG", "WEBP")
GZIP_SIGNATURE = b"\x1f\x8b"
"""Only vector tiles are compressed."""
MAX_ATTRIBUTION_LENGTH = 200
TILE_QUERY = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"


@dataclass(frozen=True)
class TileImage:
    content: bytes
    media_type: str


@dataclass(frozen=True)
class TileFile:
    """Each method raises AppError if `path` is not a readable file of raster tiles."""

    path: Path

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        if not self.path.is_file():
            text = LazyText("The basemap “{file}” does not exist.", file=self.path.name)
            raise AppError("bad_basemap", text)
        # With `immutable`, SQLite creates no journal and takes no lock, even in WAL mode.
        uri = f"{self.path.absolute().as_uri()}?mode=ro&immutable=1"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as connection:
                yield connection
        except (sqlite3.Error, OSError, TypeError) as error:
            text = LazyText(
                "The basemap “{file}” is damaged, unreadable or not an MBTiles file.",
                file=self.path.name,
            )
            raise AppError("bad_basemap", text) from error

    def read_attribution(self) -> str:
        """Validate the file, and return its attribution without HTML markup."""
        with self._connect() as connection:
            metadata = dict(connection.execute("SELECT name, value FROM metadata"))
            row = connection.execute("SELECT tile_data FROM tiles LIMIT 1").fetchone()
            if row is None:
                text = LazyText("The basemap “{file}” has no tiles.", file=self.path.name)
                raise AppError("bad_basemap", text)
            if metadata.get("format") == "pbf" or row[0][:2] == GZIP_SIGNATURE:
                text = LazyText(
                    "The basemap “{file}” has vector tiles. Use PNG, JPEG or WebP tiles.",
                    file=self.path.name,
                )
                raise AppError("bad_basemap", text)
            Image.open(io.BytesIO(row[0]), formats=IMAGE_FORMATS)
        attribution = re.sub(r"<[^<>]*>", "", str(metadata.get("attribution") or ""))
        return html.unescape(attribution)[:MAX_ATTRIBUTION_LENGTH]

    def read_tile(self, zoom: int, x: int, y: int) -> TileImage | None:
        """Return a tile, or else the enlarged part of its nearest ancestor, or else None."""
        with self._connect() as connection:
            for depth in range(zoom + 1):
                # MBTiles counts rows from the south.
                tile_row = 2 ** (zoom - depth) - 1 - (y >> depth)
                row = connection.execute(
                    TILE_QUERY, (zoom - depth, x >> depth, tile_row)
                ).fetchone()
                if row is None:
                    continue
                image = Image.open(io.BytesIO(row[0]), formats=IMAGE_FORMATS)
                if depth == 0:
                    return TileImage(row[0], f"image/{image.format}".lower())
                return _crop_descendant(image, 2**depth, x, y)
        return None


def _crop_descendant(image: Image.Image, factor: int, x: int, y: int) -> TileImage:
    """Return the part of `image` that its descendant `x`, `y` covers, `factor` times as large."""
    size = image.width / factor
    left = x % factor * size
    top = y % factor * size
    box = (left, top, left + size, top + size)
    part = image.convert("RGBA").resize(image.size, Image.Resampling.BILINEAR, box)
    buffer = io.BytesIO()
    part.save(buffer, "PNG", compress_level=1)
    return TileImage(buffer.getvalue(), "image/png")
