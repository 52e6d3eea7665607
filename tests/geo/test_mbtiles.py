"""Reading raster tiles from MBTiles files."""

import gzip
import io

import pytest
from PIL import Image

from app.core.errors import AppError
from app.geo.mbtiles import TileFile
from tests.support.mbtiles import encode_png, write_mbtiles

RED = (255, 0, 0, 255)
BLUE = (0, 0, 255, 255)


def read_center_color(tile):
    return Image.open(io.BytesIO(tile.content)).getpixel((128, 128))


def test_read_tile_flips_rows_and_enlarges_last_level(tmp_path):
    image = Image.new("RGBA", (256, 256), BLUE)
    image.paste(RED, (128, 0, 256, 128))
    content = encode_png(image)
    path = write_mbtiles(
        tmp_path / "底图 #1?.mbtiles",
        {(1, 1, 1): content},
        attribution='<a href="https://example.org">&copy; Survey</a>',
    )
    original_bytes = path.read_bytes()
    tile_file = TileFile(path)

    assert tile_file.read_attribution() == "© Survey"
    assert tile_file.read_tile(1, 1, 0).content == content
    assert tile_file.read_tile(1, 1, 1) is None
    assert tile_file.read_tile(0, 0, 0) is None
    assert read_center_color(tile_file.read_tile(2, 3, 0)) == RED
    assert read_center_color(tile_file.read_tile(2, 3, 1)) == BLUE
    assert read_center_color(tile_file.read_tile(16, 60_000, 100)) == RED
    assert path.read_bytes() == original_bytes
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("write_file", "expected_text"),
    [
        (lambda _path: None, "does not exist"),
        (lambda path: path.write_text("lon,lat\n" * 100), "not an MBTiles file"),
        (lambda path: path.touch(), "not an MBTiles file"),
        (lambda path: write_mbtiles(path, {}), "has no tiles"),
        (lambda path: write_mbtiles(path, {(0, 0, 0): b"\x89PNG"}), "damaged"),
        (lambda path: write_mbtiles(path, {(0, 0, 0): None}), "damaged"),
        (lambda path: write_mbtiles(path, {(0, 0, 0): b"\x1a"}, format="pbf"), "vector tiles"),
        (lambda path: write_mbtiles(path, {(0, 0, 0): gzip.compress(b"\x1a")}), "vector tiles"),
    ],
)
def test_read_attribution_names_fault_of_file(tmp_path, write_file, expected_text):
    path = tmp_path / "map.mbtiles"
    write_file(path)

    with pytest.raises(AppError) as exception_info:
        TileFile(path).read_attribution()

    assert "“map.mbtiles”" in str(exception_info.value)
    assert expected_text in str(exception_info.value)
