"""The accepted units of each quantity, and their conversion to its canonical unit."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from app.core.types import FloatArray
from app.i18n import LazyText

NON_SPELLING_CHARACTERS = re.compile(r"[^\w%°]|_")
SCALED_UNIT = re.compile(
    r"(?:(?P<tenth>tenths?(?: of)?(?: an?)?|1/10)|(?:10\^?|1e)(?P<exponent>[2-8])|"
    r"(?P<decimal>0\.0{0,2}1|10{1,4}))\s*(?P<unit>[^\d\s.].*)",
    re.IGNORECASE,
)
"""A power of ten and a unit, such as 0.1℃. NFKC turns 10⁴ into 104."""
RATING = re.compile(r"[1-9][\d.]*\s*[kMG]?(W|VA)")
ELECTRICAL_UNIT = re.compile(
    r"[十百千万萬亿億]*([kmgt]?(wh?|vah?|varh?)|[千兆吉]?(瓦[时時]?|伏安|乏)|度)", re.IGNORECASE
)


def normalize_text(text: str) -> str:
    """Fold case and width, and remove all but letters, digits, % and °, to compare spellings."""
    return NON_SPELLING_CHARACTERS.sub("", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    label: LazyText | str
    spellings: str
    """Accepted spellings other than `name`, separated by spaces."""
    to_canonical: Callable[[FloatArray], FloatArray]
    is_per_interval: bool = False
    """Whether this is an energy, which `to_canonical` converts as if its interval were an hour."""

    @cached_property
    def normalized_spellings(self) -> set[str]:
        return set(map(normalize_text, [self.name, *self.spellings.split()]))


def _define_unit(
    name: str, spellings: str, factor: float = 1.0, label: LazyText | str | None = None
) -> Unit:
    """Define a unit that equals `factor` canonical units. `label` defaults to `name`."""
    return Unit(name, name if label is None else label, spellings, lambda values: values * factor)


@lru_cache(maxsize=256)
def scale_unit(unit: Unit, exponent: int) -> Unit:
    """Return the unit that equals `10 ** exponent` of `unit`."""

    def to_canonical(values: FloatArray) -> FloatArray:
        # Dividing by 10 gives exactly 2.1 for 21, which multiplying by 0.1 does not.
        return unit.to_canonical(values / 10**-exponent if exponent < 0 else values * 10**exponent)

    name = f"{10**exponent:g}{unit.name}" if exponent < 5 else f"10^{exponent}{unit.name}"
    return Unit(name, name, "", to_canonical, unit.is_per_interval)


def split_scale(spelling: str) -> tuple[int, str]:
    """Split a spelling such as `0.1mm` into its power of ten and its unit."""
    match = SCALED_UNIT.fullmatch(unicodedata.normalize("NFKC", spelling).strip())
    if not match:
        return 0, spelling
    if match["decimal"]:
        return round(np.log10(float(match["decimal"]))), match["unit"]
    return -1 if match["tenth"] else int(match["exponent"]), match["unit"]


def _add_tenths(*units: Unit) -> tuple[Unit, ...]:
    """Append tenths of the canonical unit, in which weather services store their values."""
    return *units, scale_unit(units[0], -1)


def _define_energy_units(kilowatt: float) -> tuple[Unit, ...]:
    """Define the energies per interval, for a power of which one kW is `kilowatt` units."""
    return tuple(
        Unit(
            unit.name,
            LazyText("{unit} per interval", unit=unit.name),
            unit.spellings,
            lambda values, unit=unit: unit.to_canonical(values) * kilowatt,  # type: ignore[misc]
            is_per_interval=True,
        )
        for unit in ENERGY
    )


def convert_force_to_ms(force: FloatArray) -> FloatArray:
    """Return the mid-band wind speed in m/s of a Beaufort `force`, on the scale extended to 17."""
    return 0.836 * np.sign(force) * np.abs(force) ** 1.5


# Each quantity lists its canonical unit first.
SPEED = _add_tenths(
    _define_unit("m/s", "mps m/sec ms-1 米/秒 米每秒 公尺/秒 公尺每秒"),
    _define_unit("km/h", "kph kmph km/hr 公里/小时 千米/小时 公里/时 千米/时 公里/小時", 1 / 3.6),
    _define_unit("kt", "kts kn knot knots 节 節", 1852 / 3600, LazyText("knots")),
    _define_unit("mph", "mi/h 英里/小时", 0.44704),
    Unit("force", LazyText("wind force"), "bft beaufort 级 級 级以上", convert_force_to_ms),
)
RAIN = _add_tenths(
    _define_unit("mm", "millimeters millimetres 毫米 公釐"),
    _define_unit("cm", "厘米 公分", 10),
    _define_unit("in", "inch inches 英寸", 25.4),
)
HEIGHT = (_define_unit("m", "meters metres 米 公尺"), _define_unit("ft", "feet 英尺", 0.3048))
LENGTH = (
    _define_unit("km", "公里 千米"),
    _define_unit("m", "meters metres 米 公尺", 0.001),
    _define_unit("mi", "miles 英里", 1.609344),
    _define_unit("nmi", "nm 海里 浬", 1.852),
)
AREA = (
    _define_unit("km²", "sqkm 平方公里 平方千米"),
    _define_unit("m²", "sqm 平方米 平方公尺", 1e-6),
    _define_unit("ha", "hectares 公顷 公頃", 0.01),
    _define_unit("亩", "畝 mu", 1 / 1500),
)
ANGLE = (
    _define_unit("°", "deg degree degrees 度 °E °N degrees_east degrees_north wgs84 cgcs2000"),
)
HOURS = (_define_unit("h", "hr hours 小时 小時"), _define_unit("min", "minutes 分钟 分鐘", 1 / 60))
MINUTES = (_define_unit("min", "minutes 分钟 分鐘"),)
YEARS = (_define_unit("years", "yr 年", label=LazyText("years")),)
PERCENT = (_define_unit("%", "pct percent"),)
FORCE = (_define_unit("force", "bft beaufort 级 級 级以上", label=""),)
POWER = (
    _define_unit("MW", "兆瓦 百萬瓦"),
    _define_unit("kW", "千瓦 瓩", 0.001),
    _define_unit("万千瓦", "万kW 萬瓩 萬千瓦", 10),
    _define_unit("GW", "吉瓦", 1000),
    _define_unit("W", "瓦", 1e-6),
)
KILOWATTS = (
    _define_unit("kW", "千瓦 瓩"),
    _define_unit("MW", "兆瓦 百萬瓦", 1000),
    _define_unit("万千瓦", "万kW 萬瓩 萬千瓦", 10_000),
    _define_unit("W", "瓦", 0.001),
)
APPARENT_POWER = (_define_unit("kVA", "千伏安"), _define_unit("MVA", "兆伏安", 1000))
ENERGY = (
    _define_unit("kWh", "千瓦时 千瓦時 度"),
    _define_unit("MWh", "兆瓦时", 1000),
    _define_unit("万kWh", "万千瓦时 万度 萬度", 10_000),
    _define_unit("GWh", "吉瓦时 百万千瓦时 百萬度", 1e6),
    _define_unit("Wh", "瓦时", 0.001),
)
# A reading is the mean power of its interval, which a file may give as the interval's energy.
MEAN_POWER = (*POWER, *_define_energy_units(0.001))
MEAN_KILOWATTS = (*KILOWATTS, *_define_energy_units(1))
PRESSURE = (
    _define_unit("hPa", "mb mbar 百帕"),
    _define_unit("Pa", "pascal 帕", 0.01),
    _define_unit("kPa", "千帕", 10),
)
CROSS_SECTION = (_define_unit("mm²", "sqmm 平方毫米"),)
RATIO = (_define_unit("ratio", "", label=""), _define_unit("%", "pct percent", 0.01))
TEMPERATURE = _add_tenths(
    _define_unit("°C", "C oC degC degreesC degreeC celsius degrees_celsius 摄氏度 攝氏度 度"),
    Unit(
        "°F",
        "°F",
        "F oF degF degreesF degreeF fahrenheit degrees_fahrenheit 华氏度",
        lambda values: (values - 32) / 1.8,
    ),
    Unit("K", "K", "kelvin", lambda values: values - 273.15),
)
IRRADIATION = (_define_unit("MJ/m²", "兆焦/平方米"), _define_unit("kWh/m²", "", 3.6))
IRRADIANCE = (_define_unit("W/m²", "瓦/平方米"),)
# Time columns have no unit. Their date order is selected through the same mechanism.
DATE_ORDER = (
    _define_unit("auto", "local 北京时间 当地时间 當地時間", label=LazyText("As written")),
    _define_unit("dmy", "dd/mm/yyyy", label=LazyText("Day first")),
    _define_unit("mdy", "mm/dd/yyyy", label=LazyText("Month first")),
    _define_unit("ymd", "yy/mm/dd", label=LazyText("Year first")),
    _define_unit("utc", "gmt 世界时", label="UTC"),
)
COUNT = (
    _define_unit("count", "户 戶 个 個 台 基 根 支 座", label=""),
    _define_unit("万", "万户 萬 萬戶", 10_000, LazyText("ten thousands")),
    _define_unit("thousands", "thousand 千 千户 千戶", 1000, LazyText("thousands")),
)
QUANTITIES = (
    *(SPEED, RAIN, HEIGHT, LENGTH, AREA, ANGLE, HOURS, PERCENT, POWER, APPARENT_POWER, ENERGY),
    *(PRESSURE, CROSS_SECTION, TEMPERATURE, IRRADIATION, IRRADIANCE, COUNT),
)
KNOWN_SPELLINGS = frozenset(
    spelling for units in QUANTITIES for unit in units for spelling in unit.normalized_spellings
) | {"v", "kv", "ka", "hz"}


def is_known_unit(spelling: str) -> bool:
    """Return whether `spelling` is a unit of any quantity."""
    text = normalize_text(split_scale(spelling)[1])
    return text in KNOWN_SPELLINGS or bool(ELECTRICAL_UNIT.fullmatch(text))
