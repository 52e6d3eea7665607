"""Column specifications and header aliases of the `losses` file."""

from math import inf

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import (
    APPARENT_POWER,
    COUNT,
    CROSS_SECTION,
    DATE_ORDER,
    ENERGY,
    KILOWATTS,
    LENGTH,
    PERCENT,
    RATIO,
)
from app.tasks.series.columns import define_measurement_column

PERIOD_QUALIFIERS = "daily monthly"
"""The row's own period, as opposed to a cumulative figure beside it."""
AREA = ColumnSpec(
    "transformer_id",
    LazyText("Transformer area"),
    "area_id transformer 台区编号 台区编码 台区号 台区标识 台區編號 台區 配变编号 id 编号 編號",
)
TIME = ColumnSpec(
    "time",
    LazyText("Time"),
    "统计月份 电费年月 date period month day 日期 统计日期 数据日期 月份 年月 時間",
    DATE_ORDER,
    marks_interval=True,
)
LABEL_COLUMNS = (
    ColumnSpec("name", LazyText("Name"), "transformer_name area_name 台区名称 台區名稱 名稱"),
    ColumnSpec("feeder", LazyText("Feeder"), "feeder_name line 线路名称 所属线路 馈线 饋線"),
    ColumnSpec("office", LazyText("Office"), "所属供电所 供電所 供电单位 管理单位 服務所"),
)
RATE = ColumnSpec(
    "loss_rate_pct",
    LazyText("Loss rate"),
    "line_loss_rate loss 線損率 日线损率 月线损率 线损",
    PERCENT,
    -inf,
    allows_small_percentages=True,
    qualifiers=PERIOD_QUALIFIERS,
)
SUPPLIED = define_measurement_column(
    "supplied_kwh",
    LazyText("Energy supplied"),
    "supplied 供入电量 供電量",
    ENERGY,
    PERIOD_QUALIFIERS,
)
SOLD = define_measurement_column(
    "sold_kwh", LazyText("Energy sold"), "sold 用电量 供出电量 售電量", ENERGY, PERIOD_QUALIFIERS
)
EXPORTED = define_measurement_column(
    "exported_kwh",
    LazyText("Rooftop solar fed in"),
    "exported 上网电量 光伏电量 上網電量",
    ENERGY,
    PERIOD_QUALIFIERS,
)
POWER_FACTOR = define_measurement_column(
    "power_factor", LazyText("Power factor"), "pf 功率因數", RATIO
)
METERS = define_measurement_column(
    "meter_count", LazyText("Meters"), "电表数 電表數 用户数 户数", COUNT
)
POWER = define_measurement_column(
    "supplied_power_kw", LazyText("Supplied power"), "供電功率", KILOWATTS
)
FEATURES = (
    POWER_FACTOR,
    METERS,
    define_measurement_column(
        "line_length_km", LazyText("Line length"), "线路总长度 線路長度", LENGTH
    ),
    define_measurement_column(
        "mean_load_rate_pct",
        LazyText("Mean load rate"),
        "load_rate 平均负荷率 负荷率 负载率 負載率",
        PERCENT,
    ),
    define_measurement_column(
        "main_section_mm2",
        LazyText("Main cross-section"),
        "main_section 主线横截面积 导线截面 主幹線截面",
        CROSS_SECTION,
    ),
    POWER,
    define_measurement_column("feeder_count", LazyText("Outgoing lines"), "出線數", COUNT),
    define_measurement_column("supply_radius_km", LazyText("Supply radius"), "供電半徑", LENGTH),
    define_measurement_column(
        "load_shape_factor", LazyText("Load shape factor"), "形状系数", RATIO
    ),
    define_measurement_column(
        "phase_imbalance_pct", LazyText("Phase imbalance"), "三相不平衡率 三相不平衡", PERCENT
    ),
    define_measurement_column(
        "end_energy_share_pct", LazyText("Energy used at the far end"), "end_energy_share", PERCENT
    ),
    ColumnSpec(
        "voltage_drop_pct",
        LazyText("Voltage drop"),
        "压降 首末端压降 電壓降",
        PERCENT,
        -inf,
        allows_small_percentages=True,
    ),
    define_measurement_column(
        "transformer_kva",
        LazyText("Transformer rating"),
        "配变容量 台区容量 容量 變壓器容量",
        APPARENT_POWER,
    ),
)
READINGS = (RATE, SUPPLIED, SOLD, EXPORTED)
COLUMNS = (AREA, TIME, *LABEL_COLUMNS, *READINGS, *FEATURES)
NON_FEATURE_NAMES = [column.name for column in (AREA, TIME, *LABEL_COLUMNS, *READINGS)]
