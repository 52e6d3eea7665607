"""Best-track archives of invented storms, in the agencies' formats."""

from dataclasses import dataclass

import pandas as pd

FIX_OFFSETS = range(-8, 9)
"""In steps of 6 hours, and of one degree to the west."""


@dataclass(frozen=True)
class ArchiveStorm:
    """A storm that passes `lon` and `lat` from east to west, at 00:00 UTC on `day`."""

    name: str
    day: str
    lon: float = 110.1
    lat: float = 20.3
    wind_ms: int = 45

    def list_fixes(self):
        """Return `(time, lon)` pairs."""
        return [
            (pd.Timestamp(self.day) + pd.Timedelta(hours=6 * offset), self.lon - offset)
            for offset in FIX_OFFSETS
        ]


def format_cma_archive(storms):
    lines = []
    for serial, storm in enumerate(storms, 1):
        number = f"{storm.day[2:4]}{serial:02}"
        lines.append(f"66666 {number} {len(FIX_OFFSETS)} {serial:04} {number} 0 6 {storm.name}")
        lines += [
            f"{time:%Y%m%d%H} 5 {10 * storm.lat:.0f} {10 * lon:.0f} "
            f"{1030 - 2 * storm.wind_ms} {storm.wind_ms}"
            for time, lon in storm.list_fixes()
        ]
    return "\n".join(lines)


def format_ibtracs_archive(storms):
    lines = ["SID,SEASON,NAME,ISO_TIME,LAT,LON,WMO_WIND,WMO_AGENCY", " ,Year, , , , ,kts, "]
    for serial, storm in enumerate(storms, 1):
        lines += [
            f"S{serial},{time.year},{storm.name.upper()},{time},{storm.lat},{lon:.1f},"
            f"{2 * storm.wind_ms},tokyo"
            for time, lon in storm.list_fixes()
        ]
    return "\n".join(lines)
