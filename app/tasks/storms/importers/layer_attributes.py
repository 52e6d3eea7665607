"""Stores with an import what its terrain or lines give the cells, so that reads need not."""

from app.db.imports import PartitionCreate
from app.services.file_type import ImportPlan
from app.tasks.storms.cell_layers import ATTRIBUTES
from app.tasks.storms.importers.count_summaries import apply_plan
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import AttributesMetadata


def add_layer_attributes(
    plan: ImportPlan, repository: StormRepository, *layer_types: str
) -> StormRepository:
    """Add the attributes from `layer_types` to `plan`, and return the repository that results."""
    planned = apply_plan(repository, plan)
    for layer_type in layer_types:
        metadata = AttributesMetadata(source_digest=planned.compute_layer_digest(layer_type))
        attributes = planned.read_layer_attributes(layer_type)
        plan.partitions.append(PartitionCreate(ATTRIBUTES, "", attributes, metadata))
    return planned
