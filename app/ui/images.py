"""Encodes the images that the server draws."""

import io
from base64 import b64encode

from PIL import Image


def encode_png(
    image: Image.Image, compress_level: int = 3, transparency: int | None = None
) -> bytes:
    """`transparency` is the palette index of the transparent color, if any."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=compress_level, transparency=transparency)
    return buffer.getvalue()


def to_svg_data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
