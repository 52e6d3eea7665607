"""The `crews` file: how many crews are in which area, and from when."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.names import is_same_name, join_names, normalize_name
from app.core.parameters import AreaLevel
from app.db.imports import PartitionCreate
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.ingest.source import truncate_text
from app.ingest.units import COUNT, DATE_ORDER
from app.services.file_type import CoverageEntry, FileType, ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.storms.areas import LEVEL_LABELS, Areas, group_segments, list_levels
from app.tasks.storms.columns import STORM
from app.tasks.storms.importers.storm_names import resolve_storm_names
from app.tasks.storms.repository import StormRepository

CREWS_PARTITION = "crews"
MAX_CREWS = 100_000
MAX_ROW_COUNT = 5_000
SUM_LABELS = ("total", "sum", "合计", "总计", "合計", "總計")
ANY_STORM = ""
"""The subject of rows that name no storm."""

AREA = ColumnSpec(
    "area",
    LazyText("Work area"),
    "area_name location 区域 區域 区域名称 地区 地區 驻地 駐地 所在区域 feeder 馈线 office 供电所 "
    "供電所 district 乡镇 鄉鎮 区县 县区 county 县 縣市 cell_id 单位",
)
CREWS = ColumnSpec(
    "crews",
    LazyText("Crews"),
    "crew_count number_of_crews teams 抢修队伍 抢修队伍数 抢修队伍数量 队伍数 队伍数量 队伍 抢修队 "
    "抢修队数 班组数 搶修隊伍 搶修隊伍數 隊伍數 工班數",
    COUNT,
    maximum=MAX_CREWS,
)
TIME = ColumnSpec(
    "time",
    LazyText("Available from"),
    "arrival arrival_time 到位时间 到达时间 可用时间 到位時間 抵達時間 时间 時間 date 日期",
    DATE_ORDER,
)
LEVEL = ColumnSpec("level", LazyText("Area level"), "层级 層級 区域类型")
STORED_NAMES = [AREA.name, LEVEL.name, CREWS.name, TIME.name]

type AreaKey = tuple[AreaLevel, str]


class _AreaFinder:
    """Finds areas of every level by name. A district is also found without its county."""

    def __init__(self, segments: pd.DataFrame) -> None:
        self._areas: dict[AreaLevel, Areas] = {
            level: group_segments(segments, level) for level in list_levels(segments)
        }
        self._keys: dict[str, list[AreaKey]] = defaultdict(list)
        for level, areas in self._areas.items():
            if level == "cell":
                continue
            _, first_rows = np.unique(areas.indices, return_index=True)
            short_names = areas.names if level == "total" else segments[level].iloc[first_rows]
            for name, short_name in zip(areas.names, short_names.fillna(""), strict=True):
                # The segments of a county that have no district are found under the county.
                for spelling in (
                    {normalize_name(name), normalize_name(short_name)} if short_name else ()
                ):
                    self._keys[spelling].append((level, name))

    def find_matches(self, name: str, level: AreaLevel | None) -> list[AreaKey]:
        """Return the areas with this `name`. Of those with the same segments, keep the first."""
        keys = list(self._keys.get(normalize_name(name), []))
        if name in self._areas["cell"].names:
            keys.append(("cell", name))
        keys = [key for key in keys if level in (None, key[0])]
        if len(keys) < 2:
            return keys
        distinct: dict[bytes, AreaKey] = {}
        for key in keys:
            areas = self._areas[key[0]]
            distinct.setdefault((areas.indices == areas.names.get_loc(key[1])).tobytes(), key)
        return list(distinct.values())


def _parse_levels(table: ParsedTable) -> list[AreaLevel | None]:
    levels_by_label = {
        normalize_name(spelling): level
        for level, label in LEVEL_LABELS.items()
        for spelling in (level, *label.get_translations().values())
    }
    labels = table.frame.reindex(columns=[LEVEL.name])[LEVEL.name].astype("str").fillna("")
    labels = labels.map(normalize_name)
    text = LazyText("The level must be one of: {levels}.", levels=", ".join(LEVEL_LABELS))
    table.reject_rows(~labels.isin(["", *levels_by_label]), LEVEL.name, "bad_level", text)
    return [levels_by_label.get(label) for label in labels]


def _resolve_areas(table: ParsedTable, segments: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `table` with each area's `level` and stored name."""
    finder = _AreaFinder(segments)
    names = table.frame[AREA.name]
    matches = list(map(finder.find_matches, names, _parse_levels(table), strict=True))
    match_counts = pd.Series(map(len, matches), names.index)
    if (is_unknown := match_counts == 0).any():
        text = LazyText(
            "“{name}” is not a county, district, office, feeder or cell of this territory. Write "
            "it as in the cells file.",
            name=truncate_text(names[is_unknown].iloc[0]),
        )
        table.reject_rows(is_unknown, AREA.name, "unknown_area", text)
    if (is_ambiguous := match_counts > 1).any():
        candidates = [f"{name} ({level})" for level, name in matches[is_ambiguous.argmax()]]
        text = LazyText(
            "“{name}” could be any of: {areas}. Write the full name, or add a column “level”.",
            name=truncate_text(names[is_ambiguous].iloc[0]),
            areas=join_names(candidates, 5),
        )
        table.reject_rows(is_ambiguous, AREA.name, "ambiguous_area", text)
    levels, areas = zip(*(keys[0] for keys in matches), strict=True)
    return table.frame.assign(level=levels, area=areas)


def _resolve_storms(
    table: ParsedTable, repository: StormRepository, options: ImportOptions
) -> ParsedTable:
    """Return `table` with a `storm` column, which is `ANY_STORM` in a row that names none."""
    frame = table.frame
    if STORM.name in frame and frame[STORM.name].notna().any():
        is_named = frame[STORM.name].notna()
        named = resolve_storm_names(replace(table, frame=frame[is_named]), repository, options)
        frame = pd.concat([named.frame, frame[~is_named].assign(storm=ANY_STORM)]).sort_index()
        return replace(table, frame=frame)
    frame = frame.drop(columns=STORM.name, errors="ignore")
    if options.subject:  # `fallback_subject` is the file's name, which seldom names a storm.
        return resolve_storm_names(replace(table, frame=frame), repository, options)
    return replace(table, frame=frame.assign(storm=ANY_STORM))


def _drop_sum_row(table: ParsedTable) -> ParsedTable:
    """Drop a row such as "Total" whose crews are the sum of all other rows."""
    frame = table.frame
    is_sum = frame[AREA.name].map(normalize_name).isin(SUM_LABELS)
    is_sum &= 2 * frame[CREWS.name] == frame[CREWS.name].sum()
    if is_sum.sum() != 1 or len(frame) == 1:
        return table
    table.row_counts["skipped"] += 1
    return replace(table, frame=frame[~is_sum])


def _validate_crew_counts(table: ParsedTable) -> None:
    crew_counts = table.frame[CREWS.name]
    text = LazyText("The number of crews must be a whole number.")
    table.reject_rows(crew_counts % 1 != 0, CREWS.name, "not_integer", text)
    if len(crew_counts) > MAX_ROW_COUNT or crew_counts.sum() > MAX_CREWS:
        text = LazyText(
            "A crews file may have up to {rows:,} rows and {crews:,} crews.",
            rows=MAX_ROW_COUNT,
            crews=MAX_CREWS,
        )
        raise AppError("too_large", table.prefix_location(text))


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    table.require_columns(AREA, CREWS)
    table = _drop_sum_row(table)
    _validate_crew_counts(table)
    repository = StormRepository(snapshot)
    table = _resolve_storms(table, repository, prompts.options)
    frame = _resolve_areas(table, repository.segments).reindex(columns=[STORM.name, *STORED_NAMES])
    frame = frame.astype({CREWS.name: "int64", TIME.name: "datetime64[s]"})
    text = LazyText("An earlier row has the same area and time. Add their crews up in one row.")
    is_repeated = frame.drop(columns=CREWS.name).duplicated()
    table.reject_rows(is_repeated, AREA.name, "repeated_rows", text)

    plan = ImportPlan(
        unused_columns=[name for name in table.frame.columns if name not in frame.columns]
    )
    storm_names = [storm.name for storm in repository.storms]
    for subject, rows in frame.groupby(STORM.name, sort=False):
        storm = str(subject)
        plan.partitions.append(PartitionCreate(CREWS_PARTITION, storm, rows[STORED_NAMES]))
        plan.superseded_count += sum(
            partition.row_count
            for partition in _list_roster_partitions(snapshot, storm)
            if is_same_name(partition.subject, storm)
        )
        plan.notes.append(_describe_crews(storm, rows))
        if storm and storm not in storm_names:
            text = LazyText("There is no storm “{name}” yet. Check its spelling.", name=storm)
            plan.notes.append(text)
    return plan


def _describe_crews(storm: str, rows: pd.DataFrame) -> LazyText:
    count = int(rows[CREWS.name].sum())
    if storm:
        return LazyText("Crews for {storm}: {count:,}.", storm=storm, count=count)
    return LazyText("Crews for any storm: {count:,}.", count=count)


def _list_roster_partitions(snapshot: Snapshot, storm: str) -> list[DataPartition]:
    """Return the partitions that apply to `storm`, from the latest import that has any."""
    partitions = [
        partition
        for partition in snapshot.list_partitions(CREWS_PARTITION)
        if partition.subject == ANY_STORM or is_same_name(partition.subject, storm)
    ]
    return [item for item in partitions if item.import_id == partitions[-1].import_id]


def _read_partitions(snapshot: Snapshot, partitions: list[DataPartition]) -> pd.DataFrame:
    frames = [snapshot.read_frame(item).assign(storm=item.subject) for item in partitions]
    return pd.concat(frames, ignore_index=True)


def read_roster(snapshot: Snapshot, storm: str) -> pd.DataFrame | None:
    """Return the rows that apply to `storm`, with `STORED_NAMES`, or None without a file."""
    partitions = _list_roster_partitions(snapshot, storm)
    return _read_partitions(snapshot, partitions) if partitions else None


def _list_current_partitions(snapshot: Snapshot) -> list[DataPartition]:
    return [
        partition
        for partition in snapshot.list_partitions(CREWS_PARTITION)
        if partition in _list_roster_partitions(snapshot, partition.subject)
    ]


def export_crews(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    if subject:
        partitions = _list_roster_partitions(snapshot, subject)
    else:
        partitions = _list_current_partitions(snapshot)
    if not partitions:
        raise create_nothing_stored_error()
    return _read_partitions(snapshot, partitions)


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    return [
        CoverageEntry(_describe_crews(partition.subject, snapshot.read_frame(partition)))
        for partition in _list_current_partitions(snapshot)
    ]


CREWS_FILE = FileType(
    name="crews",
    label=LazyText("Repair crews"),
    description=LazyText(
        "One row an area: its repair crews, and optionally when they are available. "
        "Rows add up, and a later file replaces the whole list."
    ),
    columns=(AREA, CREWS, TIME, STORM, LEVEL),
    example={
        "area": ("A001", "A002", "A001"),
        "crews": (12, 8, 30),
        "time": (None, None, "2024-09-08 07:00"),
    },
    plan_import=plan_import,
    export=export_crews,
    subject_label=LazyText("Storm name"),
    list_coverage=list_coverage,
)
