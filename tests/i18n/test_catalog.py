"""The Chinese message catalog, and lazy translation."""

import re
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import extract_from_dir

import app
from app.i18n import (
    OPTION_HINT,
    Identifier,
    LazyText,
    load_chinese_catalog,
    select_translation,
    use_language,
    use_page_wording,
)


def list_placeholders(template):
    """Return the sorted `(name, format_spec)` pairs of a format string."""
    return sorted((name, spec) for _, name, spec, _ in Formatter().parse(template) if name)


def test_catalog_has_exactly_the_source_messages():
    entries = extract_from_dir(Path(app.__file__).parent, keywords={"LazyText": None, "tr": None})
    assert {message for _, _, message, _, _ in entries} == set(load_chinese_catalog())


def test_translations_keep_placeholders():
    mismatches = [
        message
        for message, translation in load_chinese_catalog().items()
        if list_placeholders(message) != list_placeholders(translation)
    ]
    assert mismatches == []


def test_no_message_shows_an_option_or_a_command_on_a_page():
    page_templates = [
        OPTION_HINT.sub("", template)
        for pair in load_chinese_catalog().items()
        for template in pair
    ]
    assert [text for text in page_templates if re.search(r"--[a-z]|galegrid [a-z]", text)] == []


def test_translations_name_the_same_options():
    mismatches = [
        message
        for message, translation in load_chinese_catalog().items()
        if re.findall(r"--[a-z-]+", message) != re.findall(r"--[a-z-]+", translation)
    ]
    assert mismatches == []


def test_lazy_text_uses_current_language_and_keeps_braces_in_values():
    text = LazyText("Reading {file}", file="{0}.csv")
    with use_language("zh"):
        assert str(text) == "正在读取 {0}.csv"
    assert str(text) == "Reading {0}.csv"


@pytest.mark.parametrize(
    ("language", "full_text", "page_text"),
    [
        ("en", "Choose the layer to import (--layer): {}.", "Choose the layer to import: {}."),
        ("zh", "请选择要导入的图层（--layer）：{}。", "请选择要导入的图层：{}。"),
    ],
)
@pytest.mark.parametrize(
    ("value", "full_value", "page_value"),
    [
        ("poles", "poles", "poles"),
        ("poles (--old)", "poles (--old)", "poles (--old)"),
        (Identifier("lines", "Lines"), "lines", "Lines"),
    ],
)
def test_live_and_stored_texts_are_worded_for_the_reader(
    language, full_text, page_text, value, full_value, page_value
):
    text = LazyText("Choose the layer to import (--layer): {names}.", names=value)
    stored = text.get_translations()
    with use_language(language):
        assert str(text) == select_translation(stored) == full_text.format(full_value)
        with use_page_wording():
            assert str(text) == select_translation(stored) == page_text.format(page_value)
            assert text.get_translations() == stored
