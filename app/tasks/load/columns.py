"""The columns of the load file types, with their accepted header aliases."""

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import (
    HOURS,
    IRRADIANCE,
    IRRADIATION,
    MEAN_POWER,
    PERCENT,
    POWER,
    RAIN,
    TEMPERATURE,
)
from app.tasks.load import feature_groups
from app.tasks.series.columns import define_measurement_column

SERIES = ColumnSpec(
    "series_id",
    LazyText("Bus or region"),
    "series bus_id bus zone_substation substation station region area zone "
    "母线编号 母线名称 母线 母線 变电站 變電所 地区 地區 区域 區域 id 编号 編號",
    qualifiers="id name",
)
LOAD = define_measurement_column(
    "load_mw",
    LazyText("Load"),
    "实际负荷 實際負載 actual_load net_load demand active_power power "
    "有功功率 有功负荷 有功 負荷 負載 功率 mw value",
    MEAN_POWER,
    "mean",
    "energy consumption usage electricity 电量 用电量 有功电量 电能 用电",
)
PEAK = define_measurement_column(
    "peak_mw",
    LazyText("Daily peak"),
    "peak peak_load max_load max_demand 峰值负荷 最大负荷 最高负荷 日最大负荷 峰荷 峰值 尖峰負載 "
    "最大負荷 load 负荷",
    POWER,
    "daily",
)
LIMIT = define_measurement_column(
    "limit_mw", LazyText("Limit"), "rating capacity 限值 上限 容量 稳定限额", POWER
)
REVERSE_LIMIT = define_measurement_column(
    "reverse_limit_mw", LazyText("Reverse limit"), "反向限值 反送限额 倒送限额 下限", POWER
)
TERRITORY = "territory"
COVERS = ColumnSpec(
    "covers", LazyText("Service area"), "coverage 供电范围 覆盖范围", qualifiers=None
)
"""`TERRITORY` for a series that serves all of the territory's customers."""
SKY = ColumnSpec(
    "sky", LazyText("Sky"), "weather condition weather_type 天气 天氣 天气类型 天气现象"
)
WEATHER_COLUMNS = (
    define_measurement_column(
        "tmax_c",
        LazyText("Highest temperature"),
        "tmax max_temp max_temperature maximum_temperature 最高温度 最高溫度 最高氣溫 日最高气温",
        TEMPERATURE,
        "daily",
    ),
    define_measurement_column(
        "tmin_c",
        LazyText("Lowest temperature"),
        "tmin min_temp min_temperature minimum_temperature 最低温度 最低溫度 最低氣溫 日最低气温",
        TEMPERATURE,
        "daily",
    ),
    define_measurement_column(
        "tmean_c",
        LazyText("Mean temperature"),
        "tmean tavg mean_temp avg_temp average_temperature 平均温度 平均溫度 平均氣溫 日平均气温",
        TEMPERATURE,
        "daily",
    ),
    define_measurement_column(
        "temp_c", LazyText("Temperature"), "temp air_temperature 温度 溫度 氣溫", TEMPERATURE
    ),
    define_measurement_column(
        "rh_pct",
        LazyText("Humidity"),
        "rh relative_humidity 湿度 相對濕度 濕度",
        PERCENT,
        "mean daily",
    ),
    define_measurement_column(
        "rain_mm",
        LazyText("Rain"),
        "rainfall precipitation 降水量 雨量 降雨 降水",
        RAIN,
        "daily cumulative",
    ),
    define_measurement_column(
        "solar_mj_m2",
        LazyText("Sunshine"),
        "solar solar_exposure shortwave_radiation_sum 日辐射量 总辐射 日射量",
        IRRADIATION,
        "daily",
    ),
    define_measurement_column(
        "ghi_w_m2",
        LazyText("Irradiance"),
        "ghi shortwave_radiation 太阳辐照度 輻照度",
        IRRADIANCE,
        "mean",
    ),
    SKY,
)
DERIVED_COLUMNS = (
    ColumnSpec(feature_groups.RECENT, LazyText("Recent load"), units=POWER),
    ColumnSpec(feature_groups.MORNING, LazyText("Today's readings so far"), units=HOURS),
    ColumnSpec(feature_groups.WEEKDAY, LazyText("Day of the week")),
    ColumnSpec(feature_groups.HOLIDAY, LazyText("Holidays")),
    ColumnSpec(feature_groups.SEASON, LazyText("Season")),
)
"""The feature groups that no file provides, with their labels for explanations."""
TYPHOON = ColumnSpec("typhoon", LazyText("Typhoon"), units=PERCENT)
"""The outage rate in a series' area. It is applied after the model, so no model card has it."""
