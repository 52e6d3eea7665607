"""ZIP archives and rasters are read within limits, and with no access to other files."""

import io
import zipfile

import numpy as np
import pytest
import rasterio
import xlsxwriter

from app.core.errors import AppError
from app.ingest import archives
from app.ingest.archives import is_archive, open_members
from app.ingest.rasters import open_raster
from app.ingest.source import SourceFile
from tests.support.archives import create_zip


def read_members(content):
    with open_members(SourceFile("data.zip", content)) as members:
        return {member.name: member.data for member in members}


def create_geotiff(**overview_tags):
    profile = {"width": 2, "height": 1, "count": 1, "dtype": "int16", "crs": "EPSG:4326"}
    transform = rasterio.Affine(0.1, 0, 110, 0, -0.1, 21)
    with rasterio.MemoryFile() as file:
        with file.open(driver="GTiff", transform=transform, **profile) as dataset:
            dataset.write(np.array([[[3, 4]]]))
            dataset.update_tags(ns="OVERVIEWS", **overview_tags)
        return file.read()


def test_open_members_skips_directories_and_hidden_files():
    content = create_zip({"a/": b"", "a/b.nc": b"1", "__MACOSX/a/._b.nc": b"2", "../c": b"3"})
    assert read_members(content) == {"a/b.nc": b"1", "../c": b"3"}


def test_open_members_decodes_gbk_name():
    content = create_zip({"abcd.shp": b"1"}).replace(b"abcd", "台区".encode("gbk"))
    assert list(read_members(content)) == ["台区.shp"]


def test_open_members_yields_plain_file_unchanged():
    assert read_members(b"a,b") == {"data.zip": b"a,b"}


def test_open_members_rejects_any_damage_with_app_error():
    files = {"a": bytes(range(200)) * 5}
    content = create_zip(files)
    for index in range(4, len(content)):
        with pytest.raises(AppError, match="damaged"):
            read_members(content[:index])
        try:
            members = read_members(content[:index] + b"\xff" + content[index + 1 :])
        except AppError:
            continue
        assert list(members.values()) in ([files["a"]], [])


def test_open_members_rejects_oversize_archive(monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 10_000)
    with pytest.raises(AppError, match="over a limit"):
        read_members(create_zip({"a": bytes(6000), "b": bytes(6000)}))


def test_is_archive_excludes_workbook():
    file = io.BytesIO()
    xlsxwriter.Workbook(file).close()
    assert zipfile.is_zipfile(file)
    assert not is_archive(SourceFile("a.xlsx", file.getvalue()))


def test_open_raster_ignores_sidecar_file(tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(create_geotiff())
    sidecar = "<PAMDataset><GeoTransform>0,1,0,0,0,-1</GeoTransform></PAMDataset>"
    (tmp_path / "a.tif.aux.xml").write_text(sidecar)
    with open_raster(SourceFile.from_path(path), "GTiff") as dataset:
        assert dataset.transform.c == 110
        assert dataset.read(1).tolist() == [[3, 4]]


def test_open_raster_rejects_references_to_other_files(tmp_path):
    path = tmp_path / "other.tif"
    path.write_bytes(create_geotiff())
    virtual_raster = (
        '<VRTDataset rasterXSize="2" rasterYSize="1"><VRTRasterBand dataType="Int16" band="1">'
        f"<SimpleSource><SourceFilename>{path}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    cases = {"damaged": virtual_raster.encode(), "another file": create_geotiff(OVERVIEW_FILE=path)}
    for message, content in cases.items():
        source = SourceFile("a.tif", content)
        with pytest.raises(AppError, match=message), open_raster(source, "GTiff"):
            pass
