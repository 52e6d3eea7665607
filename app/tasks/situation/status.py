"""`StormStatus`: a storm's phase, counts and current forecasts, and which storm to show first."""

from dataclasses import dataclass
from functools import cached_property

from app.db.tables import Territory
from app.services.context import AppContext
from app.services.current_forecast import CurrentForecast, get_current_forecast
from app.tasks.outage.service import find_default_storm
from app.tasks.outage.task import OUTAGE
from app.tasks.restoration.dataset import can_forecast
from app.tasks.restoration.schemas import RestorationSummary
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.landfall import StormOutline, read_storm_outline
from app.tasks.situation.phase import CountTotals, Phase, find_phase, read_count_totals
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.storm import Storm, sort_by_recency


@dataclass(frozen=True)
class StormStatus:
    """This depends on the current data, and so lasts for one request."""

    context: AppContext
    repository: StormRepository
    storm: Storm

    @property
    def territory(self) -> Territory:
        return self.repository.snapshot.territory

    @cached_property
    def phase(self) -> Phase:
        return find_phase(self.repository, self.storm)

    @cached_property
    def totals(self) -> CountTotals | None:
        return read_count_totals(self.storm)

    @property
    def outline(self) -> StormOutline | None:
        """The storm's class and landfall, or None if it has no track."""
        partitions = [*self.repository.territory_partitions, *self.storm.tracks]
        return self.context.caches.small.get(
            ("storm outline", self.storm.name, *(partition.id for partition in partitions)),
            lambda: read_storm_outline(self.repository, self.storm),
        )

    @property
    def is_live(self) -> bool:
        """Whether the counts, rather than the outage forecast, describe the situation."""
        return self.totals is not None and self.phase in (Phase.UNDER_WAY, Phase.RESTORING)

    @cached_property
    def outage(self) -> CurrentForecast:
        return get_current_forecast(self.context, self.repository.snapshot, OUTAGE, self.storm.name)

    @cached_property
    def restoration(self) -> CurrentForecast:
        snapshot = self.repository.snapshot
        return get_current_forecast(self.context, snapshot, RESTORATION, self.storm.name)

    @cached_property
    def restoration_summary(self) -> RestorationSummary | None:
        run = self.restoration.run
        return RESTORATION.read_summary(run) if run else None

    @property
    def can_forecast_restoration(self) -> bool:
        """Whether the storm has live counts, or else a track and a past storm to learn from."""
        if self.totals:
            return True
        if not self.storm.tracks or self.storm.outcomes or not self.repository.has_cells:
            return False
        return any(storm.outcomes and can_forecast(storm) for storm in self.repository.storms)

    @property
    def response_level(self) -> str | None:
        if self.phase is Phase.CLOSED:
            return None
        return ResponseLevels.from_territory(self.territory).get_level(self.response_share)

    @property
    def response_share(self) -> float:
        """The forecast outage rate, or that of the counted peak once no higher one is expected."""
        if self.phase is Phase.CLOSED:
            return 0
        shares = [0.0]
        if self.totals and self.is_live:
            shares.append(self.totals.peak / max(self.totals.customers, 1))
        if self.phase is not Phase.RESTORING or not self.is_live:
            shares.append(self._get_forecast_share() or 0)
        return max(shares)

    def _get_forecast_share(self) -> float | None:
        if self.is_live and (summary := self.restoration_summary):
            return summary.total.peak / max(summary.total.customers, 1)
        return OUTAGE.read_summary(self.outage.run).share if self.outage.run else None


def list_open_storms(context: AppContext, repository: StormRepository) -> list[StormStatus]:
    """Return the storms that are not closed, the most recent first."""
    storms = [storm for storm in repository.storms if storm.bulletins or storm.live_counts]
    statuses = [StormStatus(context, repository, storm) for storm in sort_by_recency(storms)]
    return [status for status in statuses if status.phase is not Phase.CLOSED]


def select_default_storm(context: AppContext, repository: StormRepository) -> StormStatus | None:
    """Return the first open storm, or else the last one with counts or with an outage forecast."""
    if open_storms := list_open_storms(context, repository):
        return open_storms[0]
    candidates = [storm for storm in repository.storms if storm.live_counts]
    if forecast_storm := find_default_storm(repository):
        candidates.append(forecast_storm)
    storm = max(candidates, key=lambda storm: storm.last_partition_id, default=None)
    return StormStatus(context, repository, storm) if storm else None
