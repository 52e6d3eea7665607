"""What a time column's header or a title states: its part, zone, label, step and date order."""

import re
import unicodedata
from itertools import pairwise

from app.ingest.columns import BRACKETS, TimePart
from app.ingest.raw_table import RawTable
from app.ingest.time_text import DAY_SECONDS, HOUR_SECONDS
from app.ingest.times import TimeLabel
from app.ingest.units import normalize_text
from app.ingest.zones import find_zones, format_offset

PART_WORDS: dict[TimePart, str] = {
    "zone": "timezone|tz|[时時][区區]",
    "date": "datetime|timestamp|date|日期|日付|日時|年月日?",
    "period": "halfhour(?:ly)?|period|interval|slot|[时時]段|点号|时点|コマ",
    "year": "year|年份|年度|年",
    "month": "month|月份|月",
    "day": "day|日",
    "minute": "minute|min|分[钟鐘]|分",
    "hour": "hour|hr|he|小[时時]|[时時](?![间間刻])",
    "clock": "time|[时時][间間刻]",
}
"""A header with the words of several parts is the first of them."""
NEUTRAL_WORDS = (
    "settlement|trading|delivery|operating|oper|opr|market|reading|read|observation|obs|record|"
    "measurement|sample|data|report|valid|local|standard|prevailing|stamp|number|num|no|index|"
    "and|at|of|the|in|mtu|iso|utc|gmt|lst|[ecmp][sdp]?t|[ae]e[sd]?t|ces?t|bst|jst|"
    "starting|start|beginning|begin|from|ending|end|to|"
    "[统統][计計]|[观觀][测測]|[数數][据據]|[资資]料|采集|采样|[记記][录錄]|抄表|交易|[结結]算|"
    "[运運]行|北京|世界|[当當本]地|[开開]始|起始|[结結]束|截[止至]|序号|[编編][号號]|末|[0-9]"
)
TIME_WORD = re.compile(
    "|".join(f"(?P<{part}>{words})" for part, words in PART_WORDS.items()) + f"|{NEUTRAL_WORDS}"
)
TIME_PHRASE = re.compile(f"(?:{'|'.join(PART_WORDS.values())}|{NEUTRAL_WORDS})+")
MAX_PHRASE_LENGTH = 40
DATE_FORMAT = re.compile(r"(?:[ymdhstz]|year|month|day|am|pm|[年月日时時分秒0-9])*")
END_LABEL = re.compile(
    r"(?<![a-z])(?:(?:hour|interval|period|time)?end(?:ing)?|he|settlementdate)(?![a-z])|"
    r"[结結]束|段末"
)
"""In Australia's electricity market, SETTLEMENTDATE is the end of an interval."""
START_LABEL = re.compile(r"(?<![a-z])(?:start(?:ing)?|begin(?:ning)?|from)(?![a-z])|[开開]始|起始")
STATED_MINUTES = re.compile(r"(?<!\d)(\d\d?)[- _]?(?:min|分[钟鐘])")
OFFSET_KEY = "utc_offset_seconds"


def _split_words(header: str) -> str:
    """Fold the case and width of `header`, and separate the words of camel case."""
    text = unicodedata.normalize("NFKC", header)
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()


def _is_time_phrase(text: str) -> bool:
    return len(text) <= MAX_PHRASE_LENGTH and bool(TIME_PHRASE.fullmatch(text))


def find_named_part(header: str, *, allows_other_words: bool = False) -> TimePart | None:
    """Return the part of a time that `header` names, if all its words are about time."""
    text = normalize_text(BRACKETS.sub("", unicodedata.normalize("NFKC", header)))
    if not allows_other_words and not _is_time_phrase(text):
        return None
    named_parts = {match.lastgroup for match in TIME_WORD.finditer(text)}
    return next((part for part in PART_WORDS if part in named_parts), None)


def find_stated_label(header: str) -> TimeLabel | None:
    text = _split_words(header)
    if START_LABEL.search(text):
        return "start"
    return "end" if END_LABEL.search(text) else None


def find_stated_step(header: str) -> int | None:
    """Return the seconds of the interval that `header` names, as in `Hour Ending`."""
    text = _split_words(header)
    if (match := STATED_MINUTES.search(text)) and (step := 60 * int(match[1])):
        return None if DAY_SECONDS % step else step
    if re.search("half[- _]?hour|半小[时時]", text):
        return HOUR_SECONDS // 2
    return HOUR_SECONDS if re.search(r"hour|\bhe\b|小[时時]", text) else None


def find_stated_order(header: str) -> str:
    """Return the date order of a format such as `dd/mm/yyyy` in `header`, or an empty string."""
    match = re.search(r"\b([dmy])\1*[-/.]([dm])\2*[-/.]([dy])\3*\b", header.lower())
    return "".join(match.groups()) if match else ""


def find_unknown_annotation(header: str) -> str | None:
    """Return bracketed text that is neither a format nor about time, so may be a time zone."""
    annotations: list[str] = BRACKETS.findall(unicodedata.normalize("NFKC", header))
    for annotation in annotations:
        text = normalize_text(annotation)
        if not DATE_FORMAT.fullmatch(text) and not _is_time_phrase(text):
            return annotation
    return None


def find_title_zones(raw_table: RawTable, home_zone: str) -> list[str]:
    """Return the zones that the title or a footnote may state, as `find_zones` does."""
    rows = raw_table.leading_rows
    # Open-Meteo names a zone, but writes every time with the offset that it had at the request.
    for keys, values in pairwise(rows):
        offset = dict(zip(keys, values, strict=False)).get(OFFSET_KEY, "")
        if re.fullmatch(r"-?\d{1,5}", offset) and abs(int(offset)) < DAY_SECONDS:
            return [format_offset(int(offset) // 60)]
    return find_zones(raw_table.title, home_zone, is_title=True) if raw_table.title else []
