"""The columns and row order of a storm's tables."""

from dataclasses import replace
from functools import partial

import pandas as pd

from app.i18n import LazyText
from app.tasks.outage.change_attribution import CAUSES
from app.tasks.outage.intervals import SEVERE_SHARE
from app.tasks.outage.service import StormContext, TableName
from app.tasks.outage.storm_view import StormView
from app.tasks.storms.areas import LEVEL_LABELS
from app.ui.formatting import (
    format_amount,
    format_count,
    format_fraction,
    format_probability,
    format_short_datetime,
    format_signed_count,
)
from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn

TITLES: dict[TableName, LazyText] = {
    "districts": LazyText("Districts"),
    "cells": LazyText("Cells"),
    "sites": LazyText("Sites"),
    "farms": LazyText("Farms"),
}
MIN_WIDE_COUNT = 1_000_000
"""A count from this size needs a wider column."""

LEVEL_SEVERITIES = {
    "I": SeverityLevel.CRITICAL,
    "II": SeverityLevel.MAJOR,
    "III": SeverityLevel.WARNING,
    "IV": SeverityLevel.INFO,
}
"""By response level. Their colors are the customary red, orange, yellow and blue."""

create_forecast_column = partial(GridColumn, is_forecast=True)

RANK = GridColumn("rank", LazyText("Rank"), format_count, 4)
CUSTOMERS = GridColumn("customers", LazyText("Customers"), format_count, 6)
CUSTOMERS_OUT = create_forecast_column(
    "customers_out", LazyText("Forecast outages"), format_count, 6
)
SHARE = create_forecast_column("share", LazyText("Outage rate"), format_fraction, 5)
SEVERE_CELLS = create_forecast_column("severe_cells", LazyText("Severe cells"), format_count, 5)
SEVERE_PROBABILITY = create_forecast_column(
    "chance_severe", LazyText("Probability of severe"), format_probability, 4
)
GALE_TIME = create_forecast_column("gale_from", LazyText("Gale arrives"), format_short_datetime, 8)
SAFE_TIME = create_forecast_column("safe_from", LazyText("Safe to work"), format_short_datetime, 8)
SITE_NAME = GridColumn("name", LazyText("Site"), width=11)
SITE_PRIORITY = GridColumn("priority", LazyText("Priority"), width=4)
SITE_RISK = create_forecast_column(
    "share",
    LazyText("Outage probability"),
    format_probability,
    6,
    lambda site: SeverityLevel.CRITICAL if site["share"] >= SEVERE_SHARE else None,
)
COMPARED_FORECAST = create_forecast_column(
    "compared_out", LazyText("Forecast, counted cells"), format_count, 9
)
RESPONSE_LEVEL = GridColumn(
    "response_level",
    LazyText("Level"),
    width=4,
    get_severity=lambda area: LEVEL_SEVERITIES.get(area["response_level"]),
)

INTERVAL_COLUMNS = (
    create_forecast_column("low", LazyText("80% low"), format_count, 6),
    create_forecast_column("high", LazyText("80% high"), format_count, 6),
)
OUTCOME_COLUMNS = (
    GridColumn("actual", LazyText("Actual"), format_count, 6),
    GridColumn("miss", LazyText("Error"), format_signed_count, 6),
)
FARM_COLUMNS = (
    GridColumn("name", LazyText("Wind farm"), width=8),
    create_forecast_column("hub_wind_ms", LazyText("Hub wind (m/s)"), format_amount, 6),
    create_forecast_column("stops_at", LazyText("Cuts out at"), format_short_datetime, 7),
    create_forecast_column("hours_above_cut_out", LazyText("Hours cut out"), "{:g}".format, 7),
)
CHANGE_COLUMNS = (
    GridColumn("district", LazyText("Area name")),
    GridColumn("before", LazyText("Previous total"), format_count),
    GridColumn("change", LazyText("Change"), format_signed_count),
    GridColumn("cause", LazyText("Main cause"), lambda cause: str(CAUSES[cause])),
)


def get_main_table_name(view: StormView) -> TableName:
    return "districts" if view.dividing_levels else "cells"


def get_title(storm_context: StormContext, name: TableName) -> str:
    """Return the title of a table. That of the areas names their level."""
    level = storm_context.level
    if name == "districts" and level and level != "district":
        return str(LEVEL_LABELS[level])
    return str(TITLES[name])


def list_columns(storm_context: StormContext, name: TableName) -> list[GridColumn]:
    if name == "farms":
        return list(FARM_COLUMNS)
    if name == "sites":
        return _list_site_columns(storm_context)
    view = storm_context.view
    level = storm_context.level if name == "districts" else None
    columns = [GridColumn("label", LEVEL_LABELS[level or "cell"], width=12)]
    if view.outcome_comparison:
        columns.append(CUSTOMERS_OUT)
        if name == "districts" and not view.is_fully_counted:
            columns.append(COMPARED_FORECAST)
        return [*columns, *OUTCOME_COLUMNS]
    columns += [CUSTOMERS_OUT, SHARE] if view.has_counts else [RANK, CUSTOMERS]
    if view.has_counts and name == "districts":
        columns.append(RESPONSE_LEVEL)
    if view.hazard:
        columns += [GALE_TIME, SAFE_TIME]
    elif view.has_counts:
        columns.append(CUSTOMERS if level in (None, "cell") else SEVERE_CELLS)
    return columns


def list_grid_columns(storm_context: StormContext, name: TableName) -> list[GridColumn]:
    """Return `list_columns`, with the areas' prediction interval after their forecast."""
    columns = list_columns(storm_context, name)
    if name == "districts" and storm_context.areas["low"].notna().any():
        columns[2:2] = INTERVAL_COLUMNS
        if storm_context.areas["high"].max() >= MIN_WIDE_COUNT:
            widths = {"label": 8, "customers_out": 7, "low": 7, "high": 7}
            return [replace(item, width=widths.get(item.name, item.width)) for item in columns]
    return columns


def _list_site_columns(storm_context: StormContext) -> list[GridColumn]:
    columns = [SITE_NAME]
    if "priority" in storm_context.sites:
        columns.append(SITE_PRIORITY)
    columns.append(SITE_RISK if storm_context.view.has_counts else RANK)
    if storm_context.view.hazard:
        columns.append(GALE_TIME)
    return columns


def get_sorted_table(storm_context: StormContext, name: TableName) -> pd.DataFrame:
    """Return a table with the worst affected row first. Rows keep their index labels."""
    table = storm_context.get_table(name)
    if name != "cells":  # The other tables are already sorted.
        return table
    sort_column = storm_context.view.impact_column
    columns = {sort_column, *(column.name for column in list_columns(storm_context, name))}
    return table[list(columns)].sort_values(sort_column, ascending=False, kind="stable")
