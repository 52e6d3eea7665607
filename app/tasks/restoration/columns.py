"""The features that explanations and model cards show. No file has them."""

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.units import HOURS, PERCENT, SPEED

WAIT = ColumnSpec("wait_h", LazyText("Time until the wind has passed"), units=HOURS)
RESTORED = ColumnSpec("restored_pct", LazyText("Already restored"), units=PERCENT)
OUTAGE_RATE = ColumnSpec("outage_rate_pct", LazyText("Outage rate here"), units=PERCENT)
REGIONAL_RATE = ColumnSpec(
    "regional_rate_pct", LazyText("Outage rate in the surrounding region"), units=PERCENT
)
WIND = ColumnSpec("wind_ms", LazyText("Peak wind"), units=SPEED)
DURATION = ColumnSpec("duration_h", LazyText("Duration of the strongest wind"), units=HOURS)
RECENT_REPAIRS = ColumnSpec(
    "recently_restored_pct", LazyText("Restored nearby in the last day"), units=PERCENT
)
SOLAR_HOUR = ColumnSpec("solar_hour", LazyText("Time of day"), units=HOURS)

FEATURE_COLUMNS = (
    WAIT,
    RESTORED,
    OUTAGE_RATE,
    REGIONAL_RATE,
    WIND,
    DURATION,
    RECENT_REPAIRS,
    SOLAR_HOUR,
)
FEATURE_NAMES = [column.name for column in FEATURE_COLUMNS]
