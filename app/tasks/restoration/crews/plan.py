"""`CrewPlan`: a schedule's tables by area, by shift and by move."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.tasks.restoration.crews.moves import CrewBase, plan_moves
from app.tasks.restoration.crews.scheduling import IndexArray, Schedule, sum_by_index
from app.tasks.restoration.crews.workload import Workload
from app.tasks.restoration.outlook import PERCENTS
from app.tasks.restoration.service import RestorationView
from app.tasks.restoration.storm_state import build_geometry
from app.tasks.restoration.work_clock import HOUR


def to_times(origin: pd.Timestamp, hours: FloatArray) -> pd.DatetimeIndex:
    """Convert `hours` after `origin` to times, rounded up to the minute. Infinity becomes NaT."""
    seconds = np.where(np.isfinite(hours), hours * 3600, np.nan).round(2)
    return (origin + pd.to_timedelta(seconds, "s")).ceil("min").as_unit("s")


def compute_available_hours(roster: pd.DataFrame, origin: pd.Timestamp) -> FloatArray:
    """Return the hours from `origin` until the crews of each row are available."""
    return np.asarray(np.fmax((roster["time"] - origin) / HOUR, 0), np.float64)


@dataclass(frozen=True)
class CrewPlan:
    view: RestorationView
    workload: Workload
    level: AreaLevel
    """The level of the tables. Each of its areas is a set of the workload's areas."""
    available: IndexArray
    """The crews of each shift."""
    roster: pd.DataFrame | None

    @property
    def origin(self) -> pd.Timestamp:
        return self.view.outlook.clock.origin

    @cached_property
    def _assigned_shifts(self) -> IndexArray:
        return self.workload.queue.assign_shifts(self.available)

    def _find_parents(self, level: AreaLevel) -> IndexArray:
        parents = np.zeros(len(self.workload.areas.names), np.intp)
        parents[self.workload.areas.indices] = self.view.get_areas(level).indices
        return parents

    def _build_schedule(self, level: AreaLevel) -> Schedule:
        queue = self.workload.queue
        return Schedule.from_queue(queue, self._assigned_shifts, self._find_parents(level))

    @cached_property
    def _schedule(self) -> Schedule:
        return self._build_schedule(self.level)

    @cached_property
    def shift_starts(self) -> pd.DatetimeIndex:
        return to_times(self.origin, self.workload.queue.shifts.start_h)

    @cached_property
    def deployment_shift(self) -> int | None:
        """The first shift in which every available crew has work, or else the busiest one."""
        working = self._schedule.count_crews_by_shift()
        if not working.any():
            return None
        is_full = (working == self.available) & (working > 0)
        return int(is_full.argmax() if is_full.any() else working.argmax())

    def _count_deployed_crews(self, schedule: Schedule) -> IndexArray:
        return schedule.count_crews_by_area(self.deployment_shift or 0)

    def build_area_table(self, level: AreaLevel) -> pd.DataFrame:
        """Return the columns of `PlanArea` for every area of `self.level`, or for the total."""
        schedule = self._build_schedule(level)
        forecast = self.view.get_area_table(level)
        parents = self._find_parents(level)
        jobs = self.workload.jobs
        job_areas = parents[jobs.area_indices]
        area_count = len(forecast)
        job_counts = jobs.crew_hours / self.workload.rates.crew_hours_per_job
        critical_jobs = sum_by_index(job_areas, job_counts * (jobs.priorities < np.inf), area_count)
        ready_h = np.full(area_count, np.inf)
        np.minimum.at(ready_h, job_areas, self.workload.ready_h[jobs.area_indices])
        first_h = np.full(area_count, np.inf)
        np.minimum.at(
            first_h, schedule.area_indices, schedule.shifts.start_h[schedule.shift_indices]
        )
        max_crews = np.zeros(area_count, np.intp)
        np.maximum.at(max_crews, schedule.area_indices, schedule.crew_counts)
        table = pd.DataFrame(
            {
                "area": forecast["area"],
                "customers_out": schedule.customers_out.round(1),
                "jobs": sum_by_index(job_areas, job_counts, area_count).round(1),
                "crew_hours": sum_by_index(job_areas, jobs.crew_hours, area_count).round(1),
                "critical_jobs": critical_jobs.round().astype(np.intp),
                "safe_from": to_times(self.origin, ready_h),
                "crews": self._count_deployed_crews(schedule),
                "max_crews": max_crews,
                "work_from": to_times(self.origin, first_h),
            }
        )
        for percent in PERCENTS:
            name = f"restored_{percent}_at"
            thresholds = forecast["peak"].to_numpy(np.float64) * (1 - percent / 100)
            hours = schedule.find_restoration_hours(thresholds)
            passed_at = forecast[name].where(forecast[name] <= self.origin, self.origin)
            table[name] = passed_at.where(np.isnan(hours), to_times(self.origin, hours).to_numpy())
        return table

    @cached_property
    def areas(self) -> pd.DataFrame:
        """The rows of `build_area_table` that have work, with the most customers out first."""
        table = self.build_area_table(self.level)
        table = table[table["customers_out"] > 0]
        return table.sort_values("customers_out", ascending=False, kind="stable")

    @cached_property
    def shifts(self) -> pd.DataFrame:
        """`start`, `end`, `available` and `standby`, from the first shift with work to the last."""
        shifts = self.workload.queue.shifts
        working = self._schedule.count_crews_by_shift()
        table = pd.DataFrame(
            {
                "start": self.shift_starts,
                "end": to_times(self.origin, shifts.start_h + shifts.length_h),
                "available": self.available,
                "standby": self.available - working,
            }
        )
        busy_shifts = np.flatnonzero(working)
        return table.iloc[busy_shifts[0] : busy_shifts[-1] + 1] if working.any() else table.iloc[:0]

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """`area`, `crews` and `customers_restored`, indexed like `shifts` and in that order."""
        schedule = self._schedule
        columns = {
            "area": self.view.get_areas(self.level).names[schedule.area_indices],
            "crews": schedule.crew_counts,
            "customers_restored": schedule.restored.round(1),
        }
        return pd.DataFrame(columns, schedule.shift_indices).sort_index(kind="stable")

    @cached_property
    def moves(self) -> pd.DataFrame:
        """The columns of `PlanMove`. There are no rows without a roster."""
        columns = ["from_area", "to_area", "crews"]
        if self.roster is None or self.deployment_shift is None:
            return pd.DataFrame(columns=columns)
        shifts = self.workload.queue.shifts
        first_shifts = shifts.find_first(compute_available_hours(self.roster, self.origin))
        present = self.roster[first_shifts <= self.deployment_shift]
        crew_counts = present.groupby(["level", "area"], as_index=False)[["crews"]].sum()

        geometry = build_geometry(self.view.repository)
        east = geometry.lon * np.cos(np.radians(geometry.lat.mean()))
        positions = pd.DataFrame({"east": east, "north": geometry.lat})
        areas = self.view.get_areas(self.level)
        points = positions.to_numpy()
        bases = []
        for level, name, crew_count in crew_counts.itertuples(index=False):
            rows = self._find_base_segments(level, name)
            position = points[rows].mean(axis=0)
            bases.append(CrewBase(crew_count, np.unique(areas.indices[rows]), position))
        centers = positions.groupby(areas.indices).mean().to_numpy()
        moves = plan_moves(bases, self._count_deployed_crews(self._schedule), centers)
        records = [
            (
                None if move.base_index is None else crew_counts["area"][move.base_index],
                areas.names[move.area_index],
                move.crew_count,
            )
            for move in moves
        ]
        return pd.DataFrame(records, columns=columns)

    def _find_base_segments(self, level: AreaLevel, name: str) -> IndexArray:
        """Return the segments of a roster's area, or all if the forecast's cells lack that area."""
        try:
            return self.view.find_segments(level, name)
        except AppError:
            return np.arange(len(self.view.table))
