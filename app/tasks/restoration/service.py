"""`RestorationView`: a stored restoration forecast, by area at any level."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from app.core.cache import Cache
from app.core.errors import NotFoundError
from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.cyclone.track import Track
from app.db import runs
from app.db.tables import Run
from app.i18n import LazyText
from app.services.context import AppContext
from app.services.explanations import get_forecast_run, get_loaded_run
from app.services.snapshot import Snapshot
from app.tasks.restoration import forecast
from app.tasks.restoration.area_explanation import build_area_explanation
from app.tasks.restoration.explanation import compute_restoration_hours
from app.tasks.restoration.outlook import MIN_PEAK, TOTAL_CURVE_KEY, Outlook
from app.tasks.restoration.schemas import AreaExplanation, AreaRow, RestorationSummary
from app.tasks.restoration.storm_state import read_latest_track
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.areas import TOTAL_NAME, Areas, group_segments
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository


@dataclass(frozen=True)
class RestorationView:
    """Instances are cached and shared between users. All data is as of the run."""

    run: Run
    summary: RestorationSummary
    table: pd.DataFrame
    """One row per element of `repository.segments`. See `Outlook.table`."""
    repository: StormRepository
    _cache: Cache = field(default_factory=lambda: Cache(12))

    @cached_property
    def outlook(self) -> Outlook:
        outlook = forecast.create_outlook(self.table, self.summary)
        return replace(outlook, total_curve=self.table.attrs.get(TOTAL_CURVE_KEY))

    @cached_property
    def counts(self) -> LiveCounts:
        return LiveCounts(self.repository, self.repository.get_storm_or_empty(self.run.subject))

    def get_areas(self, level: AreaLevel) -> Areas:
        segments = self.repository.segments
        return self._cache.get(("areas", level), lambda: group_segments(segments, level))

    def get_area_table(self, level: AreaLevel) -> pd.DataFrame:
        """Return the columns of `AreaRow`, in the order of `get_areas(level).names`."""
        return self._cache.get(
            ("table", level), lambda: forecast.describe_areas(self.outlook, self.counts, level)
        )

    @cached_property
    def track(self) -> Track | None:
        return read_latest_track(self.repository, self.counts.storm.tracks)

    @cached_property
    def cell_out_now(self) -> FloatArray:
        """The latest count of each of `repository.locations`, or NaN if it has none."""
        cell_rows = self.repository.segments["cell_row"].to_numpy()
        return self.table["out_now"].groupby(cell_rows).sum(min_count=1).to_numpy(np.float64)

    @cached_property
    def cell_hours(self) -> FloatArray:
        """The result of `compute_cell_hours` for all cells."""
        return self.compute_cell_hours(np.arange(len(self.repository.locations)))

    def compute_cell_hours(self, cell_rows: ArrayLike) -> FloatArray:
        """Return the hours to 90% restored at `cell_rows`, which are positions in the cells.

        The result is 0 once 90% is restored, and NaN if nobody is out or the position is -1.
        """
        unique_rows, positions = np.unique(cell_rows, return_inverse=True)
        indices = pd.Index(unique_rows).get_indexer(pd.Index(self.repository.segments["cell_row"]))
        outlook = self.outlook.select_rows(np.flatnonzero(indices >= 0))
        table = outlook.table
        areas = Areas("cell", pd.Index(unique_rows), indices[indices >= 0])
        counted_peak = areas.sum(table["peak"])
        work_hours = np.zeros(len(unique_rows))
        for block, values in outlook.iter_forecasts(areas):
            work_hours[block] = compute_restoration_hours(values, counted_peak[block])
        has_outage = np.maximum(counted_peak, areas.sum(table["total_out"])) >= MIN_PEAK
        return np.where(has_outage, self.outlook.clock.to_hours(work_hours), np.nan)[positions]

    def find_segments(self, level: AreaLevel, area: str) -> np.ndarray:
        """Return the positions of the segments in `area`, or raise NotFoundError."""
        areas = self.get_areas(level)
        if area not in areas.names:
            raise NotFoundError("unknown_area", LazyText("There is no area “{name}”.", name=area))
        return np.flatnonzero(areas.indices == areas.names.get_loc(area))

    def read_area_counts(self, level: AreaLevel, area: str) -> pd.Series[float]:
        """Return the customers out in `area` at each count up to the origin."""
        is_outside = np.ones(len(self.table), np.intp)
        is_outside[self.find_segments(level, area)] = 0
        areas = Areas(level, pd.Index(["inside", "outside"]), is_outside)
        return self.counts.sum_by_area(areas)["inside"].loc[: self.outlook.clock.origin]

    def build_area_curve(self, level: AreaLevel, area: str, lead: pd.Timedelta) -> pd.DataFrame:
        """Return `area, time, forecast, low, high` at each whole hour up to `lead`."""
        outlook, areas = self._select_area(level, area)
        return outlook.build_curve_table(areas, lead)

    def describe_area(self, level: AreaLevel, area: str) -> AreaRow:
        """Return one row of `get_area_table`, without computing the others."""
        if (level, area) == ("total", TOTAL_NAME):
            return self.summary.total
        outlook, areas = self._select_area(level, area)
        counts = self.read_area_counts(level, area).to_frame()
        return forecast.to_area_row(outlook.build_area_table(areas, counts))

    def _select_area(self, level: AreaLevel, area: str) -> tuple[Outlook, Areas]:
        rows = self.find_segments(level, area)
        areas = Areas(level, pd.Index([area]), np.zeros(len(rows), np.intp))
        return self.outlook.select_rows(rows), areas


def get_restoration_view(context: AppContext, run_id: int) -> RestorationView:
    run = get_forecast_run(context, run_id, RESTORATION)

    def build_view() -> RestorationView:
        repository = StormRepository(Snapshot.load_for_run(context.db, run))
        table = runs.read_result(context.db, run)
        return RestorationView(run, RESTORATION.read_summary(run), table, repository)

    return context.caches.tables.get(run.id, build_view)


def explain_restoration(
    context: AppContext, view: RestorationView, level: AreaLevel, area: str
) -> AreaExplanation:
    """Explain the hours from the origin until 90% of `area` is restored, which are 0 if it is."""
    rows = view.find_segments(level, area)
    if level == "total":
        return view.summary.explanation
    loaded_run = get_loaded_run(context, RESTORATION, view.run)
    return build_area_explanation(
        forecast.get_estimator(loaded_run.model).predict_curves,
        loaded_run.forecast_input.dataset.features.iloc[rows],
        view.table["total_out"].iloc[rows],
        view.describe_area(level, area),
        view.outlook.clock.origin,
    )
