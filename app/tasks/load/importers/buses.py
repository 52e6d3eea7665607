"""The `buses` file type: display names, flow limits and service areas."""

from dataclasses import replace

import pandas as pd

from app.i18n import LazyText
from app.ingest.columns import ColumnMapping
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.units import normalize_text
from app.services.coordinates import reject_invalid_degrees
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.load.columns import COVERS, LIMIT, REVERSE_LIMIT, SERIES, TERRITORY
from app.tasks.load.repository import BUSES, DAILY_PEAKS, LOAD_READINGS, LoadRepository
from app.tasks.series.columns import NAME, POSITION_COLUMNS, to_attribute_columns
from app.tasks.series.coverage import build_count_coverage
from app.tasks.series.importers import add_partition, export_rows, plan_attribute_import
from app.tasks.storms import columns as storm_columns
from app.tasks.storms.effect.service_areas import LOCATION_COLUMNS, ServiceAreas
from app.tasks.storms.repository import StormRepository

SUBSTATION = replace(storm_columns.SUBSTATION, aliases="所属变电站 變電站 變電所 变电所")
BUS = replace(
    SERIES,
    aliases=" ".join(
        alias for alias in SERIES.aliases.split() if normalize_text(alias) not in SUBSTATION.headers
    )
    + " substation_id 变电站编号 變電所編號 substation_name 变电站名称 變電所名稱",
)
"""`SERIES` without the headers of `SUBSTATION`. See `_use_substation_as_id`."""
AREA_COLUMNS = tuple(
    column for column in storm_columns.LOCATION_COLUMNS if column.name in LOCATION_COLUMNS
)
COLUMNS = to_attribute_columns(
    BUS, NAME, LIMIT, REVERSE_LIMIT, *AREA_COLUMNS, SUBSTATION, *POSITION_COLUMNS, COVERS
)
TERRITORY_NAMES = (TERRITORY, "全区", "全域", "全网")


def _read_stored_rows(snapshot: Snapshot) -> pd.DataFrame:
    """Return the stored attributes by series id, including those of series without readings."""
    stored = LoadRepository(snapshot).read_rows(BUSES).astype({"series_id": "str"})
    return stored.drop(columns="time", errors="ignore").set_index("series_id")


def add_territory_cover(
    plan: ImportPlan, snapshot: Snapshot, series_ids: pd.Series[str], prompts: ImportPrompts
) -> None:
    """With the option `covers`, store that each of `series_ids` serves the whole territory."""
    if prompts.options.answers.get(COVERS.name) == TERRITORY:
        unique_ids = sorted(series_ids.unique().tolist())
        rows = _read_stored_rows(snapshot).reindex(unique_ids)
        if (rows.get(COVERS.name, pd.Series([""])) != TERRITORY).any():
            add_partition(plan, snapshot, BUSES, rows.assign(covers=TERRITORY).reset_index())


def _use_substation_as_id(table: ParsedTable) -> ParsedTable:
    """In a file without an id column, the substation is both the series and its area."""
    if SERIES.name in table.frame or SUBSTATION.name not in table.frame:
        return table
    mapping = next(mapping for mapping in table.mappings if mapping.name == SUBSTATION.name)
    return replace(
        table,
        frame=table.frame.assign(series_id=table.frame[SUBSTATION.name]),
        mappings=[*table.mappings, replace(mapping, name=SERIES.name, column=SERIES)],
    )


def _resolve_covers(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ParsedTable:
    """Validate the column `covers`, or else ask whether the rows without an area cover all."""
    frame = table.frame
    if COVERS.name in frame:
        is_stated = frame[COVERS.name].notna()
        is_territory = frame[COVERS.name].str.casefold().isin(TERRITORY_NAMES)
        text = LazyText(
            "Write “territory” for a series that serves all customers, or leave it blank."
        )
        table.reject_rows(is_stated & ~is_territory, COVERS.name, "bad_value", text)
    else:
        is_territory = frame.filter(LOCATION_COLUMNS).isna().all(axis=1)
        is_relevant = StormRepository(snapshot).has_cells or COVERS.name in prompts.options.answers
        if not is_territory.any() or not is_relevant:
            return table
        text = LazyText("In a typhoon, which customers does a series without an area serve?")
        choices = {"unknown": LazyText("Unknown"), TERRITORY: LazyText("The whole territory")}
        if prompts.choose(COVERS.name, text, choices) != TERRITORY:
            return table
        mapping = ColumnMapping(COVERS.name, COVERS.name, COVERS)
        table = replace(table, mappings=[*table.mappings, mapping])
    covers = pd.Series(TERRITORY, frame.index, "str").where(is_territory)
    return replace(table, frame=frame.assign(covers=covers))


def _list_area_notes(frame: pd.DataFrame, snapshot: Snapshot) -> list[LazyText]:
    """Name the series whose stated area has no customers in the territory's cells."""
    repository = StormRepository(snapshot)
    locations = frame.set_index("series_id").reindex(columns=LOCATION_COLUMNS).dropna(how="all")
    if locations.empty or not repository.has_cells:
        return []
    areas = ServiceAreas.from_locations(repository, locations.assign(covers_territory=False))
    unmatched_ids = locations.index.difference(list(areas.area_indices) if areas else [])
    if unmatched_ids.empty:
        return []
    text = LazyText(
        "With an area that matches no cell, so that no typhoon applies: {count:,}, such as “{id}”.",
        count=len(unmatched_ids),
        id=unmatched_ids[0],
    )
    return [text]


def _list_removed_limit_notes(frame: pd.DataFrame, snapshot: Snapshot) -> list[LazyText]:
    """Name the series that have a stored limit which is missing in `frame`."""
    limits = frame.set_index("series_id").filter([LIMIT.name, REVERSE_LIMIT.name])
    stored = _read_stored_rows(snapshot).reindex(limits.index, columns=limits.columns)
    removed_ids = limits.index[(limits.isna() & stored.notna()).any(axis=1)].unique()
    if removed_ids.empty:
        return []
    text = LazyText(
        "Buses that lose a limit and its overload alerts, as its cell has no number: "
        "{count:,}, such as “{id}”.",
        count=len(removed_ids),
        id=removed_ids[0],
    )
    return [text]


def _plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    table = _resolve_covers(_use_substation_as_id(table), snapshot, prompts)
    if LIMIT.name in table.frame:
        text = LazyText("A limit must be above zero. Leave it blank if there is none.")
        table.reject_rows(table.frame[LIMIT.name] <= 0, LIMIT.name, "out_of_range", text)
    reject_invalid_degrees(table)
    plan = plan_attribute_import(table, snapshot, BUSES, COLUMNS, [LOAD_READINGS, DAILY_PEAKS])
    plan.notes += _list_removed_limit_notes(table.frame, snapshot)
    plan.notes += _list_area_notes(table.frame, snapshot)
    return plan


BUSES_FILE = FileType(
    name="buses",
    label=LazyText("Buses and limits"),
    description=LazyText(
        "One row a bus: its id, with a name, limits in MW for both directions, and the county, "
        "district, substation or position that it serves."
    ),
    columns=COLUMNS,
    example={
        "series_id": ("Bus 1", "Bus 2"),
        "name": ("East", "West"),
        "limit_mw": (60, 40),
        "reverse_limit_mw": (10, 15),
    },
    plan_import=_plan_import,
    export=lambda snapshot, series_id: export_rows(snapshot, [BUSES], series_id),
    list_coverage=build_count_coverage(BUSES),
)
