"""How the columns of the storm file types combine over rows that share a key."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from app.i18n import LazyText
from app.ingest.aggregation import Quantity, number_groups
from app.ingest.duplicates import DuplicateRules, find_labels
from app.ingest.parsed_table import ParsedTable
from app.ingest.row_labels import LabelRole, find_step_hours
from app.tasks.storms.columns import CUSTOMERS_OUT, PROVISIONAL, WEATHER_NAMES

DUPLICATE_WEATHER_HINT = LazyText(
    "Keep one row for each, with the storm's strongest wind and total rain."
)
STORM_RULES = DuplicateRules(
    {
        # `wind_dir_deg` is taken at the peak of the first of these that the file has.
        **dict.fromkeys(["max_wind_ms", *WEATHER_NAMES], Quantity.PEAK),
        "rain_mm": Quantity.ACCUMULATION,
        "wind_dir_deg": Quantity.DIRECTION,
        "track_distance_km": Quantity.MINIMUM,
        CUSTOMERS_OUT.name: Quantity.ADDITIVE,
        PROVISIONAL.name: Quantity.ADDITIVE,
    },
    spans_time=True,
)
CELL_RULES = DuplicateRules(
    dict.fromkeys(
        [
            "customers",
            "households",
            "line_length_km",
            "cable_length_km",
            "poles",
            "poles_concrete",
            "poles_wood",
            "poles_steel",
            "towers",
            "transformers",
        ],
        Quantity.ADDITIVE,
    )
)


def combine_storm_rows(
    table: ParsedTable, key: list[str], value_columns: Sequence[str], *, is_key_shared: bool = False
) -> pd.DataFrame:
    """Return `key` and `value_columns`, with one row per key for the whole storm."""
    frame = _derive_total_rain(table, table.frame[[*key, *value_columns]], key)
    rules = replace(STORM_RULES, is_key_shared=is_key_shared)
    return table.deduplicate_rows(frame, key, DUPLICATE_WEATHER_HINT, rules)


def _derive_total_rain(table: ParsedTable, frame: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """Add `rain_mm`, the rain of each row's interval, if `frame` lists `rain_1h_mm` over time.

    Rows that are more than an hour apart miss some of the rain, and so give no total.
    """
    if "rain_mm" in frame or "rain_1h_mm" not in frame or not frame.duplicated(key).any():
        return frame
    labels, roles = find_labels(table, frame, key)
    times = labels[[name for name, role in roles.items() if role is LabelRole.TIME]]
    step_hours = find_step_hours(times, number_groups(frame, key))
    if step_hours is None or step_hours > 1:
        return frame
    return frame.assign(rain_mm=frame["rain_1h_mm"] * step_hours)
