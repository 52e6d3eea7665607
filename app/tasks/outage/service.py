"""`StormContext`: a forecast together with the territory's current bulletins, assets and levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import pandas as pd

from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.core.schema import Schema
from app.core.types import JsonObject
from app.db import imports, runs, territories
from app.db.tables import DataPartition, Operation, Territory
from app.modeling.card import ModelCard
from app.modeling.diagnostics import to_records
from app.services.context import AppContext
from app.services.explanations import get_loaded_run
from app.services.snapshot import Snapshot
from app.tasks.outage import bulletins
from app.tasks.outage.bulletins import StormForecast
from app.tasks.outage.change_attribution import TotalChange, attribute_changes, compare_totals
from app.tasks.outage.level_probabilities import PROBABILITY_COLUMNS, add_response_levels
from app.tasks.outage.review import compare_forecasts
from app.tasks.outage.schemas import (
    AreaRow,
    BulletinReview,
    BulletinRow,
    ChangeRow,
    DistrictRow,
    FarmRow,
    LevelProbabilities,
    Review,
    SiteRow,
    SituationRead,
)
from app.tasks.outage.storm_view import StormView, get_storm_view
from app.tasks.outage.task import OUTAGE
from app.tasks.storms import assets
from app.tasks.storms.areas import get_default_level
from app.tasks.storms.hazard import BASE_SCENARIO, Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.storm import Storm

type TableName = Literal["districts", "cells", "sites", "farms"]
"""`districts` is the table of areas, at the level of a `StormContext`."""

MAX_BACKFILLED_BULLETINS = 8
"""How many of the latest bulletins are forecast automatically, for the chart of totals."""


@dataclass(frozen=True)
class StormContext:
    """Unlike `view`, this depends on the current data, and so lasts for one request."""

    context: AppContext
    view: StormView
    requested_level: AreaLevel | None = None

    @classmethod
    def load(
        cls,
        context: AppContext,
        run_id: int,
        scenario: Scenario = BASE_SCENARIO,
        level: AreaLevel | None = None,
    ) -> Self:
        return cls(context, get_storm_view(context, run_id, scenario), level)

    @cached_property
    def level(self) -> AreaLevel | None:
        """The level of `areas`. It defaults to None if the cells have no larger areas."""
        level = self.requested_level or get_default_level(self.view.forecast_input.segments)
        return None if level == "cell" and not self.requested_level else level

    @cached_property
    def areas(self) -> pd.DataFrame:
        """The areas of `level` with their response levels, or empty if `level` is None."""
        if self.level is None:
            return pd.DataFrame()
        return add_response_levels(self.view.get_areas(self.level), self.response_levels)

    @cached_property
    def territory(self) -> Territory:
        return territories.get_territory(self.context.db, self.view.run.territory_id)

    @cached_property
    def repository(self) -> StormRepository:
        return StormRepository(Snapshot.load_current(self.context.db, self.territory))

    @cached_property
    def storm(self) -> Storm:
        return self.repository.get_storm_or_empty(self.view.run.subject)

    @cached_property
    def bulletin(self) -> DataPartition:
        """The forecast's bulletin, even if its import has been undone."""
        return imports.list_partitions_by_id(self.context.db, [self.view.summary.bulletin_id])[0]

    @property
    def model_card(self) -> ModelCard | None:
        """None for a ranking-only forecast, or if the model has been deleted or is unreadable."""
        version = self.view.run.model_version
        try:
            return self.view.loaded_run.model_store.read_card(version) if version else None
        except AppError:
            return None

    @property
    def response_levels(self) -> ResponseLevels:
        return ResponseLevels.from_territory(self.territory)

    @property
    def response_level(self) -> str | None:
        share = self.view.summary.share
        return None if share is None else self.response_levels.get_level(share)

    @cached_property
    def level_probabilities(self) -> LevelProbabilities | None:
        """None if the forecast has no prediction interval."""
        total = self.view.summary.model_dump(include={"customers", "customers_out", "low", "high"})
        table = add_response_levels(pd.DataFrame([total]), self.response_levels)
        return _read_probabilities(to_records(table)[0])

    @cached_property
    def sites(self) -> pd.DataFrame:
        sites = self.repository.read_sites()
        return assets.rank_sites(sites, self.view.cells, self.view.footprints)

    @cached_property
    def farms(self) -> pd.DataFrame:
        """Empty if the forecast has no track."""
        if self.view.hazard is None:
            return pd.DataFrame()
        return assets.rank_wind_farms(self.repository.snapshot, self.view.hazard.track)

    @cached_property
    def forecasts(self) -> list[StormForecast]:
        """All forecasts of the storm, newest first."""
        snapshot = self.repository.snapshot
        return bulletins.list_storm_forecasts(snapshot, OUTAGE.name, self.view.run.subject)

    @cached_property
    def bulletin_forecasts(self) -> list[tuple[DataPartition, StormForecast]]:
        """Each bulletin that has a forecast with counts, and that forecast, oldest first."""
        pairs = []
        for bulletin in self.storm.distinct_bulletins:
            forecast = bulletins.find_bulletin_forecast(bulletin, self.forecasts)
            if forecast and forecast.summary.has_counts:
                pairs.append((bulletin, forecast))
        return pairs

    @property
    def reference_forecast(self) -> StormForecast | None:
        """The forecast to compare with: the previous bulletin's, or a scenario's stored run."""
        if not self.view.has_counts:
            return None
        if self.view.scenario:
            return StormForecast.from_run(self.view.run)
        bulletin_ids = [bulletin.id for bulletin in self.storm.bulletins]
        if self.view.summary.bulletin_id not in bulletin_ids:
            return None
        earlier_ids = bulletin_ids[: bulletin_ids.index(self.view.summary.bulletin_id)]
        for bulletin, forecast in reversed(self.bulletin_forecasts):
            if bulletin.id in earlier_ids:
                return forecast
        return None

    @cached_property
    def changes(self) -> pd.DataFrame:
        """Each area's change from `reference_forecast`, or empty if that is None."""
        reference = self.reference_forecast
        if reference is None:
            return pd.DataFrame()
        view = self.view
        level = self.level or "total"
        changes = self.context.caches.small.get(
            ("changes", reference.run.id, view.run.id, view.scenario, level),
            lambda: attribute_changes(
                get_loaded_run(self.context, OUTAGE, reference.run), view.loaded_run, level
            ),
        )
        if changes.empty:
            return changes
        return changes.assign(district=changes["area"] if self.level else "")

    @property
    def total_change(self) -> TotalChange | None:
        """The change from `reference_forecast`, if there is one that shares a cell with this."""
        reference = self.reference_forecast
        if reference is None:
            return None
        view = self.view
        return self.context.caches.small.get(
            ("total change", reference.run.id, view.run.id, view.scenario),
            lambda: compare_totals(
                runs.read_result(self.context.db, reference.run), view.loaded_run.table
            ),
        )

    @cached_property
    def review(self) -> Review | None:
        """The comparison of this forecast, and of each bulletin's, with the storm's outcome."""
        view = self.view
        comparison = view.outcome_comparison
        if comparison is None:
            return None
        summary = view.summary
        is_within_interval = None
        if view.is_fully_counted and summary.low is not None and summary.high is not None:
            is_within_interval = summary.low <= comparison.actual <= summary.high
        return Review(
            **dict(comparison),
            is_ex_ante=summary.is_ex_ante and not view.scenario,
            reported=round(view.forecast_input.dataset.rows["reported"].sum()),
            is_within_interval=is_within_interval,
            bulletins=self._list_bulletin_reviews(),
        )

    def _list_bulletin_reviews(self) -> list[BulletinReview]:
        forecasts = [forecast for _, forecast in self.bulletin_forecasts]
        run_ids = tuple(forecast.run.id for forecast in forecasts)
        return self.context.caches.small.get(
            ("bulletin reviews", self.view.revision, run_ids),
            lambda: compare_forecasts(self.repository, self.storm, forecasts),
        )

    @property
    def bulletin_totals(self) -> pd.DataFrame:
        """The storm total of each of `bulletin_forecasts`, with the columns of `BulletinRow`."""
        rows = []
        for bulletin, forecast in self.bulletin_forecasts:
            summary = forecast.summary
            rows.append(
                (forecast.run.id, bulletin.id, summary.customers_out, summary.low, summary.high)
            )
        table = pd.DataFrame(rows, columns=["run", "bulletin", "customers_out", "low", "high"])
        times = bulletins.list_issue_times(
            self.repository.snapshot, [bulletin for bulletin, _ in self.bulletin_forecasts]
        )
        return table.astype({"low": float, "high": float}).assign(time=times)

    def get_table(self, name: TableName) -> pd.DataFrame:
        match name:
            case "districts":
                return self.areas
            case "cells":
                return self.view.cells
            case "sites":
                return self.sites
            case "farms":
                return self.farms

    def list_bulletins_to_backfill(self) -> list[DataPartition]:
        """Return the recent bulletins of an ongoing storm whose forecast cannot be compared.

        That forecast is missing, lacks part of the track so far, or is a ranking that predates the
        current past storms.
        """
        if self.storm.outcomes or not self.view.has_counts:
            return []
        digest = OUTAGE.open_data(self.repository.snapshot).compute_digest(self.storm.name)

        def needs_forecast(bulletin: DataPartition) -> bool:
            forecast = bulletins.find_bulletin_forecast(bulletin, self.forecasts)
            if forecast is None or not forecast.has_current_track(self.storm):
                return True
            return not forecast.summary.has_counts and forecast.summary.history_digest != digest

        recent_bulletins = self.storm.distinct_bulletins[-MAX_BACKFILLED_BULLETINS:]
        return list(filter(needs_forecast, recent_bulletins))


def find_default_storm(repository: StormRepository) -> Storm | None:
    """Return the upcoming storm, or else the stored storm that was forecast most recently."""
    if storm := repository.upcoming_storm:
        return storm
    snapshot = repository.snapshot
    storms_by_name = {storm.name: storm for storm in repository.storms}
    for run in runs.list_runs(snapshot.db, snapshot.territory.id, OUTAGE.name, Operation.PREDICT):
        if run.subject in storms_by_name:
            return storms_by_name[run.subject]
    return None


def describe_situation(storm_context: StormContext) -> SituationRead:
    view = storm_context.view
    return SituationRead(
        **dict(view.summary),
        scenario=view.scenario.changes or None,
        response_level=storm_context.response_level,
        level_probabilities=storm_context.level_probabilities,
        area_levels=view.levels,
        area_level=storm_context.level,
        areas=to_area_rows(storm_context.areas),
        districts=_validate_rows(DistrictRow, view.districts),
        sites=_validate_rows(SiteRow, storm_context.sites),
        farms=_validate_rows(FarmRow, storm_context.farms),
        changes=_validate_rows(ChangeRow, storm_context.changes),
        bulletins=_validate_rows(BulletinRow, storm_context.bulletin_totals),
        review=storm_context.review,
    )


def to_area_rows(areas: pd.DataFrame) -> list[AreaRow]:
    """Convert rows of `StormContext.areas`."""
    return [
        AreaRow.model_validate(record | {"level_probabilities": _read_probabilities(record)})
        for record in to_records(areas)
    ]


def _read_probabilities(record: JsonObject) -> LevelProbabilities | None:
    probabilities = {name: record[column] for name, column in PROBABILITY_COLUMNS.items()}
    if None in probabilities.values():
        return None
    return LevelProbabilities.model_validate(probabilities)


def _validate_rows[Row: Schema](schema: type[Row], table: pd.DataFrame) -> list[Row]:
    """Convert each row of `table` to `schema`, dropping the columns that it does not declare."""
    return [schema.model_validate(record) for record in to_records(table)]
