"""The options, summaries, diagnostics and filters of the `loss` task."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.core.schema import Schema
from app.services.schemas import ForecastSummary, RunOptions, RunSummary
from app.tasks.line_loss.clusters import ClusterDescription, Traits
from app.tasks.line_loss.metrics import LossScores


class LossOptions(RunOptions):
    """A loss run always covers all areas, so `method` is its only public option."""

    feature_period_count: int = 1
    """An area's features are medians over this many of its latest periods."""


class AreaStatistics(Schema):
    """The fields that forecast and backtest summaries share."""

    area_count: Annotated[int, Field(alias="areas")]
    flagged_count: Annotated[int, Field(alias="flagged")]
    not_computable_count: Annotated[int, Field(alias="not_computable")]
    period_count: Annotated[int, Field(alias="periods")]
    """The number of periods that were used, for the area with the most."""
    noise_count: Annotated[int, Field(alias="noise")]
    """The number of areas in no cluster."""
    clusters: list[ClusterDescription]
    axes: list[Traits]
    """The traits of the first two principal components."""


class LossForecastSummary(ForecastSummary, AreaStatistics):
    pass


class LossBacktestSummary(RunSummary, LossScores, AreaStatistics):
    pass


class FeatureRelevance(Schema):
    importance: float
    """The feature's fraction of the trees' total gain."""
    spearman: float
    """Its rank correlation with the loss rate."""


class SubsetBoostDiagnostics(Schema):
    """The intermediate results of a `SubsetBoostEstimator` fit, for the Models page."""

    screened_out_count: Annotated[int, Field(alias="screened_out")]
    rankings: dict[str, FeatureRelevance]
    """By feature name, in descending order of relevance."""
    subset_mse: Annotated[list[float], Field(alias="errors")]
    """The cross-validated MSE with the first 1, 2, ... ranked features."""
    selected_features: Annotated[list[str], Field(alias="kept")]
    k_distances: list[float]
    """Evenly spaced quantiles of the k-distance curve."""
    radius: float
    """The k-distance at the knee of the curve."""


class AreaFilters(BaseModel):
    """A selection of areas. The field names are query parameters of the page and the export."""

    office: str | None = None
    feeder: str | None = None
    cluster: str | None = None
    status: str | None = None
    finding: str | None = None
    inspection: str | None = None
    """A key of `AREA_STATE_LABELS`. `open` includes `overdue`."""
    plane: str | None = None
    """A box in the plot of the principal components: `left,right,bottom,top`."""
    rates: str | None = None
    """A box in the plot of actual against expected loss rates, in the same format."""

    def to_query(self) -> dict[str, str]:
        """Return the filters that are set, by parameter name."""
        return self.model_dump(exclude_none=True)


class AreaOrder(BaseModel):
    """The order of a list of areas. The field names are query parameters of the export."""

    sort: Literal[
        "rank",
        "label",
        "loss_rate_pct",
        "expected_loss_pct",
        "excess_kwh",
        "score",
        "status",
        "inspection",
        "finding",
        "reason",
    ] = "rank"
    """A column of the inspection list. Ties stay in order of `rank`."""
    order: Literal["asc", "desc"] = "asc"
