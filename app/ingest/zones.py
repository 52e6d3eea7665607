"""Time zone names, and their detection in a header, a title or a value."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from app.core.clock import list_timezones

UTC = "UTC"
LOCAL = "local"
"""The territory's own zone."""
MAX_OFFSET_MINUTES = 14 * 60
REGIONAL_ZONES = {
    "America/New_York": "ET EPT Eastern",
    "America/Chicago": "CT CPT Central",
    "America/Denver": "MT MPT Mountain",
    "America/Los_Angeles": "PT PPT Pacific",
    "America/Anchorage": "",
    "Pacific/Honolulu": "",
    "Europe/Paris": "",
    "Europe/Athens": "",
    "Europe/London": "",
    "Europe/Moscow": "",
    "Australia/Sydney": "",
    "Australia/Adelaide": "",
    "Australia/Perth": "",
    "Pacific/Auckland": "",
    "Asia/Tokyo": "",
    "Asia/Seoul": "",
    "Asia/Hong_Kong": "",
    "Asia/Kolkata": "",
}
"""The zones whose abbreviations are recognized, with the words for their prevailing time."""
OFFSET = r"([-+])\s*(\d\d?)(?::?(\d\d)|(\.5))?"
STATED_OFFSET = re.compile(rf"(?:UTC|GMT)\s*{OFFSET}(?![\d:])", re.IGNORECASE)
BARE_OFFSET = re.compile(rf"(?:^|[(\[]){OFFSET}(?:$|[)\]])")
IANA_NAME = re.compile(
    r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)(?:/[-+\w]+)+",
    re.IGNORECASE | re.ASCII,
)
NAMED_ZONES = {
    r"北京[时時]|(?i:beijing time|china standard time)|BJT|[东東]八[区區]": "Asia/Shanghai",
    r"[台臺][北湾灣][时時]": "Asia/Taipei",
    r"日本(标准|標準)?[时時]": "Asia/Tokyo",
    r"[当當本]地[时時]|(?i:(?<![a-z])local)(?![a-z])": LOCAL,
    r"世界[时時]|格林[尼威]治|(?i:(?<![a-z])(utc|gmt|zulu)(?![a-z]))|^Z$|\(Z\)": UTC,
}
"""By pattern. A text that names local time may mention UTC too, so UTC comes last."""
STANDARD_TIME = re.compile(r"(?<![A-Z])LST(?![A-Z])|(?i:standard[ _]time)")


def format_offset(minutes: int) -> str:
    """Return the zone name of a fixed offset, such as `UTC+10` or `UTC+5:30`."""
    if not minutes:
        return UTC
    hours, remainder = divmod(abs(minutes), 60)
    sign = "+" if minutes > 0 else "-"
    return f"UTC{sign}{hours}:{remainder:02}" if remainder else f"UTC{sign}{hours}"


def _parse_offset(match: re.Match[str]) -> int:
    sign, hours, minutes, half_hour = match.groups()
    magnitude = 60 * int(hours) + (30 if half_hour else int(minutes or 0))
    return -magnitude if sign == "-" else magnitude


def get_tzinfo(zone: str) -> tzinfo:
    """Return the `tzinfo` of an IANA name, or of a name that `format_offset` returned."""
    if match := STATED_OFFSET.fullmatch(zone):
        return timezone(timedelta(minutes=_parse_offset(match)))
    return ZoneInfo(zone)


@lru_cache(maxsize=256)
def list_abbreviations(zone: str) -> dict[str, str]:
    """Map the abbreviations of `zone` to their fixed offsets, with standard time first."""
    times = [datetime(2024, month, 15, tzinfo=get_tzinfo(zone)) for month in (1, 7)]
    offsets = {time.tzname() or "": time.utcoffset() or timedelta() for time in times}
    return {
        name: format_offset(offsets[name] // timedelta(minutes=1))
        for name in sorted(offsets, key=offsets.__getitem__)
    }


def get_standard_offset(zone: str) -> str:
    """Return the fixed offset of `zone` outside daylight saving time."""
    return next(iter(list_abbreviations(zone).values()))


def _find_iana_name(text: str) -> str | None:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(text).key
    return next((name for name in list_timezones() if name.lower() == text.lower()), None)


def _find_abbreviated_zones(tokens: set[str], home_zone: str) -> list[str]:
    # The territory decides what an abbreviation with several meanings, such as CST, stands for.
    nearby_zones = ["Asia/Shanghai"] if home_zone.startswith("Asia/") else []
    for zone in (home_zone, *nearby_zones, *REGIONAL_ZONES):
        offsets = list_abbreviations(zone)
        names = [name for name in offsets if name in tokens and name != "GMT"]
        if not names:
            continue
        if len(offsets) == 1 or tokens.issuperset(offsets):
            return [zone]
        # People also write EST or CET for the prevailing time in summer.
        is_standard = offsets[names[0]] == get_standard_offset(zone)
        return [offsets[names[0]], zone] if is_standard else [offsets[names[0]]]
    return []


def find_zones(text: str, home_zone: str, *, is_title: bool = False) -> list[str]:
    """Return the zones that `text` may state: none, one, or the literal one and an alternative.

    `home_zone` is the territory's. In a title, words such as `PT` and `Central` are not zones.
    """
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    if match := STATED_OFFSET.search(text) or (not is_title and BARE_OFFSET.search(text)):
        minutes = _parse_offset(match)
        return [format_offset(minutes)] if abs(minutes) <= MAX_OFFSET_MINUTES else []
    if (match := IANA_NAME.search(text)) and (name := _find_iana_name(match[0])):
        return [name]
    is_identifier = not is_title and "_" in text
    tokens = set(re.findall("[A-Za-z]+", text.upper() if is_identifier else text))
    if not tokens.isdisjoint(map(str.upper, tokens)) and (
        zones := _find_abbreviated_zones(tokens, home_zone)
    ):
        return zones
    for zone, names in REGIONAL_ZONES.items():
        if not is_title and tokens & {*names.split(), *names.upper().split()}:
            return [get_standard_offset(zone) if STANDARD_TIME.search(text) else zone]
    for pattern, zone in NAMED_ZONES.items():
        if re.search(pattern, text):
            if zone != LOCAL:
                return [zone]
            return [get_standard_offset(home_zone) if STANDARD_TIME.search(text) else home_zone]
    return [get_standard_offset(home_zone)] if "LST" in tokens else []


@lru_cache(maxsize=256)
def parse_zone(text: str, home_zone: str = UTC) -> str | None:
    """Return the zone that the whole of `text` names, in any case, or None."""
    text = unicodedata.normalize("NFKC", text).strip().upper()
    if "/" in text and not IANA_NAME.fullmatch(text) and not re.fullmatch("[A-Z]+/[A-Z]+", text):
        return None
    # A query string turns the plus sign of UTC+10 into a space.
    text = re.sub(r"^(UTC|GMT) +(?=\d)", r"\1+", text)
    if re.search(r"\d", text) and not re.fullmatch(rf"(?:UTC|GMT)?\s*{OFFSET}|ETC/.*", text):
        return None
    return next(iter(find_zones(text, home_zone)), None)
