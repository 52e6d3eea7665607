"""Table columns and their conversion to text. This module does not import Dash."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.i18n import LazyText
from app.ui.severity import SeverityLevel


@dataclass(frozen=True)
class GridColumn:
    name: str
    label: LazyText | str
    formatter: Callable[[Any], str] | None = None
    """Formats the values of a numeric, right-aligned column. None for a text column."""
    width: int = 1
    """Relative to the widths of the other columns."""
    get_severity: Callable[[pd.Series[Any]], SeverityLevel | None] | None = None
    """Returns the severity of the column's cell in a row of the table, or None for no mark."""
    is_forecast: bool = False

    def list_severities(self, table: pd.DataFrame) -> list[SeverityLevel | None]:
        """Return the severity of the column's cell in each row of `table`."""
        if self.get_severity is None:
            return [None] * len(table)
        return [self.get_severity(row) for _, row in table.iterrows()]


def format_cells(table: pd.DataFrame, columns: Sequence[GridColumn]) -> pd.DataFrame:
    """Return `columns` of `table` as text, with the same index."""
    cells = {}
    for column in columns:
        values = table[column.name]
        cells[column.name] = values.map(column.formatter) if column.formatter else values.fillna("")
    return pd.DataFrame(cells)


def format_table(
    table: pd.DataFrame, columns: Sequence[GridColumn]
) -> tuple[list[str], list[list[str]]]:
    """Return `(headings, rows)` of `table` as text, for a static HTML table."""
    headings = [str(column.label) for column in columns]
    return headings, format_cells(table, columns).to_numpy().tolist()
