"""Classification of the columns in which rows with the same key differ."""

import re
import unicodedata
import warnings
from enum import Enum, auto

import numpy as np
import pandas as pd

from app.core.types import IntArray

LABEL_PREFIX = "\t"
"""Starts the name of a parsed column that is not imported. No header starts with whitespace."""
SAMPLE_SIZE = 20
VERSION_HEADER = re.compile(r"version|revision|issue|版本|[发發][布佈]|起[报報]")
TIME_HEADER = re.compile(
    r"time|date|\b(year|mon(th)?|day|hour|min(ute)?|as of|\w+ed at)\b|"
    r"[时時][间間刻次段]|日期|^([年月日分]|小?[时時])$"
)
REMARK_HEADER = re.compile(
    r"remark|comment|\bnotes?\b|verified|quality|flag|operator|"
    r"[备備][注註]|[说說]明|[质質]量|[标標][志誌记記]|[报報录錄入核作]人|操作[员員]"
)
PART_HEADER = re.compile(
    r"\b(lon|lat|line|feeder|circuit|branch|transformer|turbine|wtg|generator|meter|ticket|"
    r"(outage|event) id|incident|(sub ?)?area|district|town(ship)?|"
    r"village|office|substation|utility|phase)\b|"
    r"[线線]路|[馈饋支出][线線]|回路|台[区區]|[变變][压壓]器|[主配][变變]|[风風][机機]|"
    r"[机機][组組位]|[电電]表|[表户戶][号號]|工[单單]|事件|村|[乡鄉镇鎮]|[分片子][区區]|"
    r"供[电電]所|[变變][电電][站所]|相[别別]"
)
HOUR_HEADER = re.compile(r"hour|^(小?[时時]|[时時]次)$")
MINUTE_HEADER = re.compile(r"^(min(ute)?|分[钟鐘]?)$")
COMPACT_HOUR_RANGE = (1900_01_01_00, 2100_01_01_00)
"""The range of times that are written as YYYYMMDDHH."""
ID_WORD = re.compile(r"\b(id|no|nr|num(ber)?|code)\b|[编編代序][号號码碼]|(?<=..)[号號]|id$")
NUMBER = re.compile(r"-?[\d.]+")
TIME_VALUE = re.compile(r"\d{1,4}[-/年]\d\d?[-/月]\d|(\d\d?[-/月]\d\d?[日 ]+)?\d\d?(:\d\d|[时時])")


class LabelRole(Enum):
    """What a difference in a column says about two rows with the same key."""

    PART = auto()
    """They describe parts of one whole, such as the lines in a cell."""
    TIME = auto()
    """They describe different times."""
    VERSION = auto()
    """One supersedes the other."""
    REMARK = auto()
    """Nothing."""
    UNKNOWN = auto()


PART_ROLES = (LabelRole.PART, LabelRole.UNKNOWN)
"""The roles of the columns that may name a part."""


def classify_label(header: str, values: pd.Series) -> LabelRole:
    """Return the role of the column with `header`, which has `values` in the duplicate rows."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", unicodedata.normalize("NFKC", header))
    words = words.casefold().strip()
    if VERSION_HEADER.search(words):
        return LabelRole.VERSION
    sample = values.dropna().head(SAMPLE_SIZE).astype("str")
    if len(sample) and all(map(TIME_VALUE.match, sample)):
        return LabelRole.TIME
    if REMARK_HEADER.search(words):
        return LabelRole.REMARK
    if TIME_HEADER.search(words):
        return LabelRole.TIME
    if all(map(NUMBER.fullmatch, sample)):  # "Line no" names a part, but "line current" does not.
        is_part = PART_HEADER.fullmatch(ID_WORD.sub("", words).strip())
    else:
        is_part = PART_HEADER.search(words)
    return LabelRole.PART if is_part else LabelRole.UNKNOWN


def parse_label_times(values: pd.Series) -> pd.Series | None:
    """Return the text `values` as UTC timestamps, or None if one of them is not a time."""
    codes, distinct = pd.factorize(values.astype("str"), use_na_sentinel=False)
    text = distinct.str.replace("[年月]", "-", regex=True).str.replace("日", " ")
    text = text.str.replace("[时時]$", ":00", regex=True)
    with warnings.catch_warnings(action="ignore"):  # pandas warns if it cannot infer a format.
        times = pd.to_datetime(text, errors="coerce", utc=True)
    return None if times.isna().any() else pd.Series(times[codes], values.index)


def rank_labels(values: pd.Series) -> pd.Series:
    """Return a sort key for times or versions: their value if it parses, else the file order."""
    numbers = pd.to_numeric(values.astype("str").str.lstrip("vV"), errors="coerce")
    if numbers.notna().all():
        return numbers
    times = parse_label_times(values)
    return pd.Series(np.asarray(pd.factorize(values)[0]), values.index) if times is None else times


def find_step_hours(times: pd.DataFrame, group_numbers: IntArray) -> float | None:
    """Return the most common interval between the rows of a group, or None if it is unknown.

    `times` has the time columns in decreasing order of size, such as a date and an hour.
    """
    if times.columns.empty:
        return None
    name = times.columns[-1]
    ranks = rank_labels(times[name])
    if pd.api.types.is_datetime64_any_dtype(ranks):
        hours = (ranks - ranks.min()) / pd.Timedelta(hours=1)
    elif HOUR_HEADER.search(name.casefold()) or ranks.between(*COMPACT_HOUR_RANGE).all():
        hours = ranks
    elif MINUTE_HEADER.search(name.casefold()):
        hours = ranks / 60
    else:
        return None
    steps = pd.Series(hours.to_numpy()).sort_values().groupby(pd.Series(group_numbers)).diff()
    steps = steps[steps > 0]
    return float(steps.mode().min()) if len(steps) else None
