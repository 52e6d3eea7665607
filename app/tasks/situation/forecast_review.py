"""Selects the restoration forecasts that a closed storm's review compares with its counts."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from app.db import runs
from app.db.tables import Operation
from app.i18n import LazyText
from app.tasks.restoration.schemas import RestorationSummary
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.phase import find_wind_period
from app.tasks.situation.status import StormStatus

LATER_STAGE_DELAY = timedelta(days=2)


@dataclass(frozen=True)
class ReviewedForecast:
    stage: LazyText
    run_id: int
    summary: RestorationSummary


def select_reviewed_forecasts(
    status: StormStatus, restored_at: datetime | None
) -> list[ReviewedForecast]:
    """Return the last forecast before the wind, and the first after the peak and two days later.

    A forecast from `restored_at` onward already knew that time, and is omitted.
    """
    assert status.totals
    peak_at = status.totals.peak_at
    wind = find_wind_period(status.repository, status.storm)
    storm_runs = runs.list_runs(
        status.context.db,
        status.territory.id,
        RESTORATION.name,
        Operation.PREDICT,
        status.storm.name,
    )
    # The first forecast from an origin is the one that was used. One with a method is a trial.
    by_origin = {}
    for run in storm_runs:
        summary = RESTORATION.read_summary(run)
        if not run.options.get("method") and summary.origin < (restored_at or datetime.max):  # noqa: DTZ901
            by_origin[summary.origin] = (run.id, summary)
    origins = sorted(by_origin)
    later_time = peak_at + LATER_STAGE_DELAY
    early_origins = [time for time in origins if wind and time < min(wind.start, peak_at)]
    stages = [
        (LazyText("Before the storm"), early_origins[-1:]),
        (LazyText("After the peak"), [time for time in origins if peak_at <= time < later_time]),
        (LazyText("During repairs"), [time for time in origins if time >= later_time]),
    ]
    return [ReviewedForecast(stage, *by_origin[times[0]]) for stage, times in stages if times]
