"""Detection of the rows and columns that hold totals of the others."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.ingest.dictionary_encoding import encode_column
from app.ingest.header_words import parse_phrase
from app.ingest.string_bytes import may_have_letters

TOTAL_WORD = r"(?:grand|sub)?[ -]*totals?|sum|[合总總小累]\s*[计計]|汇总|总和|總和"
TOTAL_LABEL = rf"(?i)^(?:{TOTAL_WORD}|最[大小]值|平均值?|average|m(?:ax|in)imum)\s*[:：]?$"
NAMED_TOTAL_LABEL = (
    r"(?i)^(?:(.{1,60}?)[\s(（_-]*(?:[合总總小]\s*[计計]|汇总)[)）]?|(.{1,60}?)[\s(_-]+(?:sub-?)?totals?\)?|"
    r"(?:[合总總小][计計]|(?:sub-?)?totals?)(?:\s+(?:for|of)\s+|\s*[-:：(（]\s*)(.{1,60}?)[)）]?)\s*[:：]?$"
)
"""A total with the name of its group, as in 甲所合计, `North total` or `Total for North`."""
SUBTOTAL_WORD = re.compile(r"小\s*[计計]|sub[ -]?total", re.IGNORECASE)
WHOLE_SYSTEM = re.compile(r"全[网網市省县縣区區部局]|\b(all|system|overall)\b", re.IGNORECASE)


def is_total_header(name: str) -> bool:
    """Return whether a wide file's column `name`, without its unit, is a total of the others."""
    if re.match(TOTAL_LABEL, name) or re.match(NAMED_TOTAL_LABEL, name):
        return True
    phrase = parse_phrase(name)
    nouns = ("load", "demand", "power", "outages", "负荷", "负载", "有功", "加", "停电户数")
    return "total" in phrase.qualifiers and phrase.nouns[0] in nouns


def _match_total_labels(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    # Most columns are numeric, which their bytes show much faster than a regex.
    if not may_have_letters(column):
        return np.zeros(len(column), dtype=bool)
    distinct, _ = encode_column(column)
    candidates = distinct.filter(
        pc.match_substring_regex(distinct, r"(?i)total|sum|imum|average|[计計总和值均]")
    )
    labels = [
        label
        for label in candidates.to_pylist()
        if re.match(TOTAL_LABEL, label) or re.match(NAMED_TOTAL_LABEL, label)
    ]
    if not labels:
        return np.zeros(len(column), dtype=bool)
    return np.asarray(pc.is_in(column, pa.array(labels)))


def find_total_rows(
    label_columns: Sequence[pa.ChunkedArray], filled_counts: NDArray[np.int16]
) -> NDArray[np.bool_]:
    """Return a mask of the summary rows. `filled_counts` is the non-blank cell count per row."""
    masks = [_match_total_labels(column) for column in label_columns]
    is_total: NDArray[np.bool_] = reduce(np.logical_or, masks)
    if not is_total.any() or is_total.all():
        return is_total
    # A row with fewer cells than the others is a total. A complete one is judged by its label.
    is_complete = filled_counts >= np.median(filled_counts[~is_total])
    names = {name for column in label_columns for name in pc.unique(column).to_pylist()}
    for position, (column, mask) in enumerate(zip(label_columns, masks, strict=True)):
        rows = mask & is_complete
        for label, row_count in Counter(column.filter(rows).to_pylist()).items():
            if not _is_total_label(label, row_count, position, names):
                is_total[rows & np.asarray(pc.equal(column, label))] = False
    return is_total


def _is_total_label(label: str, row_count: int, position: int, names: set[str]) -> bool:
    """Judge the `label` of `row_count` complete rows, in the label column at `position`.

    `names` are all the values of the label columns.
    """
    match = None if re.match(TOTAL_LABEL, label) else re.match(NAMED_TOTAL_LABEL, label)
    group = next(filter(None, match.groups())) if match else ""
    if group in names - {""} or SUBTOTAL_WORD.search(label):
        return True
    if row_count > 1:  # A series that is named "Total" has many rows.
        return False
    if not label.isascii():
        return True
    # An English label after an id, or with an unknown name, describes an entity of that name.
    return bool(WHOLE_SYSTEM.search(group)) if group else position == 0
