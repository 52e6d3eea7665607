"""The rules that decide which method is active, and which version serves a set of inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from app.db.tables import ActiveModel
from app.modeling.card import ModelCard
from app.services.task_data import TrainingSource


@dataclass(frozen=True)
class ServingModel:
    record: ActiveModel
    card: ModelCard

    @property
    def selection_timestamp(self) -> float:
        """When a user selected the model or its method, or 0 if no user has."""
        return self.record.selected_at.timestamp() if self.record.selected_at else 0

    @property
    def serves_additional_columns(self) -> bool:
        """Whether it also serves an input that has more columns than it was trained on.

        That applies to a pinned version, and to a selected one that the territory's data cannot
        reproduce, such as a copied model. Otherwise its method is trained for those columns.
        """
        is_reproducible = self.card.history_digest == self.record.history_digest
        return self.record.pinned or (self.record.selected_at is not None and not is_reproducible)


@dataclass(frozen=True)
class ModelSelection:
    """A task's active method, and that method's active versions at one point in time."""

    method: str
    latest: ServingModel | None
    """The model that a user selected last, or one that was trained to succeed it."""
    models: Sequence[ServingModel]
    """At most one for each set of input columns, newest first."""

    @classmethod
    def from_models(cls, models: Sequence[ServingModel], default_method: str) -> ModelSelection:
        """Select the method that a user activated last, and discard models of other methods."""
        models = sorted(models, key=lambda model: model.card.trained_at, reverse=True)
        selected = [model for model in models if model.record.selected_at]
        latest = max(selected, key=lambda model: model.selection_timestamp, default=None)
        method = latest.card.method if latest else default_method
        return cls(method, latest, [model for model in models if model.card.method == method])

    @property
    def selected_at(self) -> datetime | None:
        """The time of the last activation by a user."""
        return self.latest.record.selected_at if self.latest else None

    @property
    def serving_models(self) -> list[ServingModel]:
        """The models that serve their own columns, because no later selection overrides them."""
        return [model for model in self.models if self.find_for_card(model.card) is model]

    def find_for_source(self, source: TrainingSource) -> ServingModel | None:
        """Return the model that serves the columns of `source`."""
        return self._find(set(source.columns), source.available_columns)

    def find_for_card(self, card: ModelCard) -> ServingModel | None:
        """Return the model that serves the columns of `card`."""
        columns = {name: domain.categories is None for name, domain in card.columns.items()}
        return self._find(set(columns), columns)

    def _find(
        self, columns: set[str], available_columns: Mapping[str, bool]
    ) -> ServingModel | None:
        def is_exact_match(model: ServingModel) -> bool:
            return set(model.card.columns) == columns

        candidates = [
            model
            for model in self.models
            if (is_exact_match(model) or model.serves_additional_columns)
            and not model.card.find_missing_columns(available_columns)
        ]
        return max(
            candidates,
            key=lambda model: (model.selection_timestamp, is_exact_match(model)),
            default=None,
        )

    def list_missing_pinned_columns(self, source: TrainingSource) -> list[str]:
        """Return the columns that `source` lacks for a pinned version, unless one can serve it."""
        missing_columns = [
            model.card.find_missing_columns(source.available_columns)
            for model in self.serving_models
            if model.record.pinned
        ]
        return min(missing_columns, key=len, default=[])
