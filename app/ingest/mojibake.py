"""Validation of the names in a file that was decoded with the territory's code page.

Most byte sequences are valid in every code page, so a wrong one raises no decoding error.
"""

import re
from collections.abc import Sequence
from functools import cache

import pyarrow.compute as pc

from app.i18n import LazyText
from app.ingest.columns import ColumnMapping
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.source import prefix_location, truncate_text

COMMON_CHARACTERS = {
    "gb18030": rb"[\xa1-\xa3\xb0-\xf7][\xa1-\xfe]",
    "big5hkscs": rb"[\xa1-\xc6][\x40-\xfe]",
    "cp932": rb"[\x81-\x83\x87-\x98][\x40-\xfc]",
    "cp949": rb"[\xa1-\xa3\xb0-\xc8][\xa1-\xfe]",
}
"""By double-byte code page, the rows of its punctuation and of its frequent characters."""
SYMBOL = "[¡-¿×÷‚†‡‰‹›ƒˆ˜]"
SINGLE_BYTE_MOJIBAKE = re.compile(rf"[À-ž]{{5,}}|[^\0-\x7f]{SYMBOL}|{SYMBOL}[^\0-\x7f]")
"""A long run of accented letters, or a symbol beside another non-ASCII character."""
MAX_RARE_RATIO = 0.2
MAX_SAMPLE_SIZE = 500


@cache
def _is_rare(character: str, encoding: str) -> bool:
    return not re.fullmatch(COMMON_CHARACTERS[encoding], character.encode(encoding, "replace"))


def _compute_rare_ratio(name: str, encoding: str) -> float:
    """Return the share of the non-ASCII characters of `name` that suggest another code page."""
    if encoding not in COMMON_CHARACTERS:
        return float(bool(SINGLE_BYTE_MOJIBAKE.search(name)))
    characters = [character for character in name if not character.isascii()]
    return sum(_is_rare(character, encoding) for character in characters) / len(characters)


def _list_non_ascii_names(raw_table: RawTable, mappings: Sequence[ColumnMapping]) -> list[str]:
    names = [mapping.wide_key for mapping in mappings if isinstance(mapping.wide_key, str)]
    for mapping, column in zip(mappings, raw_table.columns, strict=True):
        if mapping.column and not mapping.column.units:
            distinct = pc.unique(column.filter(pc.invert(pc.string_is_ascii(column))))
            names += distinct[:MAX_SAMPLE_SIZE].to_pylist()
    return [name for name in names if not name.isascii()]


def confirm_code_page(
    raw_table: RawTable, mappings: Sequence[ColumnMapping], encoding: str, prompts: ImportPrompts
) -> None:
    """Prompt if the names look garbled, and no recognized non-ASCII header confirms `encoding`."""
    known_headers = (item.header for item in mappings if item.column and item.wide_key is None)
    if any(re.search(r"[^\W\0-\xff]", header) for header in known_headers):
        return
    names = _list_non_ascii_names(raw_table, mappings)
    ratios = {name: _compute_rare_ratio(name, encoding) for name in names}
    if sum(ratios.values()) > MAX_RARE_RATIO * len(ratios):
        text = LazyText(
            "The text was read as {encoding}, which gives names such as “{name}”. "
            "If they are garbled, give the file's encoding (--encoding).",
            encoding=encoding,
            name=truncate_text(max(ratios, key=ratios.__getitem__)),
        )
        prompts.confirm("suspect_encoding", prefix_location(raw_table.file_name, text))
