"""Translation between English and Simplified Chinese.

The English templates in the code are the gettext ids, and `zh.po` translates them. Services
return a `LazyText`, which is translated only when it is displayed.

A template names a command-line option only in brackets, as in `Give its encoding (--encoding).`
A page has a control instead, so it omits the brackets.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from typing import Literal

Language = Literal["en", "zh"]
LANGUAGES = {"en": "English", "zh": "简体中文"}
OPTION_HINT = re.compile(r" \(--[a-z][^()]*\)|（--[a-z][^（）]*）")
PAGE_SUFFIX = ".page"
"""Follows a language code in the key of a stored text's wording for pages."""

type Translations = dict[str, str]
"""A text by language code."""

_language: ContextVar[str] = ContextVar("language", default="en")
_is_page: ContextVar[bool] = ContextVar("is_page", default=False)


def get_language() -> str:
    """Return the language code of the current request."""
    return _language.get()


@contextmanager
def use_language(code: str) -> Iterator[None]:
    with _language.set(code):
        yield


@contextmanager
def use_page_wording(is_page: bool = True) -> Iterator[None]:
    """Word texts for a page if `is_page`, and otherwise for the CLI and the API."""
    with _is_page.set(is_page):
        yield


@cache
def load_chinese_catalog() -> dict[str, str]:
    """Return the Chinese templates by English template."""
    from babel.messages.pofile import read_po  # Late import: English needs no catalog.

    with (files(__name__) / "zh.po").open("rb") as po_file:
        return {
            str(message.id): str(message.string)
            for message in read_po(po_file)
            if message.id and message.string
        }


def tr(template: str, /, **values: object) -> str:
    """Translate the `str.format` template into the current language, and fill in `values`."""
    if get_language() == "zh":
        template = load_chinese_catalog().get(template, template)
    if _is_page.get():
        template = OPTION_HINT.sub("", template)
    return template.format(**values)


class LazyText:
    """A template that is translated each time it is converted to a string."""

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = values

    def __str__(self) -> str:
        return tr(self.template, **self.values)

    def get_translations(self) -> Translations:
        """Return the text by language code, for storage and `select_translation`.

        The wording for pages is an additional entry, unless it only lacks the option hints.
        """
        translations = {}
        for code in LANGUAGES:
            with use_language(code), use_page_wording(False):
                translations[code] = str(self)
            with use_language(code), use_page_wording():
                page_text = str(self)
            if page_text != OPTION_HINT.sub("", translations[code]):
                translations[code + PAGE_SUFFIX] = page_text
        return translations


class JoinedText(LazyText):
    """A concatenation of texts."""

    def __init__(self, texts: Iterable[LazyText | str], separator: str = " ") -> None:
        self.texts = list(texts)
        self.separator = separator

    def __str__(self) -> str:
        return self.separator.join(map(str, self.texts))


class Identifier(LazyText):
    """Something that the CLI and the API call by its `key`, and a page by its `label`."""

    def __init__(self, key: str, label: LazyText | str) -> None:
        self.key = key
        self.label = label

    def __str__(self) -> str:
        return str(self.label) if _is_page.get() else self.key


def select_translation(translations: Mapping[str, str]) -> str:
    """Return the current language's entry of a stored `LazyText.get_translations()` result."""
    code = get_language()
    text = translations.get(code, translations["en"])
    if _is_page.get():
        return translations.get(code + PAGE_SUFFIX, OPTION_HINT.sub("", text))
    return text
