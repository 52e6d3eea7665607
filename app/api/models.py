"""Routes for model versions: the data and actions of the Models page."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field, RootModel

from app.accounts.roles import require_admin, require_viewer
from app.core.schema import Schema
from app.core.types import JsonObject
from app.modeling.diagnostics import ColumnTable, ShapSample
from app.services.model_comparison import ModelComparison
from app.services.model_registry import ModelRegistry
from app.services.schemas import ErrorResponse, ModelVersionRead
from app.web.dependencies import ContextDependency, TaskDependency, TerritoryDependency
from app.web.errors import describe_error

router = APIRouter(prefix="/models/{task}")


class UnreadableVersionEntry(Schema):
    """A model version whose card cannot be read."""

    version: str
    error: Annotated[ErrorResponse | None, Field(alias="problem")]


class VersionEntry(ModelVersionRead):
    error: Annotated[ErrorResponse | None, Field(alias="problem")]
    """Why the version cannot serve, or null if it can."""


class ModelComparisonRead(Schema):
    verdict: str
    beats_baselines: bool | None
    """On the metric that ranks the methods."""
    worse_metrics: list[str]
    """The metrics on which a baseline is better."""
    scores: Annotated[dict[str, JsonObject], Field(alias="methods")]
    """The validation scores by method, best first."""
    points: ColumnTable
    """The columns `forecast`, `actual`, `subject` and `label` of the validation points."""


class ShapSampleRead(ShapSample):
    mean_magnitudes: Annotated[dict[str, float], Field(alias="ranking")]
    labels: dict[str, str]
    """The translated label of each feature."""


class EstimatorDiagnosticsRead(RootModel[JsonObject]):
    """Method-specific diagnostics, or an empty object for a method that has none."""


async def get_registry(
    context: ContextDependency, territory: TerritoryDependency, task: TaskDependency
) -> ModelRegistry:
    return ModelRegistry(context, territory, task)


RegistryDependency = Annotated[ModelRegistry, Depends(get_registry)]


@router.get("")
@require_viewer
def list_versions(registry: RegistryDependency) -> list[VersionEntry | UnreadableVersionEntry]:
    """List the model versions, newest first. A version that cannot serve has a `problem`."""
    entries: list[VersionEntry | UnreadableVersionEntry] = []
    for version, status in registry.check_versions().items():
        error = describe_error(status.error) if status.error else None
        if status.card:
            entries.append(VersionEntry(**dict(registry.describe_version(version)), error=error))
        else:
            entries.append(UnreadableVersionEntry(version=version, error=error))
    return entries


@router.get("/{version}")
@require_viewer
def get_version(registry: RegistryDependency, version: str) -> ModelVersionRead:
    return registry.describe_version(version)


@router.post("/{version}/activate")
@require_admin
def activate_version(
    registry: RegistryDependency, version: str, pinned: bool = False
) -> ModelVersionRead:
    """Activate a version and its method. A pinned version is not retrained on new data."""
    registry.activate(version, pinned=pinned)
    return registry.describe_version(version)


@router.post("/{version}/rollback")
@require_admin
def roll_back_version(registry: RegistryDependency, version: str) -> ModelVersionRead:
    """Activate the version that this active version replaced."""
    return registry.describe_version(registry.roll_back(version))


@router.delete("/{version}", status_code=204)
@require_admin
def delete_version(registry: RegistryDependency, version: str) -> None:
    registry.delete(version)


@router.get("/{version}/scoreboard")
@require_viewer
def compare_methods(registry: RegistryDependency, version: str) -> ModelComparisonRead:
    """Compare the version's validation scores with those of other methods."""
    comparison = ModelComparison.from_version(registry, version)
    return ModelComparisonRead(
        verdict=str(comparison.verdict),
        beats_baselines=comparison.beats_baselines,
        worse_metrics=[metric.name for metric in comparison.worse_metrics],
        scores=comparison.scores,
        points=registry.store.read_diagnostics(version).points,
    )


@router.get("/{version}/shap")
@require_viewer
def get_shap_sample(registry: RegistryDependency, version: str) -> ShapSampleRead:
    """Get the SHAP values of a sample of training rows, from which the SHAP charts are drawn."""
    sample = registry.store.read_diagnostics(version).shap
    labels = {name: registry.task.get_feature_label(name) for name in sample.contributions}
    return ShapSampleRead(**dict(sample), mean_magnitudes=sample.ranking, labels=labels)


@router.get("/{version}/workings")
@require_viewer
def get_estimator_diagnostics(
    registry: RegistryDependency, version: str
) -> EstimatorDiagnosticsRead:
    return EstimatorDiagnosticsRead(registry.store.read_diagnostics(version).estimator_diagnostics)
