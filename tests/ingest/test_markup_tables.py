"""HTML, MHTML and SpreadsheetML tables that are saved as .xls."""

import quopri
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.ingest.markup_tables import read_markup_sheets
from app.ingest.source import SourceFile
from tests.ingest.helpers import assert_parse_fails, parse_load_file, parse_storm_file

PAGE = """<!DOCTYPE html><html><head><title>x</title><style>td {color: red}</style></head><body>
<h1>母线负荷</h1><p>单位：kW</p>
<table><tr><td><table>
<tr><th>母线<th>时间<th colspan=2>负荷
<tr><td rowspan="2">甲&amp;乙&nbsp;<td>2024-07-15<br>00:00<td><b>1,500</b><td>
<tr><td>2024-07-15 01:00<td>1600<script>7</script><td>
<tr><td>丙<td>2024-07-15 00:00<td>700<td>
</table></td></tr></table></body></html>"""
WEB_ARCHIVE = (
    b'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="B"\n\n--B\n'
    b"Content-Transfer-Encoding: quoted-printable\nContent-Type: text/html\n\n"
    + quopri.encodestring(PAGE.encode())
    + b"\n--B--\n"
)


def build_spreadsheet(rows, prolog="", more_sheets=""):
    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    return (
        f'<?xml version="1.0" encoding="GB2312"?>{prolog}'
        f'<Workbook xmlns="{namespace}" xmlns:ss="{namespace}">'
        f'{more_sheets}<Worksheet ss:Name="A"><Table>{rows}</Table></Worksheet></Workbook>'
    )


def build_cell(text, data_type="String", attributes=""):
    return f'<Cell {attributes}><Data ss:Type="{data_type}">{text}</Data></Cell>'


def build_row(*texts):
    return f"<Row>{''.join(map(build_cell, texts))}</Row>"


@pytest.mark.parametrize(
    "content",
    [PAGE, PAGE.encode("utf-16"), PAGE.encode("gb18030"), WEB_ARCHIVE],
    ids=["utf-8", "utf-16", "gb18030", "mhtml"],
)
def test_html_applies_spans_and_title(content):
    frame = parse_load_file(content)
    assert frame["series_id"].tolist() == ["甲&乙", "甲&乙", "丙"]
    assert frame["time"].dt.hour.tolist() == [0, 1, 0]
    assert frame["load_mw"].tolist() == pytest.approx([1.5, 1.6, 0.7])


def test_spreadsheet_applies_indices_merges_and_types():
    hidden_sheet = (
        f'<Worksheet ss:Name="Old"><Table>{build_row("母线", "时间", "负荷")}</Table>'
        "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions></Worksheet>"
    )
    rows = [
        build_row("母线", "时间", "负荷"),
        '<Row ss:Index="4">',
        build_cell("甲", attributes='ss:MergeDown="1"'),
        build_cell("2024-07-15T00:14:59.999", "DateTime"),
        '<Cell><Data ss:Type="Number">4.0999999999999996</Data>'
        "<Comment><Data>9</Data></Comment></Cell></Row><Row>",
        build_cell("2024-07-15T00:30:00.000", "DateTime", 'ss:Index="2"'),
        build_cell("5", "Number"),
        "</Row>",
    ]
    content = build_spreadsheet("".join(rows), more_sheets=hidden_sheet).encode("gb18030")
    frame = parse_load_file(content)
    assert frame["series_id"].tolist() == ["甲", "甲"]
    assert frame["time"].dt.minute.tolist() == [15, 30]
    assert frame["load_mw"].to_dict() == {4: 4.1, 5: 5}


@pytest.mark.parametrize("is_external", [False, True])
def test_spreadsheet_with_entities_is_refused(tmp_path, is_external):
    (tmp_path / "value").write_text("7")
    definition = f'SYSTEM "{(tmp_path / "value").as_uri()}"' if is_external else '"7"'
    rows = build_row("cell_id", "gust_ms") + build_row("A", "&value;")
    content = build_spreadsheet(rows, f"<!DOCTYPE Workbook [<!ENTITY value {definition}>]>")
    assert assert_parse_fails(content).code == "unreadable"


def test_html_does_not_expand_declared_entity():
    table = "<table><tr><td>cell_id<td>gust_ms<tr><td>&value;<td>7</table>"
    frame = parse_storm_file(f'<!DOCTYPE html [<!ENTITY value "A">]><html>{table}')
    assert frame["cell_id"].tolist() == ["&value;"]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (build_spreadsheet(f'<Row ss:Index="999999999">{build_cell("x")}</Row>'), "too_large"),
        ("<table><tr><td colspan=99999>a<td>b</table>", "too_large"),
        (build_spreadsheet(build_row("cell_id", "gust_ms"))[:-20], "unreadable"),
        ("<html><body>Please sign in</body></html>", "unreadable"),
    ],
)
def test_invalid_markup_is_refused(content, code):
    assert assert_parse_fails(content).code == code


CELL_TEXT = st.text("ab<>&\"'1甲", min_size=1, max_size=4)


@given(st.lists(st.lists(CELL_TEXT, min_size=3, max_size=3), min_size=1, max_size=4))
def test_markup_round_trips_text(rows):
    escaped = [list(map(escape, row)) for row in rows]
    page = "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in escaped)
    for content in (page, build_spreadsheet("".join(build_row(*row) for row in escaped))):
        (sheet,) = read_markup_sheets(SourceFile("f.xls", content.encode())).values()
        assert sheet.read_rows(None) == rows
