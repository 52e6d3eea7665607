"""Canonical column specifications, and the matching of one header to them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Literal

from app.core.crs_names import HEADER_ANNOTATION
from app.core.errors import AppError
from app.i18n import Identifier, LazyText
from app.ingest.header_words import parse_phrase
from app.ingest.units import (
    DATE_ORDER,
    RATING,
    Unit,
    normalize_text,
    scale_unit,
    split_scale,
)

IGNORE = "ignore"
"""Correction target that drops the column."""
FEATURE = "feature"
"""Correction target that keeps the column as a custom feature, named after its header."""

CORRECTION_RANK = -1
CUSTOM_FEATURE_RANK = 1000
BRACKETS = re.compile(r"[(\[{【〔]([^)\]}】〕]*)[)\]}】〕]")
UNIT_PREFIX = re.compile(r"^([单單]位|unit|in)[: ]+", re.IGNORECASE)
UNIT_BOUNDARY = re.compile(
    r"[\s_/,:-]+(?:in |[单單]位[: ]*)?|(?<=[一-鿿])(?<![十百千万萬亿億])(?=[A-Za-z°%万萬]|0\.)"
)
"""Where a unit may start: after a separator, or after the Chinese name."""
MAX_UNIT_LENGTH = 24

type TimePart = Literal[
    "date", "year", "month", "day", "clock", "hhmm", "hour", "minute", "period", "zone"
]
"""A `date` may include the time of day. `clock` is like 08:15, and `period` is a number."""


@dataclass(frozen=True)
class ColumnSpec:
    """A canonical column of a file type."""

    name: str
    label: LazyText
    """The display name. Each of its translations is also an accepted header."""
    aliases: str = ""
    """Other accepted headers, separated by spaces, in descending priority."""
    units: tuple[Unit, ...] = ()
    """Accepted units, the canonical one first. Empty for a text column."""
    minimum: float = 0
    maximum: float = inf
    allows_small_percentages: bool = False
    """Whether a percentage column whose values are all under 1 is valid, rather than fractions."""
    qualifiers: str | None = ""
    """Keys of `QUALIFIER_WORDS` that a header may add to an accepted one, in descending priority.

    None accepts only the exact headers.
    """
    unit_aliases: str = ""
    """Headers that are accepted only with a unit."""
    marks_interval: bool = False
    """For a time: whether it labels an interval or a day, rather than an instant."""
    rejects_formula_errors: bool = False
    """Whether a spreadsheet's error, such as `#REF!`, is invalid rather than a missing value."""

    @cached_property
    def headers(self) -> tuple[str, ...]:
        """The normalized accepted headers: the name, the label's translations, then aliases."""
        labels = self.label.get_translations().values()
        return tuple(map(normalize_text, [self.name, *labels, *self.aliases.split()]))

    @cached_property
    def phrases(self) -> dict[str, list[tuple[int, frozenset[str]]]]:
        """The rank and the qualifiers of each accepted header, by its noun."""
        labels = self.label.get_translations().values()
        phrases: dict[str, list[tuple[int, frozenset[str]]]] = {}
        for rank, header in enumerate([*labels, *self.aliases.split(), self.name]):
            phrase = parse_phrase(header)
            for noun in filter(None, set(phrase.nouns)):
                phrases.setdefault(noun, []).append((rank, phrase.qualifiers))
        return phrases

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The nouns of `phrases` and their words, one of which a matching header must have."""
        headers = [*self.label.get_translations().values(), *self.aliases.split(), self.name]
        return frozenset(self.phrases).union(*(parse_phrase(header).tokens for header in headers))

    @cached_property
    def unit_nouns(self) -> frozenset[str]:
        return frozenset(parse_phrase(alias).nouns[0] for alias in self.unit_aliases.split())

    @cached_property
    def _units_by_spelling(self) -> dict[str, Unit]:
        return {
            spelling: unit for unit in self.units[::-1] for spelling in unit.normalized_spellings
        }

    @property
    def identifier(self) -> Identifier:
        return Identifier(self.name, self.label)

    @property
    def heading(self) -> str:
        """The label with the canonical unit, in the current language."""
        unit = str(self.units[0].label) if self.units and self.units is not DATE_ORDER else ""
        return f"{self.label} ({unit})" if unit else str(self.label)

    @property
    def canonical_unit(self) -> Unit | None:
        return self.units[0] if self.units else None

    def find_unit(self, spelling: str) -> Unit | None:
        """Return the unit that `spelling` names, which may have a power of ten, as in `0.1mm`."""
        exponent, name = split_scale(spelling)
        unit = self._units_by_spelling.get(normalize_text(name))
        return scale_unit(unit, exponent) if unit and exponent else unit

    def find_first_unit(self, spellings: Iterable[str]) -> Unit | None:
        """Return the unit of the first of `spellings` that is one of this column's units."""
        return next(filter(None, map(self.find_unit, spellings)), None)


@dataclass(frozen=True)
class ColumnMapping:
    """How one column of a file is parsed."""

    header: str
    name: str | None = None
    """The name of the output column. None if the column is ignored."""
    column: ColumnSpec | None = None
    unit: Unit | None = None
    """None for a numeric column if its header states an unrecognized unit."""
    rank: int = 0
    """Of two headers that map to the same name, the one with the lower rank is used."""
    has_explicit_unit: bool = False
    """Whether the file or the user stated the unit."""
    wide_key: str | int | None = None
    """In a wide file: this column's series or storm name, minute of the day, period or position."""
    needs_opt_in: bool = False
    """Whether this custom feature only distinguishes rows, until it is corrected to `FEATURE`."""
    time_part: TimePart | None = None
    """The part of a time that the values hold, or the header if this is a wide column."""
    zone: str | None = None
    """The time zone that a correction states."""
    unit_index: int | None = None
    """The index of the column that gives the unit of each row."""

    @property
    def is_custom_feature(self) -> bool:
        """Whether the column is imported although it matches no `ColumnSpec`."""
        return bool(self.name) and self.column is None


def extract_unit(
    header: str, column: ColumnSpec, *, is_name: bool = False
) -> tuple[Unit | None, str]:
    """Return the unit of `column` that `header` states, if any, and the rest of `header`.

    The unit may be in brackets, a suffix or a prefix. If the rest `is_name` of a series, a rating
    such as (10MW) and a final letter such as W are part of that name.
    """
    text = unicodedata.normalize("NFKC", header).strip()
    if not column.units:
        return None, text
    for match in BRACKETS.finditer(text):
        items = [UNIT_PREFIX.sub("", item.strip()) for item in re.split("[,;、]", match[1])]
        for item in items:
            if (unit := column.find_unit(item)) and not (is_name and RATING.match(item)):
                others = [other for other in items if other is not item]
                rest = f"({', '.join(others)})" if others else ""
                return unit, (text[: match.start()] + rest + text[match.end() :]).strip()
    if unit := column.find_unit(text):
        return (None, text) if is_name and (RATING.match(text) or len(text) < 2) else (unit, "")
    for boundary in UNIT_BOUNDARY.finditer(text):
        suffix = text[boundary.end() :]
        # Outside brackets, a whole number belongs to the name, as in temperature_2m.
        if len(suffix) > MAX_UNIT_LENGTH or re.match("[1-9]", suffix):
            continue
        if (unit := column.find_unit(suffix)) and not (is_name and len(suffix) < 2):
            return unit, text[: boundary.start()]
    for match in re.finditer(r"(?:^|[\s_-]+)([kMG]Wh?)(?:[\s_:-]+)", text):
        if (unit := column.find_unit(match[1])) and not text[: match.start()][-1:].isdecimal():
            return unit, f"{text[: match.start()]} {text[match.end() :]}".strip()
    return None, text


def match_header(header: str, columns: Sequence[ColumnSpec]) -> ColumnMapping | None:
    """Map `header` to the column with the longest matching accepted header, if there is one.

    The header may state a unit in brackets or as a suffix.
    """
    text = unicodedata.normalize("NFKC", header)
    if HEADER_ANNOTATION.search(text):
        mapping = match_header(HEADER_ANNOTATION.sub("", text), columns)
        if mapping and mapping.name in ("lon", "lat"):
            return replace(mapping, header=header)
    stem = normalize_text(BRACKETS.sub("", text))
    annotations = [
        UNIT_PREFIX.sub("", annotation)
        for annotation in BRACKETS.findall(text)
        if normalize_text(annotation)
    ]
    best_mapping = None
    best_length = -1
    for column in columns:
        # The brackets may be part of the column's name or label.
        if annotations and normalize_text(text) in column.headers[:3]:
            return ColumnMapping(
                header, column.name, column, column.canonical_unit, has_explicit_unit=True
            )
        if not stem.startswith(column.headers):
            continue
        for rank, accepted_header in enumerate(column.headers):
            if not stem.startswith(accepted_header) or len(accepted_header) <= best_length:
                continue
            suffix = stem.removeprefix(accepted_header)
            # A digit is part of a name or a scale, whose decimal point the stem has lost.
            if suffix and (suffix[0].isdecimal() or not column.find_unit(suffix)):
                continue
            spellings = [spelling for spelling in (*annotations, suffix) if spelling]
            unit = column.find_first_unit(spellings) if spellings else column.canonical_unit
            if column.units is DATE_ORDER:  # Its brackets may hold a zone or a format.
                unit = unit or column.canonical_unit
            # Rank 0 is the canonical name, which implies the canonical unit.
            has_explicit_unit = bool(spellings) or rank == 0
            best_mapping = ColumnMapping(header, column.name, column, unit, rank, has_explicit_unit)
            best_length = len(accepted_header)
    return best_mapping


def has_canonical_headers(mappings: Sequence[ColumnMapping]) -> bool:
    """Return whether every header is its column's name, as in Galegrid's own exports."""
    return all(mapping.header == mapping.name for mapping in mappings)


def require_feature_opt_in(
    mappings: Sequence[ColumnMapping], corrections: Mapping[str, str]
) -> list[ColumnMapping]:
    """Set `needs_opt_in` on each custom feature whose header is not a key of `corrections`."""
    return [
        replace(mapping, needs_opt_in=True)
        if mapping.is_custom_feature and normalize_header(mapping.header) not in corrections
        else mapping
        for mapping in mappings
    ]


def parse_corrections(pairs: Sequence[str]) -> dict[str, str]:
    """Parse the `HEADER=column` strings that the CLI and the API accept."""
    corrections = {}
    for pair in pairs:
        header, separator, target = pair.rpartition("=")
        if not separator:
            text = LazyText("Write the correction “{pair}” as HEADER=column.", pair=pair)
            raise AppError("bad_correction", text)
        corrections[header] = target
    return corrections


def merge_corrections(base: Mapping[str, str], overrides: Mapping[str, str]) -> Mapping[str, str]:
    """Merge corrections, dropping those in `base` whose header or column is in `overrides`."""
    overridden = {target.partition(":")[0] for target in overrides.values()} - {IGNORE, FEATURE}
    merged = {
        header: target
        for header, target in base.items()
        if target.partition(":")[0] not in overridden
    }
    merged.update(overrides)
    return {normalize_header(header): target for header, target in merged.items()}


def find_unmatched_corrections(corrections: Mapping[str, str], headers: Sequence[str]) -> list[str]:
    """Return the keys of `corrections` that match none of `headers`."""
    normalized_headers = set(map(normalize_header, headers))
    return [header for header in corrections if normalize_header(header) not in normalized_headers]


def normalize_header(header: str) -> str:
    """Apply NFKC and case folding to `header`, and replace its whitespace with underscores."""
    return "_".join(unicodedata.normalize("NFKC", header).casefold().split())


def map_to_custom_feature(header: str) -> ColumnMapping:
    return ColumnMapping(header, normalize_header(header), rank=CUSTOM_FEATURE_RANK)
