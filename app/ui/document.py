"""The blocks of a printed document, as formatted text. This module does not import Dash."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field

from app.core.schema import Schema
from app.i18n import tr
from app.ui.table_format import GridColumn, format_table

LINE_BREAKS = re.compile(r"\r\n|[\r\v\f\x85\u2028\u2029]")
UNPRINTABLE_CHARACTERS = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
"""Control characters, overrides of the text direction, and the code points that XML forbids."""


def clean_text(value: object) -> object:
    """Normalize the line breaks of a string, and remove `UNPRINTABLE_CHARACTERS`."""
    if not isinstance(value, str):
        return value
    return UNPRINTABLE_CHARACTERS.sub("", LINE_BREAKS.sub("\n", value)).strip()


Text = Annotated[str, BeforeValidator(clean_text)]
"""Plain text that is valid in HTML, XML and a JSON column."""


class Paragraph(Schema):
    type: Literal["paragraph"] = "paragraph"
    text: Text
    style: Literal["body", "notice", "dimmed"] = "body"


class Statistics(Schema):
    type: Literal["statistics"] = "statistics"
    items: list[tuple[Text, Text, Text]]
    """Each is a value, its label and a detail."""


class Table(Schema):
    """The first column names each row, and the others are right-aligned."""

    type: Literal["table"] = "table"
    title: Text
    headings: list[Text]
    rows: list[list[Text]]
    total_row: list[Text] | None = None

    @classmethod
    def from_frame(
        cls, title: str, top_rows: pd.DataFrame, columns: Sequence[GridColumn], total_count: int
    ) -> Self:
        """Format `top_rows`, which are the first of `total_count` rows."""
        headings, rows = format_table(top_rows, columns)
        return cls(
            title=format_partial_title(title, len(top_rows), total_count),
            headings=headings,
            rows=[list(map(str, row)) for row in rows],
        )


type Block = Annotated[Paragraph | Statistics | Table, Field(discriminator="type")]


class Section(Schema):
    title: Text
    blocks: list[Block]
    is_forecast: bool = False
    """A forecast is set apart, so that it cannot be taken for a measurement."""


def format_partial_title(title: str, row_count: int, total_count: int) -> str:
    if row_count == total_count:
        return title
    return tr("{title} ({count} of {total:,})", title=title, count=row_count, total=total_count)
