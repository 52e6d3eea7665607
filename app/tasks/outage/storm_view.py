"""`StormView`: a stored forecast or a scenario of it, with the cached tables derived from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.cache import Cache
from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.cyclone.track import Track
from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS
from app.db import runs, territories
from app.db.tables import Run
from app.geo.footprints import NO_CELL, Footprints
from app.geo.land import BoundingBox, compute_bounds
from app.i18n import LazyText
from app.services.context import AppContext
from app.services.explanations import LoadedRun, find_causes_run, get_forecast_run, get_loaded_run
from app.services.schemas import ForecastSummary
from app.services.snapshot import Snapshot
from app.tasks.outage import forecast, review
from app.tasks.outage.area_intervals import AreaIntervals, get_row_level
from app.tasks.outage.area_table import AreaForecast, aggregate_by_location
from app.tasks.outage.cause_groups import classify_causes
from app.tasks.outage.dataset import OutageData, OutageInput
from app.tasks.outage.schemas import OutageOptions, OutageSummary, OutcomeComparison
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.areas import group_segments, list_dividing_levels, list_levels
from app.tasks.storms.cell_repository import align_to_cells
from app.tasks.storms.columns import (
    GUST,
    LOCATION_COLUMNS,
    PEAK_WIND,
    RAINFALL,
    WIND,
    format_district_names,
    get_column_names,
    get_district_keys,
)
from app.tasks.storms.hazard import BASE_SCENARIO, Hazard, Scenario
from app.tasks.storms.repository import StormRepository
from app.ui.formatting import BLANK

DISPLAYED_WEATHER = get_column_names(PEAK_WIND, WIND, GUST, RAINFALL)
AREA_MARGIN_DEG = 0.015
REVISION_DIGEST_LENGTH = 12
MAX_CACHED_LEVELS = 4

type LoadedOutageRun = LoadedRun[OutageInput, OutageSummary]


@dataclass(frozen=True)
class StormView:
    """Instances are cached and shared between users. A `row` is a position in `cells`."""

    loaded_run: LoadedOutageRun
    """For a scenario, its input, table and summary are those of the scenario."""
    scenario: Scenario
    footprints: Footprints
    causes: pd.Series[str] | None
    """Each cell's main cause, or None until an `explain` job has computed them."""
    revision: str
    """A cache key, which changes when an outcome is imported or the causes are computed."""
    _area_tables: Cache = field(default_factory=lambda: Cache(MAX_CACHED_LEVELS))

    @property
    def run(self) -> Run:
        return self.loaded_run.run

    @property
    def summary(self) -> OutageSummary:
        return self.loaded_run.summary

    @property
    def forecast_input(self) -> OutageInput:
        return self.loaded_run.forecast_input

    @property
    def hazard(self) -> Hazard | None:
        return self.forecast_input.hazard

    @property
    def track(self) -> Track | None:
        return self.hazard.track if self.hazard else None

    @property
    def has_counts(self) -> bool:
        return self.summary.has_counts

    @property
    def source_columns(self) -> dict[str, str]:
        """The bulletin's column for each of the model's winds that was converted from one."""
        conversions = self.summary.wind_basis.conversions if self.summary.wind_basis else []
        return {conversion.target_column: conversion.source_column for conversion in conversions}

    @property
    def impact_column(self) -> str:
        """The column of `cells` that is highest in the worst affected cell."""
        return "customers_out" if self.has_counts else "standing"

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The forecast table, with each cell's location, weather and `label`.

        With an outcome, `error` is the residual of the outage rate and `miss` that of the count.
        `standing` is the percentile rank in a ranking-only forecast, and `cause` is an index into
        `CAUSE_GROUPS`. The column names are public, as map layers and JSON keys.
        """
        dataset = self.forecast_input.dataset
        weather = [
            name for name in DISPLAYED_WEATHER if name in self.forecast_input.weather_features
        ]
        table = self.loaded_run.table.drop(columns=weather, errors="ignore")
        locations = dataset.rows.filter(get_column_names(*LOCATION_COLUMNS))
        positions = dataset.features[["lon", "lat"]]
        cells = pd.concat(
            [table, locations, positions, self.forecast_input.weather[weather]], axis=1
        )
        if self.has_counts and dataset.rows["reported"].notna().any():
            cells["actual"] = dataset.rows["reported"].clip(upper=cells["customers"])
            actual_share = cells["actual"] / cells["customers"]
            cells["actual_share"] = actual_share.mask(cells["actual"] == 0, 0)
            cells["error"] = cells["share"] - cells["actual_share"]
            cells["miss"] = review.select_compared_counts(cells)["miss"]
        if not self.has_counts:
            cells["standing"] = 1 - cells["rank"] / cells["rank"].max()
        elif self.causes is not None:
            cells["cause"] = classify_causes(self.causes, cells["share"])
        elif not self.scenario:
            cells["cause"] = np.nan
        return cells.assign(label=cells.get("name", cells["cell_id"]).fillna(cells["cell_id"]))

    @cached_property
    def populated_columns(self) -> frozenset[str]:
        """The columns of `cells` that have at least one value."""
        return frozenset(str(name) for name, values in self.cells.items() if values.notna().any())

    @cached_property
    def districts(self) -> pd.DataFrame:
        """The result of `aggregate_by_location` with a `label`, or empty if there are none."""
        keys = get_district_keys(self.cells)
        if not keys:
            return pd.DataFrame()
        return _add_labels(aggregate_by_location(self.cells, keys))

    @cached_property
    def levels(self) -> list[AreaLevel]:
        """The levels that the forecast's cells can be grouped by."""
        return list_levels(self.forecast_input.segments)

    @cached_property
    def dividing_levels(self) -> list[AreaLevel]:
        """The levels between the total and the cell that have several areas."""
        return list_dividing_levels(self.forecast_input.segments)[:-1]

    def get_areas(self, level: AreaLevel) -> pd.DataFrame:
        """Return the result of `AreaForecast.aggregate` with a `label`."""

        def aggregate() -> pd.DataFrame:
            segments = self.forecast_input.segments
            if level in self.levels and level == get_row_level(segments):
                return self.districts
            intervals = AreaIntervals.read(self.loaded_run.table)
            total_interval = (self.summary.low, self.summary.high)
            forecast = AreaForecast(self.cells, segments, intervals, total_interval)
            return _add_labels(forecast.aggregate(level))

        return self._area_tables.get(level, aggregate)

    @cached_property
    def outcome_comparison(self) -> OutcomeComparison | None:
        """None unless some cell has both a forecast and a final count."""
        return review.compare_with_outcome(self.cells) if "actual" in self.cells else None

    @cached_property
    def is_fully_counted(self) -> bool:
        """Whether every cell with a forecast has a final count."""
        comparison = self.outcome_comparison
        forecast_cell_count = self.summary.cell_count - self.summary.cells_without_data
        return comparison is not None and comparison.compared_cell_count == forecast_cell_count

    @cached_property
    def step_times(self) -> NDArray[np.datetime64]:
        """The distinct times of the track, in ascending order. Empty if there is no track."""
        return np.unique(self.hazard.track.time) if self.hazard else np.array([], "datetime64[m]")

    @property
    def bounds(self) -> BoundingBox:
        return self.footprints.main_extent

    def get_cell(self, row: int) -> pd.Series[Any]:
        return self.cells.iloc[row]

    def find_row_at(self, lon: float, lat: float) -> int | None:
        row = int(self.footprints.locate(np.array([lon]), np.array([lat]))[0])
        return None if row == NO_CELL else row

    def find_district(self, row: int) -> pd.Series[Any] | None:
        """Return the row of `districts` that contains the cell at `row`."""
        if self.districts.empty:
            return None
        name = format_district_names(self.cells.iloc[[row]][get_district_keys(self.cells)]).iloc[0]
        return self.districts[self.districts["label"] == (name or BLANK)].iloc[0]

    def compute_area_bounds(self, level: AreaLevel, name: str) -> BoundingBox:
        segments = self.forecast_input.segments
        areas = group_segments(segments, level)
        rows = segments["cell_row"][areas.indices == areas.names.get_loc(name)]
        lon, lat = self.cells[["lon", "lat"]].iloc[rows].to_numpy().T
        return compute_bounds(lon, lat, AREA_MARGIN_DEG)


def _add_labels(areas: pd.DataFrame) -> pd.DataFrame:
    return areas.assign(label=areas["area"].replace("", BLANK))


def get_storm_view(
    context: AppContext,
    run_id: int,
    scenario: Scenario = BASE_SCENARIO,
    displayed_revision: str = "",
) -> StormView:
    """Return the cached view of a forecast, with any outcome that has been imported since.

    If the view of `displayed_revision` is cached, return that without reading the current data.
    """
    run = get_forecast_run(context, run_id, OUTAGE)
    displayed_view: StormView | None = context.caches.views.find(
        (run_id, displayed_revision, scenario)
    )
    if displayed_view:
        return displayed_view
    territory = territories.get_territory(context.db, run.territory_id)
    repository = StormRepository(Snapshot.load_current(context.db, territory))
    storm = repository.get_storm_or_empty(run.subject)
    causes_run = find_causes_run(context, run)
    # Another database on the same port reuses the ids. The timestamp keeps the browser's cached
    # tiles of the two apart.
    outcome_keys = [partition.digest[:REVISION_DIGEST_LENGTH] for partition in storm.outcomes]
    revision = "-".join(map(str, [run.created_at.timestamp(), *outcome_keys, bool(causes_run)]))

    def build_view() -> StormView:
        loaded_run = get_loaded_run(context, OUTAGE, run, storm.final_counts)
        if storm.outcomes and not storm.final_counts:
            loaded_run = _add_live_outcome(loaded_run, review.read_outcome(repository, storm))
        forecast_input = loaded_run.forecast_input
        footprints = context.caches.maps.get(
            ("footprints", forecast_input.cell_partition_ids),
            lambda: StormRepository(Snapshot.load_for_run(context.db, run)).footprints,
        )
        causes = None
        if scenario:
            loaded_run = _run_scenario(context, loaded_run, scenario)
        elif causes_run:
            causes = runs.read_result(context.db, causes_run)["cause"]
        return StormView(loaded_run, scenario, footprints, causes, revision)

    return context.caches.views.get((run_id, revision, scenario), build_view)


def _add_live_outcome(loaded_run: LoadedOutageRun, outcome: pd.DataFrame) -> LoadedOutageRun:
    """Return `loaded_run` with `outcome`, from `read_outcome`, as its reported counts."""
    dataset = loaded_run.forecast_input.dataset
    reported = align_to_cells(outcome, dataset.rows["cell_id"])["customers_out"]
    dataset = replace(dataset, rows=dataset.rows.assign(reported=reported))
    return replace(loaded_run, forecast_input=replace(loaded_run.forecast_input, dataset=dataset))


def _run_scenario(
    context: AppContext, loaded_run: LoadedOutageRun, scenario: Scenario
) -> LoadedOutageRun:
    """Repeat a forecast with its own model and a modified track, without storing the result."""
    run = loaded_run.run
    if loaded_run.summary.wind_source != "track":
        text = LazyText("A scenario needs a forecast from the track alone (--inputs track).")
        raise AppError("no_track", text)
    data = OutageData(Snapshot.load_for_run(context.db, run))
    forecast_input = data.build_input(OutageOptions(storm=run.subject), scenario)
    # The run's partitions omit the past bulletins that its errors were measured on.
    track_errors = loaded_run.summary.track_errors or DEFAULT_TRACK_ERRORS
    forecast_input = replace(forecast_input, measure_track_errors=lambda: track_errors)
    if reason := loaded_run.summary.untrainable_reason:
        result = forecast.rank_cells(forecast_input, reason)
    else:
        result = forecast.predict_outages(loaded_run.model, forecast_input)
    # The fields that `predict` sets describe the run, and apply to its scenarios too.
    run_fields = {
        name: value for name, value in loaded_run.summary if name in ForecastSummary.model_fields
    }
    summary = result.summary.model_copy(update=run_fields)
    return replace(loaded_run, forecast_input=forecast_input, table=result.table, summary=summary)
