"""Table columns of restoration times, which are counted up to the origin and forecast after it."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import pandas as pd

from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn


def mark_passed_times(column: GridColumn, origin: datetime) -> GridColumn:
    """Return `column` as a forecast, in which a time up to `origin` has a check mark instead."""

    def get_severity(row: pd.Series[Any]) -> SeverityLevel | None:
        time = row[column.name]
        return SeverityLevel.NORMAL if pd.notna(time) and time <= origin else None

    return replace(column, get_severity=get_severity, is_forecast=True)
