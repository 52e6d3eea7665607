"""Decoding a file in blocks."""

import pytest

from app.ingest.encodings import EncodingDetector
from app.ingest.source import SourceFile

TEXT = "bus,load\n母线甲,1\n" + "B1,2\n" * 5 + "乙,3"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_iter_utf8_is_independent_of_block_size(encoding):
    source = SourceFile("load.csv", TEXT.encode(encoding), EncodingDetector(encoding=encoding))
    for block_bytes in range(4, 20):
        assert b"".join(source.iter_utf8(block_bytes)) == TEXT.encode()


@pytest.mark.parametrize("content", [b"abc\xe7defg\x94\xb2", b"abc\xe7"])
def test_iter_utf8_rejects_truncated_character(content):
    source = SourceFile("load.csv", content, EncodingDetector(encoding="utf-8"))
    with pytest.raises(UnicodeDecodeError):
        list(source.iter_utf8(4))
