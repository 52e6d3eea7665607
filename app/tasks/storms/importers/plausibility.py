"""Prompts for winds and counts that suggest a wrong unit or column.

Such a mistake can change a forecast total tenfold.
"""

from collections.abc import Sequence
from math import isclose
from statistics import median

import pandas as pd

from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.tasks.storms.columns import CUSTOMERS_OUT, GUST, WIND

type WindStatistics = dict[str, float]
"""The 95th percentile of each wind column in m/s, and the median `gust_ratio` if both exist."""

WIND_QUANTILE = 0.95
MAX_PLAUSIBLE_WIND_MS = {WIND: 85, GUST: 100}
# Limits on a wind with a stated unit, relative to the strongest past storm. A short history says
# little about the next storm, so its limit detects only a change of unit.
MAX_WIND_FACTOR = 1.25
SHORT_HISTORY_MAX_WIND_FACTOR = 1.9
MIN_HISTORY_STORM_COUNT = 3
GUST_RATIO_TOLERANCE = 1.5
SAME_STORM_TOLERANCE = 0.05
MAX_OUTAGES_PER_CUSTOMER = 3
"""Utilities count a customer again at each new fault, but not more often than this."""


def compute_wind_statistics(weather: pd.DataFrame) -> WindStatistics:
    """Return the statistics that are stored with `weather`, for comparison with later files."""
    wind_columns = [column.name for column in (WIND, GUST) if column.name in weather]
    statistics = {name: float(weather[name].quantile(WIND_QUANTILE)) for name in wind_columns}
    if len(wind_columns) == 2:
        ratios = (weather[GUST.name] / weather[WIND.name].where(lambda wind: wind > 0)).dropna()
        if len(ratios):
            statistics["gust_ratio"] = float(ratios.median())
    return statistics


def confirm_wind(
    table: ParsedTable, weather: pd.DataFrame, code: str, name: str, reason: LazyText
) -> None:
    """Prompt for the unit of the wind column `name`, citing its strongest row in `weather`."""
    text = LazyText(
        "{reason} Check that it is not in km/h or knots, and that gusts are not given as "
        "sustained wind.",
        reason=reason,
    )
    file_names = {mapping.name for mapping in table.mappings}
    source_column = next((column for column in (name, "wind_force") if column in file_names), None)
    table.prompts.confirm(code, table.prefix_location(text, weather[name].idxmax(), source_column))


def check_winds(
    table: ParsedTable,
    storm_name: str,
    statistics: WindStatistics,
    weather: pd.DataFrame,
    past_statistics: Sequence[WindStatistics],
) -> None:
    """Prompt if the winds are extreme, missing, or inconsistent with the other past storms.

    `weather` is indexed by the row numbers of `table`, which the prompts refer to.
    """

    def list_past_values(name: str) -> list[float]:
        return [past[name] for past in past_statistics if name in past]

    for column, limit_ms in MAX_PLAUSIBLE_WIND_MS.items():
        if column.name not in statistics:
            continue
        code = f"strong_{column.name}"
        past_winds = list_past_values(column.name)
        has_short_history = len(past_winds) < MIN_HISTORY_STORM_COUNT
        max_factor = SHORT_HISTORY_MAX_WIND_FACTOR if has_short_history else MAX_WIND_FACTOR
        if table.is_unit_assumed(column.name):
            max_factor = 1
        peak_ms = weather[column.name].max()
        if peak_ms > limit_ms:
            reason = LazyText(
                "{value:.0f} m/s is beyond almost any storm on record.", value=peak_ms
            )
            confirm_wind(table, weather, code, column.name, reason)
        elif past_winds and statistics[column.name] > max_factor * max(past_winds):
            reason = LazyText(
                "The strong winds of {storm} are about {value:.0f} m/s, and those of the worst "
                "past storm were {past_value:.0f} m/s.",
                storm=storm_name,
                value=statistics[column.name],
                past_value=max(past_winds),
            )
            confirm_wind(table, weather, code, column.name, reason)

    if ratio := statistics.get("gust_ratio"):
        past_ratio = median(list_past_values("gust_ratio") or [ratio])
        if ratio < 1:
            reason = LazyText("The gusts are weaker than the sustained wind.")
            confirm_wind(table, weather, "gust_ratio", GUST.name, reason)
        elif not past_ratio / GUST_RATIO_TOLERANCE < ratio < past_ratio * GUST_RATIO_TOLERANCE:
            reason = LazyText(
                "Gusts are {ratio:.1f} times the sustained wind, against {past_ratio:.1f} "
                "in past storms.",
                ratio=ratio,
                past_ratio=past_ratio,
            )
            confirm_wind(table, weather, "gust_ratio", GUST.name, reason)

    if not statistics and any(past_statistics):
        text = LazyText(
            "No wind column was found for {storm}, and past storms have one. Say which header "
            "holds the wind, or continue without it, for a much less reliable forecast.",
            storm=storm_name,
        )
        table.prompts.confirm("no_wind", table.prefix_location(text, table.header_row))


def check_reused_name(
    table: ParsedTable,
    storm_name: str,
    statistics: WindStatistics,
    stored_statistics: WindStatistics,
) -> None:
    """Prompt if a past storm of this name had different winds: typhoon names are reused."""
    is_same_storm = all(
        isclose(statistics[name], stored_statistics[name], rel_tol=SAME_STORM_TOLERANCE)
        for name in statistics.keys() & stored_statistics
    )
    if not is_same_storm:
        text = LazyText(
            "{storm} is already a past storm here, with other winds. If this is a new storm, add "
            "the year to its name. Continue only if it is the same one.",
            storm=storm_name,
        )
        table.prompts.confirm("reused_name", table.prefix_location(text))


def check_counts(
    table: ParsedTable,
    storm_name: str,
    customers_out: pd.Series[float],
    total_customers: float,
    prompts: ImportPrompts,
) -> None:
    """Prompt if `customers_out` is all zero, looks like fractions, or is implausibly large."""
    if not customers_out.any():
        text = LazyText(
            "Nobody lost power in {storm}, and models would learn from that. "
            "If the storm is still to come, leave this column out.",
            storm=storm_name,
        )
    elif customers_out.max() <= 1 and (customers_out % 1).any():
        text = LazyText("These look like shares. Give the number of customers out.")
    elif customers_out.sum() > MAX_OUTAGES_PER_CUSTOMER * total_customers:
        text = LazyText(
            "{storm} has {out:,.0f} customers out, and the territory has {customers:,.0f}. "
            "Check the unit of both.",
            storm=storm_name,
            out=customers_out.sum(),
            customers=total_customers,
        )
    else:
        return
    prompts.confirm(
        "odd_counts", table.prefix_location(text, customers_out.idxmax(), CUSTOMERS_OUT.name)
    )
