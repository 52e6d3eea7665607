"""The text encoding of a file: Unicode, the territory's code page, or the one that a user names."""

import codecs
from dataclasses import dataclass
from typing import Self

from app.core.errors import AppError
from app.i18n import LazyText

ENCODING_QUESTION = "encoding"
ENCODING_LABELS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16 LE",
    "gb18030": "GB18030, GBK (简体中文)",
    "big5hkscs": "Big5 (繁體中文)",
    "cp932": "Shift JIS (日本語)",
    "cp949": "EUC-KR (한국어)",
    "cp874": "Windows-874 (ไทย)",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "cp1252": "Windows-1252",
    "cp1253": "Windows-1253",
    "cp1254": "Windows-1254",
    "cp1257": "Windows-1257",
    "cp1258": "Windows-1258",
}
COUNTRIES_BY_CODE_PAGE = {
    "gb18030": "CN",
    "big5hkscs": "TW HK MO",
    "cp932": "JP",
    "cp949": "KR KP",
    "cp874": "TH",
    "cp1250": "AL BA CZ HR HU PL RO SI SK",
    "cp1251": "BG BY KG KZ MK MN RU UA",
    "cp1253": "CY GR",
    "cp1254": "AZ TR",
    "cp1257": "EE LT LV",
    "cp1258": "VN",
}
DEFAULT_CODE_PAGE = "cp1252"
SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
"""A file that is labelled with a national standard often has characters of its extension."""


def get_code_page(country: str) -> str:
    """Return the code page in which Windows saves text in the ISO 3166 `country`."""
    matches = (name for name, codes in COUNTRIES_BY_CODE_PAGE.items() if country in codes.split())
    return next(matches, DEFAULT_CODE_PAGE)


def parse_encoding(name: str) -> str:
    """Return the Python codec for `name`, or raise `AppError` if it is not a text encoding."""
    try:
        "a".encode(name)
    except LookupError, ValueError:
        text = LazyText(
            "“{name}” is not an encoding (--encoding). Use a name such as gb18030, big5 or cp932.",
            name=name,
        )
        raise AppError("bad_answer", text) from None
    codec = codecs.lookup(name).name
    return SUPERSETS.get(codec, codec)


@dataclass
class EncodingDetector:
    """Determines the encoding of one file, and remembers it."""

    code_page: str = "gb18030"
    """The only candidate besides Unicode. With several, a short file is often misread."""
    encoding: str | None = None
    """The stated or detected encoding. None until text has been decoded."""

    @classmethod
    def create(cls, country: str, stated_encoding: str | None) -> Self:
        encoding = parse_encoding(stated_encoding) if stated_encoding else None
        return cls(get_code_page(country), encoding)

    @property
    def legacy_encoding(self) -> str | None:
        """The `encoding`, unless that is Unicode."""
        return self.encoding if self.encoding and not self.encoding.startswith("utf") else None

    def detect(self, data: bytes) -> str | None:
        """Return the encoding of `data`, or None if it is not text."""
        import chardet

        self.encoding = (
            self.encoding
            or chardet.detect(
                data,
                include_encodings=["utf-8", "utf-8-sig", "utf-16", self.code_page],
                no_match_encoding=self.code_page,
                compat_names=False,
                max_bytes=len(data) or 1,
            )["encoding"]
        )
        return self.encoding
