"""The data that passes between a `ForecastTask` and the services."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.db.imports import PartitionCreate
from app.db.tables import DataPartition
from app.modeling.card import ModelCard
from app.modeling.estimator import Dataset
from app.services.schemas import RunOptions, RunSummary
from app.services.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class ForecastInput[Features]:
    """The rows of one forecast. A task's subclass adds whatever else its `forecast` needs."""

    subject: str
    """The storm or series, or an empty string for a forecast of all series."""
    dataset: Dataset[Features]
    partition_ids: list[int]
    """The partitions from which this input can be rebuilt."""


@dataclass(frozen=True)
class ForecastResult[Summary: RunSummary]:
    table: pd.DataFrame
    summary: Summary


@dataclass(frozen=True, kw_only=True)
class TrainingSource[Features = Any]:
    """A description of training data. It is cheap to build, as only `load` reads the rows."""

    columns: list[str]
    """The features of a model that is trained on it."""
    available_columns: Mapping[str, bool]
    """Every feature that could be given to a model, and whether it is numeric."""
    subjects: list[str]
    digest: str
    load: Callable[[], Dataset[Features]]
    held_out_subject: str | None = None
    """A subject whose rows were removed. A model trained without them never becomes active."""

    def is_current(self, digest: str) -> bool:
        """Return whether a model that was trained on data with `digest` needs no retraining."""
        return digest == self.digest

    def has_leakage(self, card: ModelCard) -> bool:
        """Return whether the model was trained on the outcome that is to be forecast."""
        return False


@dataclass(frozen=True)
class ValidationSplit[Features]:
    load_training_set: Callable[[], Dataset[Features]]
    validation_indices: NDArray[np.intp]
    """The positions of the held-out rows in the full dataset."""


@dataclass(frozen=True)
class BacktestFold[Features, Input: ForecastInput[Any]]:
    train: TrainingSource[Features]
    """Only the data that was known before `test`. Consecutive folds may share one object."""
    test: Input


class TaskData[Options: RunOptions, Features, Input: ForecastInput[Any]](ABC):
    """A task's view of one snapshot."""

    @property
    @abstractmethod
    def has_inputs(self) -> bool:
        """Whether the snapshot has the data that a forecast starts from."""

    @abstractmethod
    def compute_digest(self, subject: str) -> str:
        """Return the `TrainingSource.digest` for a forecast of `subject`, without reading rows."""

    @abstractmethod
    def build_input(self, options: Options) -> Input:
        """Return the rows to forecast."""

    @abstractmethod
    def get_training_source(self, options: Options) -> TrainingSource[Features]:
        """Return all the training data for the inputs that `options` selects."""

    @abstractmethod
    def get_source_for_input(self, forecast_input: Input) -> TrainingSource[Features]:
        """Return the training data without the outcome or the missing columns of the input."""

    @abstractmethod
    def list_backtest_folds(
        self, options: Options
    ) -> Sequence[Callable[[], BacktestFold[Features, Input]]]:
        """Return a loader for each fold, so that only one fold is in memory at a time."""


class PartitionMerger(ABC):
    """Merges consecutive partitions of one type, such that every reader gets the same rows."""

    @abstractmethod
    def iter_size_checks(self, partitions: Sequence[DataPartition]) -> Iterator[bool]:
        """Yield, for each prefix of `partitions`, whether it is small enough to merge."""

    @abstractmethod
    def merge(self, snapshot: Snapshot, sources: Sequence[DataPartition]) -> PartitionCreate:
        """Return the partition that replaces `sources`."""
