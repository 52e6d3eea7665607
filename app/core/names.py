"""Matching user-typed names against stored names."""

from collections.abc import Collection, Sequence
from typing import Protocol
from unicodedata import normalize

from app.core.errors import NotFoundError
from app.i18n import LazyText

MAX_LISTED_NAMES = 20


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


def normalize_name(name: str) -> str:
    """Fold the case, character width and whitespace of `name`."""
    return " ".join(normalize("NFKC", name).casefold().split())


def is_same_name(first: str, second: str) -> bool:
    return normalize_name(first) == normalize_name(second)


def join_names(names: Collection[str], limit: int) -> str:
    """Join the first `limit` names with commas, and end with an ellipsis if there are more."""
    listed_names = list(names)[:limit]
    if len(names) > limit:
        listed_names.append("…")
    return ", ".join(listed_names)


def resolve_name(names: Collection[str], name: str, code: str, label: LazyText) -> str:
    """Return the stored spelling of `name`.

    Raise NotFoundError with `code` if it is not in `names`. `label` says what kind of name it is.
    """
    if name in names:
        return name
    for candidate in names:
        if is_same_name(candidate, name):
            return candidate
    raise create_not_found_error(names, name, code, label)


def create_not_found_error(
    names: Collection[str], name: str, code: str, label: LazyText
) -> NotFoundError:
    """Create the error for an unknown `name`, which lists the valid `names`."""
    text = LazyText(
        "There is no {label} “{name}”. Known: {names}.",
        label=label,
        name=name,
        names=join_names(names, MAX_LISTED_NAMES) or LazyText("none yet"),
    )
    return NotFoundError(code, text)


def find_by_name[Item: _HasName](
    items: Sequence[Item], name: str, code: str, label: LazyText
) -> Item:
    """Return the item whose `name` attribute matches, as in `resolve_name`."""
    items_by_name = {item.name: item for item in items}
    return items_by_name[resolve_name(items_by_name, name, code, label)]
