"""The names by which a header, a title or a value states a coordinate reference system (CRS)."""

import re
import unicodedata

WGS84 = "WGS84"
GCJ02 = "GCJ-02"
BD09 = "BD-09"
CRS_PATTERNS = {
    GCJ02: r"gcj|火星([坐座][标標]|[经經纬緯]|$|\))|[国國][测測]局|"
    r"(高德|[腾騰][讯訊])(地[图圖]|坐[标標]|[经經纬緯]|$|\W)|\bamap",
    BD09: r"bd[-_ ]?09(?!mc)|百度(地[图圖]|坐[标標]|[经經纬緯]|$|\W)|baidu|^bd[_ ]?l",
    WGS84: r"wgs[-_ ]?(19)?84|crs84|cgcs[-_ ]?2000|2000[国國]家|[国國]家2000|^gps$",
}
OTHER_DATUM = re.compile(
    r"北京[-_ ]?(19)?54|西安[-_ ]?(19)?80|1954.?北京|1980.?西安|"
    r"(beijing|bj)[-_ ]?(19)?54|xi.?an[-_ ]?(19)?80|twd[-_ ]?67|nad[-_ ]?27|bd[-_ ]?09mc"
)
"""Datums that differ from WGS84, and whose conversion depends on the zone."""
AUTHORITY_CODE = re.compile(r"(epsg|esri)\W*(?:[\d.]*:)?(\d{4,6})|^(\d{4,6})(?:\.0)?$")
HEADER_ANNOTATION = re.compile(
    r"(gcj[-_ ]?(02)?|bd[-_ ]?09|^bd|wgs[-_ ]?(19)?84|cgcs[-_ ]?2000|twd[-_ ]?[69]7|epsg\W*\d+|"
    r"amap|baidu|高德|[腾騰][讯訊]|百度|火星|[国國][测測]局|北京54|西安80)(ll)?(地[图圖])?(坐[标標]系?)?|"
    r"(?<=\()(m|米)(?=\))",
    re.IGNORECASE,
)
"""What the header of a coordinate may add to its name: a CRS, or the unit of a projection."""


def find_crs_names(text: str) -> list[str]:
    """Return the CRSs that `text` names. An authority's code takes precedence over a name."""
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    if match := AUTHORITY_CODE.search(text):
        code = f"{match[1] or 'epsg'}:{match[2] or match[3]}".upper()
        return [WGS84 if code in ("EPSG:4326", "EPSG:4490") else code]
    names = [name for name, pattern in CRS_PATTERNS.items() if re.search(pattern, text)]
    return names + list(dict.fromkeys(match[0] for match in OTHER_DATUM.finditer(text)))
