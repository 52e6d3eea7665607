"""Reduces an IBTrACS table to one agency's best tracks of the selected storms.

The columns keep their headers, so that errors and corrections refer to those of the file.
"""

import re
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from app.core.errors import AppError
from app.cyclone.agencies import PLACEHOLDER_NAMES, Cyclone
from app.i18n import LazyText
from app.ingest.columns import normalize_header
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable, create_no_rows_error
from app.ingest.source import prefix_location
from app.tasks.storms.importers.track_columns import (
    AVERAGING_PERIOD,
    IBTRACS_AVERAGING_MINUTES,
    OFFICIAL_AGENCY,
)
from app.tasks.storms.importers.track_matching import match_cyclones
from app.tasks.storms.importers.track_selection import (
    get_identifiers,
    select_agency,
    select_cyclones,
)
from app.tasks.storms.repository import StormRepository

HEADER_PATTERN = re.compile(r"^\W*sid\W.*\biso_time\b", re.IGNORECASE)
NUMBER_PATTERN = r"^(-?[\d.,]+)$"
RADIUS_FIELD = re.compile(r"rmw|r\d\d_(ne|se|sw|nw|long|short)")
US_SOURCES = ("hurdat", "atcf", "cphc", "nhc", "jtwc", "tcvitals")
"""The prefixes of the `WMO_AGENCY` values whose columns start with `USA_`."""


def is_ibtracs_table(raw_table: RawTable) -> bool:
    names = set(map(normalize_header, raw_table.headers))
    has_intensity = any(
        f"{agency}_{field}" in names
        for agency in (OFFICIAL_AGENCY, *IBTRACS_AVERAGING_MINUTES)
        for field in ("wind", "pres")
    )
    return has_intensity and "iso_time" in names and not names.isdisjoint({"sid", "name"})


def read_ibtracs_track(
    repository: StormRepository, raw_table: RawTable, prompts: ImportPrompts
) -> RawTable:
    """Return the fixes for which the selected agency reports a selected storm's intensity."""
    headers = {normalize_header(header): header for header in raw_table.headers}
    columns = dict(zip(map(normalize_header, raw_table.headers), raw_table.columns, strict=True))
    identifiers = _select_storms(repository, raw_table, columns, prompts)
    row_indices = identifiers.index.to_numpy()
    rows = pa.table(columns).take(row_indices).to_pandas()
    rows.index = identifiers.index = raw_table.row_numbers[row_indices]
    corrections = {
        normalize_header(header): target for header, target in prompts.options.columns.items()
    }
    agency = _select_agency(raw_table, rows, corrections, prompts)
    rows = rows[_has_intensity(rows, agency)]

    source = _find_official_source(rows) if agency == OFFICIAL_AGENCY else agency
    has_own_position = (rows.filter([f"{agency}_lat", f"{agency}_lon"]) != "").sum().sum()
    prefix = f"{agency}_" if has_own_position == 2 * len(rows) else ""
    values = dict(
        rows.filter(
            [
                f"{prefix}lat",
                f"{prefix}lon",
                f"{prefix}latitude",
                f"{prefix}longitude",
                f"{agency}_pres",
            ]
        ).items()
    )
    values["iso_time"] = rows["iso_time"]
    for name in rows.columns:
        if name == f"{agency}_wind":
            values[name] = rows[name].str.replace(NUMBER_PATTERN, r"\1 kt", regex=True)
        elif name.startswith(f"{source}_") and RADIUS_FIELD.fullmatch(name.partition("_")[2]):
            values[name] = rows[name].str.replace(NUMBER_PATTERN, r"\1 nmi", regex=True)
        elif name in corrections and name not in values:
            values[name] = rows[name]
    table = pd.DataFrame(values).rename(columns=headers).assign(**identifiers)
    table[AVERAGING_PERIOD.name] = IBTRACS_AVERAGING_MINUTES[source]
    if source == "tokyo":  # Direction codes 1 to 8 are multiples of 45°; 9 is a symmetric circle.
        bearings = {str(code): str(45 * code) for code in range(1, 9)}
        for knots in (30, 50):
            if (name := f"tokyo_r{knots}_dir") in rows:
                table[f"r{knots}kt_long_dir_deg"] = rows[name].map(bearings).fillna("")
    return replace(
        raw_table,
        headers=list(table.columns),
        subheaders={headers["iso_time"]: "UTC"},
        columns=[
            pa.chunked_array([column.astype("str").tolist()], pa.string())
            for _, column in table.items()
        ],
        row_numbers=table.index.to_numpy(),
    )


def _select_storms(
    repository: StormRepository,
    raw_table: RawTable,
    columns: dict[str, pa.ChunkedArray],
    prompts: ImportPrompts,
) -> pd.DataFrame:
    """Return the result of `get_identifiers` for each row of the selected storms, by row index."""
    names = ("sid", "name", "season", "iso_time", "track_type", "usa_atcf_id")
    rows = pa.table({name: columns[name] for name in names if name in columns}).to_pandas()
    rows = rows.reindex(columns=names, fill_value="").astype("str")
    rows = rows[rows["iso_time"].str.match(r"\d")]  # The second row of the file has the units.
    is_spur = rows["track_type"].str.contains("spur")  # A spur duplicates part of a main track.
    rows = rows if is_spur.all() else rows[~is_spur]
    if rows.empty:
        raise create_no_rows_error(raw_table)
    storm_ids = rows["sid"].mask(rows["sid"] == "", rows["name"] + rows["season"])
    storms = rows.mask(rows == "").groupby(storm_ids.to_numpy(), sort=False).first().fillna("")
    cyclones = [
        Cyclone(
            name=storm_id if name.upper() in PLACEHOLDER_NAMES else name.title(),
            numbers=[storm_id, atcf_id] if atcf_id else [storm_id],
            fixes={0: {"time": season or time}},
        )
        for storm_id, _, name, season, time, _, atcf_id in storms.itertuples()
    ]

    def find_matches() -> dict[int, str]:
        coordinates = {name: columns[name] for name in ("lon", "lat") if name in columns}
        positions = pa.table(coordinates).to_pandas().reindex(rows.index, columns=["lon", "lat"])
        positions = positions.apply(pd.to_numeric, errors="coerce").assign(
            index=storms.index.get_indexer(pd.Index(storm_ids)),
            time=pd.to_datetime(rows["iso_time"], errors="coerce", format="ISO8601", utc=True),
        )
        return match_cyclones(repository, cyclones, positions.dropna())

    selected = select_cyclones(raw_table.file_name, cyclones, prompts, find_matches)
    identifiers = pd.DataFrame(
        list(map(get_identifiers, selected)), [cyclone.numbers[0] for cyclone in selected]
    )
    storm_ids = storm_ids[storm_ids.isin(identifiers.index)]
    return identifiers.reindex(storm_ids).set_axis(storm_ids.index)


def _has_intensity(rows: pd.DataFrame, agency: str) -> pd.Series[bool]:
    return (rows.filter([f"{agency}_wind", f"{agency}_pres"]) != "").any(axis=1)


def _select_agency(
    raw_table: RawTable, rows: pd.DataFrame, corrections: dict[str, str], prompts: ImportPrompts
) -> str:
    """Return the agency's column prefix. A wind that the user has mapped sets the default."""
    agencies = [
        agency
        for agency in (OFFICIAL_AGENCY, *IBTRACS_AVERAGING_MINUTES)
        if _has_intensity(rows, agency).any()
    ]
    if not agencies:
        text = LazyText("A track needs two fixes or more, and a wind or a pressure.")
        raise AppError("bad_track", prefix_location(raw_table.file_name, text, int(rows.index[0])))
    agencies.sort(key=lambda agency: "max_wind_ms" not in corrections.get(f"{agency}_wind", ""))
    return select_agency([agency.upper() for agency in agencies], prompts).lower()


def _find_official_source(rows: pd.DataFrame) -> str:
    """Return the prefix of the agency behind the `WMO_` columns, by name or else by basin."""
    for source in rows.get("wmo_agency", pd.Series(dtype="str")).value_counts().index:
        if source.startswith(US_SOURCES):
            return "usa"
        if source in IBTRACS_AVERAGING_MINUTES:
            return str(source)
    position = rows.reindex(columns=["lon", "lat"]).apply(pd.to_numeric, errors="coerce")
    lon, lat = position.median()
    if lat > 0 and lon % 360 > 180:
        return "usa"
    return "newdelhi" if lat > 0 and lon < 100 else "tokyo"
