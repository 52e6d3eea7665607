"""A reversible encoding of NUL for PostgreSQL, which rejects it in text and in queried JSON.

Release 0.1.0 stored names with NUL in SQLite. The same names occur in Parquet blobs and in models,
so removing NUL from the columns alone would break the references between them.
"""

import re

from sqlalchemy import Dialect, String, TypeDecorator

NUL_SUBSTITUTE = "\ufdd0"
"""A noncharacter, which Unicode reserves for internal use."""
# An escaped backslash is matched too, so that a literal "u0000" after it is left unchanged.
JSON_NUL_PATTERN = re.compile(r"(\\\\)|\\u0000")


class NulSafeString(TypeDecorator[str]):
    """Text that may contain NUL on either database."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value and dialect.name == "postgresql" and "\0" in value:
            return value.replace("\0", NUL_SUBSTITUTE)
        return value

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value and dialect.name == "postgresql":
            return value.replace(NUL_SUBSTITUTE, "\0")
        return value


def escape_json(document: str) -> str:
    return JSON_NUL_PATTERN.sub(lambda match: match[1] or NUL_SUBSTITUTE, document)


def unescape_json(document: bytes) -> bytes:
    return document.replace(NUL_SUBSTITUTE.encode(), rb"\u0000")
