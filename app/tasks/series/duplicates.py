"""How the columns of the time series file types combine over rows that share a key."""

import math
import re

import pandas as pd

from app.i18n import LazyText
from app.ingest.aggregation import Quantity
from app.ingest.duplicates import DuplicateRules
from app.ingest.parsed_table import ParsedTable
from app.ingest.source import truncate_text
from app.tasks.series.rows import get_key_columns

QUANTITIES = {
    **dict.fromkeys(
        ["load_mw", "peak_mw", "power_kw", "vendor_forecast_kw", "capacity_kw"], Quantity.ADDITIVE
    ),
    "rain_mm": Quantity.ACCUMULATION,
}
UNIT_CAPACITY_HEADER = re.compile(r"rated|turbine|unit|[额額]定|[单單][机機台]", re.IGNORECASE)


def build_duplicate_rules(table: ParsedTable, frame: pd.DataFrame) -> DuplicateRules:
    """Return the rules for `frame`. Other numbers are intensive, but a direction is replaced."""
    quantities = {
        name: QUANTITIES.get(name, Quantity.INTENSIVE)
        for name, dtype in frame.dtypes.items()
        if isinstance(name, str) and dtype.kind == "f" and not name.endswith("_deg")
    }
    if "capacity_kw" not in frame:
        return DuplicateRules(quantities, spans_time="peak_mw" in frame)
    # A farm's turbines are usually alike, but a list of them may also repeat the farm's capacity.
    is_per_turbine = UNIT_CAPACITY_HEADER.search(table.get_header("capacity_kw"))
    return DuplicateRules(quantities, min_repeated_totals=math.inf if is_per_turbine else 1)


def confirm_incomplete_sums(table: ParsedTable, frame: pd.DataFrame, sum_labels: pd.Index) -> None:
    """Prompt if a series is a sum of parts, such as lines, and has fewer of them at some times.

    `sum_labels` are the index labels of the rows of `frame` that remained after deduplication.
    """
    added_labels = table.counted_labels.get("added")
    if added_labels is None or "time" not in frame:
        return
    parts = frame[frame.index.isin(added_labels) | frame.index.isin(sum_labels)]
    groups = parts.groupby(get_key_columns(frame.columns), observed=True, dropna=False)
    for name in parts.columns:
        if QUANTITIES.get(name) is not Quantity.ADDITIVE:
            continue
        counts = groups[name].transform("count")
        full_counts = counts.groupby(parts["series_id"], observed=True).transform("max")
        labels = parts.index[(counts > 0) & (counts < full_counts)].intersection(sum_labels)
        if len(labels):
            text = LazyText(
                "“{series}” is a sum of {full_count:,} parts, but at {time:%Y-%m-%d %H:%M} only "
                "{count:,} of them have a value (times like this: {times:,}). "
                "Add the missing values, or remove these times.",
                series=truncate_text(parts["series_id"][labels[0]]),
                full_count=int(full_counts[labels[0]]),
                time=parts["time"][labels[0]],
                count=int(counts[labels[0]]),
                times=len(labels),
            )
            table.prompts.confirm("missing_parts", table.prefix_location(text, labels[0], name))
            table.count_rows("incomplete", labels)
