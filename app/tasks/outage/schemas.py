"""The outage task's options, summaries, diagnostics and API responses."""

from typing import Annotated, Literal

from pydantic import Field

from app.core.parameters import AreaLevel, InputSource
from app.core.schema import Schema, is_none
from app.cyclone.track_errors import TrackErrors
from app.modeling.diagnostics import ColumnTable
from app.services.schemas import ForecastSummary, RunOptions, RunSummary
from app.tasks.outage.metrics import BacktestStormScores, MetricValues
from app.tasks.outage.wind_basis import WindBasis
from app.tasks.storms.hazard import TrackSummary

type UntrainableReason = Literal["no_history", "no_past_tracks"]
"""Why no model can be trained. Each value is also an error code."""


class OutageOptions(RunOptions):
    storm: Annotated[str | None, Field(alias="subject")] = None
    """None for the upcoming storm."""
    inputs: InputSource | None = None
    """None for all inputs that the storm has."""
    bulletin_id: Annotated[int | None, Field(alias="bulletin")] = None
    """The id of the last weather or track partition to use. None for the newest."""
    level: Annotated[AreaLevel | None, Field(exclude_if=is_none)] = None
    """The default level of the run's export. It does not affect the forecast."""
    lead: Annotated[str | None, Field(exclude_if=is_none)] = None
    """For a backtest: score the bulletins as of this long before landfall, such as `48h`."""


class WindExtrapolation(Schema):
    """A wind that is stronger than any in the training data. Values are in m/s."""

    column: str
    measure: Literal["peak", "mean"]
    """How the wind is aggregated over a storm's cells."""
    value: float
    training_maximum: Annotated[float, Field(alias="seen")]


class OutageSummary(ForecastSummary):
    """The totals of a storm's forecast. A ranking-only forecast has null for every outage count."""

    storm: str
    customers_out: int | None = None
    low: int | None = None
    high: int | None = None
    """With `low`, the 80% prediction interval of `customers_out`, if the model has intervals."""
    customers_out_as_reported: int | None = None
    """Scaled to the utility's reports, in which a cell's count can exceed its customers."""
    share: float | None = None
    """The overall outage rate, from 0 to 1."""
    customers: int
    cell_count: Annotated[int, Field(alias="cells")]
    severe_cell_count: Annotated[int | None, Field(alias="severe_cells")] = None
    cells_without_data: int
    customers_without_data: int
    bulletin_id: Annotated[int, Field(alias="bulletin")]
    newest_input: Annotated[InputSource, Field(alias="newest")]
    """`track` if the newest bulletin in the input is a forecast track."""
    track: TrackSummary | None
    track_count: Annotated[int, Field(alias="track_bulletins")] = 1
    """The number of bulletins that supply `track`, if there is one."""
    past_storm_count: Annotated[int, Field(alias="past_storms")] = 0
    extrapolation: Annotated[WindExtrapolation | None, Field(alias="beyond_training")] = None
    untrainable_reason: Annotated[UntrainableReason | None, Field(alias="no_counts")] = None
    """Set for a ranking-only forecast."""
    wind_source: Annotated[InputSource, Field(alias="inputs")]
    weather_status: Annotated[Literal["forecast", "observed"], Field(alias="weather")]
    weather_features: Annotated[list[str], Field(alias="weather_used")]
    wind_basis: WindBasis | None = None
    """Null for a forecast without a model or without wind."""
    track_errors: TrackErrors | None = None
    """The spread of the ensemble of tracks. Null unless the intervals are from a forecast track."""

    @property
    def precedes_outcome(self) -> bool:
        """Whether it has counts, and was made before the storm's outcome was imported."""
        return self.has_counts and not self.held_out

    @property
    def is_ex_ante(self) -> bool:
        """Whether it uses no hindsight: no outcome, no observed wind, no track that has passed."""
        if not self.precedes_outcome or self.weather_status == "observed":
            return False
        if self.wind_source == "track" and self.track and self.track.issue_time:
            return self.track.issue_time < self.track.nearest_at
        return True

    @property
    def has_counts(self) -> bool:
        """False for a ranking-only forecast."""
        return self.untrainable_reason is None


class IntervalCoverage(Schema):
    """How the prediction intervals of storm totals compare with the actual totals."""

    interval_count: Annotated[int, Field(alias="storms_with_range")]
    covering_interval_count: Annotated[int, Field(alias="range_held")]
    mean_interval_width: Annotated[float | None, Field(alias="range_width")]
    """As a fraction of the customers."""


class IntervalScores(Schema):
    """The calibration of storm totals, and of districts (or counties, if there are none)."""

    coverage: float | None
    width_ratio: float | None
    level_brier: float | None = None
    area_coverage: float | None = None
    area_width_ratio: float | None = None
    area_level_brier: float | None = None


class LeadScores(IntervalScores):
    """The fields of `LEAD_METRICS`, over the storms that have a bulletin at one lead."""

    lead_h: float
    storm_count: Annotated[int, Field(alias="storms")]
    error_factor: float
    """exp(mean |log(forecast total / actual total)|), with each total at least 1."""
    share_rmse: float | None
    district_r: float | None


class OutageBacktestSummary(MetricValues, IntervalCoverage, RunSummary):
    """The mean of each metric over the held-out storms, and the scores of each storm by name."""

    storms: dict[str, BacktestStormScores]
    leads: list[LeadScores] = Field(default_factory=list)
    """With the option `lead`: the scores at that lead, and at 72, 48 and 24 hours."""


class PartialDependence(Schema):
    """The mean predicted outage rate over a grid of one or two features."""

    features: Annotated[list[str], Field(alias="inputs")]
    grids: list[list[bool | int | float | str]]
    share: list[float] | list[list[float]]
    """One axis per feature."""


class ReducedForestDiagnostics(Schema):
    """The intermediate results of feature selection, for the Models page."""

    correlations: ColumnTable
    """The Pearson correlation matrix of the numeric features and the target, `share`."""
    correlation_bands: Annotated[dict[str, str], Field(alias="bands")]
    scatter_sample: Annotated[ColumnTable, Field(alias="scatter")]
    importance: dict[str, float]
    """Each feature's importance in the full forest, in descending order."""
    curves: list[PartialDependence]
    surfaces: list[PartialDependence]
    effects: dict[str, float]
    candidate_features: Annotated[list[str], Field(alias="important")]
    selected_features: Annotated[list[str], Field(alias="kept")]


# The rows of `SituationRead`. A field with a default is omitted from the response if its table
# has no such column. Times are local.


class LevelProbabilities(Schema):
    """The probability that each response level is the highest one reached. They sum to 1."""

    level_1: Annotated[float, Field(alias="I")]
    level_2: Annotated[float, Field(alias="II")]
    level_3: Annotated[float, Field(alias="III")]
    level_4: Annotated[float, Field(alias="IV")]
    no_level: Annotated[float, Field(alias="none")]

    def get_exceedance(self, level: str) -> float:
        """Return the probability of `level` or a higher one."""
        probabilities: dict[str, float] = self.model_dump()
        return sum(list(probabilities.values())[: list(probabilities).index(level) + 1])


class _AreaValues(Schema):
    county: str | None = None
    district: str | None = None
    customers: int | float
    customers_out: float | None
    compared_out: float | None = None
    """The forecast for the cells that have both a forecast and a count."""
    actual: float | None = None
    """The count for the same cells."""
    residual: Annotated[float | None, Field(alias="miss")] = None
    """`compared_out` minus `actual`."""
    peak_wind_ms: float | None = None
    gale_from: str | None = None
    safe_from: str | None = None
    low: float | None
    high: float | None
    chance_severe: float | None
    share: float | None


class DistrictRow(_AreaValues):
    severe_cell_count: Annotated[float | None, Field(alias="severe_cells")]
    rank: int


class AreaRow(_AreaValues):
    """An area of any level. A cell has no `severe_cells`, and a `rank` only in a ranking."""

    area: str
    """Unique, and empty for the customers that have no area at this level."""
    office: str | None = None
    substation: str | None = None
    feeder: str | None = None
    severe_cell_count: Annotated[float | None, Field(alias="severe_cells")] = None
    rank: int | None = None
    response_level: str | None
    level_probabilities: LevelProbabilities | None


class SiteRow(Schema):
    """A critical site, with the forecast of its cell."""

    name: str
    lon: float
    lat: float
    kind: str | None = None
    priority: str | None = None
    cell_id: str | None
    share: float | None
    chance_severe: float | None
    rank: float | None = None
    gale_from: str | None = None
    safe_from: str | None = None


class FarmRow(Schema):
    series_id: str
    lon: float
    lat: float
    capacity_kw: float | None
    cut_out_ms: float | None
    name: str
    hub_wind_ms: float | None
    hours_above_cut_out: float
    stops_at: str | None


class ChangeRow(Schema):
    """An area's change in customers out. The optional fields attribute it, and sum to it."""

    area: str
    district: str
    """The released name of `area`. It is empty if the cells have no larger areas."""
    before: float
    after: float
    change: float
    cause: str
    """The name of the optional field with the largest magnitude."""
    model: float | None = None
    strength: float | None = None
    track: float | None = None
    weather: float | None = None
    inputs: float | None = None


class BulletinRow(Schema):
    run_id: Annotated[int, Field(alias="run")]
    bulletin_id: Annotated[int, Field(alias="bulletin")]
    customers_out: int
    low: float | None
    high: float | None
    issue_time: Annotated[str, Field(alias="time")]


class OutcomeComparison(Schema):
    """A forecast and the storm's outcome, each summed over the cells that have both."""

    compared_cell_count: Annotated[int, Field(alias="compared_cells")]
    compared_out: int
    actual: int
    """Each cell's count is capped at its customers."""
    relative_error: float | None
    """`compared_out / actual - 1`, or null if `actual` is 0."""


class BulletinReview(OutcomeComparison):
    run_id: Annotated[int, Field(alias="run")]
    bulletin_id: Annotated[int, Field(alias="bulletin")]
    is_ex_ante: Annotated[bool, Field(alias="ex_ante")]
    """Whether the forecast was issued before the storm passed, as opposed to with hindsight."""


class Review(OutcomeComparison):
    is_ex_ante: Annotated[bool, Field(alias="ex_ante")]
    reported: int
    """The total of all counts as the utility reported them, with no cap."""
    is_within_interval: Annotated[bool | None, Field(alias="within_range")]
    """Null if the forecast has no interval, or if one of its cells has no count."""
    bulletins: list[BulletinReview]
    """The error of each bulletin's forecast, oldest first."""


class SituationRead(OutageSummary):
    """A forecast's summary, with the tables of the Storms page."""

    scenario: dict[str, float] | None
    """The non-zero parameters of the scenario, or null for the stored forecast."""
    response_level: Annotated[str | None, Field(alias="level")]
    level_probabilities: LevelProbabilities | None
    """Null if the forecast has no prediction interval."""
    area_levels: list[AreaLevel]
    """The values that the parameter `level` can have for this forecast."""
    area_level: AreaLevel | None
    """The level of `areas`. Null, with no `areas`, if none was requested and only cells exist."""
    areas: list[AreaRow]
    districts: list[DistrictRow]
    sites: list[SiteRow]
    farms: list[FarmRow]
    changes: list[ChangeRow]
    bulletins: list[BulletinRow]
    review: Review | None
    """Null until the storm has final counts."""
