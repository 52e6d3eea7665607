"""Meter multipliers, which convert a meter's secondary values to primary ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.ingest.columns import CORRECTION_RANK, ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import YES, InputRequiredError
from app.services.file_type import ImportPlan
from app.tasks.series.columns import MULTIPLIER, TRANSFORMER_RATIOS

RATIO_PATTERN = r"^(\d+(?:\.\d+)?)(?:\s*[/:]\s*(\d+(?:\.\d+)?))?$"


def _parse_ratios(texts: pd.Series[str]) -> pd.Series[float]:
    """Parse `600/5` and `120` as 120. Any other text, and a zero denominator, give NaN."""
    terms = texts.astype("str").str.normalize("NFKC").str.extract(RATIO_PATTERN).astype(float)
    return terms[0] / terms[1].fillna(1).replace(0, np.nan)


def read_multiplier_factors(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the multiplier column of `frame`, or else its CT and PT ratio columns, as numbers."""
    if MULTIPLIER.name in frame:
        return frame[[MULTIPLIER.name]]
    names = [column.name for column in TRANSFORMER_RATIOS if column.name in frame]
    return pd.DataFrame({name: _parse_ratios(frame[name]) for name in names}, frame.index)


def apply_multiplier(plan: ImportPlan, table: ParsedTable, *columns: ColumnSpec) -> ParsedTable:
    """Multiply `columns` by the meter multiplier of each row, if the file has one, and drop that.

    The user confirms this, unless a column correction names the multiplier.
    """
    factors = read_multiplier_factors(table.frame)
    if factors.columns.empty:
        return table
    frame = table.frame.drop(columns=factors.columns)
    present_columns = [column for column in columns if column.name in frame]
    if not present_columns or (factors.fillna(1) == 1).all(axis=None):
        return replace(table, frame=frame)
    multipliers = factors.prod(axis=1, skipna=False)
    mappings = [mapping for mapping in table.mappings if mapping.name in factors]
    if any(mapping.rank != CORRECTION_RANK for mapping in mappings):
        text = LazyText(
            "This is a meter multiplier of up to {multiplier:,.10g}. "
            "If the values already include it, ignore this column.",
            multiplier=multipliers.max(),
        )
        text = table.prefix_location(text, table.header_row, factors.columns[0])
        choices = {YES: LazyText("Multiply the values by it")}
        table.prompts.resolve_question(InputRequiredError("multiplier", text, choices, YES))
    has_value = frame[[column.name for column in present_columns]].notna().any(axis=1)
    text = LazyText("A multiplier must be above zero. Write 1 if the meter has none.")
    for name in factors.columns:
        table.reject_rows(has_value & ~(factors[name] > 0), name, "out_of_range", text)
    header = " × ".join(mapping.header for mapping in mappings)
    for column in present_columns:
        frame[column.name] *= multipliers
        plan.notes.append(
            LazyText("{label}: multiplied by “{header}”.", label=column.label, header=header)
        )
    return replace(table, frame=frame)
