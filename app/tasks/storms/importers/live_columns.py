"""The columns of `outages` and `tickets` files, with their accepted headers."""

from dataclasses import replace

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import COUNT, DATE_ORDER, HOURS
from app.tasks.storms.columns import (
    CELL_ID,
    CUSTOMERS_OUT,
    LAT,
    LOCATION_COLUMNS,
    LON,
    MAX_COUNT,
    NETWORK_COLUMNS,
    STORM,
)
from app.tasks.storms.importers.meters import TRANSFORMER

_, _COUNTY, _DISTRICT = LOCATION_COLUMNS
AREA_COLUMNS = (
    replace(TRANSFORMER, aliases=f"{TRANSFORMER.aliases} 变压器 變壓器 配变 停电台区"),
    CELL_ID,
    LON,
    LAT,
    *NETWORK_COLUMNS,
    replace(_DISTRICT, aliases=f"{_DISTRICT.aliases} lga"),
    _COUNTY,
)

TIME = ColumnSpec(
    "time",
    LazyText("Time"),
    "timestamp datetime date_time snapshot_time as_of 统计时间 統計時間 截止时间 截至时间 数据时间 "
    "采集时间 更新时间 時間 date 日期 统计日期 时刻 時刻",
    DATE_ORDER,
)
OUT_NOW = ColumnSpec(
    "customers_out_now",
    LazyText("Customers out now"),
    "out_now 当前停电户数 當前停電戶數 当前停电用户数 目前停电用户数 目前停电户数 目前停電戶數 "
    "未复电户数 未恢复户数 尚未復電戶數 仍停电户数 customers_out_provisional customers_out "
    f"停电用户数 {CUSTOMERS_OUT.aliases}",
    COUNT,
    maximum=MAX_COUNT,
)
OUT_SO_FAR = ColumnSpec(
    "customers_out_so_far",
    LazyText("Customers interrupted so far"),
    "累计停电户数 累計停電戶數 累计停电用户数 累计影响户数 曾停電戶數 cumulative_customers_out",
    COUNT,
    maximum=MAX_COUNT,
)
OUTAGES_COLUMNS = (STORM, TIME, *AREA_COLUMNS, OUT_NOW, OUT_SO_FAR)
EAGLE_I_CORRECTIONS = {"fips_code": "cell_id", "run_start_time": "time:utc"}
"""The files of the US Department of Energy's EAGLE-I do not state that their times are UTC."""

TICKET_ID = ColumnSpec(
    "ticket_id",
    LazyText("Ticket"),
    "ticket_number event_id outage_id incident_id 工单编号 工单号 工單編號 停电编号 停电事件编号 "
    "事件编号 故障编号 id 编号 編號",
)
TIME_OFF = ColumnSpec(
    "time_off",
    LazyText("Time off"),
    "outage_start start_time start 停电时间 停電時間 停电开始时间 "
    "实际停电时间 故障时间 跳闸时间 开始时间 "
    "start_date 停电日期 停電日期",
    DATE_ORDER,
)
TIME_ON = ColumnSpec(
    "time_on",
    LazyText("Time on"),
    "restored_at restore_time outage_end end_time end 复电时间 復電時間 "
    "送电时间 恢复时间 恢复供电时间 "
    "实际复电时间 实际送电时间 停电结束时间 结束时间 end_date 复电日期 復電日期",
    DATE_ORDER,
)
DURATION = ColumnSpec(
    "duration_h",
    LazyText("Outage duration"),
    "duration average_duration ave_dur 停电时长 停電時長 持续时间",
    HOURS,
    maximum=1e6,
)
TICKET_CUSTOMERS = ColumnSpec(
    "customers",
    LazyText("Customers"),
    f"customers_interrupted customers_out 停电用户数 {CUSTOMERS_OUT.aliases} 户数 戶數 用戶數",
    COUNT,
    maximum=MAX_COUNT,
)
CAUSE = ColumnSpec(
    "cause", LazyText("Outage cause"), "reason 停电原因 原因 故障原因 停電原因 责任原因 事故原因"
)
OUTAGE_TYPE = ColumnSpec(
    "outage_type",
    LazyText("Outage type"),
    "停电性质 停電性質 停电类别 停電類別 停電類型 停电分类 停電分類 停電種類 工单类型 事件类型 "
    "outage_category interruption_type event_type type category 类型 類型 类别 類別 性质 性質",
)
TICKETS_COLUMNS = (
    TICKET_ID,
    STORM,
    *AREA_COLUMNS,
    TIME_OFF,
    TIME_ON,
    DURATION,
    TICKET_CUSTOMERS,
    CAUSE,
    OUTAGE_TYPE,
)
