"""Encodings, separators, compression, header detection and malformed files."""

import gzip
import io
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import AppError
from app.ingest import source, workbooks
from app.ingest.encodings import EncodingDetector
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.ingest.source import SourceFile
from app.tasks.load.importers.readings import LOAD_FILE
from tests.ingest.helpers import (
    FILE_NAME,
    assert_parse_fails,
    build_workbook,
    detect_schema,
    parse_load_file,
    parse_storm_file,
)
from tests.support.driver import assert_import_fails

PLAIN_CSV = "cell_id,lon,gust_ms\n007,110.1,40.5\nB2,110.25,38\n"
FILE_VARIANTS = {
    "bom": PLAIN_CSV.encode("utf-8-sig"),
    "utf-16 with tabs": PLAIN_CSV.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(PLAIN_CSV.encode()),
    "crlf": PLAIN_CSV.replace("\n", "\r\n"),
    "cr": PLAIN_CSV.replace("\n", "\r"),
    "no trailing newline": PLAIN_CSV.strip(),
    "semicolons and decimal commas": PLAIN_CSV.replace(",", ";").replace(".", ","),
    "title": "Typhoon report, draft\n\n" + PLAIN_CSV,
    "padded title": "Typhoon report,,\n,,\n" + PLAIN_CSV,
    "empty rows": PLAIN_CSV.replace("\nB2", "\n\n,,\nB2") + "\n\n",
    "trailing commas": PLAIN_CSV.replace("40.5", "40.5,"),
    "total row": PLAIN_CSV + "合计,,78.5\n",
    "closing Markdown fence": PLAIN_CSV + "```\n",
    "spaces and case": " Cell ID , LON,Gust [m/s]\n007, 110.1,40.5\nB2, 110.25,38\n",
    "row numbers": ",cell_id,lon,gust_ms\n0,007,110.1,40.5\n1,B2,110.25,38\n",
    "full-width digits and units": PLAIN_CSV.replace("40.5", "４０．５").replace("38", "38 m/s"),
    "second sheet": build_workbook(
        {
            "0": [["Notes"]],
            "1": [
                ["Title", "", ""],
                ["cell_id", "lon", "gust_ms"],
                ["007", 110.1, 40.5],
                ["B2", 110.25, 38],
            ],
        }
    ),
}
SIMPLIFIED_HEADER = "经度,纬度,阵风,雨量（毫米）"
TRADITIONAL_HEADER = "經度,緯度,陣風,雨量（毫米）"


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_parse_to_same_values(variant):
    expected = {"cell_id": ["007", "B2"], "lon": [110.1, 110.25], "gust_ms": [40.5, 38.0]}
    assert parse_storm_file(FILE_VARIANTS[variant]).to_dict("list") == expected


@pytest.mark.parametrize("row_count", [1, 100, 20_000])
@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        (SIMPLIFIED_HEADER, "gbk"),
        (SIMPLIFIED_HEADER, "utf-8"),
        (SIMPLIFIED_HEADER, "utf-8-sig"),
        (SIMPLIFIED_HEADER, "utf-16"),
        (TRADITIONAL_HEADER, "utf-8"),
        (TRADITIONAL_HEADER, "utf-16"),
    ],
)
def test_encoding_detection_reads_chinese_header_above_numeric_rows(header, encoding, row_count):
    text = header + "\n" + "110.15203,20.28993,28.9,316\n" * row_count
    assert list(parse_storm_file(text.encode(encoding))) == ["lon", "lat", "gust_ms", "rain_mm"]


def test_encoding_detection_reads_chinese_value_at_end_of_ascii_file():
    text = "cell_id,name\n" + "1,\n" * 100_000 + "2,海安镇\n"
    assert parse_storm_file(text.encode("gbk"))["name"].iloc[-1] == "海安镇"


@pytest.mark.parametrize(
    ("encoding", "country", "header", "series_id"),
    [
        ("gbk", "CN", "母线,时间,负荷(MW)", "B1"),
        ("gbk", "CN", "series_id,time,load_mw", "徐闻"),
        ("gb18030", "CN", "series_id,time,面积(km²)", "B1"),
        ("gb18030", "CN", "series_id,time,load_mw", "摩羯"),
        ("cp932", "JP", "series_id,time,実績(万kW)", "東京"),
        ("cp949", "KR", "series_id,time,load_mw", "서울"),
        ("utf-8", "TW", "series_id,time,load_mw", "摩羯"),
        ("big5", "TW", "母線,時間,負載(MW)", "farm"),
        ("utf-16", "US", "风电场,时间,实际功率(MW)", "东区变电站"),
        ("cp1252", "BR", "series_id,time,Tmax (°C)", "São João"),
    ],
)
def test_encoding_detection_reads_sparse_non_ascii_text(encoding, country, header, series_id):
    ascii_rows = [f"W{number},2024-08-14 09:00:00,1.5" for number in range(3000)]
    text = "\r\n".join([header, *ascii_rows, f"{series_id},2024-08-15,2"])
    source_file = SourceFile(
        FILE_NAME, text.encode(encoding), EncodingDetector.create(country, None)
    )
    raw_table, _ = detect_schema(source_file, LOAD_FILE.columns, ImportPrompts(ImportOptions()))
    assert ",".join(raw_table.headers) == header
    assert raw_table.columns[0][-1].as_py() == series_id


@given(
    titles=st.lists(
        st.sampled_from(["", "负荷日报", "Date:|2024-09-06", "制表: 调度|||", "时间"]), max_size=6
    ),
    separator=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    empty_column_count=st.integers(0, 2),
    footer=st.sampled_from(["", "合计||3", "Grand Total||3", "|2024-09-06 09:00|"]),
)
def test_header_detection_skips_title_rows(titles, separator, newline, empty_column_count, footer):
    rows = ["母线|时间|有功功率（kW）", "A|2024/9/6 8:00|1000", "", "B|2024/9/6 8:00|2000", footer]
    text = newline.join("|" * empty_column_count + row for row in titles + rows)
    frame = parse_load_file(text.replace("|", separator)).dropna()
    assert frame[["series_id", "load_mw"]].to_numpy().tolist() == [["A", 1], ["B", 2]]
    assert frame.index.tolist() == [len(titles) + 2, len(titles) + 4]


@pytest.mark.parametrize(
    ("content", "code", "location"),
    [
        (b"", "empty_file", "f.csv:"),
        ("cell_id,gust_ms\n", "empty_file", "row 1"),
        (bytes(range(256)) * 20, "unreadable", "f.csv:"),
        (b"PK\x03\x04 truncated", "unreadable", "f.csv:"),
        (gzip.compress(PLAIN_CSV.encode(), mtime=0)[:-12], "unreadable", "f.csv:"),
        ("Title\n\ncell_id,阵风\nA,1\n\nB,strong\n", "not_a_number", "row 6, column “阵风”"),
        ("cell_id,gust_ms\nA,40 kg\n", "not_a_number", "row 2, column “gust_ms”"),
        ("cell_id,gust_ms\nA,inf\n", "not_a_number", "row 2"),
        ("cell_id,gust_ms\nA,1\nB,-12\n", "out_of_range", "row 3, column “gust_ms”"),
        ("cell_id,customers\nA,1\nB,1,204\n", "long_row", "row 3"),
        ('cell_id,gust_ms,note\nA,1,"x\nB,2,\n', "unreadable", "row 2: This row does not end"),
        ("cell_id,gust_ms\n3.1E+17,4\n", "rounded_id", "row 2, column “cell_id”"),
        ("cell_id,gust (furlongs)\nA,4\n", "unknown_unit", "column “gust (furlongs)”"),
        ("cell_id,停电用户数(%)\nA,4\n", "unknown_unit", "row 1"),
        ("cell_id,gust_ms,Gust_ms\nA,4,5\n", "repeated_column", "row 1"),
    ],
)
def test_invalid_file_error_has_code_and_location(content, code, location):
    error = assert_parse_fails(content)
    assert error.code == code, str(error)
    assert location in str(error)


def test_size_limit_applies_after_decompression(monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    monkeypatch.setattr(workbooks, "MAX_BYTES", 10_000)
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "0" * 20_000)
    assert assert_parse_fails(output.getvalue()).code == "too_large"
    assert assert_parse_fails(gzip.compress(b"0" * 20_000)).code == "too_large"


@given(
    st.binary(max_size=200)
    | st.text('a1,;."\n\r\t经').map(lambda body: f"lon,lat\n{body}".encode())
)
def test_arbitrary_bytes_give_frame_or_app_error(data):
    try:
        assert isinstance(parse_storm_file(data), pd.DataFrame)
    except AppError as error:
        assert str(error).startswith(FILE_NAME)  # noqa: PT017


@pytest.mark.parametrize("file_type", ["track", "load"])
def test_empty_file_is_rejected_by_custom_and_default_reader(driver, file_type):
    assert assert_import_fails(driver, file_type, b"").code == "empty_file"
