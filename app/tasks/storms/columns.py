"""The columns of `cells` and `storm` files, with their accepted headers."""

from collections.abc import Iterable
from math import inf

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import (
    ANGLE,
    AREA,
    COUNT,
    FORCE,
    HEIGHT,
    HOURS,
    LENGTH,
    PERCENT,
    RAIN,
    SPEED,
    YEARS,
    normalize_text,
)

MAX_COUNT = 100_000_000
# Far above any real wind, so that a value in km/h reaches the plausibility prompt, while a
# missing-value code such as 999 is rejected.
MAX_WIND_MS = 400

CELL_ID = ColumnSpec(
    "cell_id",
    LazyText("Cell ID"),
    "grid_id 网格id 网格号 网格编码 網格編號 網格id 網格代碼 村里代碼 vil_code village_code "
    "cell grid 网格 網格 id 编号 編號",
)
# No range here: the coordinates are validated as a pair, to distinguish swapped from invalid ones.
LON = ColumnSpec(
    "lon",
    LazyText("Longitude"),
    "lng long 經度 中心经度 中心經度 东经 東經 x x坐标 easting",
    ANGLE,
    -inf,
)
LAT = ColumnSpec(
    "lat",
    LazyText("Latitude"),
    "緯度 中心纬度 中心緯度 北纬 北緯 y y坐标 northing",
    ANGLE,
    -inf,
)
CUSTOMERS = ColumnSpec(
    "customers",
    LazyText("Customers"),
    "total_customers customer_count number_of_customers customers_served 用户数量 总用户数 "
    "配电网用户数量 客户数 用戶數 用戶數量 總用戶數 用电户数 用電戶數 户数 戶數 用户 用戶 "
    "cust_count cust_num num_cust yhs 供电户数 供電戶數 台区户数 低压用户数 低压户数 低壓用戶數",
    COUNT,
    maximum=MAX_COUNT,
)
LOCATION_COLUMNS = (
    ColumnSpec(
        "name", LazyText("Name"), "cell_name 名稱 网格名称 網格名稱 vil_name village 村里 村"
    ),
    ColumnSpec(
        "county", LazyText("County"), "县 縣 縣市 县区 所属县 所属区县 city city_name county_name"
    ),
    ColumnSpec(
        "district",
        LazyText("District"),
        "township town town_name district_name 行政区 行政區 鄉鎮 鄉鎮市區 鄉鎮區 鄉鎮市 "
        "乡镇街道 所属乡镇 镇 区县 区 區",
    ),
)
OFFICE = ColumnSpec(
    "office",
    LazyText("Office"),
    "office_name 供电所 供电所名称 所属供电所 供電所 供电单位 管理单位 服務所 运维单位",
)
FEEDER = ColumnSpec(
    "feeder",
    LazyText("Feeder"),
    "feeder_name 馈线 馈线名称 所属馈线 饋線 饋線名稱 线路名称 所属线路 "
    "feeder_id 馈线编号 饋線代號 线路编号",
)
SUBSTATION = ColumnSpec(
    "substation",
    LazyText("Substation"),
    "substation_name 变电站 变电站名称 所属变电站 變電站 變電所 变电所 substation_id",
)
NETWORK_COLUMNS = (OFFICE, FEEDER, SUBSTATION)
"""Labels of `cells` and `meters` files, which are never model features."""
NETWORK_NAMES = tuple(column.name for column in NETWORK_COLUMNS)
CELL_FEATURE_COLUMNS = (
    ColumnSpec("area_km2", LazyText("Area"), "面積", AREA, maximum=1e6),
    ColumnSpec("elevation_m", LazyText("Elevation"), "altitude 高程 海拔高度", HEIGHT, -500, 9000),
    ColumnSpec("slope_deg", LazyText("Slope"), "", ANGLE, maximum=90),
    ColumnSpec("aspect_deg", LazyText("Aspect"), "", ANGLE, -1, 360),
    ColumnSpec(
        "coast_km", LazyText("Distance to the coast"), "离海岸距离 離海岸距離", LENGTH, maximum=1e4
    ),
    ColumnSpec("land_cover", LazyText("Land cover"), "地表類型 下垫面类型"),
    ColumnSpec("tree_cover_pct", LazyText("Tree cover"), "森林覆盖率", PERCENT, maximum=100),
    ColumnSpec("soil_clay_pct", LazyText("Clay in the soil"), "", PERCENT, maximum=100),
    ColumnSpec("households", LazyText("Households"), "住戶數", COUNT, maximum=MAX_COUNT),
    ColumnSpec(
        "line_length_km", LazyText("Line length"), "線路長度 架空线路长度", LENGTH, maximum=1e6
    ),
    ColumnSpec("cable_length_km", LazyText("Cable length"), "電纜長度", LENGTH, maximum=1e6),
    ColumnSpec("line_age_years", LazyText("Age of the lines"), "line_age", YEARS, maximum=200),
    ColumnSpec(
        "poles",
        LazyText("Poles"),
        "电杆 电杆数量 電桿 電桿數 杆塔数 杆塔数量",
        COUNT,
        maximum=MAX_COUNT,
    ),
    ColumnSpec("poles_concrete", LazyText("Concrete poles"), "水泥桿", COUNT, maximum=MAX_COUNT),
    ColumnSpec("poles_wood", LazyText("Wooden poles"), "木桿", COUNT, maximum=MAX_COUNT),
    ColumnSpec("poles_steel", LazyText("Steel poles"), "鋼桿", COUNT, maximum=MAX_COUNT),
    ColumnSpec("towers", LazyText("Towers"), "鐵塔", COUNT, maximum=MAX_COUNT),
    ColumnSpec(
        "transformers", LazyText("Transformers"), "变压器数量 變壓器數", COUNT, maximum=MAX_COUNT
    ),
)
CELL_COLUMNS = (CELL_ID, LON, LAT, CUSTOMERS, *LOCATION_COLUMNS, *CELL_FEATURE_COLUMNS)

STORM = ColumnSpec(
    "storm",
    LazyText("Storm"),
    "storm_name typhoon typhoon_name 台风名称 台风名 颱風 颱風名稱 hurricane event",
)
GUST = ColumnSpec(
    "gust_ms",
    LazyText("Gust"),
    "max_gust peak_gust wind_gust max_wind_gust gust_speed gusts 極大風速 最大阵风 最大陣風 "
    "阵风 陣風 阵风风速 陣風風速 瞬时风速 瞬間最大風速 最大瞬间风速 最大瞬間風速",
    SPEED,
    maximum=MAX_WIND_MS,
    qualifiers="max cumulative daily",
)
WIND = ColumnSpec(
    "max_wind_ms",
    LazyText("Sustained wind"),
    "max_wind max_wind_speed maximum_wind maximum_wind_speed max_sustained_wind 最大風速 "
    "最大平均风速 最大平均風速 持续风速 持續風速 wind_speed 风速 風速 wind",
    SPEED,
    maximum=MAX_WIND_MS,
    qualifiers="max cumulative daily mean",
)
RAINFALL = ColumnSpec(
    "rain_mm",
    LazyText("Rain"),
    "total_rain total_rainfall rainfall precipitation 过程雨量 累计雨量 累计降雨量 累積雨量 "
    "总雨量 總雨量 降水量 雨量 降雨 降水",
    RAIN,
    maximum=7000,
    qualifiers="cumulative",
)
WEATHER_COLUMNS = (
    GUST,
    WIND,
    RAINFALL,
    ColumnSpec(
        "wind_force",
        LazyText("Wind force"),
        "风力 風力 風力等級 风级 風級",
        FORCE,
        maximum=18,
        qualifiers="max",
    ),
    ColumnSpec("wind_dir_deg", LazyText("Wind direction"), "wind_dir 風向", ANGLE, maximum=360),
    ColumnSpec("hours_above_20", LazyText("Time above 20 m/s"), "", HOURS, maximum=500),
    ColumnSpec("hours_above_30", LazyText("Time above 30 m/s"), "", HOURS, maximum=500),
    ColumnSpec(
        "rain_24h_mm",
        LazyText("Rain in 24 hours"),
        "rain_24h 24小時雨量",
        RAIN,
        maximum=2500,
        qualifiers="max",
    ),
    ColumnSpec(
        "rain_1h_mm",
        LazyText("Rain in 1 hour"),
        "rain_1h pre_1h 最大小时雨量 小时雨量 1小时雨量 小时降水量 時雨量",
        RAIN,
        maximum=500,
        qualifiers="max",
    ),
    ColumnSpec("track_distance_km", LazyText("Distance to the track"), "", LENGTH, maximum=20_000),
)
WEATHER_NAMES = tuple(column.name for column in WEATHER_COLUMNS)
CUSTOMERS_OUT = ColumnSpec(
    "customers_out",
    LazyText("Customers out"),
    "停电用户数 customers_affected customers_without_power 停电用户数量 停电用户 停電戶數 "
    "停電用戶數 停電用戶 配电网停电用户数量 受影响用户数 影响户数 影響戶數 outages outage "
    "影响用户数 影響用戶數 受影响户数",
    COUNT,
    maximum=MAX_COUNT,
    qualifiers="cumulative max",
)
PROVISIONAL = ColumnSpec(
    "customers_out_provisional",
    LazyText("Customers out so far"),
    "",
    COUNT,
    maximum=MAX_COUNT,
    qualifiers=None,
)
# Recognized only in order to exclude them: as features, they would leak the target.
LEAKAGE_COLUMNS = (
    ColumnSpec(
        "share", LazyText("Share out"), "outage_share outage_rate outage_ratio 停电占比 停電比例"
    ),
    ColumnSpec("low", LazyText("Low")),
    ColumnSpec("high", LazyText("High")),
    ColumnSpec("actual", LazyText("Actual")),
)
STORM_COLUMNS = (STORM, *WEATHER_COLUMNS, CUSTOMERS_OUT, PROVISIONAL, *LEAKAGE_COLUMNS)

# These two are derived from a track, and never read from a file.
SHELTERED_WIND = ColumnSpec("sheltered_wind_ms", LazyText("Wind from the track"), units=SPEED)
PEAK_WIND = ColumnSpec("peak_wind_ms", LazyText("Peak wind"), units=SPEED)


def get_column_names(*columns: ColumnSpec) -> list[str]:
    return [column.name for column in columns]


def find_network_columns(stored_names: Iterable[str]) -> dict[str, str]:
    """Map those of `stored_names` that are network labels to their canonical names.

    Release 0.1.0 stored such a column as a custom feature, named after its header. Those columns
    come before the canonical ones in the result.
    """
    return {
        name: column.name
        for name in sorted(stored_names, key=lambda name: name in NETWORK_NAMES)
        for column in NETWORK_COLUMNS
        if normalize_text(name) in column.headers
    }


def get_district_keys(frame: pd.DataFrame) -> list[str]:
    """Return the columns of `frame` that together identify a district, which may be none."""
    return [name for name in ("county", "district") if name in frame]


def format_district_names(keys: pd.DataFrame) -> pd.Series[str]:
    """Join the columns of `keys` with spaces, treating missing values as empty.

    A county is not repeated if the district's name, from a `boundaries` file, starts with it.
    """
    names = keys.iloc[:, 0].fillna("")
    for column in keys.columns[1:]:
        values = keys[column].fillna("")
        prefixes = names + " "
        has_prefix = np.strings.startswith(values.to_numpy(str), prefixes.to_numpy(str))
        names = values.where(has_prefix, prefixes + values)
    return names.str.strip()
