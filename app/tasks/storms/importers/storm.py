"""The `storm` file: weather, customers out or both, optionally with the cells' own columns."""

from dataclasses import replace

import pandas as pd

from app.core.errors import AppError
from app.core.names import join_names
from app.i18n import JoinedText, LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.ingest.source import truncate_text
from app.ingest.wide import WideFormat
from app.services.file_type import CoverageEntry, FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.cell_repository import CELLS, find_indices
from app.tasks.storms.columns import (
    CELL_COLUMNS,
    CELL_ID,
    CUSTOMERS,
    CUSTOMERS_OUT,
    LEAKAGE_COLUMNS,
    PROVISIONAL,
    STORM,
    STORM_COLUMNS,
    WEATHER_COLUMNS,
    WEATHER_NAMES,
    get_column_names,
)
from app.tasks.storms.counts.schemas import OUTAGES
from app.tasks.storms.importers.cell_matching import (
    match_by_id,
    match_by_position,
    validate_coordinates,
)
from app.tasks.storms.importers.cells import plan_cells
from app.tasks.storms.importers.count_summaries import add_summaries, apply_plan
from app.tasks.storms.importers.grid_bulletin import GRID_FORMAT, GridTable
from app.tasks.storms.importers.grid_rows import (
    COMPONENT_COLUMNS,
    derive_wind_from_components,
    find_grid,
    interpolate_grid_rows,
)
from app.tasks.storms.importers.live import reject_live_file
from app.tasks.storms.importers.storm_counts import (
    COUNT_COLUMNS,
    MAX_LISTED_HEADERS,
    add_final_counts,
    add_provisional_counts,
    confirm_wide_counts,
)
from app.tasks.storms.importers.storm_names import resolve_storm_names
from app.tasks.storms.importers.track_detection import read_unless_track
from app.tasks.storms.importers.weather_bulletin import (
    WeatherSource,
    add_weather,
    derive_wind_from_force,
    find_latest_weather,
)
from app.tasks.storms.importers.wind_steps import read_table_steps
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm

REQUIRED_CELL_COLUMNS = {"cell_id", "lon", "lat", "customers"}
WEATHER_CHOICES = {
    "forecast": LazyText("A forecast (wider range)"),
    "observed": LazyText("Observed"),
}
COUNT_CHOICES = {
    "final": LazyText("Final: learn from them"),
    "provisional": LazyText("From the middle of the storm"),
}


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    repository = StormRepository(snapshot)
    if isinstance(table, GridTable):
        return _plan_grid(table, repository)
    confirm_wide_counts(table, repository)
    table = resolve_storm_names(_resolve_value_columns(table, prompts), repository, prompts.options)
    table = _derive_cell_ids(table, repository)
    unknown_columns = [str(mapping.name) for mapping in table.mappings if mapping.needs_opt_in]
    known_table = replace(table, frame=table.frame.drop(columns=unknown_columns))
    cell_columns, storm_columns = _split_columns(known_table, repository)
    cells = repository.cells if repository.has_cells else None

    plan = ImportPlan()
    unused_columns = set(get_column_names(*LEAKAGE_COLUMNS))
    if REQUIRED_CELL_COLUMNS.issubset(cell_columns):
        table.require_columns(CELL_ID, CUSTOMERS)
        new_cells = table.frame[cell_columns].drop_duplicates("cell_id", keep="last")
        plan = plan_cells(table, new_cells, repository, prompts)
        cells = pd.concat([cells, new_cells])[["cell_id", "customers"]]
        cells = cells.drop_duplicates("cell_id", keep="last")
    else:
        unused_columns.update(cell_columns)
    if cells is None:
        text = LazyText(
            "This territory has no cells yet. Import a cells file first, or add lon, lat and "
            "customers to this one."
        )
        raise AppError("no_cells", table.prefix_location(text))

    source = WeatherSource()
    if "cell_id" in table.frame:
        frame = match_by_id(table, cells, storm_columns)
        unused_columns -= {"cell_id"}
    elif {"lon", "lat"} <= set(table.frame):
        numeric_columns = set(table.frame.select_dtypes("number")) - set(COUNT_COLUMNS)
        if numeric_columns.issuperset(storm_columns) and (
            grid := find_grid(table.frame, repository)
        ):
            frame, notes = interpolate_grid_rows(table, grid, repository.locations, storm_columns)
            plan.notes += notes
            source = WeatherSource("model")
        else:
            frame = match_by_position(table, repository, storm_columns, prompts)
        unused_columns -= {"lon", "lat"}
    else:
        raise table.create_missing_column_error(LazyText("cell_id, or lon and lat"))
    unused_columns.update(unknown_columns)
    plan.unused_columns = [name for name in table.frame.columns if name in unused_columns]

    stored_storms = {storm.name: storm for storm in repository.storms}
    for name, rows in frame.groupby("storm", sort=False):
        storm = stored_storms.get(str(name)) or Storm(str(name))
        rows = rows.drop(columns="storm").dropna(axis="columns", how="all")
        source = replace(source, wind_steps=read_table_steps(plan, table, storm.name, repository))
        _add_cell_weather(plan, table, storm, rows, repository, source)
        add_final_counts(plan, table, storm, rows, cells, repository, prompts)
        add_provisional_counts(plan, table, storm, rows, snapshot.territory.timezone)
    partition_types = {partition.partition_type for partition in plan.partitions}
    if OUTAGES in partition_types and CELLS not in partition_types:
        add_summaries(plan, table, apply_plan(repository, plan))
    plan.notes += _describe_unknown_columns(table)
    return plan


def _plan_grid(table: GridTable, repository: StormRepository) -> ImportPlan:
    plan = ImportPlan()
    storm = repository.get_storm_or_empty(table.frame["storm"].iloc[0])
    weather = table.frame.drop(columns=["storm", "lon", "lat"])
    _add_cell_weather(plan, table, storm, weather, repository, table.source)
    plan.partitions += table.node_partitions
    return plan


def _describe_unknown_columns(table: ParsedTable) -> list[LazyText]:
    headers = [truncate_text(mapping.header) for mapping in table.mappings if mapping.needs_opt_in]
    if not headers:
        return []
    text = LazyText(
        "Unknown columns were left out: {headers}. If one is known before a storm arrives, "
        "you can read it as a feature (--column HEADER=feature).",
        headers=join_names(headers, MAX_LISTED_HEADERS),
    )
    return [text]


def _resolve_value_columns(table: ParsedTable, prompts: ImportPrompts) -> ParsedTable:
    """Require weather or counts, and rename `customers_out` if the counts are provisional."""
    frame = derive_wind_from_components(table.frame)
    if {"low", "high"} <= set(frame):
        text = LazyText("This is an exported forecast. Choose a file of weather or of real counts.")
        raise AppError("forecast_export", table.prefix_location(text, table.header_row, "low"))
    if not {*WEATHER_NAMES, *COUNT_COLUMNS} & set(frame):
        reject_live_file(table)
        raise table.create_missing_column_error(
            LazyText("weather (max_wind_ms, gust_ms, rain_mm) or customers_out")
        )
    if CUSTOMERS_OUT.name in frame:
        text = LazyText("The counts of customers out are")
        if prompts.choose("counts", text, COUNT_CHOICES) == "provisional":
            counts = frame[CUSTOMERS_OUT.name]
            frame = frame.drop(columns=CUSTOMERS_OUT.name).assign(**{PROVISIONAL.name: counts})
    return replace(table, frame=derive_wind_from_force(frame))


def _derive_cell_ids(table: ParsedTable, repository: StormRepository) -> ParsedTable:
    """Add ids made from the coordinates if the file defines cells without ids."""
    frame = table.frame
    if "cell_id" in frame or not {"lon", "lat", "customers"} <= set(frame):
        return table
    validate_coordinates(table)
    cell_ids = frame["lon"].map("{:.5f}".format) + "_" + frame["lat"].map("{:.5f}".format)
    if repository.has_cells and (find_indices(cell_ids, repository.cells["cell_id"]) < 0).all():
        return table  # The stored cells have other ids, so the rows are matched by position.
    return replace(table, frame=frame.assign(cell_id=cell_ids))


def _split_columns(table: ParsedTable, repository: StormRepository) -> tuple[list[str], list[str]]:
    """Return `(cell_columns, storm_columns)`: static cell attributes, and per-storm values."""
    frame = table.frame
    cell_columns = set(get_column_names(*CELL_COLUMNS))
    for partition in repository.cell_partitions:
        cell_columns.update(partition.columns)
    known_columns = {*cell_columns, *get_column_names(*STORM_COLUMNS)}
    custom_columns = [name for name in frame.columns if name not in known_columns]
    if custom_columns and REQUIRED_CELL_COLUMNS.issubset(frame):
        # A custom column is a cell attribute if each cell has the same value in every storm.
        by_cell = frame.groupby("cell_id")
        if by_cell["storm"].nunique().median() > 1:
            cell_columns.update(
                name for name in custom_columns if by_cell[name].nunique().max() <= 1
            )
    excluded_columns = {*cell_columns, "storm", *get_column_names(*LEAKAGE_COLUMNS)}
    return (
        [name for name in frame.columns if name in cell_columns],
        [name for name in frame.columns if name not in excluded_columns],
    )


def _add_cell_weather(
    plan: ImportPlan,
    table: ParsedTable,
    storm: Storm,
    rows: pd.DataFrame,
    repository: StormRepository,
    source: WeatherSource,
) -> None:
    weather_columns = [name for name in rows.columns if name in WEATHER_NAMES]
    if not weather_columns:
        if not set(COUNT_COLUMNS) & set(rows):
            text = LazyText(
                "{storm} has no values. Fill them in, or remove its rows.", storm=storm.name
            )
            raise AppError("blank", table.prefix_location(text, rows.index[0], "storm"))
        return
    weather = rows.drop(columns=list(COUNT_COLUMNS), errors="ignore")
    weather = weather.dropna(subset=weather_columns, how="all")
    has_final_counts = CUSTOMERS_OUT.name in rows
    if has_final_counts:
        # The file was written after the storm, so its weather is observed by default.
        is_observed = table.prompts.options.answers.get("weather") != "forecast"
    else:
        text = LazyText("The weather in this file is")
        is_observed = table.prompts.choose("weather", text, WEATHER_CHOICES) == "observed"
    add_weather(plan, table, storm, weather, repository, is_observed, source)
    if has_final_counts and plan.forecast_subject == storm.name:
        plan.forecast_subject = None


def export_storms(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    """Return the latest weather and counts of the storm `subject`, or of every storm."""
    repository = StormRepository(snapshot)
    storms = [repository.find_storm(subject)] if subject else repository.storms
    storms = [storm for storm in storms if storm.weather or storm.outcomes or storm.count_summary]
    if not storms:
        raise AppError("no_storms", LazyText("This territory has no storms yet. Import one first."))
    tables = []
    for storm in storms:
        weather = find_latest_weather(storm)
        frames = [repository.read_weather(weather)] if weather else []
        if storm.outcomes:
            frames.append(repository.read_counts(storm.outcomes).to_frame(CUSTOMERS_OUT.name))
        if storm.count_summary and not storm.is_restored:
            state = LiveCounts(repository, storm).read_state(
                pd.Timestamp(storm.count_summary.last_time)
            )
            out_now = state["out_now"].groupby(repository.segments["cell_row"]).sum(min_count=1)
            frames.append(out_now.to_frame(PROVISIONAL.name))
        table = pd.concat(frames, axis=1).dropna(how="all")
        table.insert(0, "cell_id", repository.cells["cell_id"])
        table.insert(0, "storm", storm.name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    entries = []
    for storm in StormRepository(snapshot).storms:
        contents = (
            (LazyText("weather"), storm.weather),
            (LazyText("track"), storm.tracks),
            (LazyText("final counts"), storm.final_counts),
            (LazyText("counts so far"), storm.live_counts),
        )
        labels = [label for label, partitions in contents if partitions]
        entries.append(CoverageEntry(storm.name, JoinedText(labels, " · ")))
    return entries


STORM_FILE = FileType(
    name="storm",
    label=LazyText("Storm data"),
    description=LazyText(
        "One row a cell: its id or position, with wind, gust and rain. "
        "A past storm also has the customers who lost power. "
        "A forecast may also be GRIB2 or NetCDF, or a ZIP of such files."
    ),
    columns=(*STORM_COLUMNS, *COMPONENT_COLUMNS, *CELL_COLUMNS),
    example={
        "storm": ("Yagi", "Yagi"),
        "cell_id": ("A001", "A002"),
        "max_wind_ms": (38.5, 36.0),
        "gust_ms": (52.1, 49.3),
        "rain_mm": (210, 195),
        "customers_out": ("", ""),
    },
    plan_import=plan_import,
    export=export_storms,
    subject_label=LazyText("Storm name"),
    input_format=InputFormat(
        WideFormat(CUSTOMERS_OUT, header_column=STORM),
        (*WEATHER_COLUMNS, PROVISIONAL),
        read=read_unless_track,
        # An unknown column may be known only after the storm, and would then leak the target.
        requires_feature_opt_in=True,
    ),
    binary_format=GRID_FORMAT,
    list_coverage=list_coverage,
)
