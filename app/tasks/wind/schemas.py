"""The wind task's options, run summaries and API responses."""

from typing import Annotated

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from app.core.schema import Schema, is_none
from app.tasks.series.schemas import SeriesBacktestSummary, SeriesForecastSummary, SeriesOptions
from app.tasks.wind.events import CutOutRisk, Ramp
from app.tasks.wind.metrics import BacktestScores, HoldoutScores, PaperScores, RmseComparison


class WindOptions(SeriesOptions):
    """`series` is a farm or turbine, and `lead` is from one step to `72h`."""


class WindForecastSummary(SeriesForecastSummary):
    lead_minutes: int
    capacity_kw: dict[str, float]
    """By series id."""
    correlation: float
    """The correlation between the residuals of different farms."""
    ramps: list[Ramp]
    cut_out_risks: Annotated[list[CutOutRisk], Field(alias="cut_out")]
    series_with_estimated_capacity: Annotated[list[str], Field(alias="capacity_estimated")]
    uncalibrated_series: Annotated[list[str], Field(alias="untested")]
    """The series with too little history for validation, whose intervals have default widths."""
    series_with_forecast_gaps: Annotated[list[str], Field(alias="without_forecasts_ahead")]
    """The series that have external forecasts, but not for every time of the first day."""
    scores: HoldoutScores | None
    """The model's validation scores, or None if it has none."""
    storm_digest: Annotated[str | None, Field(exclude_if=is_none)] = None
    """Identifies the tracks of the storms in the forecast's period. Absent if there were none."""


class WindBacktestSummary(SeriesBacktestSummary):
    """If no forecast has a reading to be scored against, the JSON omits `points` and the scores."""

    skipped_series: Annotated[list[str], Field(alias="skipped")]
    point_count: Annotated[int, Field(alias="points")] = 0
    coverage: float | None = None
    """The fraction of the readings that lie within their prediction interval."""
    # The fields of `PaperScores`.
    mse_kw2: float | None = None
    rmse_kw: float | None = None
    mae_kw: float | None = None
    r2: float | None = None
    # The fields of `BacktestScores`.
    rmse_pct: float | None = None
    persistence_rmse_pct: float | None = None
    vendor_rmse_pct: float | None = None
    accuracy_pct: float | None = None
    by_series: dict[str, RmseComparison] = Field(default_factory=dict)
    undated_series: Annotated[list[str], Field(alias="may_be_optimistic")] = Field(
        default_factory=list
    )
    """The series whose external forecasts were imported afterwards, with no issue time."""

    # `exclude_if` cannot tell an unscored backtest from one null score, such as the vendor's.
    # A return annotation would replace the fields in the OpenAPI schema.
    @model_serializer(mode="wrap")
    def _drop_missing_scores(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        values = serialize(self)
        if not self.point_count:
            score_keys = (*PaperScores.model_fields, *BacktestScores.model_fields)
            for key in ("points", "coverage", "may_be_optimistic", *score_keys):
                values.pop(key, None)
        return values


class FleetPoint(Schema):
    """The total power of the farms at one local time, in kW."""

    time: str
    forecast: float
    vendor: float | None
    """The total of the vendor's forecasts, or null if a farm has none."""
    low: float
    high: float
    """With `low`, the 80% prediction interval."""
