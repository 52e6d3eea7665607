"""Column specifications that the time series file types share."""

from dataclasses import replace
from math import inf

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import ANGLE, DATE_ORDER, RATIO, Unit

TIME = ColumnSpec(
    "time",
    LazyText("Time"),
    "timestamp datetime date_time datatime 日期时间 日期時間 数据时间 采集时间 時間 "
    "start_time interval_start 开始时间 "
    "date 日期 数据日期 统计日期 ymd day 时刻 時刻",
    DATE_ORDER,
    marks_interval=True,
)
NAME = ColumnSpec("name", LazyText("Name"), "bus_name 名稱")
POSITION_COLUMNS = (
    ColumnSpec("lon", LazyText("Longitude"), "lng 經度 x x坐标 easting", ANGLE, -inf),
    ColumnSpec("lat", LazyText("Latitude"), "緯度 y y坐标 northing", ANGLE, -inf),
)
MULTIPLIER = ColumnSpec(
    "multiplier",
    LazyText("Meter multiplier"),
    "倍率 综合倍率 綜合倍率 计量倍率 电表倍率 互感器倍率 乘率 倍数 倍數",
    RATIO,
)
TRANSFORMER_RATIOS = (
    ColumnSpec(
        "ct_ratio", LazyText("CT ratio"), "ct变比 ct變比 ta变比 ct倍率 电流互感器变比 电流变比"
    ),
    ColumnSpec(
        "pt_ratio", LazyText("PT ratio"), "pt变比 pt變比 tv变比 pt倍率 电压互感器变比 电压变比"
    ),
)
"""Text such as `600/5` or `120`. The product of the two ratios is the meter multiplier."""
MULTIPLIER_COLUMNS = (MULTIPLIER, *TRANSFORMER_RATIOS)
KEY_COLUMNS = ("series_id", "time", "issue_time", "fold")
"""The columns that identify a row, if present. `fold` is 1 in the hour that DST repeats."""


def define_measurement_column(
    name: str,
    label: LazyText,
    aliases: str,
    units: tuple[Unit, ...],
    qualifiers: str = "",
    unit_aliases: str = "",
) -> ColumnSpec:
    """Define a column with no range limits. Impossible values are excluded later, by cleaning."""
    return ColumnSpec(
        name, label, aliases, units, minimum=-inf, qualifiers=qualifiers, unit_aliases=unit_aliases
    )


def to_attribute_columns(*columns: ColumnSpec) -> tuple[ColumnSpec, ...]:
    """Return `columns` for a file in which a blank clears a stored value, but `#REF!` must not."""
    return tuple(replace(column, rejects_formula_errors=True) for column in columns)
