"""Normalizes a track table that is written as in a Chinese bulletin."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from app.cyclone.track_services import PIPE_QUADRANTS
from app.ingest.columns import BRACKETS, match_header
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.tasks.storms.importers.bulletin_dates import complete_dates, find_issue_time
from app.tasks.storms.importers.track_columns import (
    ISSUE_TIME,
    QUADRANTS,
    RADIUS_SIDES,
    TRACK_COLUMNS,
)

type RawColumn = tuple[str, list[str]]
"""A header and its values."""

NUMBER = r"\d+(?:\.\d+)?"
ANGLE = rf"{NUMBER}(?:\s*[°度]\s*{NUMBER}\s*[′'分](?:\s*{NUMBER}\s*(?:′′|\"|秒))?)?"
COORDINATE_PATTERNS = {
    "lat": rf"([北南])[纬緯]\s*({ANGLE})|({ANGLE})\s*[°度]?\s*([NS])",
    "lon": rf"([东東西])[经經]\s*({ANGLE})|({ANGLE})\s*[°度]?\s*([EW])(?![-+]?\d+$)",
}
GUST_PATTERN = re.compile(r"[,、(]?\s*(最大|瞬[间間时時])?[阵陣][风風].*")
QUADRANT_PATTERN = re.compile(rf"([东西][北南])\D{{0,4}}?({NUMBER})")
QUADRANT_LIST_PATTERN = re.compile(r"\s*[|/、;,]\s*".join([f"({NUMBER})"] * 4))
QUADRANT_NAME_PATTERN = re.compile(r"[东西][北南]|\b[NS][EW]\b", re.IGNORECASE)
QUADRANT_ORDER_PATTERN = re.compile(
    rf"[(\[]?(?:(?:{QUADRANT_NAME_PATTERN.pattern})[|/、;, ]*){{4}}[)\]]?", re.IGNORECASE
)
SPEED_PATTERN = re.compile(rf"{NUMBER}\s*(?:(?:米|公尺)[/每]秒|m/s)|每秒\s*{NUMBER}\s*(?:米|公尺)")
FORCE_PATTERN = re.compile(r"^(?:\d+[-~])?(\d+)\s*([级級](?:以上)?).*")
RANGE_PATTERN = re.compile(rf"({NUMBER})\s*[-~至—–]+\s*({NUMBER})(.*)")
DISSIPATION_PATTERN = re.compile("消散|消失|停止?[编編]|dissipat", re.IGNORECASE)
WEAKENING_PATTERN = re.compile("[减減]弱|[变變]性|[温溫][带帶]")
DISSIPATED_WIND = "10m/s"
"""Just below a tropical depression. A blank would extend the previous fix's wind instead."""
CURRENT_FIX_PATTERN = re.compile("[实實][况況]|[现現]在|[当當目]前|初始|now", re.IGNORECASE)
LEAD_AFFIX_PATTERN = re.compile(r"^(未[来來]|T?\+)\s*|([后後]|[预預][报報测測])+$")
DAY_PATTERN = re.compile(r"\d\s*日|\d[-/]\d+[ T]\d")


def convert_spaces_to_tabs(content: str) -> str:
    """Convert a space-delimited table, as copied from a PDF. Other content is unchanged."""
    lines = re.sub("[\u3000\xa0]", " ", content).splitlines()
    header_counts = [
        sum(bool(match_header(token, TRACK_COLUMNS)) for token in line.split())
        for line in lines[:30]
    ]
    if "\t" in content or max(header_counts, default=0) < 3:
        return content
    header_line = lines[header_counts.index(max(header_counts))]
    if re.search("[,;|]", header_line):
        return content
    # Spaces within a value: in a time, before a unit, after a prefix, and between two coordinates.
    # They are replaced by NUL while the lines are split.
    inner_spaces = [
        r"(?<=[\d日]) +(?=\d\d?[:时時])",
        r"(?<=[年月日]) +(?=\d+ [月日时時])|(?<=[年月]) +(?=\d+[月日])",
        r" +(?=[(（]|米/秒|百帕|公里|m/s|hPa|km)",
        r"(?<=\d) +(?=公尺|米|小[时時](?![间間])|[度级級年月日时時](?![间間效期]))",
        r"(?:(?<=[北南][纬緯]|[东東西][经經])|(?<=每秒)(?<![米尺]每秒)) +(?=\d)",
    ]
    if "位置" in header_line:
        inner_spaces.append(
            r"(?<=[\d度NSEW、,，]) +(?=[东東西北南][经經纬緯]|[\d.]+°?[NSEW]\b)"
            r"(?<![时時] )(?<!:\d\d )"
        )
    escaped_lines = (re.sub("|".join(inner_spaces), "\0", line.strip()) for line in lines)
    return "\n".join("\t".join(line.split()).replace("\0", " ") for line in escaped_lines)


def normalize_bulletin_table(raw_table: RawTable, prompts: ImportPrompts) -> RawTable:
    """Split the columns that hold two values per cell, and strip the text around values.

    An issue time in the title becomes an `issue_time` column.
    """
    specs = [
        match_header(_remove_quadrant_order(header), TRACK_COLUMNS) for header in raw_table.headers
    ]
    names = [spec.name if spec else None for spec in specs]
    raw_table = _drop_dissipation_rows(raw_table, names)
    columns: list[RawColumn] = []
    for header, name, column in zip(raw_table.headers, names, raw_table.columns, strict=True):
        values = [unicodedata.normalize("NFKC", value) for value in column.to_pylist()]
        if name not in ("wind_force", "max_wind_ms"):
            values = ["" if _is_dissipation(value) else value for value in values]
        is_radius = name is not None and name.endswith("_long_km")
        if name is None or name in ("storm", "cyclone", "agency"):
            columns.append((header, column.to_pylist()))
        elif name == "position":
            positions = [_add_hemispheres(value) for value in values]
            for axis in COORDINATE_PATTERNS:
                columns.append((axis, [_extract_coordinate(value, axis) for value in positions]))
        elif name in COORDINATE_PATTERNS:
            columns.append((header, [_extract_coordinate(value, name) for value in values]))
        elif name in ("wind_force", "max_wind_ms"):
            columns.extend(_split_wind(header, name, values, "max_wind_ms" in names))
        elif name in ("time", "issue_time"):
            columns.append((header, complete_dates(raw_table, header, values, prompts)))
        elif name == "lead_h" and any(map(DAY_PATTERN.search, values)):  # It holds valid times.
            columns.append(("time", complete_dates(raw_table, header, values, prompts)))
        elif name == "lead_h":
            columns.append((header, [_extract_lead(value) for value in values]))
        elif is_radius and any(map(QUADRANT_LIST_PATTERN.fullmatch, values)):
            columns.extend(_split_radius_list(header, name, values))
        elif is_radius and any(map(QUADRANT_PATTERN.search, values)):
            columns.extend(_split_radius_quadrants(header, name, values))
        elif is_radius and any(map(RANGE_PATTERN.fullmatch, values)):
            columns.extend(_split_radius_range(header, name, values))
        else:
            columns.append((header, values))
    if ISSUE_TIME.name not in names and (issue_time := find_issue_time(raw_table.title)):
        issue_times = complete_dates(raw_table, ISSUE_TIME.name, [issue_time], prompts)
        columns.append((ISSUE_TIME.name, issue_times * len(raw_table.row_numbers)))
    return replace(
        raw_table,
        headers=[header for header, _ in columns],
        columns=[pa.chunked_array([values], pa.string()) for _, values in columns],
    )


def _is_dissipation(value: str) -> bool:
    """Return whether `value` is a phrase such as `减弱消散` in place of a number."""
    return bool(DISSIPATION_PATTERN.search(value)) and not re.search(r"\d", value)


def _drop_dissipation_rows(raw_table: RawTable, names: list[str | None]) -> RawTable:
    """Drop the rows that state the end of the storm, and have no position."""
    position_indices = [
        index for index, name in enumerate(names) if name in ("position", *COORDINATE_PATTERNS)
    ]

    def is_end_of_track(row: tuple[str, ...]) -> bool:
        if any(re.search(r"\d", row[index]) for index in position_indices):
            return False
        text = " ".join(row)
        return bool(DISSIPATION_PATTERN.search(text) or WEAKENING_PATTERN.search(text))

    rows = zip(*(column.to_pylist() for column in raw_table.columns), strict=True)
    is_dropped = np.array([is_end_of_track(row) for row in rows])
    if is_dropped.all():
        return raw_table
    skipped_count = raw_table.skipped_count + int(is_dropped.sum())
    return replace(raw_table.filter_rows(~is_dropped), skipped_count=skipped_count)


def _extract_lead(value: str) -> str:
    """Reduce `实况` to 0, and `未来24小时` or `T+24` to the duration."""
    return "0" if CURRENT_FIX_PATTERN.match(value) else LEAD_AFFIX_PATTERN.sub("", value)


def _add_hemispheres(position: str) -> str:
    """Append N and E to two unlabeled numbers if one is over 90, which makes it the longitude."""
    if match := re.fullmatch(rf"\(?({NUMBER})°?[\s,/、]+({NUMBER})°?\)?", position):
        lat, lon = sorted(map(float, match.groups()))
        if lon > 90:
            return f"{lat}N {lon}E"
    return position


def _extract_coordinate(value: str, axis: str) -> str:
    """Return the signed angle on `axis` (`lat` or `lon`), or `value` if it has no hemisphere."""
    match = re.search(COORDINATE_PATTERNS[axis], value, re.IGNORECASE)
    if not match:
        return value
    hemisphere = (match[1] or match[4]).upper()
    angle = match[2] or match[3]
    return f"-{angle}" if hemisphere in "南西SW" else angle


def _split_wind(
    header: str, name: str, values: list[str], has_speed_column: bool
) -> Iterator[RawColumn]:
    """Separate force and speed in values such as `17级以上(62米/秒)`, ignoring gusts."""
    values = [GUST_PATTERN.sub("", value) for value in values]
    values = [DISSIPATED_WIND if _is_dissipation(value) else value for value in values]
    speeds = [match[0] if (match := SPEED_PATTERN.search(value)) else "" for value in values]
    forces = [FORCE_PATTERN.sub(r"\1\2", value) for value in values]
    if name == "wind_force":
        if not has_speed_column and any(speeds):
            yield "max_wind_ms", speeds
        yield header, ["" if SPEED_PATTERN.fullmatch(force) else force for force in forces]
    else:
        yield header, [speed or force for speed, force in zip(speeds, forces, strict=True)]


def _split_radius_quadrants(header: str, name: str, values: list[str]) -> Iterator[RawColumn]:
    """Split values such as `东北380 西南250` into one column per quadrant."""
    yield header, ["" if QUADRANT_PATTERN.search(value) else value for value in values]
    radii_by_row = [dict(QUADRANT_PATTERN.findall(value)) for value in values]
    for side in QUADRANTS:
        _, chinese_side = RADIUS_SIDES[side]
        side_radii = [radii.get(chinese_side, "") for radii in radii_by_row]
        yield _build_radius_header(header, name, side), side_radii


def _split_radius_list(header: str, name: str, values: list[str]) -> Iterator[RawColumn]:
    """Split values such as `300|280|260|300` into one column per quadrant.

    The header may state their order. Otherwise it is that of the track services for vertical bars,
    and clockwise from the north-east for any other separator.
    """
    sides_by_name = {term: side for side in QUADRANTS for term in (side, RADIUS_SIDES[side][1])}
    sides = [sides_by_name[term.lower()] for term in QUADRANT_NAME_PATTERN.findall(header)]
    if sorted(sides) != sorted(QUADRANTS):
        sides = list(PIPE_QUADRANTS if any("|" in value for value in values) else QUADRANTS)
    header = _remove_quadrant_order(header)
    matches = [QUADRANT_LIST_PATTERN.fullmatch(value) for value in values]
    yield header, ["" if match else value for match, value in zip(matches, values, strict=True)]
    for group, side in enumerate(sides, 1):
        side_radii = [match[group] if match else "" for match in matches]
        yield _build_radius_header(header, name, side), side_radii


def _remove_quadrant_order(header: str) -> str:
    normalized = unicodedata.normalize("NFKC", header)
    stripped, count = QUADRANT_ORDER_PATTERN.subn("", normalized)
    return stripped if count else header


def _split_radius_range(header: str, name: str, values: list[str]) -> Iterator[RawColumn]:
    """Split values such as `280-380` into the longest and the shortest radius."""
    yield header, [RANGE_PATTERN.sub(r"\2\3", value) for value in values]
    short_radii = [RANGE_PATTERN.sub(r"\1\3", value) for value in values]
    yield _build_radius_header(header, name, "short"), short_radii


def _build_radius_header(long_header: str, long_name: str, side: str) -> str:
    """Return the header for the radius on `side`, with the bracketed unit of `long_header`."""
    units = BRACKETS.findall(unicodedata.normalize("NFKC", long_header))
    return long_name.replace("long", side) + "".join(f"({unit})" for unit in units)
