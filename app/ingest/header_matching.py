"""Recognition of a known header with qualifiers, a unit or another word order around it."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from app.ingest.columns import (
    BRACKETS,
    CORRECTION_RANK,
    ColumnMapping,
    ColumnSpec,
    extract_unit,
    map_to_custom_feature,
    match_header,
    normalize_header,
)
from app.ingest.header_words import Phrase, parse_phrase
from app.ingest.units import DATE_ORDER, Unit, normalize_text

QUALIFIED_RANK = 100
UNEXPLAINED_RANK = 200
DEFAULT_QUALIFIERS = ("total", "standard_height")
"""The qualifiers that every numeric column accepts, after those of its `ColumnSpec`."""
MAX_HEADER_LENGTH = 100
MIN_SIMILARITY = 0.5
CUSTOM_FORECAST_PREFIX = "nwp_"
"""A wind file's own forecast columns, which keep their names."""
DATA_CELL = re.compile(r"^[\W\d]*$|\d{4}[-/]\d|\d:\d\d")
ENERGY_OR_POWER_UNIT = re.compile("[wWｗＷ瓦瓩度]")
SCOPE_SUFFIX = re.compile(r"(?<=[)\]])\s+-\s+.*")
"""An area after the unit, as in `Load [MW] - BZN|FR`."""


class _Match(NamedTuple):
    cost: tuple[int, int, int]
    """Lower is better: by qualifiers that are matched, those left over, and the alias's rank."""
    column: ColumnSpec
    unit: Unit | None


def _match_phrase(phrase: Phrase, column: ColumnSpec, unit: Unit | None) -> _Match | None:
    accepted = [*(column.qualifiers or "").split(), *(DEFAULT_QUALIFIERS if column.units else ())]
    aliases = [alias for noun in set(phrase.nouns) for alias in column.phrases.get(noun, ())]
    if unit and column.unit_aliases and (not phrase.tokens or phrase.nouns[0] in column.unit_nouns):
        aliases.append((len(column.headers), frozenset()))
    costs = []
    for rank, qualifiers in aliases:
        leftover = phrase.qualifiers - qualifiers
        if qualifiers <= phrase.qualifiers and leftover.issubset(accepted):
            leftover_cost = sum(1 + accepted.index(name) for name in leftover)
            costs.append((-len(qualifiers), leftover_cost, rank))
    return _Match(min(costs), column, unit) if costs else None


def _match_qualified_header(header: str, columns: Sequence[ColumnSpec]) -> _Match | None:
    if len(header) > MAX_HEADER_LENGTH or header.lower().startswith(CUSTOM_FORECAST_PREFIX):
        return None
    header = SCOPE_SUFFIX.sub("", header)
    extractions: dict[int, tuple[Unit | None, str]] = {}
    phrase = parse_phrase(header)
    tokens = {*phrase.tokens, *phrase.nouns}
    has_unit = bool(ENERGY_OR_POWER_UNIT.search(header))
    matches = []
    for column in columns:
        if column.qualifiers is None or column.units is DATE_ORDER:
            continue
        if tokens.isdisjoint(column.vocabulary) and not (has_unit and column.unit_aliases):
            continue
        if id(column.units) not in extractions:
            extractions[id(column.units)] = extract_unit(header, column)
        unit, name = extractions[id(column.units)]
        if match := _match_phrase(parse_phrase(name), column, unit):
            matches.append(match)
    return min(matches, key=lambda match: match.cost, default=None)


def _to_mapping(header: str, match: _Match, rank: int = QUALIFIED_RANK) -> ColumnMapping:
    column = match.column
    unit = match.unit or column.canonical_unit
    return ColumnMapping(header, column.name, column, unit, rank, match.unit is not None)


def find_column(header: str, columns: Sequence[ColumnSpec]) -> ColumnSpec | None:
    """Return the column that `header` names, with or without qualifiers."""
    if DATA_CELL.search(header):
        return None
    match = match_header(header, columns) or _match_qualified_header(header, columns)
    return match.column if match else None


def apply_annotations(mapping: ColumnMapping, columns: Sequence[ColumnSpec]) -> ColumnMapping:
    """Reconsider a numeric column whose brackets hold more than a unit, as in `Wind (max)`."""
    column = mapping.column
    if not column or not column.units or column.units is DATE_ORDER:
        return mapping
    text = unicodedata.normalize("NFKC", mapping.header)
    if mapping.rank == CORRECTION_RANK or normalize_text(text) in column.headers:
        return mapping
    annotations = " ".join(BRACKETS.findall(extract_unit(text, column)[1]))
    if not normalize_text(annotations):
        return mapping
    if match := _match_qualified_header(mapping.header, columns):
        return _to_mapping(mapping.header, match, QUALIFIED_RANK + match.cost[1])
    if parse_phrase(annotations).qualifiers & {"forecast", "max", "min", "cumulative"}:
        return map_to_custom_feature(mapping.header)
    return replace(mapping, rank=UNEXPLAINED_RANK + mapping.rank)


def map_qualified_headers(
    mappings: Sequence[ColumnMapping],
    columns: Sequence[ColumnSpec],
    corrected_headers: Collection[str],
) -> list[ColumnMapping]:
    """Give each column that is still missing the unknown header that matches it best.

    If two headers match equally well, neither is mapped.
    """
    mapped_names = {mapping.name for mapping in mappings if mapping.column}
    candidates: dict[str, list[tuple[int, _Match]]] = {}
    for index, mapping in enumerate(mappings):
        if mapping.is_custom_feature and normalize_header(mapping.header) not in corrected_headers:
            match = _match_qualified_header(mapping.header, columns)
            if match and match.column.name not in mapped_names:
                candidates.setdefault(match.column.name, []).append((index, match))
    mappings = list(mappings)
    for matches in candidates.values():
        (index, best), *others = sorted(matches, key=lambda item: item[1].cost)
        if not others or others[0][1].cost != best.cost:
            mappings[index] = _to_mapping(mappings[index].header, best)
    return mappings


def _score_header(header: str, column: ColumnSpec) -> float:
    """Return a similarity from 0 to about 1.5, by the spelling and the unit of `header`."""
    unit, name = extract_unit(header[:MAX_HEADER_LENGTH], column)
    text = normalize_text(BRACKETS.sub("", name))
    similarities = [
        0.7 + 0.3 * len(alias) / len(text)
        if alias in text and len(alias.encode()) > 3
        else SequenceMatcher(None, alias, text).ratio() - 0.2
        for alias in column.headers
    ]
    return max(similarities) + (MIN_SIMILARITY if unit else 0)


def find_likeliest_header(mappings: Sequence[ColumnMapping], column: ColumnSpec) -> str | None:
    """Return the unknown header that most resembles `column`, if any does."""
    headers = [mapping.header for mapping in mappings if mapping.is_custom_feature]
    scores = {header: _score_header(header, column) for header in headers[:200]}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= MIN_SIMILARITY else None
