"""Parsers for CMA, JMA and HURDAT2 best tracks and for ATCF decks. All times are UTC."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import cast

from app.cyclone.profile import KNOT_MS
from app.cyclone.radii import QUADRANTS, RADIUS_THRESHOLDS_KT, get_bearing_column, get_radius_column

type Fix = dict[str, object]
"""Values by `track` file column. A value that the agency does not report is absent or None."""
type Records = dict[int, list[str]]
"""The fields of ATCF lines, by line number."""

NAUTICAL_MILE_KM = 1.852
BEST_TRACK_HEADER = "66666"
JMA_FIX_PATTERN = re.compile(r"\d{8} 002 ")
ATCF_LINE_PATTERN = re.compile(r"[A-Z]{2} *, *\d\d? *, *\d{10} *,")
HURDAT_HEADER_PATTERN = re.compile(r"\s*[A-Z]{2}\d{6} *,[^,]*, *\d+ *(,|$)", re.MULTILINE)
PLACEHOLDER_NAMES = {
    *("", "(NAMELESS)", "NAMELESS", "NONAME", "NO-NAME", "NOT_NAMED", "INVEST", "UNNAMED"),
    *("未命名", "热带低压"),
}

# Zero-based indices of the ATCF fields that select records.
ATCF_TIME = 2
ATCF_TECHNIQUE = 4
ATCF_LEAD = 5
ATCF_NAME = 27
BEST_TRACK_TECHNIQUE = "BEST"
ANALYSIS_TECHNIQUE = "CARQ"
"""The operational analysis of each cycle, with earlier positions at negative lead times."""
OFFICIAL_TECHNIQUES = ("OFCL", "JTWC")


class TrackParseError(Exception):
    """A line cannot be parsed. `args[0]` is its one-based line number, if it is known."""


class TruncatedTrackError(TrackParseError):
    """A cyclone has no fixes, or a different number than its header line declares."""


@dataclass
class Cyclone:
    name: str
    numbers: list[str]
    """Identifiers that select the cyclone besides its name, with the public number first."""
    fixes: dict[int, Fix] = field(default_factory=dict)
    """Fixes by line number."""
    other_name: str | None = None
    """The name in another language, if the file gives one."""


def is_agency_file(prefix: str) -> bool:
    """Return whether a file that starts with `prefix` is a best track or an ATCF deck."""
    prefix = prefix.lstrip()
    return prefix.startswith(BEST_TRACK_HEADER) or bool(
        ATCF_LINE_PATTERN.match(prefix) or HURDAT_HEADER_PATTERN.match(prefix)
    )


def parse_agency_file(text: str) -> list[Cyclone]:
    """Parse a best track file or an ATCF deck, raising `TrackParseError` on a malformed line."""
    lines = {
        line_number: line
        for line_number, line in enumerate(text.splitlines(), 1)
        if line.strip(" \t,\x1a")
    }
    if text.lstrip().startswith(BEST_TRACK_HEADER):
        groups = _group_lines(lines, lambda line: line.lstrip().startswith(BEST_TRACK_HEADER))
        return [_parse_best_track(lines, *group) for group in groups.items()]
    if HURDAT_HEADER_PATTERN.match(text):
        groups = _group_lines(lines, HURDAT_HEADER_PATTERN.match)
        return [_parse_hurdat_track(lines, *group) for group in groups.items()]
    return list(_parse_decks(lines))


def _parse_time(timestamp: str) -> datetime:
    if len(timestamp) == 8:  # JMA uses two-digit years, and its archive starts in 1951.
        century = "19" if timestamp[:2] > "50" else "20"
        timestamp = century + timestamp
    if len(timestamp) != 10:
        raise ValueError(f"timestamp {timestamp!r} is neither YYMMDDHH nor YYYYMMDDHH")
    return datetime.strptime(timestamp, "%Y%m%d%H").replace(tzinfo=UTC)


def _parse_value(
    text: str, scale: float = 1, minimum: int = 1, maximum: int = 1100
) -> float | None:
    """Return the integer in `text` times `scale`, or None if it is blank or out of range.

    The range excludes the agencies' missing-value markers: 0, -99 and 9999.
    """
    if text.strip() and minimum <= int(text) <= maximum:
        return int(text) * scale
    return None


def _group_lines(lines: dict[int, str], is_header: Callable[[str], object]) -> dict[int, list[int]]:
    """Return the line numbers of each cyclone's fixes, by the line number of its header."""
    fix_lines_by_header: dict[int, list[int]] = {}
    for line_number, line in lines.items():
        if not fix_lines_by_header or is_header(line):
            fix_lines_by_header[line_number] = []
        else:
            current_header = next(reversed(fix_lines_by_header))
            fix_lines_by_header[current_header].append(line_number)
    return fix_lines_by_header


def _parse_best_track(lines: dict[int, str], header_number: int, fix_numbers: list[int]) -> Cyclone:
    """Parse one cyclone, given the line numbers of its header and its fixes."""
    line_number = header_number
    try:
        header = lines[header_number].split()
        if int(header[2]) != len(fix_numbers) or not fix_numbers:
            raise TruncatedTrackError(header_number)
        first_line = lines[fix_numbers[0]]
        is_jma = bool(JMA_FIX_PATTERN.match(first_line))
        parse_fix = _parse_jma_fix if is_jma else _parse_cma_fix
        fixes = {}
        for line_number in fix_numbers:
            fixes[line_number] = parse_fix(lines[line_number])
        # Older JMA headers leave some of the fields before the name blank.
        name = next((token for token in header[3:] if not token.replace(",", "").isdigit()), "")
        if is_jma:
            public_numbers = [header[1]]
            serial_numbers = []
        else:
            year = first_line.split()[0][:4]
            public_numbers = [*header[4].split(","), header[1]]
            serial_numbers = [f"{year}-{header[3]}", header[3]]
    except (ValueError, IndexError) as error:
        raise TrackParseError(line_number) from error
    # CMA gives every unnamed storm the public number 0000.
    numbers = [number for number in public_numbers if number.strip("0")]
    if not numbers:
        numbers = serial_numbers[:1] + public_numbers[:1]
    numbers += serial_numbers
    name = numbers[0] if name.upper() in PLACEHOLDER_NAMES else name.title()
    return Cyclone(name, numbers, fixes)


def _parse_cma_fix(line: str) -> Fix:
    timestamp, _grade, lat, lon, pressure, wind = line.split()[:6]
    return {
        "time": _parse_time(timestamp),
        "lon": int(lon) / 10,
        "lat": int(lat) / 10,
        "max_wind_ms": _parse_value(wind, minimum=10, maximum=120),  # 9 means "below 10 m/s".
        "pressure_hpa": _parse_value(pressure, minimum=800),
        "wind_averaging_min": 2,
    }


def _parse_jma_fix(line: str) -> Fix:
    fix: Fix = {
        "time": _parse_time(line[:8]),
        "lon": int(line[19:23]) / 10,
        "lat": int(line[15:18]) / 10,
        "max_wind_ms": _parse_value(line[33:36], KNOT_MS, maximum=250),
        "pressure_hpa": _parse_value(line[24:28], minimum=800),
        "wind_averaging_min": 10,
    }
    for knots, radii_text in ((30, line[52:62]), (50, line[41:51])):
        if long_radius_km := _parse_value(radii_text[1:5], NAUTICAL_MILE_KM, maximum=2000):
            fix[get_radius_column(knots, "long")] = long_radius_km
            fix[get_radius_column(knots, "short")] = _parse_value(
                radii_text[6:], NAUTICAL_MILE_KM, minimum=0, maximum=2000
            )
            # Direction codes 1 to 8 are multiples of 45°; 9 means a symmetric circle.
            fix[get_bearing_column(knots)] = _parse_value(radii_text[0], 45, maximum=8)
    return fix


def _parse_hurdat_track(
    lines: dict[int, str], header_number: int, fix_numbers: list[int]
) -> Cyclone:
    line_number = header_number
    try:
        storm_id, name, fix_count = map(str.strip, lines[header_number].split(",")[:3])
        if int(fix_count) != len(fix_numbers) or not fix_numbers:
            raise TruncatedTrackError(header_number)
        fixes = {}
        for line_number in fix_numbers:
            fixes[line_number] = _parse_hurdat_fix(lines[line_number])
    except (ValueError, LookupError) as error:
        raise TrackParseError(line_number) from error
    name = storm_id if name.upper() in PLACEHOLDER_NAMES else name.title()
    return Cyclone(name, [storm_id, storm_id[:4]], fixes)


def _parse_hurdat_fix(line: str) -> Fix:
    date, clock, _, _, lat, lon, wind, pressure, *radii = map(str.strip, line.split(","))
    fix: Fix = {
        "time": datetime.strptime(date + clock.zfill(4), "%Y%m%d%H%M").replace(tzinfo=UTC),
        "lon": float(lon[:-1]) * {"E": 1, "W": -1}[lon[-1]],
        "lat": float(lat[:-1]) * {"N": 1, "S": -1}[lat[-1]],
        "max_wind_ms": _parse_value(wind, KNOT_MS, maximum=250),
        "pressure_hpa": _parse_value(pressure, minimum=800),
        "rmax_km": _parse_value("".join(radii[12:13]), NAUTICAL_MILE_KM, maximum=500),
        "wind_averaging_min": 1,
    }
    for index, knots in enumerate((34, 50, 64)):
        fix |= _parse_radii(knots, "NEQ", radii[4 * index : 4 * index + 4])
    return fix


def _parse_decks(lines: dict[int, str]) -> Iterator[Cyclone]:
    decks: dict[tuple[str, str, int], Records] = {}
    start_times: dict[tuple[str, str], datetime] = {}
    for line_number, line in lines.items():
        record = [value.strip() for value in line.split(",")]
        try:
            time = _parse_time(record[ATCF_TIME])
            storm_key = (record[0], record[1].zfill(2))
        except (ValueError, IndexError) as error:
            raise TrackParseError(line_number) from error
        # Storm numbers are reused every year, and a storm can last into the next year.
        if storm_key not in start_times or abs(time - start_times[storm_key]) > timedelta(days=60):
            start_times[storm_key] = time
        deck = decks.setdefault((*storm_key, start_times[storm_key].year), {})
        deck[line_number] = record + [""] * (ATCF_NAME + 1)  # Trailing fields are optional.

    for (basin, serial_number, year), deck in decks.items():
        numbers = [f"{basin}{serial_number}{year}", basin + serial_number, serial_number]
        if basin == "WP":
            numbers.append(f"{serial_number}W")
        names = [
            record[ATCF_NAME].title()
            for record in deck.values()
            if record[ATCF_NAME].upper() not in PLACEHOLDER_NAMES
        ]
        name = names[-1] if names else numbers[0]
        yield Cyclone(name, numbers, _build_deck_track(deck))


def _build_deck_track(deck: Records) -> dict[int, Fix]:
    """Return the latest official forecast, preceded by the track so far.

    Return only the best track if it is newer than that forecast, or if there is no forecast.
    """
    best_track = _select_records(deck, BEST_TRACK_TECHNIQUE)
    forecasts = _select_records(deck, *OFFICIAL_TECHNIQUES)
    latest_cycle = max((record[ATCF_TIME] for record in forecasts.values()), default="")
    if not forecasts or any(record[ATCF_TIME] > latest_cycle for record in best_track.values()):
        return _parse_deck_fixes(best_track)
    forecast_fixes = _parse_deck_fixes(
        {
            number: record
            for number, record in forecasts.items()
            if record[ATCF_TIME] == latest_cycle
        }
    )
    # At each time, the best track overrides the analyses, and an earlier cycle a later one: a
    # later cycle repeats the position without the pressure and the radii.
    analyses = sorted(
        _select_records(deck, ANALYSIS_TECHNIQUE).items(),
        key=lambda item: item[1][ATCF_TIME],
        reverse=True,
    )
    issue_time = _parse_time(latest_cycle)
    past_fixes = {
        line_number: fix | {"issue_time": issue_time}
        for line_number, fix in _parse_deck_fixes(dict(analyses) | best_track).items()
        if cast(datetime, fix["time"]) < issue_time
    }
    return past_fixes | forecast_fixes


def _select_records(deck: Records, *techniques: str) -> Records:
    return {
        line_number: record
        for line_number, record in deck.items()
        if record[ATCF_TECHNIQUE] in techniques
    }


def _parse_deck_fixes(records: Records) -> dict[int, Fix]:
    """Merge the records of each time, one per wind threshold, under their first line number."""
    fixes_by_time: dict[object, tuple[int, Fix]] = {}
    for line_number, record in records.items():
        try:
            fix = _parse_deck_fix(record)
        except (ValueError, KeyError, IndexError) as error:
            raise TrackParseError(line_number) from error
        if fix["lon"] or fix["lat"]:  # The position 0N, 0W marks a dissipated storm.
            _, merged_fix = fixes_by_time.setdefault(fix["time"], (line_number, {}))
            merged_fix.update({name: value for name, value in fix.items() if value is not None})
    return dict(fixes_by_time.values())


def _parse_deck_fix(record: list[str]) -> Fix:
    base_time = _parse_time(record[ATCF_TIME])
    lat, lon = record[6:8]
    is_best_track = record[ATCF_TECHNIQUE] == BEST_TRACK_TECHNIQUE
    if is_best_track:
        offset = timedelta(minutes=int(record[3] or 0))
    else:
        offset = timedelta(hours=int(record[ATCF_LEAD]))
    fix: Fix = {
        "time": base_time + offset,
        "issue_time": None if is_best_track else base_time,
        "lon": int(lon[:-1]) / {"E": 10, "W": -10}[lon[-1]],
        "lat": int(lat[:-1]) / {"N": 10, "S": -10}[lat[-1]],
        "max_wind_ms": _parse_value(record[8], KNOT_MS, maximum=250),
        "pressure_hpa": _parse_value(record[9], minimum=800),
        "rmax_km": _parse_value(record[19], NAUTICAL_MILE_KM, maximum=500),
        "wind_averaging_min": 1,
    }
    return fix | _parse_radii(int(record[11] or 0), record[12], record[13:17])


def _parse_radii(knots: int, radius_code: str, values: list[str]) -> Fix:
    """Return the radii of the `knots` wind, from four `values` in nautical miles."""
    radii_km = [_parse_value(value, NAUTICAL_MILE_KM, minimum=0, maximum=998) for value in values]
    if knots not in RADIUS_THRESHOLDS_KT or not any(radii_km):
        return {}
    quadrants = list(QUADRANTS)
    if radius_code == "AAA":  # A full circle.
        radii_km = [radii_km[0]] * len(quadrants)
    elif radius_code[:2].lower() in quadrants:  # Clockwise from the quadrant in the code.
        start = quadrants.index(radius_code[:2].lower())
        quadrants = quadrants[start:] + quadrants[:start]
    else:
        return {}
    return {
        get_radius_column(knots, quadrant): radius_km
        for quadrant, radius_km in zip(quadrants, radii_km, strict=True)
    }
