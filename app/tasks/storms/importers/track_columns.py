"""The columns of a `track` file."""

from dataclasses import replace

from app.cyclone.radii import RADIUS_THRESHOLDS_KT, get_bearing_column, get_radius_column
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import ANGLE, DATE_ORDER, FORCE, HOURS, LENGTH, MINUTES, PRESSURE, SPEED
from app.tasks.series.columns import TIME
from app.tasks.storms.columns import LAT, LON, MAX_WIND_MS, STORM, WIND

# Chinese bulletins give radii by wind force, which agencies equate with these speeds in knots.
FORCE_NAMES_BY_KNOTS = {
    30: ("七级", "7级", "七級"),
    50: ("十级", "10级", "十級"),
    64: ("十二级", "12级", "十二級"),
}
RADIUS_SIDES = {
    "long": (LazyText("longest"), ""),
    "short": (LazyText("shortest"), "最小"),
    "ne": (LazyText("north-east"), "东北"),
    "se": (LazyText("south-east"), "东南"),
    "sw": (LazyText("south-west"), "西南"),
    "nw": (LazyText("north-west"), "西北"),
}
"""Maps the side in a radius column's name to its label and its term in Chinese headers."""
QUADRANTS = ("ne", "se", "sw", "nw")
MAX_RADIUS_KM = 2000
MAX_RMAX_KM = 1000
"""A post-tropical storm has its strongest wind up to about 750 km from its center."""
OFFICIAL_AGENCY = "wmo"
"""IBTrACS's column prefix for the agency that is responsible for the storm's basin."""
IBTRACS_AVERAGING_MINUTES = {
    "usa": 1,
    "tokyo": 10,
    "cma": 2,
    "hko": 10,
    "kma": 10,
    "newdelhi": 3,
    "reunion": 10,
    "bom": 10,
    "nadi": 10,
    "wellington": 10,
}
"""The averaging period of each agency's wind, by its column prefix in IBTrACS."""
JMA_TABLE_CORRECTIONS = {
    "台風名": "storm",
    "経度": "lon",
    "中心気圧": "pressure_hpa",
    "最大風速": "max_wind_ms:kt",
}
"""JMA's position tables do not state that winds are in knots, and radii in nautical miles."""
JMA_RADIUS_CORRECTIONS = {
    f"{knots}KT{term}": f"{get_radius_column(knots, side)}:nmi"
    for knots in (30, 50)
    for term, side in (("長径", "long"), ("短径", "short"))
}


def _list_ibtracs_headers(field: str) -> str:
    return " ".join(f"{agency}_{field}" for agency in (OFFICIAL_AGENCY, *IBTRACS_AVERAGING_MINUTES))


def _add_ibtracs_headers(column: ColumnSpec, field: str) -> ColumnSpec:
    return replace(column, aliases=f"{column.aliases} {_list_ibtracs_headers(field)}")


def _build_radius_column(knots: int, side: str) -> ColumnSpec:
    side_label, chinese_side = RADIUS_SIDES[side]
    aliases = [
        f"{force}{phrase}"
        for force in FORCE_NAMES_BY_KNOTS.get(knots, ())
        for term in ("风圈半径", "风圈", "风半径", "風半徑", "風暴風半徑", "暴風半徑")
        for phrase in (
            term + chinese_side,
            chinese_side + term,
            term.replace("风圈", f"风圈{chinese_side}"),
        )
    ]
    suffix = "" if side == "long" else f"_{side}"
    aliases += [f"r{knots}kt{suffix}", f"r{knots}{suffix}"]
    radius_agencies = ("usa", "reunion", "bom") if side in QUADRANTS else ("tokyo", "kma")
    aliases += [f"{agency}_r{knots}_{side}" for agency in radius_agencies]
    label = LazyText("Radius of {knots} kt, {side}", knots=knots, side=side_label)
    return ColumnSpec(
        get_radius_column(knots, side), label, " ".join(aliases), LENGTH, maximum=MAX_RADIUS_KM
    )


def _build_bearing_column(knots: int) -> ColumnSpec:
    label = LazyText("Bearing of the longest {knots} kt radius", knots=knots)
    return ColumnSpec(get_bearing_column(knots), label, "", ANGLE, 0, 360)


FIX_TIME = ColumnSpec(
    "time",
    TIME.label,
    f"valid_time iso_time 预报时间 預報時間 預測時間 到达时间 {TIME.aliases}",
    DATE_ORDER,
)
POSITION = ColumnSpec(
    "position", LazyText("Position"), "中心位置 经纬度 經緯度 中心经纬度 center centre"
)
MAX_SUSTAINED_WIND = ColumnSpec(
    WIND.name,
    WIND.label,
    f"vmax 中心附近最大风速 近中心最大风速 近中心最大風速 中心最大风速 中心风速 {WIND.aliases}",
    SPEED,
    maximum=MAX_WIND_MS,
)
WIND_FORCE = ColumnSpec(
    "wind_force",
    LazyText("Wind force"),
    "force 中心附近最大风力 近中心最大风力 中心最大风力 最大风力 中心风力 风力 風力 风级",
    FORCE,
    maximum=20,
)
CENTRAL_PRESSURE = ColumnSpec(
    "pressure_hpa",
    LazyText("Central pressure"),
    "pressure mslp min_pressure pres 中心最低气压 最低气压 中心氣壓 气压 氣壓",
    PRESSURE,
    maximum=1100,
)
ISSUE_TIME = ColumnSpec(
    "issue_time", LazyText("Issue time"), "issued issued_at 起报时间 发布时间 發布時間", DATE_ORDER
)
AVERAGING_PERIOD = ColumnSpec(
    "wind_averaging_min", LazyText("Wind averaged over"), "wind_averaging", MINUTES, 1, 10
)
RADIUS_COLUMNS = tuple(
    _build_radius_column(knots, side) for knots in RADIUS_THRESHOLDS_KT for side in RADIUS_SIDES
)
FIX_COLUMNS = (
    ColumnSpec("cyclone", LazyText("Cyclone")),
    ISSUE_TIME,
    FIX_TIME,
    _add_ibtracs_headers(LON, "lon"),
    _add_ibtracs_headers(LAT, "lat"),
    _add_ibtracs_headers(MAX_SUSTAINED_WIND, "wind"),
    _add_ibtracs_headers(CENTRAL_PRESSURE, "pres"),
    AVERAGING_PERIOD,
    ColumnSpec(
        "rmax_km",
        LazyText("Radius of the strongest wind"),
        f"rmax rmw 最大风速半径 {_list_ibtracs_headers('rmw')}",
        LENGTH,
        -1,
        MAX_RMAX_KM,
    ),
    *RADIUS_COLUMNS,
    _build_bearing_column(30),
    _build_bearing_column(50),
)
"""The columns that a track partition stores."""
AGENCY_NUMBERS = ColumnSpec("agency_numbers", LazyText("The agency's numbers for it"))
OTHER_NAME = ColumnSpec("other_name", LazyText("Name in another language"))
LEAD_TIME = ColumnSpec(
    "lead_h", LazyText("Time ahead"), "tau lead 预报时效 时效 預報時效", HOURS, -240, 400
)
AGENCY = ColumnSpec("agency", LazyText("Agency"), "预报机构 預報機構 机构")
TRACK_COLUMNS = (
    STORM,
    *FIX_COLUMNS,
    WIND_FORCE,
    POSITION,
    AGENCY_NUMBERS,
    OTHER_NAME,
    LEAD_TIME,
    AGENCY,
)
