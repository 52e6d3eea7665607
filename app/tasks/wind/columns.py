"""Column specifications and header aliases of the `wind` and `farms` files."""

from math import inf

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import (
    ANGLE,
    DATE_ORDER,
    HOURS,
    KILOWATTS,
    MEAN_KILOWATTS,
    PERCENT,
    PRESSURE,
    SPEED,
    TEMPERATURE,
)
from app.tasks.series.columns import (
    MULTIPLIER_COLUMNS,
    NAME,
    POSITION_COLUMNS,
    TIME,
    define_measurement_column,
    to_attribute_columns,
)

SERIES = ColumnSpec(
    "series_id",
    LazyText("Farm or turbine"),
    "series farm farm_id wind_farm turbine turbine_id "
    "风电场编号 场站编号 风电场名称 场站名称 "
    "风电场 风场 场站 風電場 风机 风机编号 風機 id 编号 編號",
    qualifiers="id name",
)
POWER = define_measurement_column(
    "power_kw",
    LazyText("Power"),
    "active_power lv_active_power actual_power 有功功率 实际功率 實際功率 出力 发电功率",
    MEAN_KILOWATTS,
    "mean",
    "energy generation production output energy_export 发电量 上网电量 电量",
)
WIND = define_measurement_column(
    "wind_ms", LazyText("Measured wind"), "wind_speed 风速 風速 實測風速", SPEED, "hub mean"
)
DIRECTION = define_measurement_column(
    "wind_dir_deg", LazyText("Wind direction"), "wind_dir 風向", ANGLE, "hub mean"
)
NWP_WIND = define_measurement_column(
    "nwp_wind_ms",
    LazyText("Forecast wind"),
    "nwp_wind_speed forecast_wind_speed 预测风速 預報風速",
    SPEED,
    "hub",
)
VENDOR = define_measurement_column(
    "vendor_forecast_kw",
    LazyText("Vendor's forecast"),
    "forecast_power 预测功率 預測功率",
    MEAN_KILOWATTS,
)
ISSUE_TIME = ColumnSpec(
    "issue_time", LazyText("Issue time"), "issued issued_at 起报时间 發布時間", DATE_ORDER
)
WIND_COLUMNS = (
    SERIES,
    TIME,
    POWER,
    *MULTIPLIER_COLUMNS,
    WIND,
    DIRECTION,
    ISSUE_TIME,
    VENDOR,
    NWP_WIND,
    define_measurement_column("nwp_dir_deg", LazyText("Forecast direction"), "预测风向", ANGLE),
    define_measurement_column(
        "nwp_temp_c", LazyText("Forecast temperature"), "预报温度", TEMPERATURE
    ),
    define_measurement_column("nwp_rh_pct", LazyText("Forecast humidity"), "", PERCENT),
    define_measurement_column("nwp_pressure_hpa", LazyText("Forecast pressure"), "", PRESSURE),
)
YD15_HEADERS = {
    "YD15": "power_kw",
    "PREPOWER": "vendor_forecast_kw",
    "ROUND(A.WS,1)": "wind_ms",
    "WINDSPEED": "nwp_wind_ms",
    "WINDDIRECTION": "nwp_dir_deg",
    "TEMPERATURE": "nwp_temp_c",
    "HUMIDITY": "nwp_rh_pct",
    "PRESSURE": "nwp_pressure_hpa",
}
"""Header mapping for a forecasting system's export, whose weather columns are forecasts."""
CAPACITY = ColumnSpec(
    "capacity_kw", LazyText("Capacity"), "rated_power 额定功率 容量 裝置容量", KILOWATTS, 1, inf
)
FARM_COLUMNS = to_attribute_columns(
    SERIES,
    NAME,
    CAPACITY,
    ColumnSpec("cut_out_ms", LazyText("Cut-out wind"), "切出風速", SPEED, 10, 60),
    *POSITION_COLUMNS,
)

# Names of derived features, which model cards store.
LEAD = "lead_h"
HOUR = "hour"
LIMITS = "limits"
TYPHOON = ColumnSpec("typhoon", LazyText("Typhoon"), units=SPEED)
"""A storm's wind at hub height. It is applied after the model, so no model card has it."""
DERIVED_COLUMNS = (
    ColumnSpec(POWER.name, LazyText("Recent power"), units=KILOWATTS),
    ColumnSpec(LEAD, LazyText("Time ahead"), units=HOURS),
    ColumnSpec(HOUR, LazyText("Time of day"), units=HOURS),
    ColumnSpec(LIMITS, LazyText("Zero, capacity and cut-out")),
)


def is_external_forecast(name: str) -> bool:
    """Return whether column `name` is a weather (NWP) forecast or the vendor's power forecast."""
    return name.startswith("nwp_") or name == VENDOR.name


def is_wind_speed_forecast(name: str) -> bool:
    return name.startswith("nwp_") and name.endswith("_ms") and ("wind" in name or "speed" in name)
